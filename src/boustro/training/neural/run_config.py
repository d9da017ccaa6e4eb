"""The run config: everything that is decided once, and saved before the first training step.

Each resumed run and each rank loads this run config, and so does the process that created it. Its file
layout is private to a version of the package.
"""

import json
import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from time import monotonic

import numpy as np

from boustro.arrays import FloatArray
from boustro.errors import format_parameter
from boustro.evaluation.evaluate import References, group_references
from boustro.model_io.hybrid import PHRASE, HybridBundle
from boustro.model_io.model_directory import read_model_directory
from boustro.model_io.neural import NeuralBundle
from boustro.model_io.resolve import load_neural_bundle
from boustro.model_io.schema import JsonObject
from boustro.models.config import SYNCHRONOUS
from boustro.system.atomic_write import open_atomic
from boustro.training.config import AUTO_MODEL, TrainingOptions
from boustro.training.distillation import initialize_student
from boustro.training.job import TrainingJob
from boustro.training.neural.checkpointing import report_corrupt_run
from boustro.training.neural.data.batching import TokenizedDataset
from boustro.training.neural.data.mmap_dataset import open_dataset
from boustro.training.neural.data.preprocessing import PreprocessedData, preprocess_data
from boustro.training.neural.hardware import TrainingHardware
from boustro.training.neural.hyperparameters import Hyperparameters, choose_hyperparameters
from boustro.training.neural.methods.char_ngram_embeddings import CharNgramMatrix
from boustro.training.neural.methods.cooccurrence_initialization import initialize_from_cooccurrences
from boustro.training.neural.methods.scheduled_sampling import SamplingSchedule
from boustro.training.neural.methods.weight_initialization import initialize_weights
from boustro.training.neural.optimizer import OptimizerConfig
from boustro.training.neural.phrase_storage import store_phrase_models

logger = logging.getLogger(__name__)

