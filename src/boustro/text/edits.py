"""Replacing character ranges of a text."""

from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import NamedTuple

type CharRange = tuple[int, int]  # start and end offsets; the end is exclusive


class TextEdit(NamedTuple):
    """The replacement of the range `start:end` by `text`. An empty range is an insertion."""

    start: int
    end: int
    text: str


def select_disjoint_ranges(ranges: Iterable[CharRange]) -> list[CharRange]:
    """Drop each of `ranges`, which are sorted by start, that overlaps the last one selected."""
    selected: list[CharRange] = []
    for start, end in ranges:
        if not selected or selected[-1][1] <= start:
            selected.append((start, end))
    return selected


def apply_edits(
    text: str, edits: Iterable[tuple[int, int, str]], transform_unedited: Callable[[str], str] = str
) -> str:
    """Apply non-overlapping `edits`, given in any order, whose offsets all refer to the original `text`.

    Insertions at one offset keep their given order. `transform_unedited` maps the text between the edits.
    """
    parts: list[str] = []
    position = 0
    for start, end, replacement in sorted(edits, key=itemgetter(0, 1)):
        parts += transform_unedited(text[position:start]), replacement
        position = end
    parts.append(transform_unedited(text[position:]))
    return "".join(parts)
