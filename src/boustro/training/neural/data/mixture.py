"""The text that a neural model is trained on: real, replayed, back-translated and augmented pairs."""

import math
from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

from boustro.alignment.aligned_words import AlignedWords, align_pairs
from boustro.data.corpus import Pair
from boustro.protection.placeholder_augmentation import create_masked_copies
from boustro.system.spooled_list import spool_items, take_items
from boustro.training.fine_tuning import RetentionPlan
from boustro.training.job import TrainingJob
from boustro.training.pair_preparation import PairPreparer
from boustro.training.phrase_stage import PhraseStage

# At most this many pairs are word-aligned, in total and per minute of the budget.
_MAX_ALIGNED_PAIR_COUNT = 40_000
_ALIGNED_PAIRS_PER_MINUTE = 2000
_SYNTHETIC_PAIRS_PER_REAL_PAIR = 2  # the real pairs are repeated to approach this ratio
_MAX_REAL_REPEAT_COUNT = 4


class TrainingMixture(NamedTuple):
    pairs: Sequence[Pair]
    synthetic_count: int  # the first pairs, whose sources are back-translated
    aligned: AlignedWords | None  # a sample of the real pairs, if one was aligned for the augmentation


def count_alignable_pairs(job: TrainingJob) -> int:
    return int(min(_MAX_ALIGNED_PAIR_COUNT, _ALIGNED_PAIRS_PER_MINUTE * (job.options.minutes or math.inf)))


def build_mixture(
    job: TrainingJob,
    pairs: Sequence[Pair],
    *,
    split_sentences: bool,
    masked_span_kinds: Sequence[str],
    phrase_stage: PhraseStage | None,
    retention: RetentionPlan | None,
) -> TrainingMixture:
    """Split and mask every pair as translation does with its input, and add the other kinds of pair."""
    options = job.options
    preparer = PairPreparer(
        tuple(masked_span_kinds), split_sentences, options.source_lang, options.target_lang
    )

    def prepare_pairs(raw_pairs: Sequence[Pair]) -> Sequence[Pair]:
        return spool_items(preparer.mask_pairs(preparer.split_pairs(raw_pairs)))

    copies: Sequence[Pair] = ()
    aligned = None
    if phrase_stage and masked_span_kinds:
        corpus = phrase_stage.training.corpus  # its pairs are already split, masked and aligned
        aligned_pairs = corpus.pairs[: corpus.training_count]
        pairs = prepare_pairs(pairs) if phrase_stage.is_sampled else aligned_pairs
        copies, aligned = create_masked_copies(
            aligned_pairs, len(pairs), count_alignable_pairs(job), corpus.select_aligned_words
        )
    else:
        pairs = prepare_pairs(pairs)
        if masked_span_kinds:
            copies, aligned = create_masked_copies(
                pairs,
                len(pairs),
                count_alignable_pairs(job),
                lambda indices: align_pairs(take_items(pairs, indices), job.thread_count),
            )

    synthetic_pairs = prepare_pairs(phrase_stage.back_translations) if phrase_stage else ()
    replay_pairs = prepare_pairs(retention.replay_pairs) if retention else ()
    balanced_count = round(len(synthetic_pairs) / _SYNTHETIC_PAIRS_PER_REAL_PAIR / len(pairs))
    repeat_count = (
        retention.repeat_count if retention else min(max(1, balanced_count), _MAX_REAL_REPEAT_COUNT)
    )
    mixture = spool_items(chain(synthetic_pairs, *repeat(pairs, repeat_count), copies, replay_pairs))
    return TrainingMixture(mixture, len(synthetic_pairs), aligned)
