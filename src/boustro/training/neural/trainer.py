"""Training of a neural model. A run is configured once, and executed in one or more sessions."""

import logging
from contextlib import closing
from dataclasses import replace

from msgspec import UNSET, UnsetType

from boustro.model_io.neural import NeuralBundle
from boustro.system.signals import SignalInterrupt, defer_signals
from boustro.training.config import TrainingOptions
from boustro.training.job import TrainingJob, TrainingResult
from boustro.training.neural.callbacks import TrainingCallback
from boustro.training.neural.checkpointing import TrainingCheckpoint
from boustro.training.neural.data.loader import TwoPassBatchLoader
from boustro.training.neural.distributed.process_group import ProcessGroup
from boustro.training.neural.hardware import TrainingHardware, measure_hardware
from boustro.training.neural.loop import run_training_loop
from boustro.training.neural.metrics_log import MetricsLog, require_tensorboard
from boustro.training.neural.phrase_storage import attach_phrase_model, attach_refitted_model
from boustro.training.neural.run_config import RunConfig, read_run_config, write_run_config
from boustro.training.neural.run_summary import (
    build_training_record,
    log_run_summary,
    log_tuned_options,
    warn_if_unchanged,
)
from boustro.training.neural.session import TrainingSession, open_session
from boustro.training.neural.validation import Validator
from boustro.training.output_directory import CHECKPOINT_FILE
from boustro.training.reporting import ProgressReporter
from boustro.training.schema import ExactGuessesRecord, serialize_record
from boustro.training.system_selection import HYBRID_PASS_COUNT, MEMORY_PASS_COUNT

logger = logging.getLogger(__name__)


def train_neural(job: TrainingJob) -> TrainingResult:
    """Start or resume a run as rank 0.

    After a termination signal, save a checkpoint and the partial model, and raise `SignalInterrupt`.
    """
    options = job.options
    if options.tensorboard:
        require_tensorboard(options.tensorboard)
    hardware = measure_hardware(options, job.thread_count, job.process_group)
    run_config = _prepare_run(job, hardware)
    run_path = job.output_directory.run_path
    validator = Validator(
        run_config.initial_model,
        run_config.dev_references,
        job.thread_count,
        options.budget_seconds,
        hardware.device,
        replay_references=run_config.replay_references,
        final_pass_count=_count_final_passes(run_config),
    )
    metrics_log = MetricsLog(job.output_directory.metrics_path, options.tensorboard)
    reporter = ProgressReporter(options.quiet)

    with open_session(run_config, hardware, job.process_group) as session, closing(metrics_log):
        checkpoint = TrainingCheckpoint(
            run_path / CHECKPOINT_FILE,
            {**session.checkpoint_components, "validator": validator, "metrics_log": metrics_log},
        )
        checkpoint.restore_components()
        if session.state.step:
            _log_resumption(session)
        metrics_log.open(session.state.step)
        _initialize_validator(validator, session)
        callback = TrainingCallback(
            session,
            validator,
            metrics_log,
            reporter,
            checkpoint,
            start_time=job.start_time,
            budget_seconds=options.budget_seconds,
        )
        received_signals = job.exit_stack.enter_context(defer_signals())  # until the model is saved
        with reporter.show_bar():
            stop_signal = run_training_loop(session, callback, received_signals)
        if stop_signal:
            callback.save_checkpoint()
            _save_partial_model(job, session)
            raise SignalInterrupt(stop_signal)
        final_metrics = callback.collect_metrics()
        model, selected_step = validator.select_final_model(
            session.state.step, session.train_step.copy_weights()
        )
        model = replace(model, memory=run_config.initial_model.memory)
        model, scores = job.evaluate_model(
            attach_phrase_model(model, run_path, run_config.hybrid_fields),
            validator.final_sample,
            run_config.is_dev_unseen,
            validator.limit_final_seconds(callback.remaining_seconds),
            keeps_selection=run_config.keeps_selection,
        )
        model = attach_refitted_model(model, run_path)
        final_metrics.final_bleu = scores.bleu
        final_metrics.final_chrf = scores.chrf
        metrics_log.write_record(final_metrics)

    record = build_training_record(session, options)
    record.steps = selected_step
    record.exact_guesses = _measure_exact_guesses(session, validator)
    log_run_summary(session, options, selected_step, scores)
    if options.from_model:
        warn_if_unchanged(run_config.initial_model, model, session.state.step, options)
    log_tuned_options(run_config.initial_model.generation_config, model.generation_config)
    return TrainingResult(
        replace(model, training_record=serialize_record(record)), scores, run_config.is_dev_unseen
    )


