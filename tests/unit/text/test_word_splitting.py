"""Splitting text into words and punctuation is reversible."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boustro.text.words import find_leading_spaces, get_word_separator, split_words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("L'eau isn't \"cold\"...", ["L'", "eau", "isn", "'t", '"', "cold", '"', "..."]),
        ("(1,000.50), T-Shirt", ["(", "1,000.50", ")", ",", "T", "-", "Shirt"]),
        ("Ask help@example.org.", ["Ask", "help@example.org", "."]),
        ("我们喜欢音乐，Tom也是。", ["我们", "喜欢", "音乐", "，", "Tom", "也是", "。"]),
        ("नमस्ते दुनिया।", ["नमस्ते", "दुनिया", "।"]),
    ],
)
def test_joining_the_split_words_restores_the_text(text, expected):
    words = split_words(text)
    assert [word.text for word in words] == expected
    pieces = [get_word_separator(left, right, 0) + right.text for left, right in pairwise(words)]
    assert words[0].text + "".join(pieces) == text


@given(st.text() | st.text("ab1 .'’-_\u0301\u200d好ー𠀀ก่，🎉\u00a0"))
def test_splitting_removes_only_whitespace(text):
    words = split_words(text)
    spaces = find_leading_spaces(text, words)
    assert "".join(space + word.text for space, word in zip(spaces, words, strict=True)) == text.rstrip()
    assert not "".join(spaces).strip()
