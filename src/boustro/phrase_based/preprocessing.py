"""Tokenization, truecasing and detokenization for phrase-based models."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain

from boustro.data.task_detection import is_single_word_data
from boustro.errors import require_choice, require_range
from boustro.special_tokens import PLACEHOLDER_TOKENS
from boustro.system.spooled_list import sample_evenly
from boustro.text.truecasing import (
    CASES,
    WordFrequency,
    apply_case,
    detect_case,
    learn_case_mapping,
    truecase_first_words,
)
from boustro.text.words import Word, get_word_separator, learn_spacing, normalize_word, split_words

# Stands for every placeholder token in a vocabulary. No text is tokenized to it.
PLACEHOLDER_WORD = Word("<placeholder>")

_PLACEHOLDER_TOKEN = re.compile(f"({'|'.join(PLACEHOLDER_TOKENS)})")
_JOINER = "￭"  # marks the side of a target word that takes no space, as in OpenNMT
_ESCAPED_JOINER = "■"
_SPACE_SYMBOL = "▁"
_SAMPLE_SIZE = 2000  # pairs
_CACHE_SIZE = 1 << 17  # words
# The meaning of an ASCII quote or hyphen depends on whether it is attached on the left, and on the right.
_DISAMBIGUATED_PUNCTUATION = {
    ('"', False, True): "“",
    ('"', True, False): "”",
    ("-", False, False): "–",
    ("-", False, True): "−",
}
_WALL_PUNCTUATION = frozenset('"–—−/;?!|')
_WALL_CATEGORIES = ("Ps", "Pe", "Pi", "Pf")  # brackets and quotes


@dataclass(frozen=True)
class PhrasePreprocessor:
    """Converts between raw text and words, by conventions that are learned from the training data."""

    character_level_source: bool
    character_level_target: bool
    spacing: int  # as for `get_word_separator`
    case_mapping: dict[str, str]  # from the case of a source to the case of its target

    def __post_init__(self) -> None:
        require_range("spacing", self.spacing, 0, 2)
        for case in CASES:
            require_choice("case", self.case_mapping[case], CASES)

    @classmethod
    def from_pairs(cls, pairs: Sequence[tuple[str, str]], units: str | None) -> PhrasePreprocessor:
        """Learn the conventions. If `units` is None, a side of single words is character-level."""
        sample = sample_evenly(pairs, _SAMPLE_SIZE)
        sources, targets = zip(*sample, strict=True)
        return cls(
            character_level_source=units == "characters" if units else is_single_word_data(sources),
            character_level_target=units == "characters" if units else is_single_word_data(targets),
            spacing=learn_spacing(targets),
            case_mapping=learn_case_mapping(sample),
        )

    @property
    def is_word_level(self) -> bool:
        return not (self.character_level_source or self.character_level_target)

    def reverse_direction(self, pairs: Sequence[tuple[str, str]]) -> PhrasePreprocessor:
        """Return the preprocessor for translating the targets of `pairs` to their sources."""
        sample = [(target, source) for source, target in sample_evenly(pairs, _SAMPLE_SIZE)]
        return replace(
            self.from_pairs(sample, units="subwords"),
            character_level_source=self.character_level_target,
            character_level_target=self.character_level_source,
        )

    def tokenize_source(self, text: str) -> list[Word]:
        return _split_characters(text) if self.character_level_source else split_words(text)

    def tokenize_targets(
        self, texts: Sequence[str], get_frequency: WordFrequency | None = None
    ) -> list[list[Word]]:
        """Tokenize `texts`, and truecase each first word by `get_frequency`, or by counts in `texts`."""
        if self.character_level_target:
            return [_split_characters(text) for text in texts]
        sentences = [split_words(text) for text in texts]
        truecase_first_words(sentences, get_frequency)
        return sentences

    def get_separator(self, left: Word, right: Word) -> str:
        """Return the whitespace between two target words."""
        return "" if self.character_level_target else get_word_separator(left, right, self.spacing)

    def restore_case(self, pieces: Sequence[str], source: str) -> list[str]:
        """Recase the `pieces` of a translation according to the case of its `source`."""
        return apply_case(pieces, self.case_mapping[detect_case(source)])


def _split_characters(text: str) -> list[Word]:
    return [Word(character) for character in " ".join(text.split())]


@lru_cache(_CACHE_SIZE)
def normalize_source_word(word: Word) -> str:
    """Return the form of `word` in the source vocabulary."""
    text = normalize_word(word.text)
    return _DISAMBIGUATED_PUNCTUATION.get((text, word.joins_left, word.joins_right), text)


@lru_cache(_CACHE_SIZE)
def add_joiners(word: Word) -> str:
    """Return the form of `word` in the target vocabulary: with joiners, and without whitespace."""
    prefix = _JOINER if word.joins_left else ""
    suffix = _JOINER if word.joins_right else ""
    return prefix + word.text.replace(_JOINER, _ESCAPED_JOINER).replace(" ", _SPACE_SYMBOL) + suffix


@lru_cache(_CACHE_SIZE)
def parse_joiners(token: str) -> Word:
    """Return the word that a token of the target vocabulary represents."""
    text = " " if token == _SPACE_SYMBOL else token.strip(_JOINER)
    return Word(text, token.startswith(_JOINER), token.endswith(_JOINER))


def is_reordering_wall(token: str) -> bool:
    """Return whether no word may be reordered across `token`, as for a bracket, a quote or a dash."""
    return token in _WALL_PUNCTUATION or (len(token) == 1 and unicodedata.category(token) in _WALL_CATEGORIES)


def isolate_placeholders(words: list[Word]) -> list[Word]:
    """Split each placeholder token from the letters attached to it, such as a Korean particle."""
    return [*chain.from_iterable(map(_split_at_placeholders, words))]


@lru_cache(_CACHE_SIZE)
def _split_at_placeholders(word: Word) -> tuple[Word, ...]:
    pieces = _PLACEHOLDER_TOKEN.split(word.text)  # the placeholders are at the odd indices
    last = len(pieces) - 1
    return tuple(
        Word(piece)
        if index % 2
        else Word(piece, index > 0 or word.joins_left, index < last or word.joins_right)
        for index, piece in enumerate(pieces)
        if piece
    )


@lru_cache(_CACHE_SIZE)
def get_structure_code(token: str) -> int:
    """Return 1 for an opening bracket, -1 for a closing one, 2 + i for placeholder token i, or else 0."""
    if token in PLACEHOLDER_TOKENS:
        return 2 + PLACEHOLDER_TOKENS.index(token)
    text = unicodedata.normalize("NFKC", token.strip(_JOINER))
    if text in ("(", "[", "{"):
        return 1
    return -1 if text in (")", "]", "}") else 0
