"""A translation memory, as the translators use it: layers of indexes, of which the later ones are newer."""

from __future__ import annotations

import random
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, repeat
from typing import TYPE_CHECKING, NamedTuple

from rapidfuzz.distance import Levenshtein

from boustro.memory.index import MemoryIndex, parse_keyed_pair
from boustro.memory.index_format import compute_source_hash, encode_key, normalize_source
from boustro.memory.match import (
    CORRECTIONS,
    EXACT_SIMILARITY,
    MIN_SIMILARITY,
    TRAINING,
    VARIANT_SIMILARITY,
    MemoryMatch,
)
from boustro.system.parallel import map_in_batches

if TYPE_CHECKING:
    from boustro.data.corpus import Corpus, Pair
    from boustro.formats.segment import KeyedPair, SegmentKey

_BATCH_CHARACTERS = 50_000
_MIN_PARALLEL_CHARACTERS = 20_000
_SPARE_MATCH_COUNT = 8  # extra results of a search, in case some are excluded
_MAX_SPELLING_DISTANCE = 100  # in characters; the cutoff keeps the comparison of long variants linear


class MemoryLayer(NamedTuple):
    name: str  # `TRAINING`, `CORRECTIONS` or `EXTRA`
    pairs: MemoryIndex
    excluded_hashes: frozenset[int] = frozenset()  # of the sources that are hidden
    file_stamp: Hashable = None  # the state of the file that it was read from, if that file can change


