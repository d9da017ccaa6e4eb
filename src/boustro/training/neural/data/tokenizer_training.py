"""Training of a new model's tokenizer, with the units and the vocabulary size derived from the data."""

import logging
import random
from collections.abc import Sequence

from boustro.data.corpus import Pair
from boustro.data.task_detection import is_single_word_data
from boustro.special_tokens import MAX_TOKENS
from boustro.system.spooled_list import take_items
from boustro.tokenization.base import Tokenizer
from boustro.tokenization.sentencepiece_bpe import MIN_VOCAB_SIZE, collect_alphabet, train_tokenizer
from boustro.training.config import TrainingOptions

logger = logging.getLogger(__name__)

_MAX_SAMPLE_CHARACTERS = 6_000_000
_MAX_TEXT_CHARACTERS = 8 * MAX_TOKENS
_TRAINING_CHARACTERS_PER_SECOND = 50_000  # the approximate throughput of model training
_MIN_MERGE_COUNT = 200
_MAX_MERGE_COUNT = 20_000
_MAX_STUDENT_MERGE_COUNT = 8000  # the output layer takes most of a student's time


def train_joint_tokenizer(
    pairs: Sequence[Pair], options: TrainingOptions, thread_count: int, rng: random.Random
) -> Tokenizer:
    """Train one tokenizer for both sides, on a sample of `pairs`."""
    corpus_characters = sum(len(source) + len(target) for source, target in pairs)
    # The part of the corpus that the model will be trained on within the budget.
    seen_characters = int(min(corpus_characters, _TRAINING_CHARACTERS_PER_SECOND * options.budget_seconds))
    sample_size = max(1, len(pairs) * min(seen_characters, _MAX_SAMPLE_CHARACTERS) // corpus_characters)
    sample = take_items(pairs, rng.sample(range(len(pairs)), sample_size))
    source_units, source_texts = _prepare_side([source for source, _ in sample], options.units)
    target_units, target_texts = _prepare_side([target for _, target in sample], options.units)
    texts = source_texts + target_texts

    max_merge_count = _MAX_STUDENT_MERGE_COUNT if options.teacher else _MAX_MERGE_COUNT
    merge_count = int(min(max(3.5 * seen_characters**0.5, _MIN_MERGE_COUNT), max_merge_count))
    max_vocab_size = options.vocabulary or MIN_VOCAB_SIZE + len(collect_alphabet(texts)) + merge_count
    tokenizer = train_tokenizer(texts, max_vocab_size, nfkc=options.nfkc, thread_count=thread_count)
    logger.info(f"Vocabulary of {len(tokenizer):,} tokens: {source_units} to {target_units}.")
    return tokenizer


def _prepare_side(texts: list[str], requested_units: str | None) -> tuple[str, list[str]]:
    """Return the units of one side, and its texts in the form that the tokenizer is trained on."""
    texts = [text[:_MAX_TEXT_CHARACTERS] for text in texts]
    units = requested_units or ("characters" if is_single_word_data(texts) else "subwords")
    if units == "characters":
        texts = [" ".join(text) for text in texts]  # BPE learns no merges across spaces
    return units, texts
