"""EM training of IBM Model 1, a diagonal prior and an HMM, each initialized by the previous model.

The two directions are trained by agreement: the expected count of a link is the product of its two
posteriors (Liang et al. 2006). Direction 0 (forward) generates the target, and direction 1 (backward) the
source. Throughout, i is a source position and j a target position.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import NamedTuple

import numpy as np

from boustro.alignment.posteriors import (
    FIRST_COLUMN,
    JUMP_BUCKET_COUNT,
    MAX_JUMP,
    ROW_PADDING,
    PosteriorWorkspace,
    allocate_workspace,
    compute_diagonal_posteriors,
    compute_expected_jump_count,
    compute_hmm_posteriors,
    compute_row_end,
)
from boustro.alignment.symmetrization import (
    GROW_DIAG_FINAL_AND,
    UNALIGNED,
    WordAlignments,
    symmetrize_alignments,
)
from boustro.alignment.translation_table import TranslationTable
from boustro.alignment.word_ids import assign_word_ids
from boustro.arrays import Float64Array, FloatArray, Int32Array, IntArray, PackedSequences
from boustro.system.simd import LANES, kernel, splat, store

type _WorkspacePair = tuple[PosteriorWorkspace, PosteriorWorkspace]  # by direction

MAX_WORDS = 1024  # per side: time and memory grow with the product of the two lengths
IBM1, DIAGONAL, HMM = range(3)  # the training stages
ALIGNMENT_MODELS = ("ibm1", "diagonal", "hmm")

_EM_ITERATIONS = {IBM1: 2, DIAGONAL: 2, HMM: 3}
_DIAGONAL_TENSION = 4.0
_NULL_PROB = 0.1
_POSTERIOR_THRESHOLD = 0.3  # a word with no link above this stays unaligned
_COUNT_SCALE = 1 << 24  # counts are fixed-point, so that their sums do not depend on the thread count
_MAX_THREADS = 8  # each thread has its own copy of the counts


class _IndexedCorpus(NamedTuple):
    tokens: tuple[IntArray, IntArray]  # of the generated side, by direction
    offsets: tuple[IntArray, IntArray]
    cooccurrence_ids: Int32Array
    cooccurrence_offsets: IntArray


class _AlignmentParameters(NamedTuple):
    stage: int
    translation_probs: FloatArray
    null_probs: tuple[FloatArray, ...]
    jump_weights: FloatArray


class _ExpectedCounts(NamedTuple):
    """Counts times `_COUNT_SCALE`."""

    links: IntArray  # by co-occurrence ID
    null_links: tuple[IntArray, IntArray]  # by direction and generated word
    jumps: IntArray  # (direction, bucket), flattened


def align_sentences(
    sources: Iterable[Sequence[str]],
    targets: Iterable[Sequence[str]],
    thread_count: int,
    model: str = ALIGNMENT_MODELS[HMM],
    symmetrization: str = GROW_DIAG_FINAL_AND,
) -> WordAlignments:
    """Train the stages up to `model`, and align the pairs. No sentence may exceed `MAX_WORDS` words."""
    source_ids, source_vocabulary = assign_word_ids(sources)
    target_ids, target_vocabulary = assign_word_ids(targets)
    aligner = WordAligner((source_ids, target_ids), (source_vocabulary, target_vocabulary), thread_count)
    final_stage = ALIGNMENT_MODELS.index(model)
    for stage in range(final_stage + 1):
        for _ in range(_EM_ITERATIONS[stage]):
            aligner.run_em_iteration(stage)
    return symmetrize_alignments(*aligner.decode_alignments(final_stage), symmetrization)


class WordAligner:
    """The alignment parameters of one corpus, in both directions."""

    def __init__(
        self,
        corpus: tuple[PackedSequences, PackedSequences],
        vocabularies: tuple[Sequence[str], Sequence[str]],
        thread_count: int,
    ) -> None:
        self.translation_table = TranslationTable(corpus, vocabularies)
        self._sides = sources, targets = corpus
        ids, offsets, _ = self.translation_table.cooccurrences
        self._corpus = _IndexedCorpus(
            (targets.tokens, sources.tokens), (targets.offsets, sources.offsets), ids, offsets
        )
        # One shard of pairs per thread, each with about the same number of co-occurrences.
        self._shard_count = min(thread_count, _MAX_THREADS)
        self._shard_offsets = offsets.searchsorted(np.linspace(0, offsets[-1], self._shard_count + 1))
        short_jump_weights = np.exp(-0.5 * np.abs(np.arange(-MAX_JUMP, MAX_JUMP + 1) - 1))
        self.jump_weights: FloatArray = np.array(
            [[*short_jump_weights, short_jump_weights.min()]] * 2, np.float32
        )

    def run_em_iteration(self, stage: int) -> None:
        link_counts, *null_counts, jump_counts = self._compute_expected_counts(stage)
        self.translation_table.update_probs(link_counts, null_counts)
        if stage == HMM:
            for direction, counts in enumerate(jump_counts.reshape(2, JUMP_BUCKET_COUNT)):
                self._update_jump_weights(direction, counts)

    def decode_alignments(self, stage: int) -> tuple[PackedSequences, PackedSequences]:
        """Return each target word's most probable source position, and the reverse (posterior decoding)."""
        backward, forward = (
            PackedSequences(np.full(len(side.tokens), UNALIGNED), side.offsets) for side in self._sides
        )
        self._run_sharded(_select_best_links, stage, repeat((forward.tokens, backward.tokens)))
        return forward, backward

    def _compute_expected_counts(self, stage: int) -> list[Float64Array]:
        """Run the E step. Return the counts of links, forward null links, backward null links and jumps."""
        table = self.translation_table
        sizes = len(table.probs), *map(len, table.null_probs), 2 * JUMP_BUCKET_COUNT
        shard_counts = np.zeros((self._shard_count, sum(sizes)), np.int64)
        boundaries = np.cumsum(sizes[:-1])
        outputs = []
        for row in shard_counts:
            links, forward_null_links, backward_null_links, jumps = np.split(row, boundaries)
            outputs.append(_ExpectedCounts(links, (forward_null_links, backward_null_links), jumps))
        self._run_sharded(_accumulate_counts, stage, outputs)
        return np.split(shard_counts.sum(axis=0) / _COUNT_SCALE, boundaries)

    def _update_jump_weights(self, direction: int, counts: Float64Array) -> None:
        """Run the M step of the transitions, with the current weights as pseudocounts."""
        weights = self.jump_weights[direction]
        conditioning = self._sides[direction]
        short_jumps = counts[:-1] + weights[:-1]
        long_jump_position_count = max(4, len(conditioning.tokens) / max(1, len(conditioning)) - MAX_JUMP)
        long_jump = (max(0, counts[-1] - counts[:-1].sum()) + weights[-1]) / long_jump_position_count
        min_weight = max(long_jump, 1e-5 * short_jumps.sum())
        weights[:] = np.maximum([*short_jumps, 0], min_weight) / short_jumps.sum()

    def _run_sharded(self, shard_kernel: Callable[..., None], stage: int, outputs: Iterable[object]) -> None:
        """Run `shard_kernel` in a thread for each shard, with the corresponding item of `outputs`."""
        table = self.translation_table
        parameters = _AlignmentParameters(stage, table.probs, table.null_probs, self.jump_weights)
        max_length = max(int(side.lengths.max(initial=1)) for side in self._sides)

        def run_shard(start: int, end: int, output: object) -> None:
            workspaces = allocate_workspace(max_length), allocate_workspace(max_length)
            shard_kernel(self._corpus, start, end, parameters, workspaces, output)

        with ThreadPoolExecutor(self._shard_count) as executor:
            list(executor.map(run_shard, self._shard_offsets[:-1], self._shard_offsets[1:], outputs))