@dataclass(frozen=True)
class TranslationMemory:
    """An immutable set of pairs. It is thread-safe.

    Of the pairs with one source, that of the newest layer wins. Within a layer, a stored pair outranks a
    sentence derived from a longer pair. Then the latest timestamp wins, the most frequent pair, and the last.
    """

    layers: tuple[MemoryLayer, ...] = ()

    @classmethod
    def from_pairs(
        cls,
        pairs: Iterable[Pair],
        source_lang: str | None = None,
        target_lang: str | None = None,
        layer: str = TRAINING,
        timestamps: Iterable[int] | None = None,
        keyed_pairs: Iterable[KeyedPair] = (),
    ) -> TranslationMemory:
        """Index `pairs`, except those with a blank side. The languages select the sentence splitters."""
        from boustro.memory.index_builder import build_index  # imports Numba

        dated_pairs = zip(pairs, timestamps or repeat(0), strict=False)
        index = MemoryIndex.from_bytes(build_index(dated_pairs, keyed_pairs, (source_lang, target_lang)))
        return cls((MemoryLayer(layer, index),))

    @classmethod
    def from_corpus(
        cls,
        corpus: Corpus,
        source_lang: str | None = None,
        target_lang: str | None = None,
        layer: str = TRAINING,
    ) -> TranslationMemory:
        """Index the pairs of `corpus` with their timestamps. The languages default to those it declares."""
        source_lang, target_lang = source_lang or corpus.languages[0], target_lang or corpus.languages[1]
        return cls.from_pairs(
            corpus.pairs, source_lang, target_lang, layer, corpus.timestamps, corpus.keyed_pairs
        )

    def __len__(self) -> int:
        """The number of stored pairs, including repeated and excluded ones."""
        return sum(len(layer.pairs) for layer in self.layers)

    def __iter__(self) -> Iterator[Pair]:
        """Yield the stored pairs, oldest layer first, including those that lose a conflict."""
        for layer in self.layers:
            yield from layer.pairs.read_pairs(range(len(layer.pairs)), layer.excluded_hashes)

    def sample_pairs(self, count: int, rng: random.Random) -> list[Pair]:
        """Return up to `count` random pairs with distinct sources, each with the target that wins."""
        indices = sorted(rng.sample(range(len(self)), min(count, len(self))))
        sources: list[str] = []
        start = 0
        for layer in self.layers:
            end = start + len(layer.pairs)
            layer_indices = (index - start for index in indices if start <= index < end)
            sources += [source for source, _ in layer.pairs.read_pairs(layer_indices, layer.excluded_hashes)]
            start = end
        matches = dict.fromkeys(filter(None, self.find_exact_matches(sources)))
        return rng.sample([(match.source, match.target) for match in matches], len(matches))

    def combine(self, newer: TranslationMemory) -> TranslationMemory:
        """Return a memory with the pairs of both. Those of `newer` win a conflict."""
        return TranslationMemory(self.layers + newer.layers)

    def mark_as_corrections(self) -> TranslationMemory:
        return TranslationMemory(tuple(layer._replace(name=CORRECTIONS) for layer in self.layers))

    def exclude_training(self) -> TranslationMemory:
        """Return a view without the training pairs."""
        return TranslationMemory(tuple(layer for layer in self.layers if layer.name != TRAINING))

    def exclude_sources(self, sources: Iterable[str]) -> TranslationMemory:
        """Return a view without the pairs of `sources`, or their sentences, to score a dev set fairly."""
        hashes = frozenset(map(compute_source_hash, sources))
        return TranslationMemory(
            tuple(layer._replace(excluded_hashes=layer.excluded_hashes | hashes) for layer in self.layers)
        )

    def find_exact_matches(self, texts: Iterable[str]) -> list[MemoryMatch | None]:
        """Return the pair whose source is each of `texts`, up to surrounding whitespace and Unicode NFC."""
        return [self._find_winner(text, EXACT_SIMILARITY) for text in texts]

    def find_keyed_pair(self, key: SegmentKey) -> KeyedPair | None:
        """Return the newest pair that has `key`, unless a newer layer has its source only as a plain pair."""
        (_, key_hash), (_, marker_hash) = encode_key(*key), encode_key(key.source)
        for layer in reversed(self.layers):
            find_pairs = partial(layer.pairs.find_pairs, excluded_hashes=layer.excluded_hashes)
            if record := next(find_pairs(key_hash), None):
                return parse_keyed_pair(record)
            if any(find_pairs(compute_source_hash(key.source))) and not any(find_pairs(marker_hash)):
                break
        return None

    def depends_on_context(self, source: str) -> bool:
        """Return whether the newest layer with `source` has keyed pairs of it, and several targets."""
        for layer in reversed(self.layers):
            if pairs := set(layer.pairs.find_pairs(compute_source_hash(source), layer.excluded_hashes)):
                return len(pairs) > 1 and any(layer.pairs.find_pairs(encode_key(source)[1]))
        return False

    def find_matches(
        self,
        texts: Sequence[str],
        count: int = 1,
        min_similarity: float = MIN_SIMILARITY,
        thread_count: int = 1,
    ) -> list[list[MemoryMatch]]:
        """Return up to `count` matches with distinct sources for each of `texts`, most similar first."""
        find_batch = partial(self._find_batch, count=count, min_similarity=min_similarity)
        lengths = [len(text) for text in texts]
        if sum(lengths) < _MIN_PARALLEL_CHARACTERS:
            return find_batch(texts)
        return map_in_batches(find_batch, texts, lengths, _BATCH_CHARACTERS, thread_count)

    def _find_winner(self, source: str, similarity: float) -> MemoryMatch | None:
        source_hash = compute_source_hash(source)
        for layer in reversed(self.layers):
            for stored_source, target in layer.pairs.find_pairs(source_hash, layer.excluded_hashes):
                if stored_source == source or normalize_source(stored_source) == normalize_source(source):
                    is_excerpt = not layer.pairs.has_whole_pair(source_hash)
                    return MemoryMatch(
                        stored_source, target, similarity, layer=layer.name, is_excerpt=is_excerpt
                    )
        return None

    def _find_batch(self, texts: Sequence[str], count: int, min_similarity: float) -> list[list[MemoryMatch]]:
        results = [[match] if match else [] for match in self.find_exact_matches(texts)]
        pending = [index for index, matches in enumerate(results) if len(matches) < count]
        if not pending or not self.layers or min_similarity > VARIANT_SIMILARITY:
            return results
        from boustro.memory.tokens import tokenize_texts  # imports Numba

        queries = tokenize_texts([texts[index] for index in pending])
        similarities_by_layer = [
            layer.pairs.find_similar_records(
                queries, count + (_SPARE_MATCH_COUNT if layer.excluded_hashes else 0), min_similarity
            )
            for layer in self.layers
        ]
        for index, *similarities in zip(pending, *similarities_by_layer, strict=True):
            if any(similarities):
                matches = self._rank_matches(texts[index], similarities)
                results[index] += islice(matches, count - len(results[index]))
        return results

    def _rank_matches(
        self, text: str, similarities_by_layer: list[dict[int, float]]
    ) -> Iterator[MemoryMatch]:
        """Yield the inexact matches by similarity, then newest layer first, and then by spelling."""
        candidates: list[tuple[float, int, int, int, str]] = []
        for layer_index, similarities in enumerate(similarities_by_layer):
            for record, similarity in similarities.items():
                source, _ = self.layers[layer_index].pairs.read_record(record)
                distance = 0
                if similarity == VARIANT_SIMILARITY:
                    distance = Levenshtein.distance(text, source, score_cutoff=_MAX_SPELLING_DISTANCE)
                candidates.append((-similarity, -layer_index, distance, len(candidates), source))
        seen_sources = {normalize_source(text)}
        for negated_similarity, *_, source in sorted(candidates):
            if (normalized := normalize_source(source)) not in seen_sources:
                seen_sources.add(normalized)
                if match := self._find_winner(source, -negated_similarity):
                    yield match