_RUN_CONFIG_FILE = "run_config.json"
_MIN_RESELECTION_SOURCE_COUNT = 50  # a smaller dev set does not overrule the selection of a base model


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The fixed inputs of a neural run."""

    initial_model: NeuralBundle
    hyperparameters: Hyperparameters
    dataset: TokenizedDataset
    dev_references: References
    is_dev_unseen: bool
    replay_references: References  # pairs of the base model, on which validation detects forgetting
    hybrid_fields: JsonObject  # of the `HybridBundle` until the final selection; empty without a phrase model
    keeps_selection: bool  # whether the base model's system and memory settings are final
    save_seconds: float  # that saving the initial model, its memory and the phrase models took
    has_usable_initial_weights: bool  # they were trained for this direction, so they may beat the final ones
    attends_to_reference: bool  # the opposite stream of a synchronous model is the reference target
    seed: int
    hardware_description: str  # on which the run started


def write_run_config(job: TrainingJob, hardware: TrainingHardware, directory: Path) -> None:
    """Preprocess the data, choose the hyperparameters and initialize the model, all saved in `directory`."""
    options = job.options
    base_model = load_neural_bundle(options.from_model) if options.from_model else initialize_student(job)
    data = preprocess_data(job, base_model, directory)
    hybrid_fields, save_seconds = _store_phrase_model(options, data, directory)
    hyperparameters = choose_hyperparameters(
        options,
        data.dataset,
        len(data.tokenizer),
        hardware,
        base_model,
        elapsed_seconds=monotonic() - job.start_time,  # significant after a large corpus or a teacher
        is_document_level=not data.generation_config.split_sentences,
        retention=data.retention,
    )
    logger.info(f"{hyperparameters}\n{_describe_decoder_training(options, hyperparameters)}, on {hardware}.")
    initial_model = _add_memory(_create_initial_model(options, hyperparameters, data, base_model), job, data)
    save_start = monotonic()
    initial_model.save(directory)
    save_seconds += monotonic() - save_start

    stored_hyperparameters = asdict(hyperparameters)
    del stored_hyperparameters["model_config"]  # the initial model stores it
    stored_fields = {
        "hyperparameters": stored_hyperparameters,
        "dev_references": data.dev_references,
        "is_dev_unseen": data.is_dev_unseen,
        "replay_references": group_references(data.retention.validation_pairs if data.retention else ()),
        "hybrid_fields": hybrid_fields,
        "keeps_selection": data.same_task_model is not None
        and len(data.dev_references) < _MIN_RESELECTION_SOURCE_COUNT,
        "save_seconds": save_seconds,
        "has_usable_initial_weights": base_model is not None
        and base_model.direction == hyperparameters.direction,
        "attends_to_reference": options.partner == "true",
        "seed": options.seed,
        "hardware_description": str(hardware),
    }
    with open_atomic(directory / _RUN_CONFIG_FILE) as stream:
        stream.write(json.dumps(stored_fields).encode())


def read_run_config(directory: Path) -> RunConfig:
    with report_corrupt_run(directory):
        return read_model_directory(directory, _deserialize_run_config)


def _deserialize_run_config(directory: Path, _manifest: JsonObject) -> RunConfig:
    model = load_neural_bundle(directory)
    stored_fields = json.loads((directory / _RUN_CONFIG_FILE).read_bytes())
    stored_hyperparameters = stored_fields.pop("hyperparameters")
    hyperparameters = Hyperparameters(
        model_config=model.config,
        optimizer_config=OptimizerConfig(**stored_hyperparameters.pop("optimizer_config")),
        sampling_schedule=SamplingSchedule(**stored_hyperparameters.pop("sampling_schedule")),
        **stored_hyperparameters,
    )
    dataset = open_dataset(directory, model.config.vocab_size)
    return RunConfig(initial_model=model, hyperparameters=hyperparameters, dataset=dataset, **stored_fields)


def _store_phrase_model(
    options: TrainingOptions, data: PreprocessedData, directory: Path
) -> tuple[JsonObject, float]:
    """Save the new or inherited phrase model, if any. Return `hybrid_fields` and the seconds taken."""
    if training := data.phrase_training:
        # It is the better system for a partial model, and where there are too few pairs for a dev set.
        hybrid_fields: JsonObject = {"system": PHRASE}
        evaluated, refitted = training.bundle, training.refit_bundle()
    elif isinstance(base_model := data.same_task_model, HybridBundle) and options.model == AUTO_MODEL:
        hybrid_fields = {
            "system": base_model.system,
            "combination_weights": dict(base_model.combination_weights),
        }
        evaluated = refitted = base_model.phrase
        logger.info("The phrase model is not retrained. It gets the new pairs from the translation memory.")
    else:
        return {}, 0.0
    start_time = monotonic()
    store_phrase_models(directory, evaluated, refitted)
    return hybrid_fields, monotonic() - start_time


def _add_memory(model: NeuralBundle, job: TrainingJob, data: PreprocessedData) -> NeuralBundle:
    """Return `model` with the memory of the new pairs, on top of that of a base model of the same task."""
    base_model = data.same_task_model
    if not (base_model and base_model.memory and job.memory):
        return replace(model, memory=job.memory, uses_training_memory=data.is_translation)
    # A few pairs hardly change the weights, and no phrase table, so they act as corrections do.
    new_memory = job.memory.mark_as_corrections() if data.retention else job.memory
    return replace(
        model,
        memory=base_model.memory.combine(new_memory),
        uses_training_memory=base_model.uses_training_memory,
        guides_by_matches=base_model.guides_by_matches,
    )


def _create_initial_model(
    options: TrainingOptions,
    hyperparameters: Hyperparameters,
    data: PreprocessedData,
    base_model: NeuralBundle | None,
) -> NeuralBundle:
    return NeuralBundle(
        hyperparameters.model_config,
        base_model.weights if base_model else _create_initial_weights(hyperparameters, data, options.seed),
        data.tokenizer,
        hyperparameters.direction,
        data.generation_config,
        protected_span_kinds=data.protected_span_kinds,
        unprotected_number_patterns=data.unprotected_number_patterns,
        lexicon=data.lexicon,
        source_lang=options.source_lang or (base_model.source_lang if base_model else None),
        target_lang=options.target_lang or (base_model.target_lang if base_model else None),
    )


def _create_initial_weights(
    hyperparameters: Hyperparameters, data: PreprocessedData, seed: int
) -> dict[str, FloatArray]:
    rng = np.random.default_rng(seed)
    weights = initialize_weights(hyperparameters.model_config, rng)
    if hyperparameters.uses_char_ngrams:
        char_ngrams = CharNgramMatrix(data.tokenizer.pieces)
        weights["embedding"] = char_ngrams.initialize_embedding(weights["embedding"], rng)
    if hyperparameters.model_config.model_type == "transformer":
        weights["embedding"] = initialize_from_cooccurrences(weights["embedding"], data.dataset)
    return weights


def _describe_decoder_training(options: TrainingOptions, hyperparameters: Hyperparameters) -> str:
    description = f"Direction {hyperparameters.direction}"
    if hyperparameters.direction == "forward" and not options.direction and not options.from_model:
        description += f" (the budget is too short for {format_parameter('direction', 'both')} to help)"
    if options.partner == "true":
        description += ", synchronous with the reference (which leaks labels, so the loss is optimistic)"
    elif hyperparameters.model_config.stream_mode == SYNCHRONOUS:
        description += ", synchronous in two passes"
    schedule = hyperparameters.sampling_schedule
    if schedule.final_probability:
        description += f", scheduled sampling up to {schedule.final_probability:.0%} ({schedule.curve})"
    return description
