"""Batch loaders, which also supply the opposite stream that a synchronous stream attends to.

If the opposite stream is the reference, a stream learns to copy the second half of its target from it. By
default it therefore attends to the model's own output, which takes two passes. In the first, each direction
is trained alone. In the second, the opposite stream is decoded greedily with the weights of the first.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from statistics import fmean

from boustro.arrays import FloatArray
from boustro.decoding.directions import DecodingOrder, Direction, Tokens
from boustro.decoding.generator import MAX_BATCH_COST, SequenceGenerator
from boustro.decoding.options import TranslationOptions
from boustro.evaluation.evaluate import References
from boustro.model_io.neural import NeuralBundle
from boustro.training.neural.checkpointing import ComponentState
from boustro.training.neural.data.batching import BatchSampler, GlobalBatch, SampleIndex, TokenizedDataset
from boustro.training.neural.hardware import TrainingHardware
from boustro.translation.model_runner import ModelRunner, build_model_runner
from boustro.translation.source_encoding import encode_source

_FIRST_PASS_FRACTION = 0.4  # of the run
_MAX_FIRST_PASS_EPOCHS = 8  # a model that had memorized its pairs would generate the reference, and leak it
# Batches that are decoded together: enough to fill inference batches, and few enough to meet the deadline.
_PREFETCH_BATCH_COUNT = 8
_MAX_CACHE_SIZE = 300_000  # opposite streams that are kept for the next epoch


class BatchLoader:
    """Loads global batches. The opposite stream of a synchronous model is the reference."""

    def __init__(self, dataset: TokenizedDataset, sampler: BatchSampler, direction: Direction) -> None:
        self._dataset = dataset
        self._sampler = sampler
        self._direction = direction

    def load_batch(self, progress: float) -> GlobalBatch:
        """Return the next batch. `progress` is the completed fraction of the run."""
        return self._build_reference_batch(next(self._sampler))

    def peek_batch(self) -> GlobalBatch:
        """Return a representative batch without advancing the sampler."""
        return self._build_reference_batch(self._sampler.peek_batches(1)[0])

    def get_state(self) -> ComponentState:
        return ComponentState({"sample_count": self._sampler.sample_count}, {})

    def restore_state(self, state: ComponentState) -> None:
        self._sampler.sample_count = state.metadata["sample_count"]

    def _build_reference_batch(self, samples: list[SampleIndex]) -> GlobalBatch:
        references: Sequence[Tokens] = ()
        if self._direction.synchronous:
            references = [self._dataset.targets[sample.pair_index] for sample in samples]
        return GlobalBatch(self._dataset, self._direction, samples, references, score_opposite=True)


class TwoPassBatchLoader(BatchLoader):
    """Loads batches without an opposite stream in the first pass, and with a generated one in the second."""

    def __init__(
        self,
        dataset: TokenizedDataset,
        sampler: BatchSampler,
        direction: Direction,
        model: NeuralBundle,
        copy_weights: Callable[[], dict[str, FloatArray]],
        hardware: TrainingHardware,
    ) -> None:
        """`copy_weights` returns the current weights. It is called once, when the second pass starts."""
        super().__init__(dataset, sampler, direction)
        self._model = model
        self._copy_weights = copy_weights
        self._hardware = hardware
        self._first_pass_weights: dict[str, FloatArray] = {}
        self._runner: ModelRunner | None = None
        self._opposite_target_cache: dict[SampleIndex, Tokens] = {}

    def load_batch(self, progress: float) -> GlobalBatch:
        max_sample_count = _MAX_FIRST_PASS_EPOCHS * len(self._dataset.sources)
        is_first_pass = progress < _FIRST_PASS_FRACTION and self._sampler.sample_count < max_sample_count
        samples = next(self._sampler)
        if is_first_pass:
            return GlobalBatch(self._dataset, self._direction, samples)
        if not all(sample in self._opposite_target_cache for sample in samples):
            self._prefetch_opposite_targets(samples)
        opposite_targets = [self._opposite_target_cache[sample] for sample in samples]
        return GlobalBatch(self._dataset, self._direction, samples, opposite_targets)

    def get_state(self) -> ComponentState:
        return ComponentState(super().get_state().metadata, self._first_pass_weights)

    def restore_state(self, state: ComponentState) -> None:
        super().restore_state(state)
        self._first_pass_weights = state.arrays

    def compute_exact_match_percentages(self, dev_references: References) -> tuple[float, float] | None:
        """Return the percentage of opposite streams that equal the reference, in training and on dev.

        A training value far above the dev value shows label leakage. The result is `None` if no opposite
        stream has been generated.
        """
        if not self._opposite_target_cache:
            return None
        tokenizer = self._model.tokenizer
        config = self._model.generation_config
        sources = [
            encode_source(text, tokenizer, config, config.max_source_length) for text in dev_references
        ]
        dev_matches = [
            tokenizer.decode(output) == references[0]
            for order in self._direction.orders
            for output, references in zip(
                self._decode_greedy(sources, order), dev_references.values(), strict=True
            )
        ]
        training_matches = [
            output == self._dataset.targets[sample.pair_index]
            for sample, output in self._opposite_target_cache.items()
        ]
        return 100 * fmean(training_matches), 100 * fmean(dev_matches)

    def _prefetch_opposite_targets(self, samples: list[SampleIndex]) -> None:
        """Fill the cache for `samples` and for the batches that follow."""
        cache = self._opposite_target_cache
        if len(cache) > _MAX_CACHE_SIZE:
            cache.clear()
        upcoming_samples = chain(samples, *self._sampler.peek_batches(_PREFETCH_BATCH_COUNT))
        missing_samples = dict.fromkeys(sample for sample in upcoming_samples if sample not in cache)
        for order in self._direction.orders:
            order_samples = [sample for sample in missing_samples if sample.order is order]
            sources = [self._dataset.sources[sample.pair_index] for sample in order_samples]
            outputs = self._decode_greedy(sources, self._direction.get_opposite_order(order))
            cache.update(zip(order_samples, outputs, strict=True))

    def _decode_greedy(self, sources: Sequence[Tokens], order: DecodingOrder) -> list[Tokens]:
        """Decode in `order` alone, with the weights of the first pass."""
        if self._runner is None:
            self._first_pass_weights = self._first_pass_weights or self._copy_weights()
            first_pass_model = replace(self._model, weights=self._first_pass_weights)
            self._runner = build_model_runner([first_pass_model], self._hardware.device, None)
        generator = SequenceGenerator(
            self._runner.model,
            Direction((order,)),
            self._model.tokenizer.blank_mask,
            self._model.generation_config.compute_length_limit,
        )
        greedy_options = TranslationOptions(beam=1)
        costs = [generator.estimate_cost(source, greedy_options) for source in sources]
        outputs = self._runner.map_batches(
            generator.decode_greedy, sources, costs, MAX_BATCH_COST, self._hardware.thread_count
        )
        return [output_by_order[order] for output_by_order in outputs]
