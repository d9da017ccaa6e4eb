"""Sentence pairs as normalized words, with their word alignment."""

from collections.abc import Sequence
from typing import NamedTuple

from boustro.alignment.aligner import align_sentences
from boustro.alignment.symmetrization import WordAlignments
from boustro.text.words import normalize_word, split_words


class AlignedWords(NamedTuple):
    sources: list[list[str]]
    targets: list[list[str]]
    alignments: WordAlignments


def align_pairs(pairs: Sequence[tuple[str, str]], thread_count: int) -> AlignedWords:
    """Split, normalize and align `pairs`. No side may exceed `MAX_WORDS` words."""
    sources, targets = (
        [[normalize_word(word.text) for word in split_words(pair[side])] for pair in pairs] for side in (0, 1)
    )
    return AlignedWords(sources, targets, align_sentences(sources, targets, thread_count))
