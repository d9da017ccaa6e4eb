"""Telling whether an output that equals its source should have been translated."""

import re

from boustro.alignment.lexicon import Lexicon, SourceEntry
from boustro.special_tokens import PLACEHOLDER_TOKENS
from boustro.text.words import normalize_word, split_token

_MAX_UNCHANGED_FRACTION = 0.2  # of the training pairs; a task with more, such as correction, may copy
_MIN_EVIDENCE_COUNT = 3  # occurrences, for the lexicon to tell whether a word is copied
_MAX_COPIED_FRACTION = 0.1

_MIN_SENTENCE_WORD_COUNT = 2  # lowercase words, in text that starts or ends like a sentence
_MIN_FRAGMENT_WORD_COUNT = 5  # in other text, which may be a command such as "pip install numpy"
_MIN_PLAIN_TOKEN_FRACTION = 0.7
_CODE_CHARACTERS = re.compile(r"[=_<>{}\[\]\\|$@#*+/]|^-|[A-Za-z][.(][A-Za-z)]")
_SENTENCE_END = re.compile(r"[.!?…。！？؟।]\W*$")
_NAME_PARTICLES = frozenset(("van", "von", "der", "den", "de", "del", "la", "da", "di", "du", "al", "bin"))


def is_translation_task(lexicon: Lexicon | None, source_lang: str | None, target_lang: str | None) -> bool:
    """Return whether a model's outputs should differ from its inputs, as far as the arguments tell."""
    if source_lang and target_lang and source_lang.partition("-")[0] != target_lang.partition("-")[0]:
        return True
    if not lexicon:
        return False
    is_monolingual = lexicon.source_lang is not None and lexicon.source_lang == lexicon.target_lang
    return (
        not is_monolingual
        and lexicon.unchanged_pair_count < _MAX_UNCHANGED_FRACTION * lexicon.aligned_pair_count
    )


def is_translatable(text: str, lexicon: Lexicon | None) -> bool:
    """Return whether `text` is prose, and not a name, code or a word such as "OK" that may rightly stay."""
    tokens = text.split()
    plain_tokens = [token for token in tokens if not _CODE_CHARACTERS.search(token)]
    if len(plain_tokens) < _MIN_PLAIN_TOKEN_FRACTION * len(tokens):
        return False
    words = [word.text for token in plain_tokens for word in split_token(token) if _is_word(word.text)]
    if not words:
        return False
    # A word of a script without case counts as lowercase.
    lowercase_count = sum(word == word.lower() and word not in _NAME_PARTICLES for word in words)
    is_sentence = words[0].istitle() or _SENTENCE_END.search(text)
    if lowercase_count >= (_MIN_SENTENCE_WORD_COUNT if is_sentence else _MIN_FRAGMENT_WORD_COUNT):
        return True
    if words[0].istitle() and lowercase_count == len(words) - 1 > 0 and _SENTENCE_END.search(text):
        return True
    is_name = len(words) > 1 and not lowercase_count
    return bool(lexicon and not is_name and all(_is_always_translated(word, lexicon) for word in words))


def _is_word(text: str) -> bool:
    """Return whether `text` has a letter, and is no placeholder token or identifier with a digit."""
    return text[0].isalpha() and text not in PLACEHOLDER_TOKENS and not any(map(str.isdigit, text))


def _is_always_translated(word: str, lexicon: Lexicon) -> bool:
    key = normalize_word(word)
    entry = lexicon.source_entries.get(key, SourceEntry())
    return (
        entry.occurrence_count >= _MIN_EVIDENCE_COUNT
        and entry.link_counts.get(key, 0) <= _MAX_COPIED_FRACTION * entry.occurrence_count
    )
