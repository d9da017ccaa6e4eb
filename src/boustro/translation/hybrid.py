"""The translator for a Transformer that was trained together with a phrase-based model."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import batched, chain, islice
from math import exp
from typing import Any, NamedTuple

import numpy as np

from boustro.arrays import Float64Array
from boustro.decoding.generation_config import GenerationConfig
from boustro.decoding.options import TranslationOptions
from boustro.decoding.reranking import compute_mean_log_prob
from boustro.memory.match import MemoryMatch
from boustro.model_io.hybrid import COMBINATION_WEIGHTS, PHRASE, TRANSFORMER_FEATURE, HybridBundle
from boustro.model_io.model_directory import ModelBundle
from boustro.phrase_based.features import flatten_weights, group_by_feature
from boustro.phrase_based.model import PhraseModel
from boustro.translation.classic import SUPPORTED_OPTIONS
from boustro.translation.combination import compute_features, generate_crossovers
from boustro.translation.guides import build_phrase_guides
from boustro.translation.lazy_candidates import LazyCandidates
from boustro.translation.neural import NeuralTranslator
from boustro.translation.phrase import PhraseTranslator
from boustro.translation.results import LENGTH_LIMIT, Candidate, remove_duplicates
from boustro.translation.sentence_translator import ModelInput, SentenceTranslator
from boustro.translation.source_encoding import SourceChunk, encode_source

_PHRASE_NBEST_SIZE = 6
_POOL_SIZE = 8
_GUIDED_MARGIN = 6.0  # rewards spread the scores of a beam wider than log probabilities do
DEFAULT_WEIGHT_VECTOR = flatten_weights(COMBINATION_WEIGHTS, COMBINATION_WEIGHTS)
_INPUTS_PER_BATCH = 1024  # bounds the memory of the pools' intermediate results


class CandidatePool(NamedTuple):
    """The candidates of both models for one input, and their crossovers."""

    candidates: list[Candidate]
    features: Float64Array  # a row for each


class HybridTranslator(NeuralTranslator):
    """Translates with the system that training selected: the phrase model, or both models combined.

    Scoring uses the Transformer alone, and so does a call with an option that only a neural model has.
    """

    bundle: HybridBundle

    def __init__(self, bundle: HybridBundle, **options: Any) -> None:
        super().__init__(bundle, **options)
        metadata = {item.name: getattr(bundle, item.name) for item in fields(ModelBundle)}
        self._phrase = PhraseTranslator(replace(bundle.phrase, **metadata), self._threads)

    def _resolve_options(self, provided: dict[str, Any]) -> TranslationOptions:
        """A resolved `direction` selects the Transformer alone."""
        options = super()._resolve_options(provided)
        has_neural_option = any(
            name not in SUPPORTED_OPTIONS and value != getattr(TranslationOptions, name)
            for name, value in provided.items()
        )
        if has_neural_option or self.search_trace:
            return replace(options, direction=options.direction or self.bundle.direction)
        return options

    def _get_review_threshold(self, options: TranslationOptions) -> float:
        if self.bundle.system == PHRASE:  # its confidence has another scale than the Transformer's
            return (
                self.default_review_threshold
                if options.direction
                else self._phrase._get_review_threshold(options)
            )
        return super()._get_review_threshold(options)

    def _create_sentence_translator(self, options: TranslationOptions) -> SentenceTranslator:
        if options.direction:
            return super()._create_sentence_translator(options)
        if self.bundle.system == PHRASE:
            return self._phrase._create_sentence_translator(options)
        config = self.bundle.generation_config
        return replace(
            super()._create_sentence_translator(options),
            translate=partial(self._combine_systems, config=config, options=options),
        )

    def _combine_systems(
        self, inputs: list[ModelInput], n: int, config: GenerationConfig, options: TranslationOptions
    ) -> list[Iterable[Candidate]]:
        weights = flatten_weights(self.bundle.combination_weights, COMBINATION_WEIGHTS)
        results: dict[ModelInput, Iterable[Candidate]] = {}
        for batch in batched(dict.fromkeys(inputs), _INPUTS_PER_BATCH):
            for item, pool in zip(batch, self._build_pools(batch, n, config, options), strict=True):
                candidates = LazyCandidates.build_best(partial(_rank_pool, pool, weights), n)
                if options.explain:
                    tokens = encode_source(item.text, self.bundle.tokenizer, config, self._max_length)
                    candidates = self._explain_candidates(candidates, SourceChunk(tuple(tokens)), options)
                results[item] = candidates
        return [results[item] for item in inputs]

    def _build_pools(
        self, inputs: Sequence[ModelInput], n: int, config: GenerationConfig, options: TranslationOptions
    ) -> list[CandidatePool]:
        """Run the phrase model, then the Transformer guided by it, and score all their candidates."""
        tokenizer = self.bundle.tokenizer
        phrase_count = max(n, _PHRASE_NBEST_SIZE)
        phrase_options = replace(options, beam=max(1, options.beam // 2), explain=False)
        phrase_lists = [
            list(islice(candidates, phrase_count))
            for candidates in self._phrase._translate_texts(list(inputs), phrase_count, phrase_options)
        ]
        guides = [build_phrase_guides(candidates, tokenizer) for candidates in phrase_lists]
        guided_options = replace(options, explain=False, length_penalty=1.0, margin=_GUIDED_MARGIN)
        neural_lists = [
            [item for item in islice(candidates, max(n, options.beam)) if LENGTH_LIMIT not in item.flags]
            for candidates in self._translate_texts(list(inputs), 1, config, guided_options, guides)
        ]
        pool_size = max(n, _POOL_SIZE)
        pools = [
            _create_pool(neural, phrase, item.matches, self.bundle.phrase.model, pool_size)
            for item, neural, phrase in zip(inputs, neural_lists, phrase_lists, strict=True)
        ]
        self._score_pools(inputs, pools, config, options.precision)
        return pools

    def _score_pools(
        self,
        inputs: Sequence[ModelInput],
        pools: list[CandidatePool],
        config: GenerationConfig,
        precision: str | None,
    ) -> None:
        """Fill in the Transformer's log probability of each candidate, unless its search has found that."""
        unscored = [
            (item.text, pool.candidates, index)
            for item, pool in zip(inputs, pools, strict=True)
            for index, candidate in enumerate(pool.candidates)
            if candidate.features  # only the phrase model's candidates and the crossovers have any
        ]
        pairs = [(source, candidates[index].text) for source, candidates, index in unscored]
        encoded_pairs = self._encode_pairs(pairs, config, self._max_length)
        log_probs = map(
            compute_mean_log_prob, self.compute_token_log_probs(encoded_pairs, precision=precision)
        )
        for (_, candidates, index), (_, tokens), log_prob in zip(
            unscored, encoded_pairs, log_probs, strict=True
        ):
            confidence = exp(log_prob / (len(tokens) + 1))
            candidates[index] = replace(candidates[index], log_prob=log_prob, confidence=confidence)
        for pool in pools:
            pool.features[:, TRANSFORMER_FEATURE] = [candidate.log_prob for candidate in pool.candidates]


def _create_pool(
    neural: list[Candidate],
    phrase: list[Candidate],
    matches: Sequence[MemoryMatch],
    model: PhraseModel,
    size: int,
) -> CandidatePool:
    """Keep the `size` candidates that are best by the features that are cheap to compute."""
    crossovers = filter(None, generate_crossovers(neural[0].text, phrase[0].text)) if neural else ()
    candidates = remove_duplicates(
        chain(neural, phrase, (replace(phrase[0], text=text) for text in crossovers))
    )
    features = compute_features([candidate.text for candidate in candidates], phrase, neural, matches, model)
    best_indices = np.argsort(-features @ DEFAULT_WEIGHT_VECTOR, kind="stable")[:size]
    return CandidatePool([candidates[index] for index in best_indices], features[best_indices])


def _rank_pool(pool: CandidatePool, weights: Float64Array) -> Iterable[Candidate]:
    scores = pool.features @ weights
    for index in np.argsort(-scores, kind="stable").tolist():
        features = group_by_feature(pool.features[index], COMBINATION_WEIGHTS)
        yield replace(pool.candidates[index], score=float(scores[index]), features=features)
