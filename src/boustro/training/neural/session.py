"""A training session: the in-memory state of one rank, from starting or resuming a run until it stops."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

import torch

from boustro.backends.pytorch.out_of_memory import create_oom_error
from boustro.decoding.directions import Direction, resolve_direction
from boustro.training.neural.checkpointing import Checkpointable, ComponentState
from boustro.training.neural.data.batching import BatchSampler
from boustro.training.neural.data.loader import BatchLoader, TwoPassBatchLoader
from boustro.training.neural.distributed.process_group import ProcessGroup
from boustro.training.neural.hardware import TrainingHardware, open_worker_pool
from boustro.training.neural.run_config import RunConfig
from boustro.training.neural.train_step import TrainStep


@dataclass
class TrainingState:
    """The counters of the training loop, accumulated over all sessions of a run."""

    step: int = 0  # the number of updates so far
    progress: float = 0.0  # the completed fraction of the run
    loss: float = 0.0  # a moving average
    lr_scale: float = 0.0  # of the last step
    loop_seconds: float = 0.0
    spent_budget_seconds: float = 0.0  # at the latest checkpoint
    curve: list[dict[str, float]] = field(default_factory=list)  # serialized `CurvePointRecord`s

    def get_state(self) -> ComponentState:
        return ComponentState(asdict(self), {})

    def restore_state(self, state: ComponentState) -> None:
        vars(self).update(state.metadata)


@dataclass(frozen=True)
class TrainingSession:
    """The objects that every rank trains with."""

    run_config: RunConfig
    hardware: TrainingHardware
    process_group: ProcessGroup
    direction: Direction
    train_step: TrainStep
    loader: BatchLoader
    state: TrainingState = field(default_factory=TrainingState)

    @property
    def checkpoint_components(self) -> dict[str, Checkpointable]:
        return {"train_step": self.train_step, "loader": self.loader, "state": self.state}


@contextmanager
def open_session(
    run_config: RunConfig, hardware: TrainingHardware, process_group: ProcessGroup
) -> Iterator[TrainingSession]:
    """Yield a session at step 0, with its worker threads started and its kernels compiled."""
    hyperparameters = run_config.hyperparameters
    dataset = run_config.dataset
    model = run_config.initial_model
    direction = resolve_direction(None, hyperparameters.direction, hyperparameters.model_config)
    sampler = BatchSampler(
        dataset.pair_lengths,
        hyperparameters.batch_tokens,
        direction.orders,
        run_config.seed,
        min_batch_size=process_group.size * int(process_group.all_reduce_min(hardware.worker_count)),
        curriculum_epochs=hyperparameters.curriculum_epochs,
    )
    try:
        with open_worker_pool(hardware.device, hardware.thread_count) as pool:
            train_step = TrainStep(
                hyperparameters,
                direction,
                model.weights,
                run_config.seed,
                process_group,
                pool=pool,
                worker_count=hardware.worker_count,
                device=hardware.device,
                token_pieces=model.tokenizer.pieces,
            )
            loader: BatchLoader
            if direction.synchronous and not run_config.attends_to_reference:
                loader = TwoPassBatchLoader(
                    dataset, sampler, direction, model, train_step.copy_weights, hardware
                )
            else:
                loader = BatchLoader(dataset, sampler, direction)
            train_step.warm_up(loader.peek_batch())
            yield TrainingSession(run_config, hardware, process_group, direction, train_step, loader)
    except torch.OutOfMemoryError:
        raise create_oom_error() from None
