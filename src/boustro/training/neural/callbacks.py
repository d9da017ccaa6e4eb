"""The work of rank 0 between steps: validation, the metrics log, the progress display and checkpoints."""

from time import monotonic

from msgspec import UNSET, UnsetType

from boustro.training.neural.checkpointing import TrainingCheckpoint
from boustro.training.neural.metrics_log import MetricsLog
from boustro.training.neural.session import TrainingSession
from boustro.training.neural.validation import Validator
from boustro.training.reporting import ProgressReporter
from boustro.training.schema import CurvePointRecord, MetricsRecord, serialize_record

_VALIDATION_POINTS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.85)  # progress fractions
_MAX_VALIDATION_TIME_FRACTION = 0.04  # validations are skipped while they exceed this part of the time
_METRICS_INTERVAL_STEPS = 10
_CURVE_POINT_COUNT = 40

# Checkpoints are frequent at first and then once a minute, unless saving would exceed the time fraction.
_MIN_CHECKPOINT_INTERVAL_SECONDS = 1.0
_MAX_CHECKPOINT_INTERVAL_SECONDS = 60.0
_MAX_CHECKPOINT_TIME_FRACTION = 0.02

# Reserved at the end of the budget: to save the model and exit, and to copy, quantize and write its weights.
_SHUTDOWN_SECONDS = 0.7
_SHUTDOWN_SECONDS_PER_PARAMETER = 1e-7
_SHUTDOWN_SECONDS_PER_SAVE_SECOND = 2  # the memory and the phrase model are read and written again


