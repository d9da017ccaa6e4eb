"""Serialization of a lexicon, as one JSON file whose entries are decoded on access."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from boustro.alignment.lexicon import Lexicon, SourceEntry, TargetEntry
from boustro.model_io.schema import LexiconSchema


class _LazyEntries[T](Mapping[str, T]):
    """Decodes each value on access, because a text has few of the lexicon's words."""

    def __init__(self, encoded_entries: dict[str, msgspec.Raw], entry_type: type[T]) -> None:
        self._encoded_entries = encoded_entries
        self._decoder = msgspec.json.Decoder(entry_type)

    def __getitem__(self, word: str) -> T:
        return self._decoder.decode(self._encoded_entries[word])

    def __contains__(self, word: object) -> bool:
        return word in self._encoded_entries

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __iter__(self) -> Iterator[str]:
        return iter(self._encoded_entries)

    def __len__(self) -> int:
        return len(self._encoded_entries)


def serialize_lexicon(lexicon: Lexicon) -> bytes:
    stored = LexiconSchema[Any](
        source_counts=dict(lexicon.source_counts),
        complete_vocabulary=lexicon.is_vocabulary_complete,
        copied_shapes=lexicon.copied_shapes,
        copied_words=sorted(lexicon.copied_words),
        source_lang=lexicon.source_lang,
        target_lang=lexicon.target_lang,
        aligned_pairs=lexicon.aligned_pair_count,
        unchanged_pairs=lexicon.unchanged_pair_count,
        source_entries=dict(lexicon.source_entries),
        target_entries=dict(lexicon.target_entries),
        length_ratio=lexicon.length_ratio,
        word_count_ratio=lexicon.word_count_ratio,
        bigram_pmi=dict(lexicon.bigram_pmi),
        omission_threshold=lexicon.omission_threshold,
    )
    return msgspec.json.encode(stored)


def deserialize_lexicon(content: bytes) -> Lexicon:
    try:
        stored = msgspec.json.decode(content, type=LexiconSchema[msgspec.Raw])
    except msgspec.DecodeError as error:
        raise ValueError(f"the lexicon is invalid ({error})") from error
    return Lexicon(
        source_counts=stored.source_counts,
        is_vocabulary_complete=stored.complete_vocabulary,
        copied_shapes=stored.copied_shapes,
        copied_words=frozenset(stored.copied_words),
        source_lang=stored.source_lang,
        target_lang=stored.target_lang,
        aligned_pair_count=stored.aligned_pairs,
        unchanged_pair_count=stored.unchanged_pairs,
        source_entries=_LazyEntries(stored.source_entries, SourceEntry),
        target_entries=_LazyEntries(stored.target_entries, TargetEntry),
        length_ratio=stored.length_ratio,
        word_count_ratio=stored.word_count_ratio,
        bigram_pmi=_LazyEntries(stored.bigram_pmi, dict[str, float]),
        omission_threshold=stored.omission_threshold,
    )
