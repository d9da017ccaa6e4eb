"""Stack decoding (Koehn 2004). Stack s holds the hypotheses that cover s source words.

A stack is filled by cube pruning (Huang and Chiang 2007): of all extensions of the earlier stacks, only
the `stack_size` with the best estimated scores are scored by the language model.
"""

from typing import NamedTuple

import numpy as np

from boustro.arrays import BoolArray, Float64Array, IntArray
from boustro.phrase_based.array_heap import HEAP_COLUMN_COUNT, build_heap, get_row, set_row, sift_down
from boustro.phrase_based.features import DISTORTION, LANGUAGE_MODEL
from boustro.phrase_based.language_model import INITIAL_STATE, SENTENCE_END, NgramLanguageModel, score_word
from boustro.phrase_based.phrase_extraction import (
    DISCONTINUOUS,
    MONOTONE,
    ORIENTATION_COUNT,
    SWAP,
)
from boustro.phrase_based.phrase_options import (
    FIRST_TARGET_WORD,
    SOURCE_END,
    SOURCE_START,
    TARGET_LENGTH,
    PhraseOptions,
)
from boustro.system.simd import inline_kernel, kernel

NO_HYPOTHESIS = -1
# Columns of `SearchGraph.hypotheses`. FIRST_GAP is the first uncovered source word, and bit k of COVERAGE is
# set if word FIRST_GAP + k is covered. RECOMBINED is the next best hypothesis with the same recombination
# state, which only n-best extraction needs.
PARENT, OPTION, RECOMBINED, LM_STATE, FIRST_GAP, COVERAGE, _COLUMN_COUNT = range(7)


class SearchGraph(NamedTuple):
    """All hypotheses that the search created, including recombined ones."""

    hypotheses: IntArray  # by hypothesis: the columns above
    scores: Float64Array
    lm_log_probs: Float64Array  # of the hypothesis's last phrase
    best_hypothesis: int  # among those that cover the whole source


@kernel
def run_stack_search(
    options: PhraseOptions,
    language_model: NgramLanguageModel,
    weights: Float64Array,
    walls: BoolArray,
    last_ordered_words: IntArray,
    stack_size: int,
    distortion_limit: int,
) -> SearchGraph:
    """Search for the best translation.

    Neither a jump nor the distance back to the first gap exceeds `distortion_limit`, and no word is reordered
    across a word that is flagged in `walls`. Ordered words keep their order: `last_ordered_words[i]` is the
    last one before word i, or -1.
    """
    source_length = len(options.suffix_future_costs) - 1
    capacity = source_length * stack_size + 1
    graph = SearchGraph(
        np.empty((capacity, _COLUMN_COUNT), np.int64), np.zeros(capacity), np.zeros(capacity), NO_HYPOTHESIS
    )
    graph.hypotheses[0] = NO_HYPOTHESIS, len(options.phrases) - 1, NO_HYPOTHESIS, INITIAL_STATE, 0, 0
    # Stack s is stacks[stack_offsets[s] : stack_offsets[s + 1]]: the hypotheses that survive recombination.
    stacks = np.zeros(capacity, np.int64)
    stack_offsets = np.ones(source_length + 2, np.int64)
    stack_offsets[0] = 0
    hypothesis_count = stack_offsets[1]  # a literal 1 would make Numba compile the callees a second time
    window_ends = np.full(source_length + 1, source_length)  # by first gap: the last end of a phrase past it
    for gap in range(source_length - 1, -1, -1):
        window_ends[gap] = gap if walls[gap] else min(window_ends[gap + 1], gap + distortion_limit)
    hash_table = np.empty(4 * stack_size + 1, np.int64)
    # A row holds minus the estimated score, the parent hypothesis, the option's rank, the end of its span's
    # ranks, and the part of the estimated score that all options of the span share.
    max_length = options.span_ranges.shape[1] - 1
    queue = np.empty(
        (max_length * stack_size * (min(distortion_limit, source_length) + 1), HEAP_COLUMN_COUNT)
    )

    for covered_count in range(1, source_length + 1):
        is_final = covered_count == source_length
        queue_size = _build_queue(
            queue,
            graph,
            options,
            weights,
            stacks,
            stack_offsets,
            covered_count,
            window_ends,
            last_ordered_words,
            distortion_limit,
        )
        first_hypothesis = hypothesis_count
        while queue_size and hypothesis_count - first_hypothesis < stack_size:
            row = get_row(queue, 0)
            parent, rank, end_rank, base_score = int(row[1]), int(row[2]), row[3], row[4]
            option = options.ranked_options[rank]
            orientation = _get_option_orientation(options, graph.hypotheses[parent, OPTION], option)
            if rank + 1 < end_rank:
                estimated_score = _estimate_score(options, base_score, rank + 1, orientation)
                row = (-estimated_score, row[1], rank + 1.0, end_rank, base_score)
            else:
                queue_size -= 1
                row = get_row(queue, queue_size)
            sift_down(queue, queue_size, 0, row)
            _extend_hypothesis(
                graph,
                hypothesis_count,
                parent,
                option,
                orientation,
                is_final,
                options,
                language_model,
                weights,
            )
            hypothesis_count += 1
        stack_start = stack_offsets[covered_count]
        stack_offsets[covered_count + 1] = stack_start + _recombine_hypotheses(
            graph,
            options,
            first_hypothesis,
            hypothesis_count,
            is_final,
            queue,
            hash_table,
            stacks[stack_start:],
        )
    best_hypothesis = stacks[stack_offsets[source_length]]
    return SearchGraph(graph.hypotheses, graph.scores, graph.lm_log_probs, best_hypothesis)


