"""Tuning of the default decoding options on the dev set.

Small models repeat n-grams and stop early. The dev set shows whether an option that counters this helps.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import Any

from boustro.evaluation.evaluate import Evaluation, References, evaluate_references
from boustro.translation.neural import NeuralTranslator

type DecodingCandidate = dict[str, Any]  # keywords of `translate`

# A length penalty has no effect on greedy search.
GREEDY_SEARCH_CANDIDATES: list[DecodingCandidate] = [{"no_repeat": 3}]
BEAM_SEARCH_CANDIDATES: list[DecodingCandidate] = [*GREEDY_SEARCH_CANDIDATES, {"length_penalty": 1.4}]

_MIN_SCORE_GAIN = 0.3  # in the mean of BLEU and chrF
_NGRAM_SIZES = (2, 3)
# An n-gram size is banned if the outputs' repetition rate exceeds factor * the references' rate + margin.
_REPETITION_FACTOR = 3
_REPETITION_MARGIN = 0.03


def tune_decoding_options(
    translator: NeuralTranslator,
    candidates: list[DecodingCandidate],
    references: References,
    baseline: Evaluation,
    **search_options: Any,
) -> None:
    """Make each candidate a default of `translator` if it improves on the best score so far.

    `baseline` is the score on `references` with the current defaults and `search_options`.
    """
    best = baseline
    for candidate in candidates:
        scores = evaluate_references(translator, references, **candidate, **search_options)
        if (scores.bleu + scores.chrf - best.bleu - best.chrf) / 2 > _MIN_SCORE_GAIN:
            best = scores
            _set_decoding_defaults(translator, **candidate)


def tune_no_repeat_ngram_size(
    translator: NeuralTranslator, sample: References, dev_references: References
) -> None:
    """Ban the shortest n-grams that the outputs for `sample` repeat far more often than the references do.

    This is for tasks such as title generation. They have many valid outputs, so the scores of a few hundred
    texts are too noisy to show the effect of a ban.
    """
    tokenizer = translator.bundle.tokenizer
    output_texts = [best.text for [best] in translator.candidates(sample, 1, beam=1)]
    outputs = tokenizer.encode_batch(output_texts, 1, is_source=False)
    references = tokenizer.encode_batch(
        list(chain.from_iterable(dev_references.values())), 1, is_source=False
    )
    for ngram_size in _NGRAM_SIZES:
        max_rate = _REPETITION_FACTOR * _compute_repetition_rate(references, ngram_size) + _REPETITION_MARGIN
        if _compute_repetition_rate(outputs, ngram_size) > max_rate:
            _set_decoding_defaults(translator, no_repeat=ngram_size)
            return


def _compute_repetition_rate(sequences: Sequence[Sequence[int]], ngram_size: int) -> float:
    """Return the fraction of `sequences` in which some n-gram occurs more than once."""
    return fmean(_has_repeated_ngram(tokens, ngram_size) for tokens in sequences)


def _has_repeated_ngram(tokens: Sequence[int], ngram_size: int) -> bool:
    ngrams = [tuple(tokens[start : start + ngram_size]) for start in range(len(tokens) - ngram_size + 1)]
    return len(set(ngrams)) < len(ngrams)


def _set_decoding_defaults(
    translator: NeuralTranslator, no_repeat: int | None = None, length_penalty: float | None = None
) -> None:
    config = translator.bundle.generation_config
    if no_repeat is not None:
        config = replace(config, no_repeat_ngram_size=no_repeat)
    if length_penalty is not None:
        config = replace(config, length_penalty=length_penalty)
    translator.bundle = replace(translator.bundle, generation_config=config)
