"""The public entry points `train` and `distill`, and the steps that all kinds of model share."""

import logging
import os
import signal
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from time import monotonic

from boustro.backends.selection import resolve_device
from boustro.data.cleaning import clear_headers, is_word_list
from boustro.data.corpus import Corpus, read_corpus, read_dev_corpus, read_source_only_corpus
from boustro.data.monolingual import read_monolingual_text
from boustro.errors import BoustroError, describe_os_error, format_parameter
from boustro.evaluation.schema import serialize_evaluation
from boustro.formats.columns import ColumnSelector
from boustro.memory.store import TranslationMemory
from boustro.model_io.memory import find_memory_file
from boustro.model_io.model_directory import ModelBundle
from boustro.system.resources import resolve_thread_count
from boustro.system.signals import SignalInterrupt
from boustro.training.config import TrainingOptions
from boustro.training.job import TrainingJob, TrainingResult
from boustro.training.neural.distributed.process_group import ProcessGroup, is_distributed_launch
from boustro.training.output_directory import OutputDirectory
from boustro.training.reporting import configure_progress_logging
from boustro.training.signatures import DistillArguments, TrainArguments, expand_arguments
from boustro.translation.loading import create_translator, load
from boustro.translation.translator import Translator

logger = logging.getLogger(__name__)


@expand_arguments(TrainArguments)
def train(arguments: TrainArguments) -> Translator:
    """Train a model, save it in the directory `out`, and return it as a `Translator`.

    `data` is a file or directory of pairs, a list of such paths, or a list of (source, target) tuples.
    With `target_file`, it is a text file of sources, and `target_file` has the target for each line.
    `dev` and `dev_target` provide the dev set in the same forms; by default, some training pairs are held
    out. Only a rules model with a `dictionary` needs no `data`. `monolingual` is a text file or a list
    of strings in the target language, for the n-gram model and for back-translation.

    The remaining keywords are the options of `boustro train`, with underscores for hyphens, and
    `from_model` for the model to fine-tune. The budget is either `minutes` of wall time or a number of
    `steps`. Hyperparameters that are `None` are derived from the data and the budget. `minutes` counts from
    `started`, a value of `time.monotonic()`, which defaults to the time of the call.

    Repeating the call resumes an interrupted run. Progress is logged at INFO level to the `boustro`
    logger, and is written to stderr if the application has no handler that shows it. `quiet=True`
    suppresses it.

    Invalid data or options, and an `out` that already contains a model, raise `BoustroError`.

    ```python
    model = boustro.train("pairs.tsv", out="my-model", minutes=5)
    ```
    """
    with configure_progress_logging(arguments.quiet):
        return _run_training(arguments)


@expand_arguments(DistillArguments)
def distill(arguments: DistillArguments) -> Translator:
    """Train a small, fast student model on the translations of `teacher`, save it in `out`, and return it.

    `teacher` is a model directory, or the directory or hub name of a Hugging Face checkpoint. `data` is
    as in `train`, or a text file of sources alone. The teacher translates for up to 40% of the time
    budget; a source that it does not reach keeps its reference target, if it has one.

    The keywords are those of `train`, except that `direction` defaults to "forward" and `prefix` applies
    to the teacher. If the teacher is a small boustro Transformer and no architecture option is set, the
    student starts from the teacher's weights, with one decoder layer.

    ```python
    student = boustro.distill("my-model", "sources.txt", out="my-student", minutes=5)
    ```
    """
    with configure_progress_logging(arguments.quiet):
        return _run_training(arguments)


def _run_training(arguments: TrainArguments | DistillArguments) -> Translator:
    start_time = arguments.started or monotonic()
    if arguments.data is None and not arguments.dictionary:
        raise BoustroError(
            f"{format_parameter('data')} is required: pass the pairs to train on. Only "
            f"{format_parameter('model', 'rules')} with {format_parameter('dictionary')} needs none."
        )
    options = arguments.to_options()
    thread_count = _choose_thread_count(options.threads)
    output_directory = OutputDirectory(Path(arguments.out), options)
    try:
        with ExitStack() as exit_stack:
            process_group = _join_process_group(options, exit_stack)
            if process_group.rank > 0:
                from boustro.training.neural.trainer import train_secondary_rank

                model = train_secondary_rank(options, thread_count, process_group)
                return create_translator(model, threads=thread_count, device=options.device)
            exit_stack.enter_context(output_directory.acquire_lock())
            job = _create_job(
                arguments, thread_count, start_time, output_directory, process_group, exit_stack
            )
            bundle, model_directory = _save_result(job, options.model_kind.train_model(job))
    except SignalInterrupt as interrupt:
        signal.raise_signal(interrupt.signal_number)
        raise KeyboardInterrupt from None  # the caller's signal handler returned
    except OSError as error:
        if not output_directory.has_checkpoint:
            raise
        raise BoustroError(
            f"Training stopped: {describe_os_error(error)}. The run is saved in {output_directory.path}. "
            "Fix the cause, and run the same command again to resume."
        ) from error
    if options.model_kind.has_editable_files:
        return load(model_directory, threads=thread_count)
    return create_translator(bundle, threads=thread_count, device=options.device)


