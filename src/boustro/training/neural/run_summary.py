"""The summary of a neural run: the `training` record of the saved model, and the closing log messages."""

import logging
from pathlib import Path

import msgspec
import numpy as np

from boustro.decoding.generation_config import GenerationConfig
from boustro.errors import format_parameter
from boustro.evaluation.evaluate import Evaluation
from boustro.model_io.neural import NeuralBundle
from boustro.training.config import TrainingOptions
from boustro.training.neural.session import TrainingSession
from boustro.training.schema import (
    CurvePointRecord,
    NeuralTrainingRecord,
    OptimizerRecord,
    ScheduledSamplingRecord,
)

logger = logging.getLogger(__name__)

_MIN_USEFUL_STEPS = 100  # for a new model
_MIN_FINE_TUNING_STEPS = 10  # fewer barely change the weights, at the default learning rate


def build_training_record(session: TrainingSession, options: TrainingOptions) -> NeuralTrainingRecord:
    """Return the record of the run up to its current step."""
    hyperparameters = session.run_config.hyperparameters
    optimizer_config = hyperparameters.optimizer_config
    schedule = hyperparameters.sampling_schedule
    record = NeuralTrainingRecord(
        dropout=hyperparameters.dropout,
        label_smoothing=hyperparameters.label_smoothing,
        batch_tokens=hyperparameters.batch_tokens,
        rates=OptimizerRecord(
            muon=optimizer_config.muon_learning_rate,
            adam=optimizer_config.adam_learning_rate,
            weight_decay=optimizer_config.weight_decay,
            relative=optimizer_config.scale_by_weight_rms,
            betas=optimizer_config.betas,
        ),
        regime=ScheduledSamplingRecord(schedule=schedule.curve, last_share=schedule.final_probability),
        precision=hyperparameters.precision,
        sampled_share=hyperparameters.small_sample_fraction,
        renaming=hyperparameters.substitution_probability,
        easy_start=hyperparameters.curriculum_epochs,
        swapped_share=hyperparameters.side_swap_fraction,
        shares_spelling=hyperparameters.uses_char_ngrams,
        seed=session.run_config.seed,
        threads=session.hardware.thread_count,
        steps=session.state.step,
        curve=msgspec.convert(session.state.curve, list[CurvePointRecord]),
    )
    if options.from_model:
        record.base_model = Path(options.from_model).name
    if options.teacher:
        record.teacher = Path(options.teacher).name
    if session.direction.synchronous:
        record.partner = options.partner or "generated"
    return record


def log_run_summary(
    session: TrainingSession, options: TrainingOptions, selected_step: int, scores: Evaluation
) -> None:
    """Log the length of the run, and any micro-batching, checkpoint selection or dev set truncation."""
    run_config = session.run_config
    step_count = session.state.step
    epochs = step_count * run_config.hyperparameters.batch_tokens / run_config.dataset.token_count
    logger.info(f"Trained for {_format_step_count(step_count)} ({epochs:.1f} epochs).")
    if step_count < _MIN_USEFUL_STEPS and not options.from_model:
        logger.info(
            f"At least {_MIN_USEFUL_STEPS} steps are recommended: increase {format_parameter('minutes')} or "
            f"{format_parameter('steps')}."
        )
    if session.train_step.ran_out_of_memory:
        count = session.train_step.micro_batch_count
        logger.info(f"To fit in GPU memory, each batch was split into {count} micro-batches.")
    if selected_step != step_count:
        logger.info(f"Selected the checkpoint of step {selected_step:,}, which has a higher dev chrF.")
    if scores.sentences < (dev_source_count := len(run_config.dev_references)):
        logger.info(
            f"Scored {scores.sentences:,} of {dev_source_count:,} dev sources within the time budget."
        )


def warn_if_unchanged(
    base_model: NeuralBundle, model: NeuralBundle, step_count: int, options: TrainingOptions
) -> None:
    """Warn if fine-tuning for `step_count` steps has left the weights of `base_model`, or nearly so."""
    steps = _format_step_count(step_count)
    budget = format_parameter("steps" if options.steps else "minutes")
    if all(np.array_equal(weight, base_model.weights[name]) for name, weight in model.weights.items()):
        logger.warning(
            f"The model is as it was: {steps} of fine-tuning did not improve it, so the weights of "
            f"{options.from_model} are saved unchanged. Increase {budget}, or use more data."
        )
    elif step_count < _MIN_FINE_TUNING_STEPS and options.learning_rate is None:
        logger.warning(f"The model is almost as it was: fine-tuning ended after {steps}. Increase {budget}.")


def _format_step_count(step_count: int) -> str:
    return "1 step" if step_count == 1 else f"{step_count:,} steps"


def log_tuned_options(initial: GenerationConfig, tuned: GenerationConfig) -> None:
    for parameter, initial_value, tuned_value in (
        ("no_repeat", initial.no_repeat_ngram_size, tuned.no_repeat_ngram_size),
        ("length_penalty", initial.length_penalty, tuned.length_penalty),
    ):
        if tuned_value != initial_value:
            logger.info(
                f"Decoding will use {format_parameter(parameter, tuned_value)}, tuned on the dev set."
            )