@kernel
def _build_queue(
    queue: Float64Array,
    graph: SearchGraph,
    options: PhraseOptions,
    weights: Float64Array,
    stacks: IntArray,
    stack_offsets: IntArray,
    covered_count: int,
    window_ends: IntArray,
    last_ordered_words: IntArray,
    distortion_limit: int,
) -> int:
    """Make `queue` a heap of the best option of each (parent, span) that leads to stack `covered_count`.

    Return its size.
    """
    source_length = len(window_ends) - 1
    hypotheses, phrases, span_ranges = graph.hypotheses, options.phrases, options.span_ranges
    size = 0
    for length in range(1, min(covered_count + 1, span_ranges.shape[1])):
        parent_stack = covered_count - length
        for parent in stacks[stack_offsets[parent_stack] : stack_offsets[parent_stack + 1]]:
            previous_option = hypotheses[parent, OPTION]
            previous_start = phrases[previous_option, SOURCE_START]
            previous_end = phrases[previous_option, SOURCE_END]
            gap, coverage = hypotheses[parent, FIRST_GAP], hypotheses[parent, COVERAGE]
            for start in range(gap, max(min(source_length, gap + length), window_ends[gap]) - length + 1):
                rank, end_rank = span_ranges[start, length, 0], span_ranges[start, length, 1]
                distortion = abs(start - previous_end)
                is_overlapping = coverage >> (start - gap) & ((1 << length) - 1)
                if rank == end_rank or distortion > distortion_limit or is_overlapping:
                    continue
                end = start + length
                predecessor = last_ordered_words[start]
                is_ordered = last_ordered_words[end] != predecessor
                if is_ordered and predecessor >= gap and not coverage >> (predecessor - gap) & 1:
                    continue
                new_gap, new_coverage = _cover_span(gap, coverage, start, end)
                if new_gap < source_length:
                    # The jump back to the gap is unavoidable, so it is charged early (Moore and Quirk 2007).
                    distortion += abs(end - new_gap)
                orientation = get_orientation(previous_start, previous_end, start, end)
                reordering_score = options.reordering_scores[previous_option, ORIENTATION_COUNT + orientation]
                base_score = graph.scores[parent] - weights[DISTORTION] * distortion
                base_score += reordering_score + _sum_future_costs(options, new_gap, new_coverage)
                estimated_score = _estimate_score(options, base_score, rank, orientation)
                set_row(
                    queue, size, (-estimated_score, float(parent), float(rank), float(end_rank), base_score)
                )
                size += 1
    build_heap(queue, size)
    return size


@inline_kernel
def get_orientation(previous_start: int, previous_end: int, start: int, end: int) -> int:
    """Return the orientation of the source span from `start` to `end`, relative to the previous span."""
    if start == previous_end:
        return MONOTONE
    return SWAP if end == previous_start else DISCONTINUOUS


@inline_kernel
def _get_option_orientation(options: PhraseOptions, previous_option: int, option: int) -> int:
    previous, current = options.phrases[previous_option], options.phrases[option]
    return get_orientation(
        previous[SOURCE_START], previous[SOURCE_END], current[SOURCE_START], current[SOURCE_END]
    )


@inline_kernel
def _cover_span(gap: int, coverage: int, start: int, end: int) -> tuple[int, int]:
    """Return the first gap and the coverage bits after the span from `start` to `end` is covered."""
    coverage |= ((1 << (end - start)) - 1) << (start - gap)
    while coverage & 1:
        gap += 1
        coverage >>= 1
    return gap, coverage


@inline_kernel
def _sum_future_costs(options: PhraseOptions, gap: int, coverage: int) -> float:
    """Return the total future cost of all uncovered spans."""
    future_cost = 0.0
    while coverage:
        width = 0
        while not coverage >> width & 1:
            width += 1
        future_cost += options.span_future_costs[gap, width]
        gap, coverage = _cover_span(gap, coverage, gap, gap + width)
    return float(future_cost + options.suffix_future_costs[gap])


@inline_kernel
def _estimate_score(options: PhraseOptions, base_score: float, rank: int, orientation: int) -> float:
    option = options.ranked_options[rank]
    return float(
        base_score + options.estimated_scores[option] + options.reordering_scores[option, orientation]
    )