def train_secondary_rank(
    options: TrainingOptions, thread_count: int, process_group: ProcessGroup
) -> NeuralBundle:
    """Train as a rank other than 0, which reads no corpus and writes no output."""
    hardware = measure_hardware(options, thread_count, process_group)
    run_directory = process_group.share_directory(None)
    run_config = read_run_config(run_directory)
    with open_session(run_config, hardware, process_group) as session, defer_signals() as received_signals:
        TrainingCheckpoint(
            run_directory / CHECKPOINT_FILE, session.checkpoint_components
        ).restore_components()
        if stop_signal := run_training_loop(session, None, received_signals):
            raise SignalInterrupt(stop_signal)
        return replace(run_config.initial_model, weights=session.train_step.copy_weights())


def _prepare_run(job: TrainingJob, hardware: TrainingHardware) -> RunConfig:
    """Create the run unless it is resumed, share it with the other ranks, and return its config."""
    output_directory = job.output_directory
    if not output_directory.is_resuming:
        write_run_config(job, hardware, output_directory.staging_path)
        output_directory.commit_staged_run()
    job.corpora.clear()  # a resumed run needed the text only for its fingerprint
    job.process_group.share_directory(output_directory.run_path)
    return read_run_config(output_directory.run_path)


def _count_final_passes(run_config: RunConfig) -> int:
    if run_config.keeps_selection or not run_config.is_dev_unseen:
        return 1
    if run_config.hybrid_fields:
        return HYBRID_PASS_COUNT
    return MEMORY_PASS_COUNT if run_config.initial_model.memory else 1


def _log_resumption(session: TrainingSession) -> None:
    state = session.state
    logger.info(f"Resuming at step {state.step:,} ({state.progress:.0%} complete), on {session.hardware}.")
    if (initial_hardware := session.run_config.hardware_description) != str(session.hardware):
        logger.info(f"The run started on {initial_hardware}, so its weights may differ slightly.")


def _initialize_validator(validator: Validator, session: TrainingSession) -> None:
    """Warm up the validator, and score pretrained weights so that they are kept if fine-tuning is harmful."""
    validator.warm_up(session.train_step.copy_weights())
    if session.run_config.has_usable_initial_weights and not session.state.step:
        validator.validate_weights(0, session.train_step.copy_weights())
        logger.info(f"Before fine-tuning: dev chrF {validator.chrf_scores[0]:.1f}.")


def _save_partial_model(job: TrainingJob, session: TrainingSession) -> None:
    record = build_training_record(session, job.options)
    record.unfinished = True
    model = replace(
        session.run_config.initial_model,
        weights=session.train_step.copy_weights(),
        is_unfinished=True,
        training_record=serialize_record(record),
    )
    model = attach_phrase_model(model, job.output_directory.run_path, session.run_config.hybrid_fields)
    directory = job.output_directory.save_partial_model(job.add_data_metadata(model))
    logger.warning(
        f"Stopped at step {session.state.step:,} ({session.state.progress:.0%} complete). The partial model "
        f"is in {directory}. Run the same command again to resume."
    )


def _measure_exact_guesses(session: TrainingSession, validator: Validator) -> ExactGuessesRecord | UnsetType:
    """Measure and log how often a generated opposite stream equals the reference, if any were generated."""
    if not isinstance(session.loader, TwoPassBatchLoader):
        return UNSET
    percentages = session.loader.compute_exact_match_percentages(validator.sample)
    if percentages is None:
        return UNSET
    training_percentage, dev_percentage = percentages
    logger.info(
        f"{training_percentage:.1f}% of the generated opposite streams equal the reference "
        f"({dev_percentage:.1f}% on the dev set)."
    )
    return ExactGuessesRecord(training=training_percentage, dev=dev_percentage)
