"""From the hypotheses of a neural search to candidates: loop filtering, MBR ranking and detokenization."""

from collections.abc import Iterator, Sequence
from math import exp

import numpy as np

from boustro.decoding.beam_search import Hypothesis
from boustro.decoding.mbr import compute_expected_chrf
from boustro.tokenization.base import REPLACEMENT_CHARACTER, Tokenizer
from boustro.tokenization.unk_replacement import replace_unknown_tokens
from boustro.translation.results import LENGTH_LIMIT, UNKNOWN_TEXT, Candidate
from boustro.translation.source_encoding import SourceChunk

_MIN_LOOP_PREFIX_FRACTION = 0.7  # a longer prefix of a loop counts as a loop
_MAX_LOG_PROB_GAP = 5.0  # nats


def remove_loops(hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Remove the hypotheses that reached the length limit, unless no others remain.

    Length normalization favors a repetition loop, whose tokens are all probable. A hypothesis that
    follows a loop and ends just before the limit is removed too.
    """
    loops = [hypothesis for hypothesis in hypotheses if hypothesis.hit_limit]
    if not loops:
        return hypotheses
    finished = [
        hypothesis
        for hypothesis in hypotheses
        if not hypothesis.hit_limit and not any(_is_loop_prefix(hypothesis, loop) for loop in loops)
    ]
    return finished or loops


def _is_loop_prefix(hypothesis: Hypothesis, loop: Hypothesis) -> bool:
    tokens = tuple(loop.order.to_generation_order(hypothesis.tokens))
    loop_tokens = tuple(loop.order.to_generation_order(loop.tokens))
    return len(tokens) > _MIN_LOOP_PREFIX_FRACTION * len(loop_tokens) and tokens == loop_tokens[: len(tokens)]


def remove_improbable(hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Remove the hypotheses that are far less probable than the one with the best score.

    Few outputs of a short sentence satisfy its constraints, so an unpruned beam fills up with padded copies
    of the best one. MBR would prefer those, because chrF favors recall.
    """
    best = max(hypotheses, key=lambda hypothesis: hypothesis.score)
    return [item for item in hypotheses if item.log_prob >= best.log_prob - _MAX_LOG_PROB_GAP]


def rank_by_mbr(tokenizer: Tokenizer, hypotheses: Sequence[Hypothesis], is_sampled: bool) -> list[Hypothesis]:
    """Rank by minimum Bayes risk, replacing each score with the expected chrF.

    Samples are already drawn in proportion to their probability, so they have equal weights.
    """
    scores = np.array([0 if is_sampled else hypothesis.score for hypothesis in hypotheses], np.float64)
    texts = [tokenizer.decode(hypothesis.tokens) for hypothesis in hypotheses]
    utilities = compute_expected_chrf(texts, np.exp(scores - scores.max()))
    rescored = (
        hypothesis._replace(score=utility) for hypothesis, utility in zip(hypotheses, utilities, strict=True)
    )
    return sorted(rescored, key=lambda hypothesis: -hypothesis.score)


def generate_candidates(
    tokenizer: Tokenizer, hypotheses: Sequence[Hypothesis], chunk: SourceChunk
) -> Iterator[Candidate]:
    """Detokenize `hypotheses` one at a time, copying unknown tokens from the source."""

    def is_word_continuation(token: int) -> bool:
        return not tokenizer.is_word_start(token) and tokenizer.decode([token])[:1].isalpha()

    unknown_id = tokenizer.unk_id
    for tokens, log_prob, score, order, hit_limit in hypotheses:
        flags = (*chunk.flags, LENGTH_LIMIT) if hit_limit else chunk.flags
        replacements = []
        if unknown_id is not None and (chunk.unknown_texts or unknown_id in tokens):
            replacements = replace_unknown_tokens(
                chunk.tokens, chunk.unknown_texts, tokens, unknown_id, is_word_continuation
            )
            if REPLACEMENT_CHARACTER in replacements or not set(replacements) >= set(chunk.unknown_texts):
                flags = (*flags, UNKNOWN_TEXT)
        text = tokenizer.decode(tokens, replacements).strip()
        confidence = exp(log_prob / (len(tokens) + 1))
        yield Candidate(text, score, order.name, log_prob, flags, confidence)
