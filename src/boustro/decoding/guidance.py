"""Guided search: a reward for each n-gram that an output shares with other translations of its source.

The guides are the targets of fuzzy matches (Zhang et al. 2018), or a phrase model's n-best list (Stahlberg et
al. 2017). As in BLEU, an n-gram is rewarded only as often as a guide has it, so a loop gains nothing. The
boundaries count as tokens, which makes an output's total reward the same in both directions.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from boustro.arrays import Float64Array, FloatArray, IntArray, PackedSequences, compute_offsets
from boustro.backends.interface import TopKResult
from boustro.decoding.beam_step import NO_TOKEN
from boustro.decoding.directions import BACKWARD, FORWARD, DecodingOrder, Tokens
from boustro.decoding.logits_processors import pad_token_lists
from boustro.special_tokens import EOS_ID, FORWARD_BOS_ID, UNK_ID
from boustro.system.simd import inline_kernel, kernel

MAX_NGRAM_LENGTH = 4
GAP = UNK_ID  # in a guide, a token that no output has
_REWARD = MAX_NGRAM_LENGTH  # the last column of the scratch array


class Guide(NamedTuple):
    """A translation that the search is drawn towards."""

    tokens: tuple[int, ...]  # in reading order
    reward: float  # for each shared n-gram, in nats


class _GuideTable(NamedTuple):
    """The concatenated guides of a batch. Set 2i has those of source i, and set 2i + 1 has them reversed."""

    set_offsets: IntArray
    tokens: IntArray  # each guide from BOS to EOS; the other arrays are by position in this one
    occurrences: IntArray  # (positions, lengths): of the n-gram that ends here, earlier in its guide
    rewards: Float64Array


class GuideScorer:
    """Scores the hypotheses of one batch against their guides. It is not thread-safe."""

    def __init__(
        self, guides_by_source: Sequence[Sequence[Guide]], orders: Sequence[DecodingOrder], vocab_size: int
    ) -> None:
        """`orders` has the decoding order of each search group of one source."""
        guide_sets = [(guides, order) for guides in guides_by_source for order in (FORWARD, BACKWARD)]
        packed = PackedSequences.from_lists(
            [
                [FORWARD_BOS_ID, *order.to_generation_order(guide.tokens), EOS_ID]
                for guides, order in guide_sets
                for guide in guides
            ]
        )
        rewards = np.array([guide.reward for guides, _ in guide_sets for guide in guides], np.float64)
        self._table = _GuideTable(
            packed.offsets[compute_offsets([len(guides) for guides, _ in guide_sets])],
            packed.tokens,
            _count_earlier_ngrams(packed.tokens),
            rewards.repeat(packed.lengths),
        )
        is_backward = [order.start_tokens[0] != FORWARD_BOS_ID for order in orders]
        self._set_by_group = (2 * np.arange(len(guides_by_source))[:, None] + is_backward).ravel()
        token_sets = [
            {token for guide in guides for token in guide.tokens} - {GAP} for guides in guides_by_source
        ]
        self._tokens_by_group = pad_token_lists(list(map(sorted, token_sets))).repeat(len(orders), axis=0)
        self._scratch = np.zeros((vocab_size, _REWARD + 1))

    def get_guide_tokens(self, groups: IntArray) -> IntArray:
        """Return the distinct tokens in the guides of each row's group, padded with NO_TOKEN."""
        return self._tokens_by_group[groups]

    def add_rewards(
        self, top_k: TopKResult, k: int, groups: IntArray, generated: IntArray, banned: IntArray
    ) -> TopKResult:
        """Add the rewards to `top_k`, and merge its last columns, `get_guide_tokens`, into the first `k`."""
        column_count = top_k.tokens.shape[1] - self._tokens_by_group.shape[1]
        guide_sets = self._set_by_group[groups]
        _add_step_rewards(self._table, self._scratch, guide_sets, generated, banned, k, column_count, *top_k)
        return TopKResult(
            top_k.tokens[:, :column_count].copy(),
            top_k.log_probs[:, :column_count].copy(),
            top_k.end_log_probs,
        )

    def compute_total_reward(self, source_index: int, tokens: Tokens) -> float:
        """Return the total reward of a finished output, whose `tokens` are in reading order."""
        start, end = self._table.set_offsets[2 * source_index : 2 * source_index + 2].tolist()
        if start == end:
            return 0.0
        return _sum_rewards(self._table, start, end, np.array([FORWARD_BOS_ID, *tokens, EOS_ID]))


