"""The guides of a neural search, and their weights: fuzzy matches, and a phrase model's n-best list."""

from collections.abc import Sequence

import numpy as np

from boustro.arrays import Float64Array
from boustro.decoding.directions import DecodingOrder
from boustro.decoding.generation_config import GenerationConfig
from boustro.decoding.guidance import GAP, Guide
from boustro.decoding.reranking import compute_mean_log_prob
from boustro.memory.match import MemoryMatch
from boustro.tokenization.base import Tokenizer
from boustro.translation.attribution import PairScorer, average_decoding_orders
from boustro.translation.results import Candidate
from boustro.translation.sentence_translator import ModelInput
from boustro.translation.source_encoding import encode_source, split_prefix

_MATCH_REWARD = 2.5  # for an n-gram of a match that is almost exact
_MIN_MATCH_REWARD = 0.1  # a weaker guide is not worth scoring
_MAX_LOG_PROB_DROP = 1.0  # of a match's token, from its own source to the input
_PHRASE_REWARD = 0.5  # for an n-gram that all of the phrase model's candidates have
_ZERO_SIMILARITY = 40  # the weight falls linearly, to 0 here
_POSTERIOR_SCALE = 0.3  # flattens a model's distribution, which is overconfident


def compute_match_weights(matches: Sequence[MemoryMatch]) -> list[float]:
    """Return the weight of each of `matches`. They are most similar first, and the first decides the sum."""
    shares = compute_posteriors([match.similarity / 2 for match in matches])
    total = max(0, matches[0].similarity - _ZERO_SIMILARITY) / (100 - _ZERO_SIMILARITY)
    weights: list[float] = (total * shares).tolist()
    return weights


def compute_posteriors(scores: Sequence[float]) -> Float64Array:
    """Return the probabilities of the alternatives that have these log `scores`."""
    weights: Float64Array = np.exp(_POSTERIOR_SCALE * (np.array(scores) - max(scores)))
    return weights / weights.sum()


def build_match_guides(
    inputs: Sequence[ModelInput],
    tokenizer: Tokenizer,
    config: GenerationConfig,
    score_pairs: PairScorer,
    orders: Sequence[DecodingOrder],
) -> list[tuple[Guide, ...]]:
    """Return the guides for the matches of each input.

    A target's tokens that translate what the input changes would override the model. They are found by
    scoring the target against both sources, and become gaps.
    """
    selected = [
        (index, match, reward)
        for index, item in enumerate(inputs)
        for match, reward in zip(item.matches, _compute_match_rewards(item.matches), strict=True)
        if reward >= _MIN_MATCH_REWARD
    ]
    guides: list[tuple[Guide, ...]] = [()] * len(inputs)
    if not selected:
        return guides
    stored_pairs, new_pairs = [], []
    for index, match, _ in selected:
        text_config, body = split_prefix(inputs[index].text, tokenizer, config)
        target = tokenizer.encode(match.target)[: config.max_target_length]
        stored_pairs.append(
            (encode_source(match.source, tokenizer, text_config, config.max_source_length), target)
        )
        new_pairs.append((encode_source(body, tokenizer, text_config, config.max_source_length), target))
    log_probs = score_pairs(stored_pairs + new_pairs)
    for (index, _, reward), (_, tokens), stored, new in zip(
        selected, stored_pairs, log_probs, log_probs[len(selected) :], strict=False
    ):
        drops_by_order = [before - after for before, after in zip(stored, new, strict=True)]
        drops = average_decoding_orders(drops_by_order, orders, len(tokens))
        tokens = np.where(drops > _MAX_LOG_PROB_DROP, GAP, tokens).tolist()
        if compute_mean_log_prob(drops_by_order) - drops.sum() > _MAX_LOG_PROB_DROP:  # that of the end token
            tokens = [GAP, *tokens, GAP]
        guides[index] += (Guide(tuple(tokens), reward),)
    return guides


def _compute_match_rewards(matches: Sequence[MemoryMatch]) -> list[float]:
    weights = compute_match_weights(matches) if matches else []
    scale = _MATCH_REWARD * sum(weights) ** 0.5  # a distant match misleads a search more than a ranking
    return [scale * weight for weight in weights]


def build_phrase_guides(candidates: Sequence[Candidate], tokenizer: Tokenizer) -> tuple[Guide, ...]:
    posteriors = compute_posteriors([candidate.score for candidate in candidates]).tolist()
    return tuple(
        Guide(tuple(tokenizer.encode(candidate.text)), _PHRASE_REWARD * posterior)
        for candidate, posterior in zip(candidates, posteriors, strict=True)
    )
