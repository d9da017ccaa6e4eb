"""Dividing translated text among cues and lines."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from boustro.formats.text_unit import Fragment, InlineCode, join_visible_text, merge_adjacent_text
from boustro.text.scripts import is_unspaced
from boustro.text.words import find_word_ranges, split_words

_CLAUSE_END = re.compile(r"[,;:，、；：،]")
# Both are in characters of distance from the proportional position.
_CLAUSE_END_BONUS = 12
_INSIDE_PAIR_PENALTY = 12


class _Break(NamedTuple):
    """The range of the visible text that a line break or the end of a cue replaces."""

    start: int
    end: int


def wrap_lines(fragments: Sequence[Fragment], line_count: int) -> list[list[Fragment]]:
    """Split `fragments` into `line_count` lines of similar length, or fewer if there are too few words."""
    if line_count == 1:
        return [list(fragments)]
    return _split_at_breaks(fragments, _choose_breaks(fragments, ["x"] * line_count))


def spread_over_cues(fragments: Sequence[Fragment], source_texts: Sequence[str]) -> list[list[Fragment]]:
    """Split a sentence in proportion to its `source_texts`. Each part has words and balanced tags.

    If there are fewer words than cues, the last word stays on screen during the remaining cues.
    """
    parts = []
    open_codes: list[InlineCode] = []
    closing_codes = {
        code.name: code for code in fragments if isinstance(code, InlineCode) and code.role == "close"
    }
    for part in _split_at_breaks(fragments, _choose_breaks(fragments, source_texts)):
        reopened_codes = list(open_codes)
        for code in part:
            if isinstance(code, InlineCode) and code.role == "open":
                open_codes.append(code)
            elif isinstance(code, InlineCode) and code.role == "close":
                open_codes.pop()
        parts.append([*reopened_codes, *part, *(closing_codes[code.name] for code in reversed(open_codes))])
    return parts + [parts[-1]] * (len(source_texts) - len(parts))


def _find_breaks(text: str) -> Iterator[_Break]:
    """Yield the spaces between words, and the word boundaries of scripts without spaces."""
    words = split_words(text)
    for (left, (_, start)), (right, (end, _)) in pairwise(
        zip(words, find_word_ranges(text, words), strict=True)
    ):
        if start < end:
            # French has a space before some marks.
            is_allowed = not text[start:end].strip(" ") and right.text[0] not in "!?:;»" and left.text != "«"
        else:
            is_unspaced_script = is_unspaced(left.text[-1]) or is_unspaced(right.text)
            is_allowed = is_unspaced_script and right.text[0].isalnum() and left.text not in '「『（《“‘("'
        if is_allowed:
            yield _Break(start, end)


def _choose_breaks(fragments: Sequence[Fragment], source_texts: Sequence[str]) -> list[_Break]:
    """Return a break near the relative end of each of `source_texts` but the last, while any are left."""
    text = join_visible_text(fragments)
    breaks = list(_find_breaks(text))
    depths: list[int] = []  # for each character, the number of pairs around it
    depth = 0
    for fragment in fragments:
        if isinstance(fragment, str):
            depths += [depth] * len(fragment)
        else:
            depth += (fragment.role == "open") - (fragment.role == "close")
    # Positions count only non-space characters, so that they are comparable between scripts.
    positions = list(accumulate((not character.isspace() for character in text), initial=0))
    *source_ends, source_length = accumulate(len("".join(source.split())) for source in source_texts)
    break_count = min(len(source_ends), len(breaks))
    chosen = []
    first_index = 0
    for number in range(break_count):
        position = source_ends[number] / source_length * positions[-1]
        bonus = _CLAUSE_END_BONUS if _CLAUSE_END.match(source_texts[number][-1]) else 0
        stop_index = len(breaks) - (break_count - number - 1)  # leaves a break for each later part
        nearest = bisect_left(
            breaks, position, first_index, stop_index, key=lambda item: positions[item.start]
        )
        costs = []
        for index in range(
            max(first_index, nearest - _CLAUSE_END_BONUS), min(stop_index, nearest + _CLAUSE_END_BONUS)
        ):
            start, end = breaks[index]
            distance = abs(positions[start] - position)
            is_inside_pair = distance >= 1 and min(depths[start - 1 : end + 1]) > min(depths[0], depths[-1])
            cost = distance + _INSIDE_PAIR_PENALTY * is_inside_pair
            costs.append((cost - bonus * bool(_CLAUSE_END.match(text[start - 1])), -index))
        first_index = 1 - min(costs)[1]  # the later break wins a tie
        chosen.append(breaks[first_index - 1])
    return chosen


def _split_at_breaks(fragments: Sequence[Fragment], breaks: list[_Break]) -> list[list[Fragment]]:
    """A closing code at a break stays with the text before it, and any other code goes with the next."""
    parts: list[list[Fragment]] = [[]]
    pending = breaks[::-1]
    offset = skip_end = 0  # in the visible text
    for fragment in fragments:
        if isinstance(fragment, InlineCode):
            if fragment.role != "close" and pending and pending[-1].start <= offset:
                skip_end = pending.pop().end
                parts.append([])
            is_closing_previous = fragment.role == "close" and len(parts) > 1 and not any(parts[-1])
            parts[-2 if is_closing_previous else -1].append(fragment)
            continue
        while pending and pending[-1].start < offset + len(fragment):
            parts[-1].append(fragment[max(skip_end - offset, 0) : pending[-1].start - offset])
            skip_end = pending.pop().end
            parts.append([])
        parts[-1].append(fragment[max(skip_end - offset, 0) :])
        offset += len(fragment)
    return [merge_adjacent_text(part) for part in parts]
