"""The phrase-based stage of a neural run: the phrase model of `model="auto"`, and back-translation."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, inf
from time import monotonic

from boustro.data.corpus import Pair
from boustro.errors import BoustroError, format_parameter
from boustro.system.spooled_list import sample_evenly
from boustro.training.classic.back_translation import back_translate, build_reverse_bundle
from boustro.training.classic.phrase import PhraseTraining, fit_phrase_model
from boustro.training.config import AUTO_MODEL, TrainingOptions
from boustro.training.job import DataSplit, TrainingJob
from boustro.training.lexicon_training import needs_lexicon

logger = logging.getLogger(__name__)

_PHRASE_BUDGET_FRACTION = 0.25  # of the time that is left after reading the data
_MIN_SECONDS = 1
_BACK_TRANSLATION_BUDGET_FRACTION = 0.15
# In UTF-8 bytes of both sides. The rate is a constant, so that a budget in steps gives a fixed sample.
_BYTES_PER_SECOND = 250_000
_MAX_BYTE_COUNT = 48_000_000
_RAM_BYTES_PER_BYTE = 250  # estimation then takes about half of the machine's RAM
_SIZE_SAMPLE_PAIR_COUNT = 5000
_MAX_SYNTHETIC_PAIRS_PER_PAIR = 20
# An option among these asks for a particular neural model, which a phrase model would not honor.
_NEURAL_ONLY_OPTIONS = ("from_model", "teacher", "streams", "partner", "regime", "schedule", "prefix")


@dataclass(frozen=True)
class PhraseStage:
    training: PhraseTraining
    is_sampled: bool  # whether the model was estimated from a sample of the training pairs
    is_candidate: bool  # whether it is saved and compared with the Transformer
    back_translations: Sequence[Pair]


def run_phrase_stage(job: TrainingJob, split: DataSplit, split_sentences: bool) -> PhraseStage | None:
    """Train a phrase model and back-translate, or return `None` if the run needs neither."""
    options = job.options
    is_candidate = _allows_phrase_model(options)
    if not (is_candidate or job.monolingual):
        return None
    is_word_level = options.units != "characters"
    if not (split_sentences and is_word_level and needs_lexicon(split.training_pairs, options.source_lang)):
        if job.monolingual:
            raise BoustroError(
                f"{format_parameter('monolingual')} needs a model that translates sentences, not documents, "
                "single words or characters. Omit it."
            )
        return None

    now = monotonic()
    seconds = max(_MIN_SECONDS, _PHRASE_BUDGET_FRACTION * (job.start_time + options.budget_seconds - now))
    deadline = now + seconds
    sizing_seconds = _PHRASE_BUDGET_FRACTION * job.sizing_seconds if options.steps else seconds
    pairs = _sample_pairs(split.training_pairs, sizing_seconds)
    is_sampled = len(pairs) < len(split.training_pairs)
    logger.info(f"Training a phrase model on {'a sample of ' if is_sampled else ''}{len(pairs):,} pairs.")
    phrase_split = split._replace(
        training_pairs=pairs,
        # Only a model that is saved, and that has all the training pairs, gains from refitting.
        is_dev_held_out=split.is_dev_held_out and is_candidate and not is_sampled,
        monolingual=split.monolingual if is_candidate else (),
    )
    dev_set = job.build_dev_set(split.dev_pairs, ()) if split.dev_pairs and is_candidate else {}
    training = fit_phrase_model(job, phrase_split, dev_set, deadline)
    back_translations = _back_translate(job, training, pairs, split) if split.monolingual else ()
    return PhraseStage(training, is_sampled, is_candidate, back_translations)


def _allows_phrase_model(options: TrainingOptions) -> bool:
    return (
        options.model == AUTO_MODEL
        and options.direction in (None, "forward")
        and not options.uses_scheduled_sampling
        and not any(getattr(options, name) for name in _NEURAL_ONLY_OPTIONS)
    )


def _sample_pairs(pairs: Sequence[Pair], seconds: float) -> Sequence[Pair]:
    """Return the evenly spaced pairs from which a model can be estimated in about `seconds`."""
    sample = sample_evenly(pairs, _SIZE_SAMPLE_PAIR_COUNT)
    bytes_per_pair = sum(len(text.encode()) for pair in sample for text in pair) / len(sample)
    ram_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else inf
    byte_count = min(_BYTES_PER_SECOND * seconds, ram_bytes / _RAM_BYTES_PER_BYTE, _MAX_BYTE_COUNT)
    count = ceil(byte_count / bytes_per_pair)
    if count >= len(pairs):
        return pairs
    return [pairs[index * len(pairs) // count] for index in range(count)]


def _back_translate(
    job: TrainingJob, training: PhraseTraining, pairs: Sequence[Pair], split: DataSplit
) -> list[Pair]:
    deadline = monotonic() + _BACK_TRANSLATION_BUDGET_FRACTION * job.options.budget_seconds
    lines = list(split.monolingual)
    job.data_rng.shuffle(lines)  # the deadline then leaves an unbiased sample
    del lines[_MAX_SYNTHETIC_PAIRS_PER_PAIR * len(split.training_pairs) :]
    synthetic_pairs = back_translate(build_reverse_bundle(training, pairs), lines, deadline, job.thread_count)
    dev_sources = {source for source, _ in split.dev_pairs}
    synthetic_pairs = [pair for pair in synthetic_pairs if pair[0] and pair[0] not in dev_sources]
    logger.info(f"Back-translated {len(synthetic_pairs):,} monolingual lines.")
    return synthetic_pairs
