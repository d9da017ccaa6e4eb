"""Compiling lexical constraints for one vocabulary, into the tables that the search kernels read."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from boustro.arrays import IntArray, compute_offsets
from boustro.decoding.beam_step import NO_TOKEN
from boustro.decoding.constrained.matching import (
    ASCII_LETTER,
    DIGIT,
    SEPARATOR_SHIFT,
    WORD_CHARACTER,
    ConstraintTables,
)
from boustro.special_tokens import ASCII_PLACEHOLDER_TOKENS, RESERVED_ID_COUNT
from boustro.text.lexical_constraints import NUMBER_SEPARATORS, LexicalConstraint, locate_constraints
from boustro.text.scripts import is_inside_spaced_word

MAX_CONSTRAINTS = 63  # the bits of a non-negative int64
_CACHED_FORM_COUNT = 4096
_ALPHANUMERIC_RUN = re.compile(r"[A-Za-z\d]+")
_DIGIT = re.compile(r"\d")
_MONTH_SUFFIXES = ("月", " 月", "월")  # Chinese, Japanese and Korean write the name of a month with digits


class _Spelling(NamedTuple):
    """A form in terms of one vocabulary."""

    tables: tuple[IntArray, IntArray]  # forward and backward: its rows of `ConstraintTables.spellings`
    token_count: int
    edge_symbols: tuple[int, int]  # the first and the last


class _Pattern(NamedTuple):
    spelling: _Spelling
    bit: int = 0
    prerequisites: tuple[int, int] = (0, 0)  # forward and backward
    is_repeatable: bool = False
    is_term: bool = False


class CompiledConstraints(NamedTuple):
    """The constraints of one source."""

    compiler: "ConstraintCompiler"
    patterns: list[_Pattern]
    token_counts: list[int]  # by constraint
    bans_other_digits: bool


class ConstraintCompiler:
    """Compiles constraints for the vocabulary in which token i decodes to `token_bytes[i]`."""

    def __init__(self, token_bytes: Sequence[bytes], encode: Callable[[str], list[int]]) -> None:
        self._token_bytes = token_bytes
        self._encode = encode
        # The last of equal tokens wins, so that a subword is preferred to a byte token.
        self._token_by_bytes = {
            data: token for token, data in enumerate(token_bytes) if token >= RESERVED_ID_COUNT
        }
        self._token_offsets = compute_offsets(np.array([len(data) for data in token_bytes]))
        self._token_symbols = _encode_symbols(
            "".join(data.decode(errors="surrogateescape") for data in token_bytes)
        )
        self.max_token_length = max(map(len, token_bytes))  # in bytes
        self._spell_form = lru_cache(_CACHED_FORM_COUNT)(self._build_spelling)

    def compile_constraints(
        self, constraints: Sequence[LexicalConstraint], source: str
    ) -> CompiledConstraints | None:
        """Compile the `constraints` of the text `source`. Return `None` if none can be enforced.

        A form that the vocabulary cannot spell is skipped, and so is a constraint that has no other form.
        """
        constraints = [item for item in constraints if any(map(self._spell_form, item.forms))]
        if not 0 < len(constraints) <= MAX_CONSTRAINTS:
            return None
        ordered_bits = [0, *(1 << i for i, item in enumerate(constraints) if item.is_ordered), 0]
        neighbors = dict(
            zip(ordered_bits[1:], zip(ordered_bits, ordered_bits[2:], strict=False), strict=False)
        )
        patterns, token_counts = [], []
        for index, constraint in enumerate(constraints):
            bit, is_term = 1 << index, constraint.is_term
            spellings = list(filter(None, map(self._spell_form, constraint.forms)))
            patterns += [
                _Pattern(item, bit, neighbors.get(bit, (0, 0)), is_term, is_term) for item in spellings
            ]
            token_counts.append(spellings[0].token_count)

        forms = {form for item in constraints if not item.is_term for form in item.forms}
        optional_forms, bans_other_digits = [], False
        if any(map(_DIGIT.search, forms)):
            optional_forms = _find_unconstrained_digit_words(constraints, source)
            # Other digits would be a corrupted copy of a number, unless the model may reword a number.
            has_number = any(map(_DIGIT.search, forms.difference(ASCII_PLACEHOLDER_TOKENS)))
            bans_other_digits = has_number and not any(word[0].isdecimal() for word in optional_forms)
            optional_forms = (
                [*optional_forms, *self._generate_month_names(forms)] if bans_other_digits else []
            )
        patterns += [
            _Pattern(item, is_repeatable=True) for item in map(self._spell_form, optional_forms) if item
        ]
        if not forms.isdisjoint(ASCII_PLACEHOLDER_TOKENS):  # ban those that the source does not have
            absent = set(ASCII_PLACEHOLDER_TOKENS) - forms - set(re.findall(r"X\d+", source))
            patterns += [_Pattern(item) for item in map(self._spell_form, sorted(absent)) if item]
        return CompiledConstraints(self, patterns, token_counts, bans_other_digits)

    def build_tables(self, batch: Sequence[CompiledConstraints | None]) -> ConstraintTables:
        """Concatenate the constraints of a `batch` of sources, of which at least one has some."""
        token_counts = np.zeros((len(batch), max(len(item.token_counts) for item in batch if item)), np.int64)
        set_offsets, rows, spellings = [0], [], []
        offset = 0
        for source_index, item in enumerate(batch):
            if item:
                token_counts[source_index, : len(item.token_counts)] = item.token_counts
            for direction in (0, 1):
                for spelling, bit, prerequisites, is_repeatable, is_term in item.patterns if item else ():
                    table = spelling.tables[direction]
                    edges = _get_excluded_neighbors(spelling, is_term)
                    count = item.token_counts[bit.bit_length() - 1] if item and bit else 0
                    rule = (bit, prerequisites[direction], is_repeatable, is_term)
                    rows.append((offset, len(table), *rule, edges[direction], edges[1 - direction], count))
                    spellings.append(table)
                    offset += len(table)
                set_offsets.append(len(rows))
        return ConstraintTables(
            self._token_offsets,
            self._token_symbols,
            self._token_by_bytes.get(b" ", NO_TOKEN),
            np.array(set_offsets, np.int64),
            np.array(rows, np.int64),
            np.concatenate(spellings),
            token_counts,
            np.array([bool(item and item.bans_other_digits) for item in batch]),
        )

    def _generate_month_names(self, constrained_forms: set[str]) -> Iterator[str]:
        for suffix in _MONTH_SUFFIXES:
            if suffix.strip().encode() in self._token_by_bytes:
                yield from (
                    f"{month}{suffix}" for month in range(1, 13) if str(month) not in constrained_forms
                )

    def _build_spelling(self, form: str) -> _Spelling | None:
        """Return `None` if `form` has unknown characters, or if the tokenizer normalizes it."""
        data = form.encode()
        encodings = [
            [token for token in self._encode(text) if self._token_bytes[token]] for text in (form, f" {form}")
        ]
        tokens_by_data = {b"".join(self._token_bytes[token] for token in item): item for item in encodings}
        tokens = tokens_by_data.get(b" " + data) or tokens_by_data.get(data)
        if not tokens or not data:
            return None
        lengths = [len(self._token_bytes[token]) for token in tokens]
        # In bytes from the start of `form`. The first is -1 if the tokens start with a space.
        boundaries = list(accumulate(lengths, initial=len(data) - sum(lengths)))
        token_by_start = {
            max(start, 0): token for start, token in reversed([*zip(boundaries, tokens, strict=False)])
        }
        # After a separate token for the space, the second proposal continues the canonical tokens.
        first_longest = {0: tokens[1]} if boundaries[1] == 0 else {}
        token_by_end = dict(zip(boundaries[1:], tokens, strict=True))
        symbols = _encode_symbols(form).tolist()
        forward = [
            (
                symbols[start],
                token_by_start.get(start, NO_TOKEN),
                first_longest.get(start) or self._find_longest_token(data[start:], is_suffix=False),
            )
            for start in range(len(data))
        ]
        backward = [
            (
                symbols[end - 1],
                token_by_end.get(end, NO_TOKEN),
                self._find_longest_token(data[:end], is_suffix=True),
            )
            for end in range(len(data), 0, -1)
        ]
        return _Spelling(
            (np.array(forward, np.int64), np.array(backward, np.int64)),
            len(tokens),
            (symbols[0], symbols[-1]),
        )

    def _find_longest_token(self, data: bytes, *, is_suffix: bool) -> int:
        """Return the longest token that is a prefix or a suffix of `data`, or NO_TOKEN."""
        for length in range(min(len(data), self.max_token_length), 0, -1):
            if token := self._token_by_bytes.get(data[-length:] if is_suffix else data[:length]):
                return token
        return NO_TOKEN


def _find_unconstrained_digit_words(constraints: Sequence[LexicalConstraint], source: str) -> list[str]:
    """Return the words of `source` that have a digit and belong to no constraint, such as "H2O"."""
    ranges = [(0, 0), *filter(None, locate_constraints(constraints, source)), (len(source), len(source))]
    gaps = (source[start:end] for (_, start), (end, _) in pairwise(ranges))
    return [word for gap in gaps for word in _ALPHANUMERIC_RUN.findall(gap) if _DIGIT.search(word)]


def _get_excluded_neighbors(spelling: _Spelling, is_term: bool) -> tuple[int, int]:
    """Return the classes that the character before a match must not have, and those for the one after it."""
    first, last = spelling.edge_symbols
    word_class = WORD_CHARACTER if is_term else 0
    return first & word_class | (ASCII_LETTER if first & DIGIT else 0), last & word_class


def _encode_symbols(text: str) -> IntArray:
    """Return a symbol for each UTF-8 byte of `text`. A lone surrogate stands for one byte of a character."""
    return np.fromiter(chain.from_iterable(map(_encode_character, text)), np.int64)


@cache
def _encode_character(character: str) -> tuple[int, ...]:
    data, lower_data = (item.encode(errors="surrogateescape") for item in (character, character.lower()))
    is_partial = "\udc80" <= character <= "\udcff"  # its class is unknown, so it must not end a word
    classes = (
        DIGIT * character.isdecimal()
        | (len(data) << SEPARATOR_SHIFT) * (character in NUMBER_SEPARATORS)
        | WORD_CHARACTER * (is_partial or is_inside_spaced_word(character * 2, 1))
        | ASCII_LETTER * data.isalpha()
    )
    lower_data = lower_data if len(lower_data) == len(data) else data
    return tuple(byte | lower_byte << 8 | classes for byte, lower_byte in zip(data, lower_data, strict=True))
