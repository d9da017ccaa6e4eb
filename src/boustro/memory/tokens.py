"""Tokenization for the memory index. Indexes store its output, so a change needs a new index version.

A token is a word, a number, a placeholder, a punctuation mark, or one character of a script without spaces.
It is stored as a hash of its case-folded text, with its class in the low bits.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from boustro.arrays import IntArray, compute_offsets
from boustro.formats.segment import MARKER_CHARS
from boustro.memory.index_format import normalize_source
from boustro.memory.match import EXACT_SIMILARITY, MAX_FUZZY_SIMILARITY, VARIANT_SIMILARITY
from boustro.system.simd import inline_kernel, kernel
from boustro.text.scripts import UNSPACED_CHARS

type TokenArray = NDArray[np.uint32]

_UNCLASSIFIED, _IGNORED, _DIGIT, _COMBINING, _UNSPACED, _LETTER, _MARKER, _TERMINATOR, _SYMBOL = range(9)
# The number of the first group that matches a character is its class.
_CHARACTER_CLASS = regex.compile(
    rf"([\s\p{{Cc}}\p{{Cf}}¿¡])|(\d)|(\p{{M}})|([{UNSPACED_CHARS}](?<!\p{{P}}))|([\p{{L}}\p{{N}}_])"
    rf"|([{MARKER_CHARS}])|([\p{{Terminal_Punctuation}}…])|(.)"
)
_character_classes = np.zeros(0x110000, np.uint8)  # filled on demand, because classifying all is slow

# Less precise than `find_spans`, but much faster, and stable across releases. Each branch starts with a
# literal, so that `re` skips other characters quickly.
_PLACEHOLDER = re.compile(
    r"""\{\{?[ ]?[^\s{}]{0,60}[ ]?\}\}? | \$\{[^\s{}]{0,60}\} | %\{\w+\} | \#\{\w+\} | </?\w[^<>\n]{0,500}>
    | %(?<!\d%) (?: (?:\(\w+\)|\d+\$)? [-+#0]? \d{0,3} (?:\.\d+)? (?:hh?|ll?|z)? [a-z@] | \d+ )""",
    re.VERBOSE,
)
_PLACEHOLDER_MARKER = MARKER_CHARS[0]
_SIGNS = tuple(map(ord, "-+−"))
_DIGIT_SEPARATORS = tuple(map(ord, ".,:/-'’\xa0\u202f٫٬．，"))

_WORD_TOKEN, _VARIABLE_TOKEN, _TERMINATOR_TOKEN, _SYMBOL_TOKEN = range(4)
_CLASS_MASK = 3
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
NO_VARIANT_KEY = 0


class TokenizedTexts(NamedTuple):
    tokens: TokenArray
    offsets: IntArray  # text i is tokens[offsets[i] : offsets[i + 1]]
    # Equal for texts that differ only in numbers, placeholders, case, spacing or final punctuation.
    # A text without words has `NO_VARIANT_KEY`.
    variant_keys: IntArray


def tokenize_texts(texts: Sequence[str]) -> TokenizedTexts:
    folded = [_fold_text(text) for text in texts]
    code_points = np.frombuffer("".join(folded).encode("utf-32-le", "surrogatepass"), np.uint32)
    classes = _character_classes[code_points]
    if not classes.all():
        for code_point in np.unique(code_points[classes == _UNCLASSIFIED]).tolist():
            _character_classes[code_point] = _CHARACTER_CLASS.match(chr(code_point)).lastindex
        classes = _character_classes[code_points]
    tokens = np.empty(len(code_points), np.uint32)
    offsets, variant_keys = np.zeros(len(texts) + 1, np.int64), np.empty(len(texts), np.int64)
    text_offsets = compute_offsets([len(text) for text in folded])
    _hash_tokens(code_points, classes, text_offsets, tokens, offsets, variant_keys)
    return TokenizedTexts(tokens[: offsets[-1]], offsets, variant_keys)


def compute_similarity(text: str, other_text: str) -> float:
    """Return the similarity from 0 to 100 that a lookup of `text` reports for the source `other_text`."""
    if normalize_source(text) == normalize_source(other_text):
        return EXACT_SIMILARITY
    tokens, offsets, (key, other_key) = tokenize_texts([text, other_text])
    if key == other_key != NO_VARIANT_KEY:
        return VARIANT_SIMILARITY
    similarity = Levenshtein.normalized_similarity(
        tokens[: offsets[1]].tolist(), tokens[offsets[1] :].tolist()
    )
    return min(100 * similarity, MAX_FUZZY_SIMILARITY)


def _fold_text(text: str) -> str:
    # Case folding turns the Turkish İ into i and a combining dot.
    text = unicodedata.normalize("NFC", text).replace("İ", "i").replace("ı", "i").casefold()
    return _PLACEHOLDER.sub(_PLACEHOLDER_MARKER, text)


@inline_kernel
def combine_hashes(state: int, value: int) -> int:
    state = (state + value + 1) * _HASH_MULTIPLIER
    return state ^ ((state >> 32) & 0xFFFFFFFF)


@inline_kernel
def is_punctuation_token(token: int) -> bool:
    return token & _CLASS_MASK >= _TERMINATOR_TOKEN


@inline_kernel
def _precedes_digit(classes: NDArray[np.uint8], index: int, end: int) -> bool:
    return index + 1 < end and classes[index + 1] == _DIGIT


@kernel
def _hash_tokens(
    code_points: NDArray[np.uint32],
    classes: NDArray[np.uint8],
    text_offsets: IntArray,
    tokens: TokenArray,
    offsets: IntArray,
    variant_keys: IntArray,
) -> None:
    """Fill `tokens`, `offsets` and `variant_keys` for the texts that `text_offsets` delimit."""
    token_count = 0
    for text_index in range(len(variant_keys)):
        start, end = text_offsets[text_index], text_offsets[text_index + 1]
        key = key_without_terminators = 0
        has_word = False
        index = start
        while index < end:
            first_class = classes[index]
            starts_word = index == start or classes[index - 1] == _IGNORED
            if starts_word and _precedes_digit(classes, index, end) and code_points[index] in _SIGNS:
                first_class = _DIGIT
            token = combine_hashes(0, code_points[index])
            index += 1
            if first_class == _IGNORED:
                continue
            while index < end:
                next_class = classes[index]
                if first_class == _DIGIT:
                    continues_token = next_class == _DIGIT or (
                        _precedes_digit(classes, index, end) and code_points[index] in _DIGIT_SEPARATORS
                    )
                else:
                    continues_token = next_class == _COMBINING or (
                        first_class == _LETTER and next_class in (_LETTER, _DIGIT)
                    )
                if not continues_token:
                    break
                token = combine_hashes(token, code_points[index])
                index += 1

            if first_class in (_LETTER, _UNSPACED):
                token_class, has_word = _WORD_TOKEN, True
            elif first_class in (_DIGIT, _MARKER):
                token_class = _VARIABLE_TOKEN
            else:
                token_class = _TERMINATOR_TOKEN if first_class == _TERMINATOR else _SYMBOL_TOKEN
            token = 0 if first_class == _MARKER else token & 0xFFFFFFFF & ~_CLASS_MASK
            tokens[token_count] = token | token_class
            token_count += 1
            key = combine_hashes(key, _VARIABLE_TOKEN if token_class == _VARIABLE_TOKEN else token)
            if token_class != _TERMINATOR_TOKEN:
                key_without_terminators = key
        offsets[text_index + 1] = token_count
        variant_keys[text_index] = key_without_terminators if has_word else NO_VARIANT_KEY
