"""The input and the result of a trainer, for any kind of model."""

import logging
import random
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from math import ceil, inf
from typing import NamedTuple

from boustro.data.cleaning import clean_corpus
from boustro.data.corpus import Corpus, Pair
from boustro.data.dev_split import hold_out_dev_pairs
from boustro.errors import format_parameter
from boustro.evaluation.evaluate import Evaluation, References, evaluate_references, group_references
from boustro.formats.columns import SelectedColumns
from boustro.memory.store import TranslationMemory
from boustro.model_io.model_directory import ModelBundle
from boustro.system.spooled_list import sample_evenly
from boustro.training.config import DEFAULT_MINUTES, TrainingOptions
from boustro.training.lexicon_training import detect_language
from boustro.training.neural.distributed.process_group import ProcessGroup
from boustro.training.output_directory import OutputDirectory
from boustro.training.system_selection import select_system
from boustro.translation.loading import create_translator
from boustro.translation.translator import Translator

logger = logging.getLogger(__name__)

_MAX_DEV_SOURCE_COUNT = 5000
_LANGUAGE_SAMPLE_SIZE = 100
# UTF-8 bytes of monolingual text, per second of the budget and in total. The n-gram model is built in RAM.
_MONOLINGUAL_BYTES_PER_SECOND = 40_000
_MAX_MONOLINGUAL_BYTES = 50_000_000


class TrainingResult(NamedTuple):
    model: ModelBundle
    scores: Evaluation | None
    is_dev_unseen: bool  # false if the scores were measured on training pairs


class DataSplit(NamedTuple):
    training_pairs: Sequence[Pair]
    dev_pairs: list[Pair]
    is_dev_held_out: bool  # whether the dev pairs were taken from the training data
    monolingual: Sequence[str] = ()  # target-language text, without the dev targets


