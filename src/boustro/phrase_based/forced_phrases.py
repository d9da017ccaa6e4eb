"""Lexical constraints as forced translation options, like the `constraint` mode of Moses's XML input."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from boustro.arrays import IntArray
from boustro.phrase_based.phrase_extraction import MAX_PHRASE_LENGTH
from boustro.phrase_based.phrase_options import (
    COPY_ENTRY,
    FIRST_TARGET_WORD,
    SOURCE_END,
    SOURCE_START,
    TABLE_ENTRY,
    TARGET_LENGTH,
    sort_by_span,
)
from boustro.text.edits import TextEdit, apply_edits
from boustro.text.lexical_constraints import LexicalConstraint, locate_constraints
from boustro.text.words import Word, find_word_ranges

FIRST_FORCED_ENTRY = COPY_ENTRY - 1  # forced phrase i has the entry `FIRST_FORCED_ENTRY - i`


class ForcedPhrase(NamedTuple):
    """The source words from `start` to `end`, and a translation that satisfies their constraints."""

    start: int
    end: int
    constraints: tuple[LexicalConstraint, ...]  # several only if they share a word
    output: Word  # the whole translation
    target_ids: list[int]  # its words, for the language model

    @property
    def is_ordered(self) -> bool:
        return any(constraint.is_ordered for constraint in self.constraints)


def build_forced_phrases(
    text: str,
    words: Sequence[Word],
    constraints: Sequence[LexicalConstraint],
    encode_target: Callable[[Word], list[int]],
) -> list[ForcedPhrase]:
    """Return a phrase for each constraint of `text`, unless it covers over `MAX_PHRASE_LENGTH` of `words`."""
    word_starts, word_ends = zip(*find_word_ranges(text, words), strict=True)
    groups: list[tuple[int, int, list[tuple[LexicalConstraint, TextEdit]]]] = []
    for constraint, char_range in zip(constraints, locate_constraints(constraints, text), strict=True):
        if not char_range:
            continue
        start, end = bisect_right(word_ends, char_range[0]), bisect_left(word_starts, char_range[1])
        members: list[tuple[LexicalConstraint, TextEdit]] = []
        if groups and start < groups[-1][1]:
            start, _, members = groups.pop()
        offset = word_starts[start]
        edit = TextEdit(char_range[0] - offset, char_range[1] - offset, constraint.forms[0])
        groups.append((start, end, [*members, (constraint, edit)]))
    phrases = []
    for start, end, members in groups:
        if 0 < end - start <= MAX_PHRASE_LENGTH:
            translation = apply_edits(
                text[word_starts[start] : word_ends[end - 1]], [edit for _, edit in members]
            )
            output = Word(translation, words[start].joins_left, words[end - 1].joins_right)
            group_constraints = tuple(constraint for constraint, _ in members)
            phrases.append(
                ForcedPhrase(start, end, group_constraints, output, encode_target(output)[:MAX_PHRASE_LENGTH])
            )
    return phrases


def apply_forced_phrases(
    phrases: IntArray,
    forced_phrases: Sequence[ForcedPhrase],
    copy_ids: IntArray,
    decode_target: Callable[[list[int]], str],
) -> IntArray:
    """Return the rows of `look_up_phrases` that are consistent with `forced_phrases`, and a row for each.

    A table entry may cover a forced phrase if it covers all of it and satisfies its constraint. No other
    entry may generate a constraint that must not be repeated.
    """
    starts, ends, entries = phrases[:, SOURCE_START], phrases[:, SOURCE_END], phrases[:, TABLE_ENTRY]
    overlap_counts = sum((starts < forced.end) & (forced.start < ends) for forced in forced_phrases)
    reserved_ids = [
        word_id
        for forced in forced_phrases
        if not forced.constraints[0].is_term and len(forced.target_ids) == 1
        for word_id in forced.target_ids
    ]
    has_reserved_word = np.isin(phrases[:, FIRST_TARGET_WORD:], reserved_ids).any(axis=1) & (entries >= 0)
    is_kept = (overlap_counts == 0) & ~has_reserved_word
    new_rows = []
    is_translatable = np.zeros(len(copy_ids), np.bool_)
    for index, forced in enumerate(forced_phrases):
        new_rows.append(_build_row(forced.start, forced.end, FIRST_FORCED_ENTRY - index, forced.target_ids))
        is_translatable[forced.start : forced.end] = True
        if forced.is_ordered or len(forced.constraints) > 1:
            continue
        covers_phrase = (
            (starts <= forced.start) & (forced.end <= ends) & (overlap_counts == 1) & (entries >= 0)
        )
        for row in np.flatnonzero(covers_phrase):
            target = decode_target(phrases[row, FIRST_TARGET_WORD:][: phrases[row, TARGET_LENGTH]].tolist())
            is_kept[row] = len(forced.constraints[0].find_ranges(target)) == 1
    is_translatable[starts[is_kept & (ends == starts + 1)]] = True
    new_rows += [
        _build_row(word, word + 1, COPY_ENTRY, [copy_ids[word]])
        for word in np.flatnonzero(~is_translatable).tolist()
    ]
    padded_rows = [row + [0] * (phrases.shape[1] - len(row)) for row in new_rows]
    return sort_by_span(np.vstack([phrases[is_kept], padded_rows]))


def find_last_ordered_words(forced_phrases: Sequence[ForcedPhrase], word_count: int) -> IntArray:
    """Return, for each offset up to `word_count`, the start of the last ordered phrase before it, or -1."""
    last_words = np.full(word_count + 1, -1)
    for forced in forced_phrases:
        if forced.is_ordered:
            last_words[forced.start + 1 :] = forced.start
    return last_words


def _build_row(start: int, end: int, entry: int, target_ids: list[int]) -> list[int]:
    return [start, end, entry, len(target_ids), *target_ids]
