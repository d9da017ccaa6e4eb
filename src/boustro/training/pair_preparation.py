"""Preparing pairs as a model sees them in translation: masked, and one sentence at a time."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from boustro.data.corpus import Pair
from boustro.data.sentence_pairs import split_sentence_pair
from boustro.protection.placeholder_augmentation import mask_shared_spans
from boustro.text.sentences import split_sentences


@dataclass(frozen=True)
class PairPreparer:
    """The defaults leave pairs unchanged."""

    span_kinds: tuple[str, ...] = ()
    splits_sentences: bool = False
    source_lang: str | None = None
    target_lang: str | None = None

    def mask_pairs(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        rng = random.Random(0)
        return (mask_shared_spans(pair, self.span_kinds, rng) for pair in pairs)

    def split_pairs(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        for pair in pairs:
            languages = self.source_lang, self.target_lang
            yield from (self.splits_sentences and split_sentence_pair(*pair, *languages)) or [pair]

    def prepare_pairs(self, pairs: Iterable[Pair]) -> list[Pair]:
        return list(self.split_pairs(self.mask_pairs(pairs)))

    def prepare_targets(self, texts: Iterable[str]) -> list[str]:
        masked_pairs = self.mask_pairs((text, text) for text in texts)
        return [sentence for _, text in masked_pairs for sentence in split_sentences(text, self.target_lang)]