@dataclass(frozen=True, kw_only=True)
class TrainingJob:
    """The options, data and resources of one call to `train`."""

    options: TrainingOptions
    thread_count: int
    start_time: float  # a value of `time.monotonic`
    corpora: list[Corpus | None]  # the training and dev corpus, until `take_split` releases them
    output_directory: OutputDirectory
    columns: SelectedColumns | None = None  # of the training table
    process_group: ProcessGroup = field(default_factory=ProcessGroup)
    exit_stack: ExitStack = field(default_factory=ExitStack)  # closed after the model is saved
    teacher: Translator | None = None
    memory: TranslationMemory | None = None  # of the training corpus; a resumed run has saved its own
    monolingual: Sequence[str] = ()
    # The seed is fixed, so runs that differ only in `seed` or `model` share a dev set. They can then be
    # compared, ensembled or combined.
    data_rng: random.Random = field(default_factory=lambda: random.Random(0))

    @property
    def sizing_seconds(self) -> float:
        """The budget that samples of the data are sized for. With `steps`, it is the default budget."""
        return 60 * (self.options.minutes or DEFAULT_MINUTES)

    def add_data_metadata[T: ModelBundle](self, bundle: T) -> T:
        """Return `bundle` with the languages and the table columns of the training data."""
        return replace(
            bundle,
            source_lang=self.options.source_lang or bundle.source_lang,
            target_lang=self.options.target_lang or bundle.target_lang,
            columns=self.columns,
        )

    def take_split(self, hold_out: bool = True) -> DataSplit:
        """Clean the corpora and, if `hold_out` and there is no dev corpus, hold out dev pairs.

        This can be called only once: the job releases the corpora, which may be large.
        """
        pairs, dev_pairs = self._clean_corpora(*self.corpora)
        self.corpora.clear()
        is_dev_held_out = False
        if hold_out and not dev_pairs:
            pairs, dev_pairs = hold_out_dev_pairs(pairs, self.data_rng)
            if is_dev_held_out := bool(dev_pairs):
                logger.info(f"Held out {len(dev_pairs):,} pairs as the dev set.")
        if self.monolingual:
            warn_if_source_language(self.monolingual, pairs)
        return DataSplit(pairs, dev_pairs, is_dev_held_out, self._select_monolingual(dev_pairs))

    def build_dev_set(self, dev_pairs: list[Pair], training_pairs: Iterable[Pair]) -> References:
        """Group `dev_pairs` by source, or `training_pairs` if there are none.

        The sources are shuffled, so that any prefix of the result is an unbiased sample.
        """
        if not dev_pairs:
            logger.info("Too few pairs to hold any out: the dev score is measured on the training pairs.")
        references = group_references(dev_pairs or training_pairs)
        if len(references) > _MAX_DEV_SOURCE_COUNT:
            logger.info(f"Using {_MAX_DEV_SOURCE_COUNT:,} of the {len(references):,} dev sources.")
        source_count = min(len(references), _MAX_DEV_SOURCE_COUNT)
        return dict(self.data_rng.sample(list(references.items()), source_count))

    def evaluate_model[T: ModelBundle](
        self,
        bundle: T,
        dev_references: References,
        is_dev_unseen: bool,
        max_seconds: float = inf,
        *,
        keeps_selection: bool = False,
    ) -> tuple[T, Evaluation]:
        """Return `bundle` with its memory and with the system that is best on the dev set, and its scores.

        No score is a lookup of its reference. Nothing is selected on training pairs, or if `keeps_selection`.
        """
        memory = bundle.memory or self.memory
        dev_memory = memory.exclude_sources(dev_references.keys()) if memory and is_dev_unseen else None
        bundle = replace(bundle, memory=dev_memory, directory=None)
        device = self.options.device
        if is_dev_unseen and not keeps_selection:
            bundle, scores = select_system(bundle, dev_references, self.thread_count, device, max_seconds)
        else:
            translator = create_translator(bundle, threads=self.thread_count, device=device)
            scores = evaluate_references(translator, dev_references)
        return replace(bundle, memory=memory), scores

    def _select_monolingual(self, dev_pairs: list[Pair]) -> list[str]:
        """Return the distinct lines that are no dev target, sampled evenly if they exceed the budget."""
        if not self.monolingual:
            return []
        max_byte_count = min(_MONOLINGUAL_BYTES_PER_SECOND * self.sizing_seconds, _MAX_MONOLINGUAL_BYTES)
        stride = ceil(sum(len(line.encode()) for line in self.monolingual) / max_byte_count)
        lines = {_normalize_line(line): line for line in self.monolingual[::stride]}
        distinct_count = len(lines)
        for _, target in dev_pairs:
            lines.pop(_normalize_line(target), None)
        logger.info(
            f"Using {len(lines):,} of {len(self.monolingual):,} monolingual lines: the distinct ones that "
            f"fit the budget, except {distinct_count - len(lines):,} dev target(s)."
        )
        return list(lines.values())

    def _clean_corpora(
        self, corpus: Corpus | None, dev_corpus: Corpus | None
    ) -> tuple[Sequence[Pair], list[Pair]]:
        """Clean and report both corpora. The dev set loses only blank pairs, as it does in `evaluate`."""
        pairs: Sequence[Pair] = []
        dev_pairs = dev_corpus.get_usable_pairs() if dev_corpus else []
        if corpus:
            _log_corpus(corpus)
            pairs, findings = clean_corpus(corpus, dev_pairs, self.options.clean)
            for finding in findings:
                # A teacher supplies the targets, so findings that drop no pair are irrelevant.
                if not (self.teacher and finding.keep_reason):
                    logger.info(finding.format_report(corpus))
        if dev_corpus:
            _log_corpus(dev_corpus)
            if blank_report := dev_corpus.format_blank_report():
                logger.info(blank_report.rstrip())
        return pairs, dev_pairs


def warn_if_source_language(monolingual: Sequence[str], pairs: Sequence[Pair]) -> None:
    """It is no error, because detection can confuse related languages."""
    sources, targets = zip(*sample_evenly(pairs, _LANGUAGE_SAMPLE_SIZE), strict=True)
    language = detect_language(sample_evenly(monolingual, _LANGUAGE_SAMPLE_SIZE))
    if language == detect_language(sources) != detect_language(targets):
        logger.warning(
            f"{format_parameter('monolingual')} seems to be in the source language ({language}), which harms "
            "the model. Pass text in the target language."
        )


def _normalize_line(line: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", line).casefold().split())


def _log_corpus(corpus: Corpus) -> None:
    logger.info("\n".join([f"Read {corpus}.", *corpus.format_skip_messages()]))
