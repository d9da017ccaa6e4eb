"""Estimating a phrase-based model from a word-aligned corpus."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from boustro.alignment.symmetrization import WordAlignments
from boustro.alignment.word_ids import assign_word_ids
from boustro.arrays import Int8Array, PackedSequences
from boustro.phrase_based.language_model import (
    RESERVED_WORDS,
    estimate_language_model,
)
from boustro.phrase_based.model import PhraseModel
from boustro.phrase_based.phrase_table import build_phrase_table
from boustro.phrase_based.preprocessing import (
    PLACEHOLDER_WORD,
    PhrasePreprocessor,
    add_joiners,
    get_structure_code,
    normalize_source_word,
)
from boustro.special_tokens import PLACEHOLDER_TOKENS
from boustro.text.words import Word


def estimate_phrase_model(
    preprocessor: PhrasePreprocessor,
    sources: Sequence[list[Word]],
    targets: Sequence[list[Word]],
    alignments: WordAlignments,
    monolingual_sentences: Sequence[list[Word]] = (),
    is_masked: bool = False,
    thread_count: int = 1,
) -> PhraseModel:
    """Estimate a model. `monolingual_sentences` are in the target language, for the language model.

    If `is_masked`, all placeholder tokens are counted as `PLACEHOLDER_WORD`.
    """
    source_ids, source_vocabulary, source_codes = _encode_side(sources, normalize_source_word, (), is_masked)
    language_model_ids, target_vocabulary, target_codes = _encode_side(
        chain(targets, monolingual_sentences), add_joiners, RESERVED_WORDS, is_masked
    )
    offsets = language_model_ids.offsets[: len(targets) + 1]
    target_ids = PackedSequences(language_model_ids.tokens[: offsets[-1]], offsets)
    with ThreadPoolExecutor(min(2, thread_count)) as executor:
        table_future = executor.submit(
            build_phrase_table,
            source_ids,
            target_ids,
            alignments,
            len(source_vocabulary),
            (source_codes, target_codes),
            thread_count=thread_count,
        )
        lm_future = executor.submit(estimate_language_model, language_model_ids, len(target_vocabulary))
    return PhraseModel(
        preprocessor, source_vocabulary, target_vocabulary, table_future.result(), lm_future.result()
    )


def _encode_side(
    sentences: Iterable[list[Word]],
    get_token: Callable[[Word], str],
    reserved: Sequence[str],
    is_masked: bool,
) -> tuple[PackedSequences, list[str], Int8Array]:
    """Return `sentences` as IDs, the vocabulary of their tokens, and each token's structure code."""
    word_ids, words = assign_word_ids(sentences)
    tokens = [*map(get_token, words)]
    codes = np.array([*map(get_structure_code, tokens)], np.int8)
    if is_masked:
        tokens = [PLACEHOLDER_WORD.text if token in PLACEHOLDER_TOKENS else token for token in tokens]
    else:
        codes[codes > 1] = 0
    token_ids, vocabulary = assign_word_ids([tokens], reserved)
    return (
        PackedSequences(token_ids.tokens[word_ids.tokens], word_ids.offsets),
        vocabulary,
        codes[word_ids.tokens],
    )
