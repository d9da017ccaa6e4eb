"""The tokenized, word-aligned corpus that phrase-based and rule-based models are trained on."""

import logging
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

from boustro.alignment.aligned_words import AlignedWords
from boustro.alignment.aligner import MAX_WORDS, align_sentences
from boustro.alignment.lexicon import Lexicon
from boustro.alignment.symmetrization import WordAlignments
from boustro.data.corpus import Pair
from boustro.data.task_detection import is_sentence_aligned
from boustro.errors import BoustroError
from boustro.phrase_based.preprocessing import PhrasePreprocessor, isolate_placeholders
from boustro.text.words import Word, normalize_word
from boustro.training.job import DataSplit, TrainingJob
from boustro.training.lexicon_training import build_lexicon, needs_lexicon
from boustro.training.pair_preparation import PairPreparer

logger = logging.getLogger(__name__)

type TokenizedSentences = list[list[Word]]

_MAX_TRAINING_FRACTION_FOR_REFIT = 0.99
_MAX_LEXICON_WORD_COUNT = 1_000_000  # in the sources of the pairs that the lexicon is estimated from


@dataclass(frozen=True)
class AlignedCorpus:
    """The training pairs, followed by any held-out pairs. A model is tuned and scored without the latter."""

    pairs: list[Pair]  # as prepared
    sources: TokenizedSentences
    targets: TokenizedSentences
    alignments: WordAlignments
    training_count: int
    is_masked: bool
    lexicon: Lexicon | None = None

    @property
    def should_refit(self) -> bool:
        """Whether enough pairs are held out to justify estimating the saved model again with them."""
        return self.training_count < _MAX_TRAINING_FRACTION_FOR_REFIT * len(self.sources)

    def select_pairs(
        self, include_held_out: bool
    ) -> tuple[TokenizedSentences, TokenizedSentences, WordAlignments]:
        count = len(self.sources) if include_held_out else self.training_count
        return self.sources[:count], self.targets[:count], self.alignments.take_first(count)

    def select_aligned_words(self, indices: Sequence[int]) -> AlignedWords:
        sources, targets = (
            [_normalize_words(side[i]) for i in indices] for side in (self.sources, self.targets)
        )
        return AlignedWords(sources, targets, self.alignments.take_pairs(indices))


def build_aligned_corpus(
    job: TrainingJob, split: DataSplit, preprocessor: PhrasePreprocessor, preparer: PairPreparer
) -> AlignedCorpus:
    """Tokenize and align the training and held-out pairs, skipping those that are too long to align."""
    held_out_pairs = split.dev_pairs if split.is_dev_held_out else []
    raw_pairs = [*split.training_pairs, *held_out_pairs]
    if not is_sentence_aligned(raw_pairs, job.options.source_lang):
        logger.info("The targets are not sentence-aligned with their sources. Use a neural model.")
    training_pairs = preparer.prepare_pairs(split.training_pairs)
    pairs = training_pairs + preparer.prepare_pairs(held_out_pairs)
    sources = [preprocessor.tokenize_source(source) for source, _ in pairs]
    targets = preprocessor.tokenize_targets([target for _, target in pairs])
    if preparer.span_kinds:
        sources, targets = [*map(isolate_placeholders, sources)], [*map(isolate_placeholders, targets)]

    indices = [i for i in range(len(pairs)) if max(len(sources[i]), len(targets[i])) <= MAX_WORDS]
    training_count = bisect_left(indices, len(training_pairs))
    if not training_count:
        raise BoustroError(f"Every training pair has a side over {MAX_WORDS:,} words. Use shorter texts.")
    if skipped_count := len(pairs) - len(indices):
        logger.info(f"Skipped {skipped_count:,} pair(s) longer than {MAX_WORDS:,} words.")
    pairs = [pairs[i] for i in indices]
    sources = [sources[i] for i in indices]
    targets = [targets[i] for i in indices]

    logger.info("Aligning the words.")
    alignments = align_sentences(
        map(_normalize_words, sources), map(_normalize_words, targets), job.thread_count
    )
    corpus = AlignedCorpus(pairs, sources, targets, alignments, training_count, bool(preparer.span_kinds))
    source_lang, target_lang = job.options.source_lang, job.options.target_lang
    if preprocessor.is_word_level and needs_lexicon(raw_pairs, source_lang):
        stride = max(1, ceil(sum(map(len, sources)) / _MAX_LEXICON_WORD_COUNT))
        sample = corpus.select_aligned_words(range(0, training_count, stride))
        return replace(corpus, lexicon=build_lexicon(raw_pairs, sample, source_lang, target_lang))
    return corpus


def _normalize_words(words: list[Word]) -> list[str]:
    return [normalize_word(word.text) for word in words]