@kernel
def _compute_posteriors(
    corpus: _IndexedCorpus, pair: int, parameters: _AlignmentParameters, workspaces: _WorkspacePair
) -> tuple[int, int]:
    """Fill in both directions' posteriors. Return the target and source lengths, or zeros if either is 0."""
    lengths = (
        corpus.offsets[0][pair + 1] - corpus.offsets[0][pair],
        corpus.offsets[1][pair + 1] - corpus.offsets[1][pair],
    )
    if lengths[0] == 0 or lengths[1] == 0:
        return 0, 0
    for direction in range(2):
        emissions, null_emissions = workspaces[direction].emissions, workspaces[direction].null_emissions
        tokens = corpus.tokens[direction]
        null_probs = parameters.null_probs[direction]
        start = corpus.offsets[direction][pair]
        for row in range(lengths[direction]):
            null_emissions[row] = null_probs[tokens[start + row]]
            for column in range(ROW_PADDING, compute_row_end(lengths[1 - direction]), LANES):
                store(emissions, row, column, splat(0))
    forward, backward = workspaces[0].emissions, workspaces[1].emissions
    cell = corpus.cooccurrence_offsets[pair]
    for i in range(lengths[1]):
        for j in range(lengths[0]):
            forward[j, FIRST_COLUMN + i] = parameters.translation_probs[corpus.cooccurrence_ids[cell], 0]
            backward[i, FIRST_COLUMN + j] = parameters.translation_probs[corpus.cooccurrence_ids[cell], 1]
            cell += 1
    for direction in range(2):
        row_count, column_count = lengths[direction], lengths[1 - direction]
        if parameters.stage == HMM:
            jump_weights = parameters.jump_weights[direction]
            compute_hmm_posteriors(workspaces[direction], row_count, column_count, jump_weights, _NULL_PROB)
        else:
            tension = 0.0 if parameters.stage == IBM1 else _DIAGONAL_TENSION
            null_prob = 1 / (column_count + 1) if parameters.stage == IBM1 else _NULL_PROB
            compute_diagonal_posteriors(workspaces[direction], row_count, column_count, tension, null_prob)
    return lengths


