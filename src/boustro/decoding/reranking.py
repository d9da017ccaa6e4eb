"""Reranking of finished hypotheses, by the agreement of both orders (Liu et al. 2016) or by guides."""

from collections import Counter
from collections.abc import Sequence

from boustro.arrays import FloatArray
from boustro.decoding.beam_search import Hypothesis, apply_length_penalty
from boustro.decoding.directions import DecodingOrder, Direction, Tokens
from boustro.decoding.guidance import GuideScorer
from boustro.decoding.teacher_forcing import ForcedTarget, compute_token_log_probs
from boustro.models.decoder_state import DecoderState, Model

type TokensByOrder = dict[DecodingOrder, Tokens]
type _CandidateKey = tuple[int, Tokens]  # the source index, and the tokens as a tuple


def sort_by_score(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    return sorted(hypotheses, key=lambda hypothesis: -hypothesis.score)


def prune_candidates(nbest: list[Hypothesis], count_per_order: int) -> list[Hypothesis]:
    """Keep the first `count_per_order` hypotheses of each order in a sorted list, to rescore fewer.

    Those that both orders found are kept too, because they need no rescoring.
    """
    if any(hypothesis.hit_limit for hypothesis in nbest):  # the best few may all be endless repetitions
        return nbest
    occurrence_counts = Counter(tuple(hypothesis.tokens) for hypothesis in nbest)
    ranks = Counter[str]()
    candidates = []
    for hypothesis in nbest:
        ranks[hypothesis.order.name] += 1
        if ranks[hypothesis.order.name] <= count_per_order or occurrence_counts[tuple(hypothesis.tokens)] > 1:
            candidates.append(hypothesis)
    return candidates


def rerank_by_agreement[S: DecoderState](
    model: Model[S],
    state: S,
    direction: Direction,
    nbest_lists: list[list[Hypothesis]],
    opposite_tokens: list[TokensByOrder],
    length_penalty: float,
) -> list[list[Hypothesis]]:
    """Merge the duplicates in sorted `nbest_lists`, score each candidate in both orders, and sort again.

    `opposite_tokens[i][order]` is what a synchronous `order` attends to for source i.
    """
    candidates: dict[_CandidateKey, Hypothesis] = {}
    log_probs: dict[_CandidateKey, dict[DecodingOrder, float]] = {}
    for source_index, nbest in enumerate(nbest_lists):
        for hypothesis in nbest:
            key = (source_index, tuple(hypothesis.tokens))
            candidates.setdefault(key, hypothesis)
            log_probs.setdefault(key, {})
            # A synchronous search score cannot be reused: the opposite hypothesis changed between steps.
            if not direction.synchronous:
                log_probs[key][hypothesis.order] = hypothesis.log_prob

    unscored_targets = [
        ForcedTarget(source_index, order, tokens, opposite_tokens[source_index].get(order))
        for (source_index, tokens), log_prob_by_order in log_probs.items()
        for order in direction.orders
        if order not in log_prob_by_order
    ]
    token_log_probs = compute_token_log_probs(model, state, unscored_targets, direction)
    for target, values in zip(unscored_targets, token_log_probs, strict=True):
        log_probs[target.source_index, target.tokens][target.order] = _sum_log_probs(values)

    rescored_lists: list[list[Hypothesis]] = [[] for _ in nbest_lists]
    for (source_index, tokens), hypothesis in candidates.items():
        log_prob = sum(log_probs[source_index, tokens].values()) / 2
        score = apply_length_penalty(log_prob, tokens, length_penalty)
        rescored_lists[source_index].append(
            Hypothesis(tokens, log_prob, score, hypothesis.order, hypothesis.hit_limit)
        )
    return [sort_by_score(nbest) for nbest in rescored_lists]


def subtract_rewards(scorer: GuideScorer, nbest_lists: list[list[Hypothesis]]) -> list[list[Hypothesis]]:
    """Restore the model's log probabilities after a guided search. The scores keep the rewards."""
    return [
        [
            item._replace(log_prob=item.log_prob - scorer.compute_total_reward(index, item.tokens))
            for item in nbest
        ]
        for index, nbest in enumerate(nbest_lists)
    ]


def rerank_by_guides(
    scorer: GuideScorer, nbest_lists: list[list[Hypothesis]], length_penalty: float
) -> list[list[Hypothesis]]:
    """Score each hypothesis by its log probability plus its guides' rewards, and sort again."""

    def rescore(source_index: int, hypothesis: Hypothesis) -> Hypothesis:
        total = hypothesis.log_prob + scorer.compute_total_reward(source_index, hypothesis.tokens)
        return hypothesis._replace(score=apply_length_penalty(total, hypothesis.tokens, length_penalty))

    return [
        sort_by_score([rescore(index, item) for item in nbest]) for index, nbest in enumerate(nbest_lists)
    ]


def compute_mean_log_prob(token_log_probs: Sequence[FloatArray]) -> float:
    """Return log p(target | source), averaged over the token log probabilities of each decoding order."""
    return sum(map(_sum_log_probs, token_log_probs)) / len(token_log_probs)


def _sum_log_probs(log_probs: FloatArray) -> float:
    return float(sum(log_probs.tolist()))
