"""The stem, match and affix rules of a rule-based model. `grammar_parser` reads them from a file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from boustro.rule_based.dictionary import Tags

ANY_CLASS = "any"
DIGITS_CLASS, UNKNOWN_CLASS, PUNCTUATION_CLASS = "digits", "unknown", "punctuation"  # of words with no entry
SOURCE_FEATURE = "source"  # every word has this feature, whose value is its source text

RULES_TEMPLATE = """\
# Rules run from top to bottom, on words tagged in the third column of dictionary.tsv.
# To use one of these examples, remove its #.
#
# Find a source word that has no entry by its stem, and give it a feature:
# stem noun[number=plural]: *ies -> *y, *s -> *
#
# Reorder, drop or add words, and make them agree. A number is a word of the pattern:
# match adjective+ noun -> 2 1[gender=@2 number=@2]
#
# Change the form of a target word. The first change that fits is made:
# affix adjective[gender=f]: *o -> *a
"""


class WildcardPattern(NamedTuple):
    """Text with at most one *, which matches one or more characters."""

    prefix: str
    has_wildcard: bool
    suffix: str

    def match_wildcard(self, text: str) -> str | None:
        """Return the part of `text` that * matches ("" if there is no *), or None. Case is ignored."""
        start, end = len(self.prefix), len(text) - len(self.suffix)
        has_valid_length = end > start if self.has_wildcard else end == start
        if (
            has_valid_length
            and text[:start].lower() == self.prefix.lower()
            and text[end:].lower() == self.suffix.lower()
        ):
            return text[start:end]
        return None

    def fill_wildcard(self, text: str) -> str:
        return self.prefix + (text if self.has_wildcard else "") + self.suffix


@dataclass(frozen=True)
class PatternItem:
    """Matches a word that has one of `classes` or `forms`, and all of `tags`."""

    classes: tuple[str, ...]
    forms: tuple[WildcardPattern, ...]
    tags: Tags
    quantifier: str = ""  # "+", "?" or "", as in a regular expression


class OutputItem(NamedTuple):
    """An item on the right-hand side of a match rule."""

    content: int | str  # the 0-based index of a pattern item, or literal text
    tags: Tags  # to add
    copied_features: dict[str, int]  # maps a feature to the pattern item that provides its value
    selected_classes: list[str]  # the word switches to its entry of such a class, if it has one


@dataclass(frozen=True)
class MatchRule:
    """A structural transfer rule: it reorders, deletes, inserts and tags words."""

    line: int
    pattern: tuple[PatternItem, ...]
    outputs: tuple[OutputItem, ...]
    is_anchored_at_start: bool
    is_anchored_at_end: bool


@dataclass(frozen=True)
class AffixRule:
    """An affix rule or a stem rule. In a stem rule, `item.tags` are added to the word instead of required."""

    line: int
    item: PatternItem
    substitutions: tuple[tuple[WildcardPattern, WildcardPattern], ...]

    def generate_forms(self, text: str) -> Iterator[str]:
        """Yield the result of each substitution that matches `text`, in order."""
        for pattern, replacement in self.substitutions:
            if (stem := pattern.match_wildcard(text)) is not None:
                yield replacement.fill_wildcard(stem)


@dataclass(frozen=True)
class Grammar:
    """The rules of one file. Stem rules apply during lookup, and transfer rules afterwards, in order."""

    file_name: str = ""
    text: str = RULES_TEMPLATE
    stem_rules: list[AffixRule] = field(default_factory=list)
    transfer_rules: list[MatchRule | AffixRule] = field(default_factory=list)
