"""Alignment of whitespace-separated tokens in untokenized text.

A token such as `dog.` is aligned as the words `dog` and `.`, whose links are then mapped back to the token.
"""

from collections.abc import Sequence

import numpy as np

from boustro.alignment.aligner import ALIGNMENT_MODELS, HMM, MAX_WORDS, align_sentences
from boustro.alignment.symmetrization import GROW_DIAG_FINAL_AND, WordAlignments
from boustro.arrays import PackedSequences, compute_offsets
from boustro.errors import PairTooLongError
from boustro.system.spooled_list import sample_evenly
from boustro.text.words import has_alphanumeric, normalize_word, split_token, split_words

_NO_TOKEN = -1
_SEGMENTATION_SAMPLE_SIZE = 100  # pairs


def align_tokens(
    pairs: Sequence[tuple[str, str]],
    thread_count: int,
    model: str = ALIGNMENT_MODELS[HMM],
    symmetrization: str = GROW_DIAG_FINAL_AND,
) -> WordAlignments:
    """Return the links between the whitespace-separated tokens of each pair."""
    token_cache: dict[str, tuple[list[str], list[bool]]] = {}
    sentences: tuple[list[list[str]], list[list[str]]] = [], []
    token_positions: tuple[list[int], list[int]] = [], []  # of each word in `sentences`
    for pair_index, pair in enumerate(pairs):
        for text, side, positions in zip(pair, sentences, token_positions, strict=True):
            sentence: list[str] = []
            for position, token in enumerate(text.split()):
                words, is_linkable = token_cache.get(token) or token_cache.setdefault(
                    token, _split_keys(token)
                )
                sentence += words
                if len(words) == 1:
                    positions.append(position)
                else:
                    positions += [position if flag else _NO_TOKEN for flag in is_linkable]
            if len(sentence) > MAX_WORDS:
                reason = f"one side has {len(sentence):,} words, and at most {MAX_WORDS:,} can be aligned."
                raise PairTooLongError(pair_index, f"{reason} Split it into sentences.")
            side.append(sentence)

    word_alignments = align_sentences(*sentences, thread_count, model, symmetrization)
    source_positions, target_positions = (
        PackedSequences(np.array(positions, np.int64), compute_offsets(list(map(len, side))))
        for positions, side in zip(token_positions, sentences, strict=True)
    )
    return _project_to_tokens(word_alignments, source_positions, target_positions)


def _split_keys(token: str) -> tuple[list[str], list[bool]]:
    """Return the normalized words of `token`, and whether each word's links are links of the token.

    Attached punctuation helps to align its neighbors, but its links are no evidence about its word.
    """
    words = [normalize_word(word.text) for word in split_token(token)]
    is_alphanumeric = [has_alphanumeric(word) for word in words]
    return words, is_alphanumeric if any(is_alphanumeric) else [True] * len(words)


def _project_to_tokens(
    alignments: WordAlignments, source_positions: PackedSequences, target_positions: PackedSequences
) -> WordAlignments:
    """Replace each word by its token's position, and drop duplicate links and those of `_NO_TOKEN`."""
    pair_count = len(source_positions)
    source_indices, target_indices = alignments.to_token_indices(source_positions, target_positions)
    i, j = source_positions.tokens[source_indices], target_positions.tokens[target_indices]
    # A key holds (pair, i, j) as digits in base MAX_WORDS.
    keys = (np.repeat(np.arange(pair_count), np.diff(alignments.offsets)) * MAX_WORDS + i) * MAX_WORDS + j
    keys = np.sort(keys[(i != _NO_TOKEN) & (j != _NO_TOKEN)])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    offsets = keys.searchsorted(np.arange(pair_count + 1) * MAX_WORDS**2)
    return WordAlignments(np.stack([keys // MAX_WORDS % MAX_WORDS, keys % MAX_WORDS], axis=1), offsets)


def segment_words(text: str) -> str:
    """Return the words and punctuation marks of `text`, separated by spaces."""
    return " ".join(word.text for word in split_words(text))


def is_unsegmented(pairs: Sequence[tuple[str, str]]) -> bool:
    """Return whether either side averages more than two words per whitespace-separated token."""
    sample = sample_evenly(pairs, _SEGMENTATION_SAMPLE_SIZE)
    return any(
        sum(len(split_words(pair[side])) - 2 * len(pair[side].split()) for pair in sample) > 0
        for side in (0, 1)
    )
