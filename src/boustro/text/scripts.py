"""Character classes for scripts that put no spaces between words.

Each `*_CHARS` constant is the inside of a `[...]` class for the `regex` module. Those that contain a set
difference need `regex.VERSION1`.
"""

import regex

CJK_CHARS = r"\p{Han}\p{Hiragana}\p{Katakana}ー"  # the script of the prolonged sound mark ー is Common
UNSPACED_CHARS = rf"{CJK_CHARS}\p{{Thai}}\p{{Lao}}\p{{Khmer}}\p{{Myanmar}}\p{{Tibetan}}"

# Chinese and Japanese text with its punctuation. Unlike the other unspaced scripts, it has no spaces between
# sentences or around a URL either. The kana blocks add marks that belong to no script, such as ・.
CJK_TEXT_CHARS = (
    rf"{CJK_CHARS}\p{{Block=CJK_Symbols_And_Punctuation}}\p{{Block=Hiragana}}\p{{Block=Katakana}}"
    r"\p{Block=Halfwidth_And_Fullwidth_Forms}"
)

# The contiguous blocks from CJK Radicals Supplement to CJK Unified Ideographs. They include Bopomofo and
# symbols such as ㎡, and exclude the full-width forms, which occur inside numbers and Latin words.
CJK_MAIN_BLOCK_CHARS = r"\u2e80-\u9fff"

# What continues a word in the scripts that separate words by spaces. Numerals such as Ⅱ and ① do not.
SPACED_ALPHANUMERIC_CHARS = rf"[\p{{L}}\p{{Nd}}¹²³¼-¾]--[{UNSPACED_CHARS}\p{{Bopomofo}}]"

_match_unspaced = regex.compile(f"[{UNSPACED_CHARS}]").match
_match_cjk_text = regex.compile(f"[{CJK_TEXT_CHARS}]").match
_match_spaced_word_character = regex.compile(f"[{SPACED_ALPHANUMERIC_CHARS}]|_", regex.VERSION1).match


def is_unspaced(text: str) -> bool:
    """Return whether `text` starts in a script that puts no spaces between words."""
    return not text.isascii() and bool(_match_unspaced(text))


def is_cjk_text(text: str) -> bool:
    """Return whether `text` starts with a Chinese or Japanese character or punctuation mark."""
    return not text.isascii() and bool(_match_cjk_text(text))


def is_inside_spaced_word(text: str, offset: int) -> bool:
    """Return whether `offset` lies between two word characters of a script that separates words by spaces."""
    return offset > 0 and all(_match_spaced_word_character(text, index) for index in (offset - 1, offset))
