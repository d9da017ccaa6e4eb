"""One step of beam search as a compiled kernel: rank candidates, finalize, stop, prune and extend.

A *group* is the beam of one decoding order, or one sample. A hypothesis has one stream, or two in
interleaved decoding. Stream s of live hypothesis h is decoder row `h * stream_count + s`.
"""

from typing import NamedTuple

import numpy as np

from boustro.arrays import BoolArray, Float64Array, FloatArray, IntArray
from boustro.system.simd import inline_kernel, kernel

NO_TOKEN = -1


class LiveBeams(NamedTuple):
    """The unfinished hypotheses of all groups, concatenated, and best first within each group.

    `tokens` and `log_probs` are double-buffered: step t reads index `t % 2` and writes the other.
    """

    sizes: IntArray  # (groups,)
    tokens: IntArray  # (2, hypotheses, steps, streams)
    log_probs: Float64Array  # (2, hypotheses)

    @classmethod
    def allocate(cls, group_count: int, beam_size: int, max_length: int, stream_count: int) -> "LiveBeams":
        """Start each group with one empty hypothesis."""
        capacity = group_count * beam_size
        return cls(
            np.ones(group_count, np.int64),
            np.zeros((2, capacity, max_length // stream_count + 1, stream_count), np.int64),
            np.zeros((2, capacity)),
        )


class FinishedLists(NamedTuple):
    """The best finished hypotheses of each group, unsorted."""

    counts: IntArray  # (groups,); how many have finished within the pruning threshold
    tokens: IntArray  # (groups, beam, max length), in generation order
    lengths: IntArray  # (groups, beam)
    scores: Float64Array  # (groups, beam); length-normalized, and -inf for an unused entry

    @classmethod
    def allocate(cls, group_count: int, beam_size: int, max_length: int) -> "FinishedLists":
        return cls(
            np.zeros(group_count, np.int64),
            np.zeros((group_count, beam_size, max_length), np.int64),
            np.zeros((group_count, beam_size), np.int64),
            np.full((group_count, beam_size), -np.inf),
        )


class Extensions(NamedTuple):
    """The best one-step extensions of one group's hypotheses, best first."""

    log_probs: Float64Array  # (beam,); cumulative, and -inf for an unused entry
    choices: IntArray  # (beam, 3): the parent hypothesis, then a token or NO_TOKEN for each stream


class SelectedExtensions(NamedTuple):
    """The survivors of the groups whose step has been decided before `advance_beams` runs."""

    counts: IntArray  # (groups,); negative for the other groups
    log_probs: Float64Array  # (groups, slots), as in `Extensions`
    choices: IntArray  # (groups, slots, 3)

    @classmethod
    def allocate(cls, group_count: int, slot_count: int) -> "SelectedExtensions":
        return cls(
            np.full(group_count, -1),
            np.zeros((group_count, slot_count)),
            np.zeros((group_count, slot_count, 3), np.int64),
        )


@kernel
def advance_beams(
    top_tokens: IntArray,
    top_log_probs: FloatArray,
    end_log_probs: FloatArray,
    step: int,
    length_penalty: float,
    pruning_threshold: float,
    early_stopping: bool,
    length_limits: IntArray,
    blank_mask: BoolArray,
    beam_sizes: IntArray,
    beam_tokens: IntArray,
    beam_log_probs: Float64Array,
    finished_counts: IntArray,
    finished_tokens: IntArray,
    finished_lengths: IntArray,
    finished_scores: Float64Array,
    selected_counts: IntArray,
    selected_log_probs: Float64Array,
    selected_choices: IntArray,
) -> tuple[IntArray, IntArray]:
    """Extend each group's beam by one token per stream. Return each surviving row's token and parent row.

    The first three arguments are a `TopKResult`. The last ten are `LiveBeams` and `FinishedLists`, which
    are updated in place, and `SelectedExtensions`. They are passed unpacked, because Numba dispatches more
    slowly on named tuples.
    """
    top_k = (top_tokens, top_log_probs, end_log_probs)
    beams = LiveBeams(beam_sizes, beam_tokens, beam_log_probs)
    finished = FinishedLists(finished_counts, finished_tokens, finished_lengths, finished_scores)
    beam_size, stream_count = finished_scores.shape[1], beam_tokens.shape[3]
    log_prob_buffer = np.empty((2, beam_size))
    choice_buffer = np.empty((2, beam_size, 3), np.int64)
    continuing = Extensions(log_prob_buffer[0], choice_buffer[0])
    ending = Extensions(log_prob_buffer[1], choice_buffer[1])
    next_tokens = np.empty(beam_tokens.shape[1] * stream_count, np.int64)
    parent_rows = np.empty_like(next_tokens)

    first_hypothesis = survivor_count = 0
    for group in range(len(beams.sizes)):
        if not beams.sizes[group]:
            continue
        parents = range(first_hypothesis, first_hypothesis + beams.sizes[group])
        first_hypothesis += beams.sizes[group]
        if selected_counts[group] >= 0:
            survivors = Extensions(selected_log_probs[group], selected_choices[group])
            beams.sizes[group] = selected_counts[group]
        else:
            for rank in range(beam_size):
                continuing.log_probs[rank] = ending.log_probs[rank] = -np.inf
            tokens_left = length_limits[group] - step * stream_count
            for parent in parents:
                if stream_count == 1:
                    _rank_single_tokens(
                        beams, parent, step, tokens_left, top_k, blank_mask, continuing, ending
                    )
                else:
                    _rank_token_pairs(beams, parent, step, tokens_left, top_k, blank_mask, continuing, ending)
            _finalize_endings(
                finished, group, beams, step, continuing, ending, length_penalty, pruning_threshold
            )
            length = (step + 1.0) * stream_count
            if is_group_done(
                finished, group, continuing.log_probs[0], length, length_penalty, early_stopping
            ):
                beams.sizes[group] = 0
                continue
            survivors = continuing
            beams.sizes[group] = _count_survivors(
                finished, group, continuing, length + stream_count, length_penalty, pruning_threshold
            )
        for rank in range(beams.sizes[group]):
            _store_survivor(beams, survivor_count, step, survivors, rank, next_tokens, parent_rows)
            survivor_count += 1
    row_count = survivor_count * stream_count
    return next_tokens[:row_count], parent_rows[:row_count]


@inline_kernel
def _rank_single_tokens(
    beams: LiveBeams,
    parent: int,
    step: int,
    tokens_left: int,
    top_k: tuple[IntArray, FloatArray, FloatArray],
    blank_mask: BoolArray,
    continuing: Extensions,
    ending: Extensions,
) -> None:
    """Insert the extensions of a one-stream hypothesis into `continuing` and `ending`."""
    tokens, log_probs, end_log_probs = top_k
    prefix_log_prob = beams.log_probs[step % 2, parent]
    if tokens_left < 1 or _has_visible_token(beams, parent, step, blank_mask):
        insert_extension(ending, prefix_log_prob + end_log_probs[parent], parent, NO_TOKEN, NO_TOKEN)
    if tokens_left >= 1:
        for i in range(tokens.shape[1]):
            insert_extension(
                continuing, prefix_log_prob + log_probs[parent, i], parent, tokens[parent, i], NO_TOKEN
            )


@inline_kernel
def _rank_token_pairs(
    beams: LiveBeams,
    parent: int,
    step: int,
    tokens_left: int,
    top_k: tuple[IntArray, FloatArray, FloatArray],
    blank_mask: BoolArray,
    continuing: Extensions,
    ending: Extensions,
) -> None:
    """Insert the extensions of a two-stream hypothesis into `continuing` and `ending`.

    It ends when the backward stream generates EOS. The forward stream then generates either EOS or the
    middle token.
    """
    tokens, log_probs, end_log_probs = top_k
    forward_row, backward_row = 2 * parent, 2 * parent + 1
    prefix_log_prob = beams.log_probs[step % 2, parent]
    ended_log_prob = prefix_log_prob + end_log_probs[backward_row]
    has_visible_token = _has_visible_token(beams, parent, step, blank_mask)
    if has_visible_token or tokens_left < 2:
        insert_extension(ending, ended_log_prob + end_log_probs[forward_row], parent, NO_TOKEN, NO_TOKEN)
    for i in range(tokens.shape[1]):
        token, token_log_prob = tokens[forward_row, i], log_probs[forward_row, i]
        if tokens_left >= 1 and (has_visible_token or not blank_mask[token]):
            insert_extension(ending, ended_log_prob + token_log_prob, parent, token, NO_TOKEN)
        if tokens_left < 2:
            continue
        for j in range(tokens.shape[1]):
            if log_probs[backward_row, j] > -np.inf:  # otherwise the token is banned
                pair_log_prob = prefix_log_prob + token_log_prob + log_probs[backward_row, j]
                if not insert_extension(continuing, pair_log_prob, parent, token, tokens[backward_row, j]):
                    break  # the tokens are sorted, so the remaining pairs score lower


@inline_kernel
def _has_visible_token(beams: LiveBeams, hypothesis: int, step: int, blank_mask: BoolArray) -> bool:
    for position in range(step):
        for stream in range(beams.tokens.shape[3]):
            if not blank_mask[beams.tokens[step % 2, hypothesis, position, stream]]:
                return True
    return False


@inline_kernel
def insert_extension(
    extensions: Extensions, log_prob: float, parent: int, first_token: int, second_token: int
) -> bool:
    """Insert an extension in sorted order, and return whether it was good enough. Ties keep the earlier."""
    log_probs, choices = extensions
    rank = len(log_probs) - 1
    if log_prob <= log_probs[rank]:
        return False
    while rank > 0 and log_prob > log_probs[rank - 1]:
        log_probs[rank] = log_probs[rank - 1]
        for column in range(3):
            choices[rank, column] = choices[rank - 1, column]
        rank -= 1
    log_probs[rank] = log_prob
    choices[rank, 0], choices[rank, 1], choices[rank, 2] = parent, first_token, second_token
    return True


@inline_kernel
def _finalize_endings(
    finished: FinishedLists,
    group: int,
    beams: LiveBeams,
    step: int,
    continuing: Extensions,
    ending: Extensions,
    length_penalty: float,
    pruning_threshold: float,
) -> None:
    """Add to the finished list each ending that is among the `beam_size` best of all extensions."""
    beam_size = len(ending.log_probs)
    for rank in range(beam_size):
        log_prob = ending.log_probs[rank]
        if log_prob > -np.inf and log_prob >= continuing.log_probs[beam_size - 1 - rank]:
            # An ending below the threshold is stored, in case all other hypotheses repeat until the length
            # limit. It is not counted, so that it cannot stop the search.
            if log_prob > continuing.log_probs[0] - pruning_threshold:
                finished.counts[group] += 1
            prefix = beams.tokens[step % 2, ending.choices[rank, 0]]
            store_finished(finished, group, prefix, step, ending.choices[rank, 1], log_prob, length_penalty)


@inline_kernel
def store_finished(
    finished: FinishedLists,
    group: int,
    prefix: IntArray,
    step: int,
    last_token: int,
    log_prob: float,
    length_penalty: float,
) -> None:
    """Replace the group's worst entry with `prefix[:step]` and `last_token`, if that scores higher."""
    worst = 0
    for entry in range(finished.scores.shape[1]):
        if finished.scores[group, entry] < finished.scores[group, worst]:
            worst = entry
    stream_count = prefix.shape[1]
    prefix_length = step * stream_count
    length = prefix_length if last_token == NO_TOKEN else prefix_length + 1
    score = log_prob / (length + 1.0) ** length_penalty
    if score > finished.scores[group, worst]:
        finished.scores[group, worst] = score
        finished.lengths[group, worst] = length
        for position in range(prefix_length):
            finished.tokens[group, worst, position] = prefix[
                position // stream_count, position % stream_count
            ]
        if last_token != NO_TOKEN:
            finished.tokens[group, worst, prefix_length] = last_token


@inline_kernel
def is_group_done(
    finished: FinishedLists,
    group: int,
    best_live_log_prob: float,
    live_length: float,
    length_penalty: float,
    early_stopping: bool,
) -> bool:
    """Whether a full beam has finished and, without `early_stopping`, its best leads the live hypotheses."""
    beam_size = finished.scores.shape[1]
    if finished.counts[group] < beam_size:
        return False
    best_live_score = best_live_log_prob / live_length**length_penalty
    return early_stopping or find_best_score(finished, group) >= best_live_score


@inline_kernel
def _count_survivors(
    finished: FinishedLists,
    group: int,
    continuing: Extensions,
    next_length: float,
    length_penalty: float,
    pruning_threshold: float,
) -> int:
    """Count the extensions within `pruning_threshold` of the best hypothesis, live or finished.

    A finished hypothesis competes with the log probability that its score implies at `next_length`.
    """
    best_finished_log_prob = find_best_score(finished, group) * next_length**length_penalty
    min_log_prob = max(continuing.log_probs[0], best_finished_log_prob) - pruning_threshold
    count = 0
    while count < len(continuing.log_probs) and continuing.log_probs[count] > min_log_prob:
        count += 1
    return count


@inline_kernel
def find_best_score(finished: FinishedLists, group: int) -> float:
    best_score = -np.inf
    for entry in range(finished.scores.shape[1]):
        best_score = max(best_score, finished.scores[group, entry])
    return best_score


@inline_kernel
def _store_survivor(
    beams: LiveBeams,
    hypothesis: int,
    step: int,
    continuing: Extensions,
    rank: int,
    next_tokens: IntArray,
    parent_rows: IntArray,
) -> None:
    """Store extension `rank` as `hypothesis` of the next step, with its rows' tokens and parent rows."""
    old, new = step % 2, 1 - step % 2
    stream_count = beams.tokens.shape[3]
    parent = continuing.choices[rank, 0]
    beams.log_probs[new, hypothesis] = continuing.log_probs[rank]
    for stream in range(stream_count):
        for position in range(step):
            beams.tokens[new, hypothesis, position, stream] = beams.tokens[old, parent, position, stream]
        token = continuing.choices[rank, 1 + stream]
        beams.tokens[new, hypothesis, step, stream] = token
        next_tokens[hypothesis * stream_count + stream] = token
        parent_rows[hypothesis * stream_count + stream] = parent * stream_count + stream
