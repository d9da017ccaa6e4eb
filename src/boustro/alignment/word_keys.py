"""Splitting text into the keys of a lexicon: normalized words, without punctuation."""

from functools import lru_cache
from itertools import chain

from boustro.text.words import has_alphanumeric, normalize_word, split_token

_FIRST_SYLLABIC_CHARACTER = "\u2e80"
_CACHE_SIZE = 1 << 16
_MAX_CACHED_TEXT_LENGTH = 2000


def measure_word_length(word: str) -> int:
    """Return the length of `word` in letters. A Chinese, Japanese or Korean character counts as three."""
    return len(word) if word < _FIRST_SYLLABIC_CHARACTER else 3 * len(word)


def split_word_keys(text: str) -> list[str]:
    split = _split_token_keys_cached if len(text) <= _MAX_CACHED_TEXT_LENGTH else _split_token_keys
    return [*chain.from_iterable(map(split, text.split()))]


def _split_token_keys(token: str) -> tuple[str, ...]:
    word = token.rstrip(".,")
    # Most tokens are one word in the Latin, Greek or Cyrillic alphabet, and need no segmentation.
    if word.isalpha() and (word.isascii() or max(word) < "\u0530"):
        return (normalize_word(word),)
    return tuple(normalize_word(word.text) for word in split_token(token) if has_alphanumeric(word.text))


_split_token_keys_cached = lru_cache(_CACHE_SIZE)(_split_token_keys)