@inline_kernel
def _count_ngram_lengths(tokens: IntArray, position: int, history: IntArray, end: int) -> int:
    """Return how many n-grams that end at `position` and at `end` are equal before their last token."""
    count = 1
    while count < MAX_NGRAM_LENGTH and tokens[position - count] == history[end - count]:
        count += 1
        if history[end - count + 1] == FORWARD_BOS_ID:
            break
    return count


@kernel
def _count_earlier_ngrams(tokens: IntArray) -> IntArray:
    occurrences = np.zeros((len(tokens), MAX_NGRAM_LENGTH), np.int64)
    start = 0
    for position in range(len(tokens)):
        if tokens[position] == FORWARD_BOS_ID:
            start = position
        for earlier in range(start + 1, position):
            if tokens[earlier] == tokens[position]:
                for n in range(_count_ngram_lengths(tokens, earlier, tokens, position)):
                    occurrences[position, n] += 1
    return occurrences


@kernel
def _sum_rewards(table: _GuideTable, start: int, end: int, output: IntArray) -> float:
    total = 0.0
    counts = np.empty(MAX_NGRAM_LENGTH, np.int64)
    for position in range(start, end):
        for n in range(MAX_NGRAM_LENGTH):
            counts[n] = 0
        for index in range(1, len(output)):
            if output[index] == table.tokens[position]:
                for n in range(_count_ngram_lengths(table.tokens, position, output, index)):
                    total += table.rewards[position] * (counts[n] == table.occurrences[position, n])
                    counts[n] += 1
    return total


@inline_kernel
def _compute_next_rewards(
    table: _GuideTable, scratch: Float64Array, guide_set: int, history: IntArray
) -> None:
    """Write the reward of each of the set's tokens after `history` to `scratch[token, _REWARD]`.

    The other columns count how often `history` has the n-grams that the token would complete.
    """
    tokens, end = table.tokens, len(history)
    positions = range(table.set_offsets[guide_set], table.set_offsets[guide_set + 1])
    for position in positions:
        for column in range(_REWARD + 1):
            scratch[tokens[position], column] = 0
    for index in range(1, end):
        for n in range(_count_ngram_lengths(history, index, history, end)):
            scratch[history[index], n] += 1
    for position in positions:
        token = tokens[position]
        if token != FORWARD_BOS_ID:
            for n in range(_count_ngram_lengths(tokens, position, history, end)):
                if table.occurrences[position, n] == scratch[token, n]:
                    scratch[token, _REWARD] += table.rewards[position]


@kernel
def _add_step_rewards(
    table: _GuideTable,
    scratch: Float64Array,
    guide_sets: IntArray,
    generated: IntArray,
    banned: IntArray,
    k: int,
    first_guide_column: int,
    tokens: IntArray,
    scores: FloatArray,
    end_scores: FloatArray,
) -> None:
    history = np.empty(generated.shape[1] + 1, np.int64)
    history[0] = FORWARD_BOS_ID
    for row, guide_set in enumerate(guide_sets):
        if table.set_offsets[guide_set] == table.set_offsets[guide_set + 1]:
            continue
        for step in range(generated.shape[1]):
            history[step + 1] = generated[row, step]
        for column in range(first_guide_column):
            scratch[max(tokens[row, column], 0), _REWARD] = 0
        _compute_next_rewards(table, scratch, guide_set, history)
        end_scores[row] += scratch[EOS_ID, _REWARD]
        for column in range(tokens.shape[1]):
            token = tokens[row, column]
            if token == NO_TOKEN:
                continue
            scores[row, column] += scratch[token, _REWARD]
            score = scores[row, column]
            if column >= k and (
                column < first_guide_column
                or score <= scores[row, k - 1]
                or _contains_token(tokens[row, :k], token)
                or _contains_token(banned[row], token)
            ):
                continue
            rank = min(column, k - 1)
            while rank > 0 and score > scores[row, rank - 1]:
                tokens[row, rank], scores[row, rank] = tokens[row, rank - 1], scores[row, rank - 1]
                rank -= 1
            tokens[row, rank], scores[row, rank] = token, score


@inline_kernel
def _contains_token(tokens: IntArray, token: int) -> bool:
    is_found = False
    for other in tokens:
        is_found |= other == token
    return is_found
