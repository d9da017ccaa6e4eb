"""Sequence-level distillation (Kim and Rush 2016): a student is trained on its teacher's translations.

Throughout this module, a pair whose target equals its source stands for a source without a reference.
"""

import logging
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from time import monotonic

from boustro.data.corpus import Pair
from boustro.errors import BoustroError, format_parameter
from boustro.model_io.neural import NeuralBundle
from boustro.models.config import INDEPENDENT
from boustro.models.transformer.model import TransformerConfig
from boustro.system.spooled_list import spool_items, take_items
from boustro.training.job import TrainingJob
from boustro.training.neural.hyperparameters import STUDENT_SIZES
from boustro.training.sentence_crossover import generate_crossover_sources
from boustro.translation.results import OMISSION
from boustro.translation.translator import Translator

logger = logging.getLogger(__name__)

_TEACHER_BUDGET_FRACTION = 0.4  # the teacher stops after this part of the time budget
_MAX_CROSSOVER_CHARACTERS = 10_000_000  # in the sources from which new ones are generated
# In sources. Blocks start small, because the teacher's speed is unknown.
_INITIAL_BLOCK_SIZE = 8
_MAX_BLOCK_SIZE = 2048


def initialize_student(job: TrainingJob) -> NeuralBundle | None:
    """Return the teacher reduced to one decoder layer, or `None` if it cannot serve as the student.

    Such a student starts with most of what a new model would spend its whole budget learning.
    """
    teacher = job.teacher.bundle if job.teacher else None
    if not isinstance(teacher, NeuralBundle):
        return None
    if job.options.architecture_option_names or job.options.direction != "forward":
        return None
    config = teacher.config
    if not isinstance(config, TransformerConfig) or config.is_imported or config.stream_mode != INDEPENDENT:
        return None
    max_size = STUDENT_SIZES[-1]
    if config.hidden_size > max_size.hidden_size or config.num_encoder_layers > max_size.num_encoder_layers:
        return None
    logger.info("The student starts from the teacher's weights, with one decoder layer.")
    student_config = replace(config, num_decoder_layers=1)
    # Self-attention comes from the first decoder layer, which has learned to attend to earlier tokens. The
    # other sublayers come from the last, which has learned to attend to the source and select the output.
    last_layer_prefix = f"decoder.{config.num_decoder_layers - 1}."
    weights = {
        name: teacher.weights[name if ".self." in name else name.replace("decoder.0.", last_layer_prefix)]
        for name in student_config.get_weight_shapes()
    }
    return replace(teacher, config=student_config, weights=weights)


def generate_teacher_targets(
    job: TrainingJob, teacher: Translator, pairs: Sequence[Pair], dev_pairs: list[Pair]
) -> tuple[Sequence[Pair], list[Pair]]:
    """Return the training pairs with the teacher's targets, and the dev pairs.

    The dev pairs keep their references, if they have any. So does a training pair for which the teacher
    fails or runs out of time.
    """
    options = job.options
    teacher_seconds = _TEACHER_BUDGET_FRACTION * options.budget_seconds
    deadline = job.start_time + teacher_seconds
    if dev_pairs and all(source == target for source, target in dev_pairs):
        logger.info("There are no references, so the dev score is measured against the teacher's output.")
        dev_labeler = _TeacherLabeler(teacher, options.prefix, job.start_time + teacher_seconds / 4)
        dev_pairs = list(dev_labeler.label_pairs(dev_pairs))

    logger.info(f"Translating {len(pairs):,} sources with the teacher.")
    labeler = _TeacherLabeler(teacher, options.prefix, deadline)
    distilled_pairs = spool_items(labeler.label_pairs(pairs))
    if not labeler.labeled_count:
        raise BoustroError(
            "The teacher produced no usable output. Check that it suits these sources, and check "
            f"{format_parameter('prefix')}."
        )
    if labeler.labeled_count < len(pairs):
        logger.info(
            f"The teacher produced {labeler.labeled_count:,} usable targets before its deadline, not "
            f"counting {labeler.rejected_count:,} flagged or empty output(s). "
            "The other sources keep their references, if any."
        )
    if options.steps or monotonic() >= deadline:
        return distilled_pairs, dev_pairs

    # A teacher has partly memorized its training targets. New sources show how it generalizes.
    synthetic_pairs = _generate_synthetic_pairs(pairs, dev_pairs, options.seed)
    labeler = _TeacherLabeler(teacher, options.prefix, deadline)
    distilled_pairs = spool_items(chain(distilled_pairs, labeler.label_pairs(synthetic_pairs)))
    if labeler.labeled_count:
        logger.info(f"The teacher also translated {labeler.labeled_count:,} sources from sentence crossover.")
    return distilled_pairs, dev_pairs


def _generate_synthetic_pairs(pairs: Sequence[Pair], dev_pairs: list[Pair], seed: int) -> list[Pair]:
    """Return new sources, without references, that are not in the dev set."""
    rng = random.Random(seed)
    max_sample_size = len(pairs) * _MAX_CROSSOVER_CHARACTERS // sum(len(source) for source, _ in pairs)
    sample = take_items(pairs, rng.sample(range(len(pairs)), min(len(pairs), max_sample_size)))
    sources = generate_crossover_sources([source for source, _ in sample], rng)
    dev_sources = {source for source, _ in dev_pairs}
    return [(source, source) for source in sources if source not in dev_sources]


class _TeacherLabeler:
    """Replaces targets by the teacher's translations until a deadline on the monotonic clock."""

    def __init__(self, teacher: Translator, prefix: str | None, deadline: float) -> None:
        self._teacher = teacher
        self._prefix = prefix
        self._deadline = deadline
        self.labeled_count = 0
        self.rejected_count = 0

    def label_pairs(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Yield the pairs in order, except those with neither a usable translation nor a reference."""
        remaining_pairs = iter(pairs)
        block_size = _INITIAL_BLOCK_SIZE
        while block_size > 0 and (block := list(islice(remaining_pairs, block_size))):
            start_time = monotonic()
            yield from self._label_block(block)
            now = monotonic()
            affordable_size = (self._deadline - now) * len(block) / max(now - start_time, 1e-6)
            block_size = int(min(2 * block_size, _MAX_BLOCK_SIZE, affordable_size))
        yield from ((source, target) for source, target in remaining_pairs if source != target)

    def _label_block(self, block: list[Pair]) -> Iterator[Pair]:
        # Its memory would return the references of its own training pairs.
        sources = [source for source, _ in block]
        nbest_lists = self._teacher.candidates(sources, 1, prefix=self._prefix, memory=False)
        for (source, target), [best] in zip(block, nbest_lists, strict=True):
            # The omission check is statistical, and would reject many of a good teacher's paraphrases.
            if (translation := best.text.strip()) and set(best.flags) <= {OMISSION}:
                self.labeled_count += 1
                yield source, translation
                continue
            self.rejected_count += 1
            if source != target:
                yield source, target
