"""Word segmentation and detokenization."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex
from icu4py.breakers import WordBreaker
from icu4py.locale import Locale

from boustro.text.edits import CharRange
from boustro.text.scripts import UNSPACED_CHARS, is_unspaced

_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}_\u00ad\u200c\u200d]--[{UNSPACED_CHARS}]]"
_VOWEL = "(?i:[aeiouyhàâäéèêëîïôöùûœ])"
_WORD_OR_MARK = regex.compile(
    rf"""
      (?:https?://|www\.) [[!-~]--["<>]]* [A-Za-z0-9/=_\#]
    | [A-Za-z0-9] [A-Za-z0-9._+\-]{{0,63}} @ [A-Za-z0-9\-]+ (?:\.[A-Za-z0-9\-]+)+
    | (?: (?<={_LETTER}) ['’] )?  # the 's of dog's
      {_LETTER}+ (?: (?: \. | (?<=\d)[,:](?=\d) ) {_LETTER}+ )*
      (?: ['’] (?={_VOWEL}) )?  # the l' of l'eau
    | (?P<unspaced> [{UNSPACED_CHARS}] [{UNSPACED_CHARS}\p{{M}}]* )
    | (?P<mark> [.`'\-] ) (?P=mark)+
    | \X
    """,
    regex.VERBOSE | regex.VERSION1,
)
_match_word_character = regex.compile(r"[\p{L}\p{M}\p{N}_]").match
_match_fullwidth_mark = regex.compile(r"(?=[\p{P}\p{S}])[\u3000-\u303f\u30fb\uff01-\uff65]").match
_ICU_LOCALE = Locale("en")  # any locale works, because ICU selects its dictionary by script
_CACHE_SIZE = 1 << 17
_MAX_CACHED_TOKEN_LENGTH = 40


class Word(NamedTuple):
    """A word or a punctuation mark.

    The joiner flags suppress the space on one side. They are set on the mark, not on the word next to it,
    so that a word is the same vocabulary item in every context.
    """

    text: str
    joins_left: bool = False
    joins_right: bool = False


def has_alphanumeric(text: str) -> bool:
    return any(map(str.isalnum, text))


def split_words(line: str) -> list[Word]:
    """Split `line`, dropping only whitespace. ICU's dictionaries segment the scripts without spaces."""
    return [word for token in line.split() for word in split_token(token)]


def split_token(token: str) -> Sequence[Word]:
    """Split a `token` that contains no whitespace into words and punctuation marks."""
    return _segment_token_cached(token) if len(token) <= _MAX_CACHED_TOKEN_LENGTH else _segment_token(token)


def _segment_token(token: str) -> tuple[Word, ...]:
    pieces: list[str] = []
    unsegmented_indices = set()  # of runs of unspaced letters, whose words need no joiners
    for match in _WORD_OR_MARK.finditer(token):
        piece, is_unspaced_run = match[0], match.lastgroup == "unspaced"
        if is_unspaced_run and piece.isalpha():
            unsegmented_indices.add(len(pieces))
            pieces.append(piece)
        else:
            pieces += WordBreaker(piece, _ICU_LOCALE) if is_unspaced_run else [piece]
    edges = [*map(_classify_edges, pieces), (False, False)]
    first_word_index = next((index for index, edge in enumerate(edges) if any(edge)), 0)
    words: list[Word] = []
    for index, piece in enumerate(pieces):
        if index in unsegmented_indices:
            words += map(_intern_word, WordBreaker(piece, _ICU_LOCALE))
            continue
        starts_with_letter, ends_with_letter = edges[index]
        precedes_word = index < first_word_index or edges[index + 1][0]
        joins_left = index > first_word_index and not starts_with_letter
        joins_right = precedes_word and not ends_with_letter
        words.append(_intern_word(piece, joins_left, joins_right))
    return tuple(words)


_segment_token_cached = lru_cache(_CACHE_SIZE)(_segment_token)


@lru_cache(_CACHE_SIZE)
def _classify_edges(piece: str) -> tuple[bool, bool]:
    """Return whether `piece` starts, and whether it ends, with a word character. A mark does neither."""
    if not has_alphanumeric(piece):
        return False, False
    return bool(_match_word_character(piece)), bool(_match_word_character(piece[-1]))


@lru_cache(_CACHE_SIZE)  # so that a corpus holds each distinct word once
def _intern_word(piece: str, joins_left: bool = False, joins_right: bool = False) -> Word:
    if _match_fullwidth_mark(piece):
        return Word(piece, True, True)
    return Word(piece, joins_left, joins_right)


def find_word_ranges(text: str, words: Iterable[Word], offset: int = 0) -> list[CharRange]:
    """Return the range in `text` of each of the consecutive `words`, searching from `offset`."""
    ranges = []
    for word in words:
        start = text.index(word.text, offset)
        offset = start + len(word.text)
        ranges.append((start, offset))
    return ranges


def find_leading_spaces(line: str, words: Sequence[Word]) -> list[str]:
    """Return the whitespace that precedes each of the `words` of `line`."""
    spaces = []
    end = 0
    for word in words:
        start = line.index(word.text, end)
        spaces.append(line[end:start])
        end = start + len(word.text)
    return spaces


def get_word_separator(before: Word, after: Word, spacing: int) -> str:
    """Return a space or "". A space needs at most `spacing` of the two words to be in an unspaced script."""
    if before.joins_right or after.joins_left:
        return ""
    if before.text.isascii() and after.text.isascii():
        return " "
    return " " if _count_unspaced_sides(before, after) <= spacing else ""


def learn_spacing(lines: Iterable[str]) -> int:
    """Return the `spacing` for `get_word_separator` that most word boundaries in `lines` follow."""
    space_votes = [0, 0, 0]  # by the number of unspaced sides
    for line in lines:
        words = split_words(line)
        for (before, after), space in zip(pairwise(words), find_leading_spaces(line, words)[1:], strict=True):
            if not (before.joins_right or after.joins_left):
                space_votes[_count_unspaced_sides(before, after)] += 1 if space else -1
    if space_votes[2] > 0:
        return 2
    return 1 if space_votes[1] >= 0 else 0


def _count_unspaced_sides(before: Word, after: Word) -> int:
    return sum((is_unspaced(before.text[-1]), is_unspaced(after.text)))


@lru_cache(_CACHE_SIZE)
def normalize_word(word: str) -> str:
    """Return the lookup key of `word`: NFKC and case-folded, with ASCII apostrophes and no soft hyphens."""
    simplified = word.replace("’", "'").replace("\u00ad", "")
    return unicodedata.normalize("NFKC", simplified).casefold().strip() or word
