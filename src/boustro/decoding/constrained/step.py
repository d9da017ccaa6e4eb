"""One step of lexically constrained beam search, as two compiled kernels around the top-k selection.

`propose_tokens` names the tokens that the model must score besides its best ones, and `select_extensions`
decides which hypotheses end or survive. Both derive a hypothesis's state from its tokens.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from boustro.arrays import Float64Array, FloatArray, IntArray
from boustro.decoding.beam_step import (
    NO_TOKEN,
    Extensions,
    FinishedLists,
    LiveBeams,
    SelectedExtensions,
    find_best_score,
    insert_extension,
    is_group_done,
    store_finished,
)
from boustro.decoding.constrained.beam_allocation import (
    FIRST_TOKEN,
    INSIDE,
    KIND,
    LOG_PROB,
    MASK,
    MISSING_COUNT,
    OUTSIDE,
    PARENT,
    PENALTY,
    SCORE,
    SECOND_TOKEN,
    Candidates,
    allocate_slots,
)
from boustro.decoding.constrained.matching import (
    CANONICAL_TOKEN,
    INVALID,
    LONGEST_TOKEN,
    OFFSET,
    TEXT_START,
    ConstraintTables,
    append_token,
    can_continue_pattern,
    count_missing_tokens,
    get_available_bit,
    measure_progress,
    scan_text,
)
from boustro.system.simd import inline_kernel, kernel

MAX_PROPOSALS = 32  # per row and step
_MIN_END_LOG_PROB = -100.0

# These penalties, in nats, only steer the search. No finished hypothesis's score includes them.
# Length normalization would otherwise favor padding an output, to dilute the cost of a forced constraint.
# A hypothesis that lacks a constraint pays this per step, once it prefers EOS or exceeds the length ratio.
_OVERRUN_PENALTY = 10.0
_MAX_LENGTH_RATIO = 1.2  # to the expected length
_EXCESS_LENGTH_PENALTY = 3.0  # per token over the expected length, in comparisons with a finished hypothesis
_LENGTH_LIMIT_PENALTY = 100.0  # per missing token that no longer fits in the length limit

# Numba compiles a callee a second time for an argument that is a literal.
_to_int64 = cast(Callable[[int], int], np.int64)


class StepConfig(NamedTuple):
    """The constants of one search."""

    natural_count: int  # the candidate columns before the proposals
    is_sampling: bool  # if set, column 0 is the sample, and the other natural columns are its fallback
    length_penalty: float
    pruning_threshold: float
    early_stopping: bool


class Workspace(NamedTuple):
    """The arrays of one search that only the constraint kernels use."""

    pattern_sets: IntArray  # (groups, streams); negative for a group without constraints
    length_limits: IntArray  # (groups,)
    # (groups,): the length at which the best hypothesis first preferred EOS, plus the tokens that it lacked
    expected_lengths: Float64Array
    texts: IntArray  # (streams + 1, symbols): the current hypothesis by stream, and then as a whole
    cursors: IntArray  # (streams, 2): the scan position and the end of each text
    penalties: Float64Array  # (2, groups, slots): the overrun penalties, double-buffered as in `LiveBeams`


@kernel
def propose_tokens(tables: ConstraintTables, workspace: Workspace, beams: LiveBeams, step: int) -> IntArray:
    """Return for each row the tokens that continue or start a constraint, padded with NO_TOKEN."""
    stream_count = beams.tokens.shape[3]
    hypothesis_count = 0
    for size in beams.sizes:
        hypothesis_count += size
    proposals = np.empty((hypothesis_count * stream_count, MAX_PROPOSALS), np.int64)
    for row in range(len(proposals)):
        for column in range(MAX_PROPOSALS):
            proposals[row, column] = NO_TOKEN
    first_hypothesis = 0
    for group, size in enumerate(beams.sizes):
        for hypothesis in range(first_hypothesis, first_hypothesis + size):
            if workspace.pattern_sets[group, 0] >= 0:
                mask = _load_hypothesis(tables, workspace, group, beams.tokens[step % 2, hypothesis], step)
                for stream in range(stream_count):
                    row = hypothesis * stream_count + stream
                    _propose_for_stream(tables, workspace, group, stream, mask, proposals[row])
        first_hypothesis += size
    return proposals


@inline_kernel
def _load_hypothesis(
    tables: ConstraintTables, workspace: Workspace, group: int, tokens: IntArray, step: int
) -> int:
    """Write the streams of `tokens[:step]` to `workspace`, scan them, and return the mask."""
    mask = _to_int64(0)
    for stream in range(tokens.shape[1]):
        pattern_set, text = workspace.pattern_sets[group, stream], workspace.texts[stream]
        start = end = _to_int64(TEXT_START)
        for position in range(step):
            end = append_token(tables, pattern_set, text, end, tokens[position, stream])
        position, mask = scan_text(tables, pattern_set, text, start, end, mask, np.False_)
        workspace.cursors[stream, 0], workspace.cursors[stream, 1] = position, end
    return mask


@inline_kernel
def _propose_for_stream(
    tables: ConstraintTables, workspace: Workspace, group: int, stream: int, mask: int, proposals: IntArray
) -> None:
    pattern_set, text = workspace.pattern_sets[group, stream], workspace.texts[stream]
    position, end = workspace.cursors[stream, 0], workspace.cursors[stream, 1]
    _, final_mask = scan_text(tables, pattern_set, text, position, end, mask, np.True_)
    count = 0
    if final_mask not in (mask, INVALID):  # a space confirms a match, whatever the model would attach to it
        proposals[0] = tables.space_token
        count += tables.space_token != NO_TOKEN
    for continues in (True, False):  # continuations come first, in case `proposals` fills up
        for pattern in range(tables.set_offsets[pattern_set], tables.set_offsets[pattern_set + 1]):
            offset = tables.patterns[pattern, OFFSET]
            if continues and can_continue_pattern(tables, pattern, text, position, end, mask):
                offset += end - position
            elif continues or not get_available_bit(tables, pattern, final_mask):
                continue
            for column in (CANONICAL_TOKEN, LONGEST_TOKEN):
                token = tables.spellings[offset, column]
                is_new = token != NO_TOKEN and count < len(proposals)
                for index in range(count):
                    is_new &= proposals[index] != token
                if is_new:
                    proposals[count] = token
                    count += 1


@kernel
def select_extensions(
    tables: ConstraintTables,
    workspace: Workspace,
    config: StepConfig,
    top_k: tuple[IntArray, FloatArray, FloatArray],
    column_pairs: IntArray,
    step: int,
    beams: LiveBeams,
    finished: FinishedLists,
    selected: SelectedExtensions,
) -> None:
    """For each group with constraints, finalize the valid endings and write the survivors to `selected`.

    `top_k` has the proposals in its last columns. Each row of `column_pairs` is an extension to try: a column
    of `top_k` for each stream. The first row is that of the best tokens, or of the samples.
    """
    beam_size, stream_count = finished.scores.shape[1], beams.tokens.shape[3]
    capacity = selected.log_probs.shape[1] * len(column_pairs)
    candidates = Candidates(np.empty((capacity, 4)), np.empty((capacity, 5), np.int64))
    log_prob_buffer = np.empty((2, beam_size))
    choice_buffer = np.empty((2, beam_size, 3), np.int64)
    regular = Extensions(log_prob_buffer[0], choice_buffer[0])  # scores, and candidates instead of parents
    ending = Extensions(log_prob_buffer[1], choice_buffer[1])
    survivors = np.empty(selected.log_probs.shape[1], np.int64)

    first_hypothesis = _to_int64(0)
    for group, size in enumerate(beams.sizes):
        first_hypothesis += size
        if not size or workspace.pattern_sets[group, 0] < 0:
            continue
        for rank in range(beam_size):
            regular.log_probs[rank] = ending.log_probs[rank] = -np.inf
        count = _to_int64(0)
        for rank in range(size):
            parent = first_hypothesis - size + rank
            can_end = _rank_endings(tables, workspace, config, top_k, beams, step, group, parent, ending)
            penalty = workspace.penalties[step % 2, group, rank]
            count = _collect_candidates(
                tables,
                workspace,
                config,
                top_k,
                column_pairs,
                beams,
                step,
                group,
                parent,
                penalty,
                can_end,
                candidates,
                count,
            )
        for index in range(count):
            insert_extension(regular, candidates.values[index, SCORE], index, index, index)
        _finalize_endings(config, finished, group, beams, step, regular, ending)
        if not count and find_best_score(finished, group) == -np.inf:
            # The constraints cannot be satisfied. The caller gets the best hypothesis, and may repair it.
            parent = first_hypothesis - size
            end_log_prob = max(top_k[2][(parent + 1) * stream_count - 1], _MIN_END_LOG_PROB)
            log_prob = beams.log_probs[step % 2, parent] + end_log_prob
            prefix = beams.tokens[step % 2, parent]
            store_finished(
                finished, group, prefix, step, _to_int64(NO_TOKEN), log_prob, config.length_penalty
            )

        length = (step + 1.0) * stream_count
        selected.counts[group] = 0
        length_cost = _EXCESS_LENGTH_PENALTY * max(0.0, length - workspace.expected_lengths[group])
        best_live_score = regular.log_probs[0] - length_cost
        if not is_group_done(
            finished, group, best_live_score, length, config.length_penalty, config.early_stopping
        ):
            finished_log_prob = (
                find_best_score(finished, group) * (length + stream_count) ** config.length_penalty
            )
            finished_log_prob += length_cost
            selected.counts[group] = allocate_slots(
                candidates, count, regular, finished_log_prob, config.pruning_threshold, survivors
            )
        for rank in range(selected.counts[group]):
            index = survivors[rank]
            selected.log_probs[group, rank] = candidates.values[index, LOG_PROB]
            workspace.penalties[1 - step % 2, group, rank] = candidates.values[index, PENALTY]
            for column in range(3):
                selected.choices[group, rank, column] = candidates.choices[index, column]


@inline_kernel
def _rank_endings(
    tables: ConstraintTables,
    workspace: Workspace,
    config: StepConfig,
    top_k: tuple[IntArray, FloatArray, FloatArray],
    beams: LiveBeams,
    step: int,
    group: int,
    parent: int,
    ending: Extensions,
) -> bool:
    """Insert the endings of `parent` that satisfy all constraints, and return whether there is one.

    An ending's last column tells whether the model prefers EOS to every token. With two streams, the first
    may generate a middle token instead of EOS.
    """
    tokens, log_probs, end_log_probs = top_k
    stream_count = beams.tokens.shape[3]
    first_row, last_row = parent * stream_count, (parent + 1) * stream_count - 1
    tokens_left = workspace.length_limits[group] - step * stream_count
    end_log_prob = end_log_probs[last_row]
    is_preferred = tokens_left < stream_count or end_log_prob > log_probs[last_row, 0]
    if not is_preferred and end_log_prob < log_probs[last_row, config.natural_count - 1]:
        return False
    can_end = False
    for column in range(-1, tokens.shape[1] if stream_count == 2 and tokens_left >= 1 else 0):
        token = NO_TOKEN if column < 0 else tokens[first_row, column]
        log_prob = beams.log_probs[step % 2, parent] + end_log_prob
        if stream_count == 2:
            log_prob += end_log_probs[first_row] if column < 0 else log_probs[first_row, column]
        if log_prob == -np.inf or (column >= 0 and _is_duplicate(config, tokens[first_row], column)):
            continue
        if _satisfies_constraints(tables, workspace, group, beams.tokens[step % 2, parent], step, token):
            insert_extension(ending, log_prob, parent, token, _to_int64(is_preferred))
            can_end = True
            if config.is_sampling:  # the later columns are only a fallback
                break
    return can_end


@inline_kernel
def _satisfies_constraints(
    tables: ConstraintTables, workspace: Workspace, group: int, tokens: IntArray, step: int, middle_token: int
) -> bool:
    """Scan the whole output of `tokens[:step]`, because a form may span the junction of two streams."""
    pattern_set, text = workspace.pattern_sets[group, 0], workspace.texts[-1]
    has_two_streams = tokens.shape[1] == 2
    first_count = step + (middle_token != NO_TOKEN)
    second_count = step if has_two_streams else 0
    if (
        second_count
        and tokens[step - 1, 0] == tokens[step - 1, 1]
        and middle_token in (NO_TOKEN, tokens[step - 1, 0])
    ):
        second_count -= 1  # the streams overlap, as in `MIDDLE.to_reading_order`
    start = end = _to_int64(TEXT_START)
    for index in range(first_count + second_count):
        if index < first_count:
            token = tokens[index, 0] if index < step else middle_token
        else:
            token = tokens[first_count + second_count - 1 - index, 1]
        end = append_token(tables, pattern_set, text, end, token)
    _, mask = scan_text(tables, pattern_set, text, start, end, _to_int64(0), np.True_)
    return mask != INVALID and count_missing_tokens(tables, pattern_set, mask) == 0


@inline_kernel
def _is_duplicate(config: StepConfig, tokens: IntArray, column: int) -> bool:
    """Return whether another column has the same token. Column 0 takes precedence, and then a proposal."""
    is_duplicate = column > 0 and tokens[column] == tokens[0]
    if 0 < column < config.natural_count:
        for proposal in tokens[config.natural_count :]:
            is_duplicate |= proposal == tokens[column]
    return is_duplicate


@inline_kernel
def _collect_candidates(
    tables: ConstraintTables,
    workspace: Workspace,
    config: StepConfig,
    top_k: tuple[IntArray, FloatArray, FloatArray],
    column_pairs: IntArray,
    beams: LiveBeams,
    step: int,
    group: int,
    parent: int,
    penalty: float,
    can_end: bool,
    candidates: Candidates,
    count: int,
) -> int:
    """Append the valid extensions of `parent` to the first `count` candidates, and return the new count."""
    tokens, log_probs, end_log_probs = top_k
    stream_count = beams.tokens.shape[3]
    last_row = (parent + 1) * stream_count - 1
    tokens_left = workspace.length_limits[group] - (step + 1) * stream_count
    if tokens_left < 0 or (config.is_sampling and can_end):
        return count
    parent_mask = _load_hypothesis(tables, workspace, group, beams.tokens[step % 2, parent], step)
    parent_missing_count = count_missing_tokens(tables, workspace.pattern_sets[group, 0], parent_mask)
    if parent_missing_count and not can_end:
        length, prefers_end = step * stream_count, end_log_probs[last_row] > log_probs[last_row, 0]
        if prefers_end and not count and workspace.expected_lengths[group] == np.inf:
            workspace.expected_lengths[group] = length + parent_missing_count
        if penalty or prefers_end or length > _MAX_LENGTH_RATIO * workspace.expected_lengths[group]:
            penalty += _OVERRUN_PENALTY
    has_valid_sample = False
    for pair in range(len(column_pairs)):
        log_prob, mask, partial_count = beams.log_probs[step % 2, parent], parent_mask, 0.0
        candidates.choices[count, SECOND_TOKEN] = NO_TOKEN
        for stream in range(stream_count):
            row, column = parent * stream_count + stream, column_pairs[pair, stream]
            log_prob += log_probs[row, column]
            is_unused_fallback = has_valid_sample and 0 < column < config.natural_count
            if log_prob == -np.inf or is_unused_fallback or _is_duplicate(config, tokens[row], column):
                mask = INVALID
                break
            pattern_set, text = workspace.pattern_sets[group, stream], workspace.texts[stream]
            end = append_token(tables, pattern_set, text, workspace.cursors[stream, 1], tokens[row, column])
            mask, token_count = measure_progress(
                tables, pattern_set, text, workspace.cursors[stream, 0], end, mask
            )
            partial_count = max(partial_count, token_count)
            candidates.choices[count, FIRST_TOKEN + stream] = tokens[row, column]
        if mask == INVALID:
            continue
        has_valid_sample |= config.is_sampling and pair == 0
        missing_count = count_missing_tokens(tables, workspace.pattern_sets[group, 0], mask) - partial_count
        excess_count = max(0.0, missing_count * stream_count - tokens_left)
        candidates.values[count, LOG_PROB] = log_prob
        candidates.values[count, PENALTY] = penalty
        candidates.values[count, SCORE] = log_prob - penalty - _LENGTH_LIMIT_PENALTY * excess_count
        candidates.values[count, MISSING_COUNT] = missing_count
        candidates.choices[count, PARENT] = parent
        candidates.choices[count, MASK] = mask
        candidates.choices[count, KIND] = INSIDE if partial_count else OUTSIDE
        count += 1
    return count


@inline_kernel
def _finalize_endings(
    config: StepConfig,
    finished: FinishedLists,
    group: int,
    beams: LiveBeams,
    step: int,
    regular: Extensions,
    ending: Extensions,
) -> None:
    """Store the endings that would be in the regular beam, and those of extra slots that prefer EOS.

    Only the first kind counts towards stopping the search.
    """
    beam_size = len(ending.log_probs)
    for rank in range(beam_size):
        log_prob = ending.log_probs[rank]
        if log_prob == -np.inf:
            break
        is_regular = log_prob >= regular.log_probs[beam_size - 1 - rank]
        if is_regular and log_prob > regular.log_probs[0] - config.pruning_threshold:
            finished.counts[group] += 1
        if is_regular or ending.choices[rank, 2]:
            prefix = beams.tokens[step % 2, ending.choices[rank, 0]]
            store_finished(
                finished, group, prefix, step, ending.choices[rank, 1], log_prob, config.length_penalty
            )
