"""Protecting symbols, and words in a foreign script. A neural model would generate noise for them."""

import re
from collections import Counter
from functools import lru_cache

import regex

from boustro.alignment.lexicon import Lexicon
from boustro.protection.spans import LITERAL, ProtectedSpan
from boustro.protection.word_shapes import get_script
from boustro.text.edits import CharRange, apply_edits

_MIN_SCRIPT_COUNT = 20  # words in the training sources, for a model to know their script
_PREFILTER = re.compile(r"[+=<>^~|$\x80-\U0010ffff]")
_SYMBOL = regex.compile(r"(?<!\S)[\p{Sm}\p{Sc}\p{So}§¶^]{1,3}(?!\S)")
_LETTERS = regex.compile(r"[\p{L}--\p{Lm}][\p{L}\p{M}]*+", regex.VERSION1)


def add_unknown_character_spans(
    text: str, spans: list[ProtectedSpan], lexicon: Lexicon
) -> list[ProtectedSpan]:
    """Return `spans` and a literal span for each standalone symbol or foreign phrase between them."""
    if not lexicon.is_vocabulary_complete or not _PREFILTER.search(text):
        return spans
    unprotected = apply_edits(text, [(span.start, span.end, "0" * (span.end - span.start)) for span in spans])
    ranges: list[CharRange] = []
    known_scripts = _find_known_scripts(lexicon)
    words = list(_LETTERS.finditer(unprotected))
    foreign_words = [word for word in words if known_scripts.isdisjoint(map(get_script, word[0]))]
    if 2 * len(foreign_words) < len(words):  # a text in another language is not copied silently
        for word in foreign_words:
            continues_phrase = ranges and text[ranges[-1][1] : word.start()] == " "
            ranges.append((ranges.pop()[0] if continues_phrase else word.start(), word.end()))
    ranges += (match.span() for match in _SYMBOL.finditer(unprotected))
    added = (ProtectedSpan(start, end, LITERAL, text[start:end]) for start, end in ranges)
    return sorted([*spans, *added], key=lambda span: span.start)


@lru_cache(8)
def _find_known_scripts(lexicon: Lexicon) -> frozenset[str]:
    counts = Counter[str]()
    for word, count in lexicon.source_counts.items():
        counts[get_script(word)] += count
    return frozenset(script for script, count in counts.items() if count >= _MIN_SCRIPT_COUNT)