@kernel
def _accumulate_counts(
    corpus: _IndexedCorpus,
    start: int,
    end: int,
    parameters: _AlignmentParameters,
    workspaces: _WorkspacePair,
    counts: _ExpectedCounts,
) -> None:
    """Add the expected counts of the pairs from `start` to `end` to `counts`."""
    forward, backward = workspaces[0].posteriors, workspaces[1].posteriors
    for pair in range(start, end):
        lengths = _compute_posteriors(corpus, pair, parameters, workspaces)
        cell = corpus.cooccurrence_offsets[pair]
        for i in range(lengths[1]):
            for j in range(lengths[0]):
                link_count = int(forward[j, FIRST_COLUMN + i] * backward[i, FIRST_COLUMN + j] * _COUNT_SCALE)
                if link_count:
                    counts.links[corpus.cooccurrence_ids[cell]] += link_count
                cell += 1
        for direction in range(2):
            posteriors = workspaces[direction].posteriors
            tokens = corpus.tokens[direction]
            null_counts = counts.null_links[direction]
            for row in range(lengths[direction]):
                null_posterior = 1.0
                for column in range(lengths[1 - direction]):
                    null_posterior -= posteriors[row, FIRST_COLUMN + column]
                word = tokens[corpus.offsets[direction][pair] + row]
                null_counts[word] += int(max(null_posterior, 0) * _COUNT_SCALE)
            if parameters.stage == HMM and lengths[direction]:
                jump_weights = parameters.jump_weights[direction]
                for bucket in range(JUMP_BUCKET_COUNT):
                    jump_count = compute_expected_jump_count(workspaces[direction], jump_weights, bucket)
                    counts.jumps[direction * JUMP_BUCKET_COUNT + bucket] += int(jump_count * _COUNT_SCALE)


@kernel
def _select_best_links(
    corpus: _IndexedCorpus,
    start: int,
    end: int,
    parameters: _AlignmentParameters,
    workspaces: _WorkspacePair,
    alignments: tuple[IntArray, IntArray],
) -> None:
    """Write each word's most probable link to `alignments`, if it exceeds `_POSTERIOR_THRESHOLD`."""
    for pair in range(start, end):
        lengths = _compute_posteriors(corpus, pair, parameters, workspaces)
        for direction in range(2):
            posteriors = workspaces[direction].posteriors
            alignment = alignments[direction]
            for row in range(lengths[direction]):
                best_posterior = _POSTERIOR_THRESHOLD
                for column in range(lengths[1 - direction]):
                    if posteriors[row, FIRST_COLUMN + column] > best_posterior:
                        best_posterior = posteriors[row, FIRST_COLUMN + column]
                        alignment[corpus.offsets[direction][pair] + row] = column
