"""Matching lexical constraints against the bytes of a hypothesis, so that any tokenization of a form counts.

A *text* is an array of symbols in generation order, so a backward stream has its bytes reversed. It starts
at `TEXT_START` and has two zeros on each side, which makes bounds checks unnecessary. A *mask* has one bit
for each satisfied constraint. The rules are those of `LexicalConstraint.find_ranges`.
"""

from typing import NamedTuple

import numpy as np

from boustro.arrays import BoolArray, IntArray
from boustro.system.simd import inline_kernel

# A symbol is a byte, the byte of the lower-case character shifted by 8 bits, and the character's classes.
# A separator of digits also has its length in bytes, shifted by SEPARATOR_SHIFT.
DIGIT, WORD_CHARACTER, ASCII_LETTER = (1 << bit for bit in range(16, 19))
SEPARATOR_SHIFT = 19
TEXT_START = 2
INVALID = -1  # the mask of a text that violates a constraint

# Columns of `ConstraintTables.patterns`. BIT is 0 for a pattern that satisfies no constraint. PREREQUISITE is
# the bit of the ordered constraint that must precede it. A pattern that IS_REPEATABLE may occur without
# setting a bit. The symbols before and after a match must not have the classes NOT_BEFORE and NOT_AFTER.
OFFSET, LENGTH, BIT, PREREQUISITE, IS_REPEATABLE, IGNORES_CASE, NOT_BEFORE, NOT_AFTER, TOKEN_COUNT = range(9)
# Columns of `ConstraintTables.spellings`: a symbol, and two tokens that start with it or NO_TOKEN.
SYMBOL, CANONICAL_TOKEN, LONGEST_TOKEN = range(3)


class ConstraintTables(NamedTuple):
    """The constraints of a batch. Pattern set `2 * i` is that of source i, and `2 * i + 1` its reverse."""

    token_offsets: IntArray  # (vocab_size + 1,), into `token_symbols`
    token_symbols: IntArray
    space_token: int
    set_offsets: IntArray  # (2 * sources + 1,), into `patterns`
    patterns: IntArray  # by pattern: the columns above
    spellings: IntArray  # by byte of a pattern: the columns above
    token_counts: IntArray  # (sources, constraints): the length of each constraint, padded with 0
    bans_other_digits: BoolArray  # (sources,): whether a digit may only occur inside a pattern


@inline_kernel
def append_token(tables: ConstraintTables, pattern_set: int, text: IntArray, end: int, token: int) -> int:
    """Write `token` to `text` at `end`, in the direction of `pattern_set`, and return the new end."""
    start, stop = tables.token_offsets[token], tables.token_offsets[token + 1]
    for i in range(stop - start):
        text[end + i] = tables.token_symbols[stop - 1 - i if pattern_set % 2 else start + i]
    end += int(stop - start)
    text[end] = text[end + 1] = 0
    return end


