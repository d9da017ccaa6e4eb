"""One training step: augmentation, forward and backward passes, gradient reduction and the update.

On a CPU, each worker thread runs a whole forward and backward pass on its own micro-batch, because the
operations of a small model are too short to gain much from intra-op parallelism. A GPU processes the batch
at once, or in as many micro-batches as its memory requires.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from boustro.arrays import FloatArray
from boustro.backends.pytorch.cpu_training import CpuTrainingOps, Int8TrainingOps, SampledVocabulary
from boustro.backends.pytorch.cuda import CudaOps
from boustro.backends.pytorch.dropout import Dropout
from boustro.backends.pytorch.int8_training import batch_matmul_int8
from boustro.backends.pytorch.out_of_memory import retry_on_oom
from boustro.decoding.directions import Direction
from boustro.training.neural.checkpointing import ComponentState
from boustro.training.neural.data.batching import GlobalBatch, MicroBatch
from boustro.training.neural.distributed.process_group import ProcessGroup
from boustro.training.neural.hardware import can_train_in_int8, get_activation_dtype
from boustro.training.neural.hyperparameters import Hyperparameters
from boustro.training.neural.methods.char_ngram_embeddings import CharNgramMatrix
from boustro.training.neural.methods.data_augmentation import substitute_tokens, swap_alternate_pairs
from boustro.training.neural.methods.sampled_softmax import compute_inclusion_probabilities, sample_vocabulary
from boustro.training.neural.methods.scheduled_sampling import apply_scheduled_sampling
from boustro.training.neural.optimizer import create_optimizers

# Different CPUs round differently, so without a periodic broadcast the ranks' weights would drift apart.
_BROADCAST_INTERVAL_STEPS = 100
_GLOBAL_BATCH_SEED = 1 << 30  # larger than any micro-batch index, which is the seed of a micro-batch


class _BackwardResult(NamedTuple):
    loss: Tensor  # per label
    gradients: list[Tensor]  # in the order of the trainable weights
    label_count: int


class TrainStep:
    """Owns the weights and the optimizers, and updates the weights from one global batch at a time.

    All randomness is seeded by the step number, so a resumed run draws the same values.
    """

    def __init__(
        self,
        hyperparameters: Hyperparameters,
        direction: Direction,
        initial_weights: Mapping[str, FloatArray],
        seed: int,
        process_group: ProcessGroup,
        *,
        pool: Executor | None = None,
        worker_count: int = 1,
        device: str = "cpu",
        token_pieces: Sequence[str] = (),
    ) -> None:
        """`pool` has `worker_count` threads. Character n-gram embeddings need the `token_pieces`."""
        self._hyperparameters = hyperparameters
        self._direction = direction
        self._seed = seed
        self._process_group = process_group
        self._map: Callable[..., Iterable[Any]] = pool.map if pool else map
        self._worker_count = worker_count
        self._is_on_cpu = device == "cpu"
        self._inclusion_probabilities: FloatArray | None = None
        self.micro_batch_count = worker_count

        config = hyperparameters.model_config
        dtype = get_activation_dtype(hyperparameters.precision)
        # A run may be resumed on hardware without int8 support.
        uses_int8 = hyperparameters.precision == "int8" and can_train_in_int8(device)
        self._frozen_weights = {name: initial_weights[name] for name in config.get_frozen_weight_names()}
        self._master_weights = {
            name: torch.tensor(initial_weights[name], device=device)
            for name in config.get_weight_shapes()
            if name not in self._frozen_weights
        }
        # The embedding stays in float32: its gradient is a sum over many tokens, too fine for bfloat16.
        self._model_weights = {
            name: weight.to(torch.float32 if name == "embedding" else dtype).detach().requires_grad_()
            for name, weight in self._master_weights.items()
        }
        self._optimizers = create_optimizers(
            self._master_weights,
            self._model_weights,
            hyperparameters.optimizer_config,
            worker_count,
            batch_matmul_int8 if uses_int8 else torch.bmm,
            CharNgramMatrix(token_pieces, device) if hyperparameters.uses_char_ngrams else None,
        )

        all_weights = self._model_weights | {
            name: torch.tensor(weight, device=device) for name, weight in self._frozen_weights.items()
        }
        cpu_ops_class = Int8TrainingOps if uses_int8 else CpuTrainingOps
        ops_class = cpu_ops_class if self._is_on_cpu else CudaOps
        # The replicas share their weights. Each worker needs its own dropout generator.
        self._dropouts = [
            Dropout(hyperparameters.dropout, np.random.default_rng(0)) for _ in range(worker_count)
        ]
        self._replicas = [
            config.build_model(ops_class(all_weights, dtype, dropout)) for dropout in self._dropouts
        ]
        self._model_without_dropout = config.build_model(ops_class(all_weights, dtype, None))

    @property
    def ran_out_of_memory(self) -> bool:
        return self.micro_batch_count > self._worker_count

    def copy_weights(self) -> dict[str, FloatArray]:
        """Return all weights in float32. Later steps do not change the result."""
        trained = {name: weight.numpy(force=True).copy() for name, weight in self._master_weights.items()}
        return self._frozen_weights | trained

    def warm_up(self, batch: GlobalBatch) -> None:
        """Compile the kernels early, while the schedule can still absorb the delay. No weight changes."""
        rank_batch = batch.split_evenly(self._process_group.size)[0]
        self._compute_gradients(rank_batch, step=0, progress=1, sampled_vocabulary=None)

    def update_weights(self, batch: GlobalBatch, step: int, lr_scale: float, progress: float = 0) -> float:
        """Train on this rank's part of `batch`, and return the loss.

        If the loss or a gradient is not finite, return NaN and leave the weights unchanged.
        """
        group = self._process_group
        batch, sampled_vocabulary = self._randomize_batch(batch, step, progress)
        rank_batch = batch.split_evenly(group.size)[group.rank]
        result = self._compute_gradients(rank_batch, step, progress, sampled_vocabulary)
        loss, gradients = (
            self._average_across_ranks(result) if group.size > 1 else (result.loss, result.gradients)
        )
        if not torch.stack([loss, *torch._foreach_norm(gradients, dtype=torch.float32)]).sum().isfinite():
            return math.nan
        gradients_by_name = dict(zip(self._model_weights, gradients, strict=True))
        list(self._map(lambda optimizer: optimizer(gradients_by_name, lr_scale), self._optimizers))
        if group.size > 1 and step % _BROADCAST_INTERVAL_STEPS == 0:
            group.broadcast_tensors(list(self._master_weights.values()))
            self._refresh_model_weights()
        return loss.item()

    def get_state(self) -> ComponentState:
        tensors = self._collect_state_tensors()
        return ComponentState({}, {name: tensor.numpy(force=True) for name, tensor in tensors.items()})

    def restore_state(self, state: ComponentState) -> None:
        for name, tensor in self._collect_state_tensors().items():
            tensor.copy_(torch.from_numpy(state.arrays[name]))
        self._refresh_model_weights()

    def _collect_state_tensors(self) -> dict[str, Tensor]:
        tensors = dict(self._master_weights)
        for optimizer in self._optimizers:
            tensors |= optimizer.get_state()
        return tensors

    def _refresh_model_weights(self) -> None:
        for name, weight in self._master_weights.items():
            self._model_weights[name].detach().copy_(weight)

    def _randomize_batch(
        self, batch: GlobalBatch, step: int, progress: float
    ) -> tuple[GlobalBatch, SampledVocabulary | None]:
        """Augment the batch and sample the softmax vocabulary, seeded by step so that all ranks agree."""
        hyperparameters = self._hyperparameters
        config = hyperparameters.model_config
        rng = np.random.default_rng([self._seed, step, _GLOBAL_BATCH_SEED])
        full_dataset = batch.dataset  # an augmented batch holds only its own pairs
        if hyperparameters.substitution_probability:
            batch = substitute_tokens(batch, hyperparameters.substitution_probability, rng)
        if progress < hyperparameters.side_swap_fraction:
            batch = swap_alternate_pairs(batch)
        if not self._is_on_cpu or not hyperparameters.small_sample_fraction:
            return batch, None
        if self._inclusion_probabilities is None:
            self._inclusion_probabilities = compute_inclusion_probabilities(full_dataset, config.vocab_size)
        large_sample = progress >= hyperparameters.small_sample_fraction
        return batch, sample_vocabulary(
            batch, self._inclusion_probabilities, config.has_copy_mechanism, rng, large_sample
        )

    def _compute_gradients(
        self, batch: GlobalBatch, step: int, progress: float, sampled_vocabulary: SampledVocabulary | None
    ) -> _BackwardResult:
        """Run `batch` in micro-batches. Running out of memory doubles their number for all later steps."""

        def run_micro_batches() -> _BackwardResult:
            micro_batches = [part.collate_samples() for part in batch.split_evenly(self.micro_batch_count)]
            return self._accumulate_gradients(micro_batches, step, progress, sampled_vocabulary)

        def retry_with_smaller_batches() -> _BackwardResult:
            self.micro_batch_count *= 2
            return self._compute_gradients(batch, step, progress, sampled_vocabulary)

        can_split = self.micro_batch_count < len(batch.samples)
        return retry_on_oom(run_micro_batches, retry_with_smaller_batches if can_split else None)

    def _accumulate_gradients(
        self,
        micro_batches: list[MicroBatch],
        step: int,
        progress: float,
        sampled_vocabulary: SampledVocabulary | None,
    ) -> _BackwardResult:
        label_count = sum(len(batch.labels) for batch in micro_batches)
        label_smoothing = self._hyperparameters.label_smoothing
        sampling_probability = self._hyperparameters.sampling_schedule.compute_probability(progress)
        loss_options = {"sampled_vocabulary": sampled_vocabulary} if sampled_vocabulary else {}

        def run_forward_backward(index: int) -> list[Tensor]:
            """Return the loss of one micro-batch, followed by its gradients."""
            batch = micro_batches[index]
            worker_index = index % self._worker_count
            global_index = self._process_group.rank * self.micro_batch_count + index
            rng = np.random.default_rng([self._seed, step, global_index])
            self._dropouts[worker_index].rng = rng
            if sampling_probability:
                with torch.no_grad():
                    batch = apply_scheduled_sampling(
                        self._model_without_dropout, batch, self._direction, sampling_probability, rng
                    )
            model = self._replicas[worker_index]
            prediction: Any = model.decode_teacher_forced(batch.decoder_input, model.encode(batch.sources, 0))
            loss = prediction.compute_loss(batch.labels, label_smoothing, **loss_options) / label_count
            # A decoder with no pair in this batch has no gradient, and a lookup table has a sparse one.
            gradients = torch.autograd.grad(loss, list(self._model_weights.values()), materialize_grads=True)
            return [loss.detach(), *(gradient.to_dense() for gradient in gradients)]

        results = iter(self._map(run_forward_backward, range(len(micro_batches))))
        totals = next(results)
        for result in results:
            torch._foreach_add_(totals, result)
        return _BackwardResult(totals[0], totals[1:], label_count)

    def _average_across_ranks(self, result: _BackwardResult) -> tuple[Tensor, list[Tensor]]:
        """Return the mean loss and gradients, weighted by each rank's label count, in one all-reduce."""
        tensors = [*result.gradients, result.loss, torch.ones_like(result.loss)]
        buffer = torch.cat([tensor.flatten().float() for tensor in tensors]).mul_(result.label_count)
        self._process_group.all_reduce_sum(buffer)
        total_label_count = buffer[-1]
        *means, mean_loss, _ = (buffer / total_label_count).split([tensor.numel() for tensor in tensors])
        gradients = [mean.view_as(gradient) for mean, gradient in zip(means, result.gradients, strict=True)]
        return mean_loss[0], gradients