@inline_kernel
def _extend_hypothesis(
    graph: SearchGraph,
    hypothesis: int,
    parent: int,
    option: int,
    orientation: int,
    is_final: bool,
    options: PhraseOptions,
    language_model: NgramLanguageModel,
    weights: Float64Array,
) -> None:
    """Create `hypothesis` by appending `option` to `parent`, and compute its exact score."""
    hypotheses, phrases, reordering_scores = graph.hypotheses, options.phrases, options.reordering_scores
    start, end = phrases[option, SOURCE_START], phrases[option, SOURCE_END]
    target_length = phrases[option, TARGET_LENGTH]
    state = hypotheses[parent, LM_STATE]
    lm_log_prob = 0.0
    for i in range(target_length + 1 if is_final else target_length):
        word = phrases[option, FIRST_TARGET_WORD + i] if i < target_length else SENTENCE_END
        word_log_prob, state = score_word(language_model, state, word)
        lm_log_prob += word_log_prob

    previous_option = hypotheses[parent, OPTION]
    score = graph.scores[parent] + options.scores[option] + weights[LANGUAGE_MODEL] * lm_log_prob
    score += (
        reordering_scores[previous_option, ORIENTATION_COUNT + orientation]
        + reordering_scores[option, orientation]
    )
    score -= weights[DISTORTION] * abs(start - phrases[previous_option, SOURCE_END])
    if is_final:
        source_length = len(options.suffix_future_costs) - 1
        final_orientation = MONOTONE if end == source_length else DISCONTINUOUS
        score += reordering_scores[option, ORIENTATION_COUNT + final_orientation]

    gap, coverage = _cover_span(hypotheses[parent, FIRST_GAP], hypotheses[parent, COVERAGE], start, end)
    hypotheses[hypothesis, PARENT] = parent
    hypotheses[hypothesis, OPTION] = option
    hypotheses[hypothesis, RECOMBINED] = NO_HYPOTHESIS
    hypotheses[hypothesis, LM_STATE] = state
    hypotheses[hypothesis, FIRST_GAP] = gap
    hypotheses[hypothesis, COVERAGE] = coverage
    graph.scores[hypothesis] = score
    graph.lm_log_probs[hypothesis] = lm_log_prob


@kernel
def _recombine_hypotheses(
    graph: SearchGraph,
    options: PhraseOptions,
    start: int,
    end: int,
    is_final: bool,
    heap: Float64Array,
    hash_table: IntArray,
    stack: IntArray,
) -> int:
    """Write the best of each recombination state among hypotheses `start` to `end` to `stack`, best first.

    Chain the others through RECOMBINED, and return the stack's size. All final hypotheses recombine.
    `heap` and `hash_table` are scratch space.
    """
    hypotheses = graph.hypotheses
    hash_table[:] = NO_HYPOTHESIS  # open addressing; a slot holds the end of a chain
    stack_length = 0
    for hypothesis in range(start, end):
        set_row(heap, hypothesis - start, (-graph.scores[hypothesis], float(hypothesis), 0.0, 0.0, 0.0))
    build_heap(heap, end - start)
    for size in range(end - start - 1, -1, -1):
        hypothesis = int(heap[0, 1])
        sift_down(heap, size, 0, get_row(heap, size))
        slot = 0 if is_final else _find_slot(hash_table, hypotheses, options, hypothesis)
        if hash_table[slot] == NO_HYPOTHESIS:
            stack[stack_length] = hypothesis
            stack_length += 1
        else:
            hypotheses[hash_table[slot], RECOMBINED] = hypothesis
        hash_table[slot] = hypothesis
    return stack_length


@inline_kernel
def _find_slot(hash_table: IntArray, hypotheses: IntArray, options: PhraseOptions, hypothesis: int) -> int:
    """Return the slot with the recombination state of `hypothesis`, or else an empty slot."""
    key = hypotheses[hypothesis, LM_STATE] * 8191 + hypotheses[hypothesis, COVERAGE]
    key = key * 131 + options.phrases[hypotheses[hypothesis, OPTION], SOURCE_END]
    slot: int = key * 7919 % len(hash_table)
    while hash_table[slot] != NO_HYPOTHESIS and not _can_recombine(
        hypotheses, options, hypothesis, hash_table[slot]
    ):
        slot = (slot + 1) % len(hash_table)
    return slot


@inline_kernel
def _can_recombine(hypotheses: IntArray, options: PhraseOptions, left: int, right: int) -> bool:
    """Return whether every continuation adds the same score to both hypotheses."""
    phrases, reordering_scores = options.phrases, options.reordering_scores
    left_option, right_option = hypotheses[left, OPTION], hypotheses[right, OPTION]
    is_equal = phrases[left_option, SOURCE_END] == phrases[right_option, SOURCE_END]
    for column in (LM_STATE, FIRST_GAP, COVERAGE):
        is_equal &= hypotheses[left, column] == hypotheses[right, column]
    for column in range(ORIENTATION_COUNT, 2 * ORIENTATION_COUNT):
        is_equal &= reordering_scores[left_option, column] == reordering_scores[right_option, column]
    # The start of the last phrase matters only if a swap can follow.
    can_swap = hypotheses[left, FIRST_GAP] < phrases[left_option, SOURCE_END]
    has_same_start = phrases[left_option, SOURCE_START] == phrases[right_option, SOURCE_START]
    return bool(is_equal and (has_same_start or not can_swap))