class TrainingCallback:
    """Tracks the time budget, and runs each periodic task when it is due."""

    def __init__(
        self,
        session: TrainingSession,
        validator: Validator,
        metrics_log: MetricsLog,
        reporter: ProgressReporter,
        checkpoint: TrainingCheckpoint,
        *,
        start_time: float,
        budget_seconds: float,
    ) -> None:
        """`session` must already be restored. `start_time` is when this session began to use the budget."""
        self._session = session
        self._state = state = session.state
        self._hyperparameters = session.run_config.hyperparameters
        self._validator = validator
        self._metrics_log = metrics_log
        self._reporter = reporter
        self._checkpoint = checkpoint

        self._loop_start_time = monotonic()
        # When the run would have started if it had never been interrupted.
        self._budget_start_time = start_time - state.spent_budget_seconds
        if state.step:  # restarting is charged at most half of the remaining budget
            earliest_start_time = self._loop_start_time - (budget_seconds + state.spent_budget_seconds) / 2
            self._budget_start_time = max(self._budget_start_time, earliest_start_time)
        parameter_count = self._hyperparameters.model_config.parameter_count
        shutdown_seconds = _SHUTDOWN_SECONDS + _SHUTDOWN_SECONDS_PER_PARAMETER * parameter_count
        shutdown_seconds += _SHUTDOWN_SECONDS_PER_SAVE_SECOND * session.run_config.save_seconds
        self._evaluation_end_time = self._budget_start_time + budget_seconds - shutdown_seconds

        self._next_checkpoint_time = self._loop_start_time + _MIN_CHECKPOINT_INTERVAL_SECONDS
        self._previous_progress = state.progress
        self._last_logged_step = state.step
        self._last_logged_seconds = state.loop_seconds

    @property
    def deadline(self) -> float:
        """When the last step must end, on the monotonic clock. It is infinite for a budget in steps."""
        return self._evaluation_end_time - self._validator.estimated_final_seconds

    @property
    def remaining_seconds(self) -> float:
        """The time until the final evaluation must end. It is infinite for a budget in steps."""
        return self._evaluation_end_time - monotonic()

    def on_step_end(self) -> None:
        dev_chrf = self._validate_if_due()
        self._log_metrics_if_due(dev_chrf)
        self._extend_curve_if_due(dev_chrf)
        self._report_progress()
        self._save_checkpoint_if_due()

    def save_checkpoint(self) -> None:
        self._state.spent_budget_seconds = monotonic() - self._budget_start_time
        self._checkpoint.save_components()

    def collect_metrics(self) -> MetricsRecord:
        """Return the current metrics, with the throughput since the previous call."""
        state = self._state
        batch_tokens = self._hyperparameters.batch_tokens
        optimizer_config = self._hyperparameters.optimizer_config
        token_count = (state.step - self._last_logged_step) * batch_tokens
        seconds = max(state.loop_seconds - self._last_logged_seconds, 1e-9)
        self._last_logged_step = state.step
        self._last_logged_seconds = state.loop_seconds
        peak_learning_rate = optimizer_config.muon_learning_rate or optimizer_config.adam_learning_rate
        return MetricsRecord(
            step=state.step,
            seconds=round(state.loop_seconds, 2),
            epoch=round(state.step * batch_tokens / self._session.run_config.dataset.token_count, 4),
            loss=round(state.loss, 4),
            learning_rate=state.lr_scale * peak_learning_rate,
            tokens_per_second=round(token_count / seconds),
        )

    def _validate_if_due(self) -> float | UnsetType:
        """Return the dev chrF if this step passed a validation point and there is time to validate."""
        state, validator = self._state, self._validator
        has_passed_point = any(
            self._previous_progress < point <= state.progress for point in _VALIDATION_POINTS
        )
        self._previous_progress = state.progress
        if state.progress == 1 or not has_passed_point:
            return UNSET
        total_seconds = state.loop_seconds + self.remaining_seconds
        allowed_seconds = _MAX_VALIDATION_TIME_FRACTION * state.progress * total_seconds
        if validator.chrf_scores and validator.elapsed_seconds >= allowed_seconds:
            return UNSET
        validator.validate_weights(state.step, self._session.train_step.copy_weights())
        return round(validator.chrf_scores[-1], 2)

    def _log_metrics_if_due(self, dev_chrf: float | UnsetType) -> None:
        # The trainer writes the record of the last step, once it has the final scores.
        is_periodic_step = self._state.step % _METRICS_INTERVAL_STEPS == 0 and self._state.progress < 1
        if dev_chrf is not UNSET or is_periodic_step:
            record = self.collect_metrics()
            record.dev_chrf = dev_chrf
            self._metrics_log.write_record(record)

    def _extend_curve_if_due(self, dev_chrf: float | UnsetType) -> None:
        state = self._state
        is_point_due = state.progress * _CURVE_POINT_COUNT >= len(state.curve) + 1 or state.progress == 1
        if dev_chrf is not UNSET or is_point_due:
            point = CurvePointRecord(
                step=state.step,
                seconds=round(state.loop_seconds, 1),
                loss=round(state.loss, 4),
                dev_chrf=dev_chrf,
            )
            state.curve.append(serialize_record(point))

    def _report_progress(self) -> None:
        state = self._state
        remaining_step_seconds = (
            state.loop_seconds / state.step * (self._hyperparameters.max_steps - state.step)
        )
        remaining_seconds = min(
            self.remaining_seconds,
            remaining_step_seconds + self._validator.estimated_final_seconds,
        )
        self._reporter.report_step(
            state.progress, state.step, state.loss, self._validator.chrf_scores, remaining_seconds
        )

    def _save_checkpoint_if_due(self) -> None:
        now = monotonic()
        if now < self._next_checkpoint_time or self._state.progress >= 1:
            return
        self.save_checkpoint()
        save_seconds = monotonic() - now
        interval = max(_MIN_CHECKPOINT_INTERVAL_SECONDS, (now - self._loop_start_time) / 2)
        interval = min(interval, _MAX_CHECKPOINT_INTERVAL_SECONDS)
        self._next_checkpoint_time = now + max(interval, save_seconds / _MAX_CHECKPOINT_TIME_FRACTION)
