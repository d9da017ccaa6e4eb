"""Tuning of the weights with which a combined system ranks its candidates."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from boustro.arrays import compute_offsets
from boustro.data.sentence_pairs import split_sentence_pair
from boustro.decoding.generation_config import GenerationConfig
from boustro.decoding.options import TranslationOptions
from boustro.evaluation.evaluate import Evaluation, References, evaluate_references
from boustro.evaluation.metrics import compute_bleu_statistics
from boustro.model_io.hybrid import COMBINATION_WEIGHTS, HybridBundle
from boustro.phrase_based.features import group_by_feature
from boustro.phrase_based.tuning import NbestPool
from boustro.translation.hybrid import DEFAULT_WEIGHT_VECTOR, CandidatePool, HybridTranslator
from boustro.translation.sentence_translator import ModelInput

_NBEST_SIZE = 20


class CombinationTuner(HybridTranslator):
    """A combined system that keeps its candidate pools, so that other weights cost no second search."""

    def __init__(self, bundle: HybridBundle, **options: Any) -> None:
        super().__init__(bundle, **options)
        self._pools: dict[ModelInput, CandidatePool] = {}

    def tune_weights(self, dev_references: References) -> Evaluation:
        """Tune the weights of `bundle`, unless the defaults score higher, and return its scores."""
        default_bundle, default_scores = self.bundle, evaluate_references(self, dev_references)
        self._maximize_expected_bleu(dev_references)
        scores = evaluate_references(self, dev_references)
        if scores.bleu + scores.chrf > default_scores.bleu + default_scores.chrf:
            return scores
        self.bundle = default_bundle
        return default_scores

    def _maximize_expected_bleu(self, dev_references: References) -> None:
        sentences = _split_into_sentences(dev_references, *self.resolve_languages())
        lists = [
            (references, candidates)
            for references, nbest in zip(
                sentences.values(), self.candidates(sentences, _NBEST_SIZE), strict=True
            )
            if not nbest[0].from_memory and (candidates := [item for item in nbest if item.features])
        ]
        if not lists:
            return
        statistics = compute_bleu_statistics(
            [candidate.text for _, candidates in lists for candidate in candidates],
            [references for references, candidates in lists for _ in candidates],
        )
        offsets = pairwise(compute_offsets([len(candidates) for _, candidates in lists]))
        pool = NbestPool(len(lists))
        for index, ((_, candidates), (start, end)) in enumerate(zip(lists, offsets, strict=True)):
            features = np.array([sum(candidate.features.values(), ()) for candidate in candidates])
            pool.add_hypotheses(index, features, statistics[start:end])
        weights = pool.optimize_weights(DEFAULT_WEIGHT_VECTOR, DEFAULT_WEIGHT_VECTOR).round(4)
        self.bundle = replace(self.bundle, combination_weights=group_by_feature(weights, COMBINATION_WEIGHTS))

    def _build_pools(
        self, inputs: Sequence[ModelInput], n: int, config: GenerationConfig, options: TranslationOptions
    ) -> list[CandidatePool]:
        """Ignore `n`, so that the pools are those of a translation with default options."""
        if missing := [item for item in inputs if item not in self._pools]:
            self._pools.update(zip(missing, super()._build_pools(missing, 1, config, options), strict=True))
        return [self._pools[item] for item in inputs]


def _split_into_sentences(
    references: References, source_lang: str | None, target_lang: str | None
) -> References:
    """Split the pairs where that is safe, because the sentences of a text are ranked independently."""
    sentences: References = {}
    for source, targets in references.items():
        pairs = split_sentence_pair(source, targets[0], source_lang, target_lang)
        sentences |= {source: [target] for source, target in pairs} or {source: targets}
    return sentences