@inline_kernel
def scan_text(
    tables: ConstraintTables,
    pattern_set: int,
    text: IntArray,
    position: int,
    end: int,
    mask: int,
    is_final: np.bool_,
) -> tuple[int, int]:
    """Add the leftmost-longest matches in `text[position:end]` to `mask`. Return the position and the mask.

    Unless `is_final`, the scan stops at the first position where a match depends on the text after `end`.
    """
    patterns = tables.patterns
    while position < end and mask != INVALID:
        best_length = best_bit = 0
        is_allowed = not (tables.bans_other_digits[pattern_set // 2] and text[position] & DIGIT)
        for pattern in range(tables.set_offsets[pattern_set], tables.set_offsets[pattern_set + 1]):
            length = match_prefix(tables, pattern, text, position, end)
            if not length:
                continue
            match_end = position + length
            is_complete = length == patterns[pattern, LENGTH]
            may_continue_number = is_complete and match_end + (text[match_end] >> SEPARATOR_SHIFT) == end
            if not is_final and (match_end == end or may_continue_number):
                return position, mask
            if not is_complete or text[match_end] & patterns[pattern, NOT_AFTER]:
                continue
            bit = get_available_bit(tables, pattern, mask)
            is_better = length > best_length or (length == best_length and not best_bit)
            if is_better and not _is_inside_number(text, match_end):
                best_length, best_bit = length, bit
                is_allowed = bit != 0 or patterns[pattern, IS_REPEATABLE] != 0
        mask = mask | best_bit if is_allowed else INVALID
        position += max(best_length, 1)
    return position, mask


@inline_kernel
def match_prefix(tables: ConstraintTables, pattern: int, text: IntArray, position: int, end: int) -> int:
    """Return the length of the common prefix of `pattern` and `text[position:end]`, if it may start there."""
    patterns = tables.patterns
    length = 0
    while length < patterns[pattern, LENGTH] and position + length < end:
        difference = text[position + length] ^ tables.spellings[patterns[pattern, OFFSET] + length, SYMBOL]
        if difference & 0xFF and (difference & 0xFF00 or not patterns[pattern, IGNORES_CASE]):
            break
        length += 1
    if length and (text[position - 1] & patterns[pattern, NOT_BEFORE] or _is_inside_number(text, position)):
        return 0
    return length


@inline_kernel
def get_available_bit(tables: ConstraintTables, pattern: int, mask: int) -> int:
    """Return the bit that `pattern` would add to `mask`, or 0."""
    is_in_order = not tables.patterns[pattern, PREREQUISITE] & ~mask
    return int(tables.patterns[pattern, BIT] & ~mask) if is_in_order else 0


@inline_kernel
def count_missing_tokens(tables: ConstraintTables, pattern_set: int, mask: int) -> int:
    """Return the total length of the constraints that `mask` lacks."""
    count = 0
    for index in range(tables.token_counts.shape[1]):
        if not mask >> index & 1:
            count += tables.token_counts[pattern_set // 2, index]
    return count


@inline_kernel
def measure_progress(
    tables: ConstraintTables, pattern_set: int, text: IntArray, position: int, end: int, mask: int
) -> tuple[int, float]:
    """Continue a scan to `end`. Return the mask, and how many tokens of a further constraint end the text.

    A match at the end counts, although the next token may undo it.
    """
    patterns = tables.patterns
    for is_final in (np.False_, np.True_):
        pending_position, pending_mask = position, mask
        position, mask = scan_text(tables, pattern_set, text, position, end, mask, is_final)
    if pending_mask == INVALID or mask not in (pending_mask, INVALID):
        return mask, 0.0
    length = end - pending_position
    partial_count = 0.0
    for pattern in range(tables.set_offsets[pattern_set], tables.set_offsets[pattern_set + 1]):
        if length:
            is_started = can_continue_pattern(tables, pattern, text, pending_position, end, pending_mask)
        else:  # some forms start with a separate token for the space
            first_token = tables.spellings[patterns[pattern, OFFSET], CANONICAL_TOKEN]
            is_started = first_token == tables.space_token and text[end - 1] & 0xFF == ord(" ")
            is_started &= get_available_bit(tables, pattern, pending_mask) != 0
        if is_started:
            mask = pending_mask
            fraction = (length + 1) / (patterns[pattern, LENGTH] + 2)
            partial_count = max(partial_count, fraction * patterns[pattern, TOKEN_COUNT])
    return mask, partial_count


@inline_kernel
def can_continue_pattern(
    tables: ConstraintTables, pattern: int, text: IntArray, position: int, end: int, mask: int
) -> bool:
    """Return whether `text[position:end]` is a proper prefix of an unsatisfied or optional `pattern`."""
    patterns = tables.patterns
    is_optional = patterns[pattern, IS_REPEATABLE] and not patterns[pattern, BIT]
    if not is_optional and not get_available_bit(tables, pattern, mask):
        return False
    length = end - position
    return (
        0 < length < patterns[pattern, LENGTH]
        and match_prefix(tables, pattern, text, position, end) == length
    )


@inline_kernel
def _is_inside_number(text: IntArray, offset: int) -> bool:
    if text[offset - 1] & DIGIT:
        return bool(text[offset + (text[offset] >> SEPARATOR_SHIFT)] & DIGIT)
    return bool(text[offset - 1 - (text[offset - 1] >> SEPARATOR_SHIFT)] & text[offset] & DIGIT)
