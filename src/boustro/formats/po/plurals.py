"""The plural rules of PO files, and the source text of each plural form."""

import gettext
import re
from collections.abc import Collection
from typing import NamedTuple, Self

from babel.messages.plurals import PLURALS

from boustro.text.languages import normalize_language_tag, resolve_language_alias

_MAX_FORM_COUNT = 20
_SAMPLE_COUNTS = (*range(1001), 1_000_000)  # French, for example, has a form for millions
_FORM_COUNT = re.compile(r"nplurals\s*=\s*(\d{1,3})\b")
_EXPRESSION = re.compile(r"plural\s*=([^;]*)")
# Approximates the placeholders of all syntaxes, which suffices to compare two sources of one message.
_PLACEHOLDER = re.compile(r"%%|%(?:\(\w+\)|<\w+>)?[\d$.*#+-]*[a-zA-Z@\d]|\{[^{}]*\}|\$\w+|:[a-z]\w*")
_NAMED_PLACEHOLDER = re.compile(r"%[(<]|\{\s*\w|[$:]")
# In these, gettext lets no plural form omit a positional argument.
_FIXED_ARITY_SYNTAXES = frozenset({"python", "ruby", "qt", "lua"})


class PluralRule(NamedTuple):
    """A value of the header field Plural-Forms."""

    text: str
    counts_by_form: list[list[int]]  # the sample counts that select each form, in ascending order

    @classmethod
    def from_text(cls, text: str) -> Self | None:
        """Parse `text`, or return `None` if it is invalid, as in a template."""
        form_count, expression = _FORM_COUNT.search(text), _EXPRESSION.search(text)
        if not form_count or not expression or int(form_count[1]) > _MAX_FORM_COUNT:
            return None
        counts_by_form: dict[int, list[int]] = {index: [] for index in range(int(form_count[1]))}
        try:
            select_form = gettext.c2py(expression[1])
            for count in _SAMPLE_COUNTS:
                counts_by_form[select_form(count)].append(count)
        except (ValueError, ArithmeticError, KeyError):
            return None
        return cls(text, list(counts_by_form.values()))

    @property
    def singular_index(self) -> int:
        """The index of the form for n = 1. In Arabic, the form for n = 0 precedes it."""
        return next(index for index, counts in enumerate(self.counts_by_form) if 1 in counts[:2])


ENGLISH_RULE = PluralRule(
    "nplurals=2; plural=(n != 1);", [[1], [count for count in _SAMPLE_COUNTS if count != 1]]
)


def find_plural_rule(language_tag: str) -> PluralRule | None:
    """Return the CLDR rule of the language, if it has one."""
    language, *subtags = (normalize_language_tag(language_tag) or "").split("-")
    language = resolve_language_alias(language).partition("_")[0]
    if not (rule := PLURALS.get("_".join([language, *subtags[-1:]])) or PLURALS.get(language)):
        return None
    return PluralRule.from_text(f"nplurals={rule[0]}; plural={rule[1]};")


def select_plural_source(
    singular: str, plural: str, counts: list[int], syntaxes: Collection[str]
) -> tuple[str, int | None]:
    """Return the source of the form that `counts` select, and a count that is typical of it.

    That is `singular` only if it is right for all `counts`: "One dog" is not if they include 21.
    """
    if 1 in counts[:2] and 2 not in counts[:3]:
        singular_items, plural_items = _find_placeholders(singular), _find_placeholders(plural)
        if singular_items == plural_items:
            return singular, 1
        if counts == [1] and singular_items.named <= plural_items.named:
            positional = plural_items.positional
            if _FIXED_ARITY_SYNTAXES.isdisjoint(syntaxes):
                positional = positional[: len(singular_items.positional)]
            if singular_items.positional == positional:
                return singular, 1
    return plural, next((count for count in counts if count > 1), next(iter(counts), None))


class _Placeholders(NamedTuple):
    named: set[str]
    positional: list[str]


def _find_placeholders(text: str) -> _Placeholders:
    items = [item for item in _PLACEHOLDER.findall(text) if item != "%%"]
    named = set(filter(_NAMED_PLACEHOLDER.match, items))
    return _Placeholders(named, [item for item in items if item not in named])
