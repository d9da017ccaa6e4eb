"""Fine-tuning without catastrophic forgetting: replay of old pairs, and a lower learning rate."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from boustro.data.corpus import Pair
from boustro.data.task_detection import is_sentence_aligned
from boustro.model_io.neural import NeuralBundle
from boustro.system.spooled_list import sample_evenly
from boustro.text.languages import parse_language_code
from boustro.training.config import TrainingOptions
from boustro.training.lexicon_training import detect_language

logger = logging.getLogger(__name__)

_MIN_UNRESTRICTED_PAIR_COUNT = 500  # with this many new pairs, fine-tuning is not restricted
_MIN_DETECTION_PAIR_COUNT = 50  # fewer pairs do not identify their task or language
_LANGUAGE_SAMPLE_SIZE = 100
_REPLAY_PAIR_COUNT = 5000
_MIN_NEW_FRACTION = 0.1  # of a dataset with replay
_MAX_REPLAY_VALIDATION_COUNT = 200


@dataclass(frozen=True)
class RetentionPlan:
    """How a run on few new pairs retains what its base model has learned."""

    learning_rate_scale: float
    repeat_count: int = 1  # of the new pairs in the dataset
    replay_pairs: Sequence[Pair] = ()  # of the base model's memory, added to the dataset
    validation_pairs: Sequence[Pair] = ()  # of the base model's memory, not in the dataset


def is_same_task(base_model: NeuralBundle, pairs: Sequence[Pair], options: TrainingOptions) -> bool:
    """Return false if the options or `pairs` show other languages or another task than `base_model` has."""
    base_prefix = base_model.generation_config.source_prefix
    config = base_model.generation_config.with_prefix(options.prefix)
    if base_prefix not in ("", config.source_prefix) or options.split not in (None, config.split_sentences):
        return False
    can_detect = len(pairs) >= _MIN_DETECTION_PAIR_COUNT
    detects_task = can_detect and options.split is None
    if detects_task and is_sentence_aligned(pairs, options.source_lang) != config.split_sentences:
        return False

    lexicon = base_model.lexicon
    base_languages = (
        base_model.source_lang or (lexicon.source_lang if lexicon else None),
        base_model.target_lang or (lexicon.target_lang if lexicon else None),
    )
    for side, language in enumerate((options.source_lang, options.target_lang)):
        if not (base_language := base_languages[side]):
            continue
        if not language and can_detect:
            language = detect_language([pair[side] for pair in sample_evenly(pairs, _LANGUAGE_SAMPLE_SIZE)])
        if language and parse_language_code(language) != parse_language_code(base_language):
            return False
    return True


def plan_retention(
    base_model: NeuralBundle, pairs: Sequence[Pair], dev_pairs: Sequence[Pair], rng: random.Random
) -> RetentionPlan | None:
    """Return the plan for fine-tuning on `pairs` of the same task, or `None` if there are enough of them."""
    if len(pairs) >= _MIN_UNRESTRICTED_PAIR_COUNT:
        return None
    data_scale = (len(pairs) / _MIN_UNRESTRICTED_PAIR_COUNT) ** 0.5
    old_pairs = []
    if base_model.memory:
        # An old target of a new source is what the new pair corrects.
        new_sources = {source for source, _ in (*pairs, *dev_pairs)}
        sample = base_model.memory.sample_pairs(_REPLAY_PAIR_COUNT, rng)
        old_pairs = [pair for pair in sample if pair[0] not in new_sources]
    if not old_pairs:
        logger.info(f"With {len(pairs):,} pair(s), the run is limited so that the model does not forget.")
        return RetentionPlan(data_scale)

    validation_count = min(int(_MAX_REPLAY_VALIDATION_COUNT * (1 - data_scale)), len(old_pairs) // 10)
    replay_pairs = old_pairs[validation_count:]
    new_fraction = max(data_scale, _MIN_NEW_FRACTION)
    old_per_repeat = len(pairs) * (1 - new_fraction) / new_fraction
    # At most about one epoch of this dataset is trained on, so a larger one would only take longer to build.
    repeat_count = min(
        ceil(len(replay_pairs) / old_per_repeat), max(10, _REPLAY_PAIR_COUNT // 10 // len(pairs))
    )
    replay_pairs = replay_pairs[: ceil(repeat_count * old_per_repeat)]
    logger.info(f"Replaying {len(replay_pairs):,} pairs of the base model, so that it does not forget.")
    return RetentionPlan(data_scale, repeat_count, replay_pairs, old_pairs[:validation_count])
