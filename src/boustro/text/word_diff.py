"""The word-level difference between two texts."""

from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Indel

from boustro.text.scripts import is_unspaced
from boustro.text.words import find_leading_spaces, split_words


class DiffRegion(NamedTuple):
    """A range of words on the left that the right replaces. One of the two ranges may be empty."""

    left_start: int
    left_end: int
    right_start: int
    right_end: int


def split_spaced_words(text: str) -> list[str]:
    """Return each word with the whitespace before it. The first gets a space too, unless it is unspaced."""
    words = split_words(text)
    spaced_text = text if not text or is_unspaced(text) else f" {text}"
    spaces = find_leading_spaces(spaced_text, words)
    return [space + word.text for space, word in zip(spaces, words, strict=True)]


def find_diff_regions(left: list[str], right: list[str]) -> list[DiffRegion]:
    """Return the regions outside a longest common subsequence, in order."""
    blocks = [
        (0, 0, 0),
        *((block.a, block.b, block.size) for block in Indel.editops(left, right).as_matching_blocks()),
    ]
    return [
        DiffRegion(left_start + size, left_end, right_start + size, right_end)
        for (left_start, right_start, size), (left_end, right_end, _) in pairwise(blocks)
        if (left_start + size, right_start + size) != (left_end, right_end)
    ]
