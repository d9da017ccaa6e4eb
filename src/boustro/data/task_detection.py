"""Inferring the kind of task from its pairs."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from boustro.system.spooled_list import sample_evenly
from boustro.text.sentences import split_sentences
from boustro.tokenization.sentencepiece_bpe import collect_alphabet

_MAX_WORD_LENGTH = 40
_MIN_SINGLE_WORD_FRACTION = 0.9
_MAX_ALPHABET_SIZE = 300

_SAMPLE_SIZE = 2000
_MIN_LENGTH_RATIO = 0.35  # the median of target length over source length
_MAX_MERGED_FRACTION = 0.25  # of pairs whose target has fewer sentences than its source


def is_single_word_data(texts: Sequence[str]) -> bool:
    """Return whether `texts` are single words in an alphabet, which a model has to learn by character."""
    single_word_fraction = fmean(" " not in text and len(text) <= _MAX_WORD_LENGTH for text in texts)
    return (
        single_word_fraction > _MIN_SINGLE_WORD_FRACTION and len(collect_alphabet(texts)) < _MAX_ALPHABET_SIZE
    )


def is_sentence_aligned(pairs: Sequence[tuple[str, str]], language: str | None) -> bool:
    """Return whether targets match their sources sentence by sentence, as translations do and titles do not.

    `language` is that of the sources.
    """
    sample = sample_evenly(pairs, _SAMPLE_SIZE)
    # UTF-8 bytes measure content about equally in every script: a Chinese character takes three.
    length_ratio = np.median([len(target.encode()) / len(source.encode()) for source, target in sample])
    merged_fraction = np.mean(
        [len(split_sentences(source, language)) > len(split_sentences(target)) for source, target in sample]
    )
    return bool(length_ratio > _MIN_LENGTH_RATIO and merged_fraction < _MAX_MERGED_FRACTION)
