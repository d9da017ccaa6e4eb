"""The training loop, which runs until the step budget or the time budget is spent."""

import math
from time import monotonic

from boustro.errors import BoustroError, format_parameter
from boustro.training.neural.callbacks import TrainingCallback
from boustro.training.neural.lr_schedule import compute_lr_scale
from boustro.training.neural.session import TrainingSession

_MAX_CONSECUTIVE_NAN_STEPS = 10
_LOSS_AVERAGE_STEPS = 20


def run_training_loop(
    session: TrainingSession, callback: TrainingCallback | None, received_signals: list[int]
) -> int:
    """Train until the run is complete and return 0, or until a rank receives a signal and return its number.

    Only rank 0 has a `callback`, and with it the deadline. A signal handler appends to `received_signals`.
    """
    state = session.state
    max_steps = session.run_config.hyperparameters.max_steps
    start_time = monotonic()
    initial_progress = state.progress
    initial_loop_seconds = state.loop_seconds
    nan_step_count = 0
    stop_signal = 0
    while state.progress < 1 and not stop_signal:
        lr_scale = compute_lr_scale(state.step, max_steps, state.progress)
        batch = session.loader.load_batch(state.progress)
        loss = session.train_step.update_weights(batch, state.step, lr_scale, state.progress)
        if math.isnan(loss):
            nan_step_count += 1
            if nan_step_count == _MAX_CONSECUTIVE_NAN_STEPS:
                raise BoustroError(
                    f"Training diverged: the loss is NaN. Try a lower {format_parameter('learning_rate')}."
                )
            continue
        nan_step_count = 0
        state.step += 1
        state.lr_scale = lr_scale
        state.loss += (loss - state.loss) / min(state.step, _LOSS_AVERAGE_STEPS)

        elapsed_seconds = monotonic() - start_time
        available_seconds = callback.deadline - start_time if callback else math.inf
        time_progress = initial_progress + (1 - initial_progress) * elapsed_seconds / max(
            available_seconds, 1e-9
        )
        progress = min(1, max(state.progress, state.step / max_steps, time_progress))
        state.progress, stop_signal = session.process_group.synchronize_progress(
            progress, received_signals[0] if received_signals else 0
        )
        state.loop_seconds = initial_loop_seconds + elapsed_seconds
        if callback:
            callback.on_step_end()
    return stop_signal if state.progress < 1 else 0
