"""The tokenized dataset, its batches, and the endless seeded order in which they are sampled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from boustro.arrays import IntArray, PackedSequences
from boustro.decoding.directions import DecodingOrder, Direction, Tokens
from boustro.decoding.teacher_forcing import ForcedTarget, build_teacher_forcing_input, pack_sources
from boustro.models.decoder_state import TeacherForcingInput
from boustro.system.spooled_list import sample_evenly
from boustro.training.neural.data.length_curriculum import apply_length_curriculum

_COPY_ESTIMATE_PAIR_COUNT = 2000
_SAMPLER_BLOCK_SIZE = 128  # pairs that are converted from NumPy at a time
# Other generators are seeded by the step number, which never reaches these.
_ORDER_SEED = 1 << 40
_SHUFFLE_SEED = 1 << 41


class SampleIndex(NamedTuple):
    """A training sample: a pair, and the decoding order in which its target is generated."""

    pair_index: int
    order: DecodingOrder


class MicroBatch(NamedTuple):
    """The model inputs and labels of one forward and backward pass."""

    sources: PackedSequences
    decoder_input: TeacherForcingInput
    labels: IntArray


@dataclass(frozen=True)
class TokenizedDataset:
    """Tokenized pairs, without start or end tokens."""

    sources: PackedSequences
    targets: PackedSequences
    release_pages: Callable[[], None] = lambda: None  # frees the memory-mapped pages that were read

    @property
    def token_count(self) -> int:
        """The tokens in one epoch, including an end token for each side of each pair."""
        return len(self.sources.tokens) + len(self.targets.tokens) + 2 * len(self.sources)

    @property
    def pair_lengths(self) -> NDArray[np.int16]:
        """The tokens in each pair, including both end tokens."""
        lengths = self.sources.lengths.astype(np.int16) + self.targets.lengths.astype(np.int16) + 2
        self.release_pages()
        return lengths

    def estimate_copy_fraction(self) -> float:
        """Return the fraction of target tokens that occur in their source.

        Tokens that also occur in an unrelated source are too common to count, and are ignored.
        """
        indices = sample_evenly(range(len(self.sources)), _COPY_ESTIMATE_PAIR_COUNT)
        unrelated_indices = np.roll(indices, len(indices) // 2).tolist()
        copied_count = 0
        total_count = 0
        for index, unrelated_index in zip(indices, unrelated_indices, strict=True):
            source_tokens = set(self.sources[index])
            common_tokens = set(self.sources[unrelated_index])
            target_tokens = [token for token in self.targets[index] if token not in common_tokens]
            copied_count += sum(token in source_tokens for token in target_tokens)
            total_count += len(target_tokens)
            self.release_pages()
        return copied_count / max(1, total_count)

    def collate_samples(
        self,
        samples: Sequence[SampleIndex],
        direction: Direction,
        opposite_targets: Sequence[Tokens] | None = None,
        *,
        score_opposite: bool = False,
    ) -> MicroBatch:
        """Pack `samples` for teacher forcing. See `GlobalBatch` for the last two parameters."""
        targets = (
            ForcedTarget(
                row, order, self.targets[pair_index], opposite_targets[row] if opposite_targets else None
            )
            for row, (pair_index, order) in enumerate(samples)
        )
        sources = pack_sources(self.sources[sample.pair_index] for sample in samples)
        decoder_input, labels = build_teacher_forcing_input(targets, direction, score_opposite=score_opposite)
        self.release_pages()
        return MicroBatch(sources, decoder_input, labels)


class BatchSampler:
    """Yields the samples of each batch, about `batch_tokens` tokens. Without padding, lengths mix freely.

    Each pair starts with a random decoding order, and advances to the next order in every epoch. The only
    mutable state is `sample_count`, so restoring it resumes the sequence.
    """

    def __init__(
        self,
        pair_lengths: NDArray[np.int16],
        batch_tokens: int,
        orders: Sequence[DecodingOrder],
        seed: int,
        min_batch_size: int = 1,
        curriculum_epochs: float = 0,
    ) -> None:
        """`min_batch_size` gives every worker a pair. `curriculum_epochs` enables the length curriculum."""
        self._pair_lengths = pair_lengths
        self._batch_tokens = batch_tokens
        self._orders = orders
        self._seed = seed
        self._min_batch_size = min_batch_size
        self._curriculum_epochs = curriculum_epochs
        rng = np.random.default_rng([seed, _ORDER_SEED])
        self._order_offsets = rng.integers(len(orders), size=len(pair_lengths), dtype=np.int8)
        self._permutation_epoch = -1
        self._permutation = np.empty(0, np.uint32)
        self.sample_count = 0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> list[SampleIndex]:
        samples: list[SampleIndex] = []
        remaining_tokens = self._batch_tokens
        while True:
            epoch, position = divmod(self.sample_count, len(self._pair_lengths))
            if epoch != self._permutation_epoch:
                self._permutation_epoch = epoch
                self._permutation = self._shuffle_pairs(epoch)
            block = self._permutation[position : position + _SAMPLER_BLOCK_SIZE]
            lengths = self._pair_lengths[block].tolist()
            order_offsets = self._order_offsets[block].tolist()
            for pair_index, length, order_offset in zip(block.tolist(), lengths, order_offsets, strict=True):
                if len(samples) >= self._min_batch_size and remaining_tokens < length / 2:
                    return samples
                samples.append(
                    SampleIndex(pair_index, self._orders[(order_offset + epoch) % len(self._orders)])
                )
                remaining_tokens -= length
                self.sample_count += 1

    def peek_batches(self, count: int) -> list[list[SampleIndex]]:
        """Return the next `count` batches without advancing."""
        sample_count = self.sample_count
        batches = [next(self) for _ in range(count)]
        self.sample_count = sample_count
        return batches

    def _shuffle_pairs(self, epoch: int) -> NDArray[np.uint32]:
        rng = np.random.default_rng([self._seed, _SHUFFLE_SEED, epoch])
        permutation = np.arange(len(self._pair_lengths), dtype=np.uint32)
        rng.shuffle(permutation)
        if self._curriculum_epochs and epoch == 0:
            apply_length_curriculum(permutation, self._pair_lengths, self._curriculum_epochs, rng)
        return permutation


@dataclass(frozen=True)
class GlobalBatch:
    """The samples of one step, independent of their division among ranks and workers."""

    dataset: TokenizedDataset
    direction: Direction
    samples: Sequence[SampleIndex]
    # For synchronous streams: the target that the opposite stream of each sample generates, and whether that
    # stream contributes to the loss.
    opposite_targets: Sequence[Tokens] = ()
    score_opposite: bool = False

    def collate_samples(self) -> MicroBatch:
        return self.dataset.collate_samples(
            self.samples, self.direction, self.opposite_targets, score_opposite=self.score_opposite
        )

    def split_evenly(self, count: int) -> list[Self]:
        """Return `count` parts with about equal token counts, or one part per sample if there are fewer."""
        count = min(count, len(self.samples))
        if count == 1:
            return [self]
        pair_indices = np.array([sample.pair_index for sample in self.samples])
        lengths = sum(
            side.offsets[pair_indices + 1] - side.offsets[pair_indices] + 1
            for side in (self.dataset.sources, self.dataset.targets)
        )
        end_offsets = np.cumsum(lengths)
        midpoints = end_offsets - lengths / 2
        boundaries = [0]
        for part_index in range(1, count):
            ideal_boundary = int(np.searchsorted(midpoints, end_offsets[-1] * part_index / count))
            max_boundary = len(pair_indices) - count + part_index  # leaves a sample for each later part
            boundaries.append(min(max(ideal_boundary, boundaries[-1] + 1), max_boundary))
        return [
            replace(self, samples=self.samples[start:end], opposite_targets=self.opposite_targets[start:end])
            for start, end in pairwise([*boundaries, len(pair_indices)])
        ]