def _choose_thread_count(requested: int | None) -> int:
    """Return `requested`, or by default divide the cores among the ranks on this machine."""
    if requested is not None:
        return resolve_thread_count(requested)
    local_rank_count = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if is_distributed_launch() else 1
    return max(1, resolve_thread_count(None) // local_rank_count)


def _join_process_group(options: TrainingOptions, exit_stack: ExitStack) -> ProcessGroup:
    if not is_distributed_launch():
        return ProcessGroup()
    if not options.is_neural:
        raise BoustroError(f"A {options.model} model is trained by one process. Run it without torchrun.")
    from boustro.training.neural.distributed.data_parallel import open_process_group

    return exit_stack.enter_context(open_process_group(resolve_device(options.device)))


def _create_job(
    arguments: TrainArguments | DistillArguments,
    thread_count: int,
    start_time: float,
    output_directory: OutputDirectory,
    process_group: ProcessGroup,
    exit_stack: ExitStack,
) -> TrainingJob:
    """Load the teacher, read the data, and check whether an unfinished run can be resumed."""
    options = arguments.to_options()
    selector = ColumnSelector(options.source, options.target, options.source_lang, options.target_lang)
    monolingual = _read_monolingual(arguments)
    teacher = None
    if options.teacher:
        teacher = load(options.teacher, threads=thread_count, device=options.device)
        selector = selector.fill_languages(teacher.bundle.source_lang, teacher.bundle.target_lang)
    corpus = _read_training_corpus(arguments, selector)
    dev_corpus = read_dev_corpus(arguments.dev, arguments.dev_target, corpus, selector, options.encoding)
    if corpus:
        selector = selector.fill_languages(*corpus.languages)
    output_directory.match_unfinished_run(corpus, dev_corpus, monolingual)
    options = replace(options, source_lang=selector.source_lang, target_lang=selector.target_lang)
    return TrainingJob(
        options=options,
        thread_count=thread_count,
        start_time=start_time,
        corpora=[corpus, dev_corpus],
        output_directory=output_directory,
        columns=corpus.columns if corpus else None,
        process_group=process_group,
        exit_stack=exit_stack,
        teacher=teacher,
        memory=_build_memory(corpus, options) if corpus and not output_directory.is_resuming else None,
        monolingual=monolingual,
    )


def _read_monolingual(arguments: TrainArguments | DistillArguments) -> Sequence[str]:
    if not isinstance(arguments, TrainArguments) or arguments.monolingual is None:
        return ()
    for name, value in (("from_model", arguments.from_model), ("teacher", arguments.teacher)):
        if value:
            raise BoustroError(
                f"{format_parameter('monolingual')} cannot be combined with {format_parameter(name)}. "
                "Omit it."
            )
    if arguments.model == "rules":
        raise BoustroError(f"A rules model has no language model. Omit {format_parameter('monolingual')}.")
    return read_monolingual_text(arguments.monolingual, arguments.encoding)


def _build_memory(corpus: Corpus, options: TrainingOptions) -> TranslationMemory | None:
    if not options.memory:
        return None
    corpus.require_usable()
    if options.teacher and all(source == target for source, target in corpus.pairs):  # no references
        return None
    # A word list becomes the editable dictionary, and a memory of it would override the user's edits.
    if options.model_kind.has_editable_files and is_word_list(corpus.get_usable_pairs()):
        return None
    # The other filters of `clean_corpus` drop pairs that a model cannot learn from, but that were intended.
    corpus = clear_headers(corpus) if options.clean else corpus
    return TranslationMemory.from_corpus(corpus, options.source_lang, options.target_lang)


def _read_training_corpus(
    arguments: TrainArguments | DistillArguments, selector: ColumnSelector
) -> Corpus | None:
    if arguments.data is None:
        return None
    accepts_sources_only = arguments.teacher and not arguments.target_file
    if accepts_sources_only and (corpus := read_source_only_corpus(arguments.data, arguments.encoding)):
        return corpus
    return read_corpus(arguments.data, arguments.target_file, selector, arguments.encoding)


def _save_result(job: TrainingJob, result: TrainingResult) -> tuple[ModelBundle, Path]:
    """Save the model with its dev scores. Return the saved bundle and its directory."""
    bundle = job.add_data_metadata(result.model)
    bundle = replace(bundle, memory=bundle.memory or job.memory)
    scores = result.scores
    if scores:
        bundle = replace(
            bundle,
            low_confidence_threshold=float(scores.low_confidence),
            training_record=bundle.training_record | {"dev": serialize_evaluation(scores)},
        )
    directory = job.output_directory.save_model(bundle)
    if directory != job.output_directory.path:
        logger.info(f"Another model was saved in {job.output_directory.path} meanwhile, and is unchanged.")
    if scores:
        logger.info(
            f"{'Dev' if result.is_dev_unseen else 'Training'} set: BLEU {scores.bleu:.1f}, "
            f"chrF {scores.chrf:.1f}, ROUGE-L {scores.rouge_l:.1f}, exact {scores.exact:.1f}."
        )
    if memory_path := find_memory_file(directory):
        logger.info(
            f"The translation memory {memory_path} holds the training text. To share a model without it, "
            f"train with {format_parameter('memory', False)}."
        )
    logger.info(f"Saved the model in {directory}, after {monotonic() - job.start_time:.0f} s.")
    return replace(bundle, directory=directory.absolute()), directory
