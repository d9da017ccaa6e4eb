"""Mapping the variants of a plural to the target language's CLDR categories."""

import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from babel.numbers import format_decimal
from babel.plural import PluralRule
from icu4py.messageformat import MessageFormat

from boustro.messages.syntax_tree import Pattern, Placeholder, Selection, list_markers, walk_nodes

type Count = int | Decimal

PLURAL_CATEGORIES = ("zero", "one", "two", "few", "many", "other")
# In order of preference as a sample. These reach every category of every locale.
_COUNTS: tuple[Count, ...] = (5, *range(2, 5), *range(6, 200), 0, 1, 1000, 1_000_000, Decimal("2.5"))
_EXACT_KEY = re.compile(r"=?(-?\d+(?:\.\d+)?)")


class LanguagePair(NamedTuple):
    source: str | None
    target: str | None


class VariantPlan(NamedTuple):
    """A variant of the translation, and the source variant to translate for it."""

    key: str
    source_key: str
    sample_text: str = ""


def parse_exact_key(key: str) -> Decimal | None:
    """Return the number of a key such as ICU's `=0` or Fluent's `0`, or `None` for another key."""
    match = _EXACT_KEY.fullmatch(key)
    return Decimal(match[1]) if match else None


def select_key(selection: Selection, value: Count, source_lang: str | None) -> str:
    """Return the key that `value` selects in the source. An unknown language has English rules."""
    keys = [variant.key for variant in selection.variants]
    rule = _get_rule(_load_locale(source_lang) or Locale("en"), selection.selector.kind)
    category = rule(value - selection.selector.offset)
    fallback_key = category if category in keys else selection.default_key
    return next((key for key in keys if parse_exact_key(key) == value), fallback_key)


def plan_variants(selection: Selection, languages: LanguagePair) -> list[VariantPlan]:
    """Return the variants that the translation of `selection` needs: its exact keys, then the categories."""
    keys = [variant.key for variant in selection.variants]
    _, kind, offset = selection.selector
    if not selection.selector.is_plural:
        return [VariantPlan(key, key) for key in keys]
    values = {key: value - offset for key in keys if (value := parse_exact_key(key)) is not None}
    target_locale = _load_locale(languages.target)
    if not target_locale or selection.default_key not in PLURAL_CATEGORIES:
        counts_by_category = _group_counts(_load_locale(languages.source) or Locale("en"), kind)
        samples = {category: counts[0] for category, counts in counts_by_category.items()} | values
        return [VariantPlan(key, key, _format_count(samples.get(key), target_locale)) for key in keys]
    plans = [
        VariantPlan(key, key, _format_count(values.get(key), target_locale))
        for key in keys
        if key not in PLURAL_CATEGORIES
    ]
    exact_counts = set(values.values())
    for category, counts in _group_counts(target_locale, kind).items():
        reachable_counts = [count for count in counts if count not in exact_counts] or counts[:1]
        source_key, count = _choose_source(selection, category, reachable_counts, languages.source)
        plans.append(VariantPlan(category, source_key, _format_count(count, target_locale)))
    return plans


def get_plural_category(count: Count, language: str | None) -> str:
    """Return the cardinal category of `count`. An unknown language has English rules."""
    return (_load_locale(language) or Locale("en")).plural_form(count)


def has_several_plural_forms(language: str | None) -> bool:
    """Return whether `language` has a category besides "one" and "other" for everyday counts."""
    return any(get_plural_category(count, language) not in ("one", "other") for count in range(6))


def format_ordinal(digits: str, language: str | None) -> str | None:
    """Return an ordinal such as "5." or "5e", or `None` if `language` is unknown or has other digits."""
    locale = _load_locale(language)
    ordinal = MessageFormat("{n, ordinal}", str(locale)).format({"n": int(digits)}) if locale else ""
    return ordinal if digits in ordinal else None


def _choose_source(
    selection: Selection, category: str, counts: list[Count], source_lang: str | None
) -> tuple[str, Count]:
    """Return the source key and the sample count for a target `category`, which selects `counts`."""
    name, kind, offset = selection.selector
    patterns = selection.patterns_by_key
    key = select_key(selection, counts[0] + offset, source_lang)
    if not source_lang and kind == "cardinal" and category in patterns:
        key = category
    # "A dog" cannot stand for 21 dogs. The default variant is right for any count.
    other_count = next((count for count in counts[1:] if count == int(count)), None)
    if other_count is None or key == selection.default_key or _shows_argument(patterns[key], name):
        return key, counts[0]
    # The count may also be displayed by another argument, or by a code of the format.
    other_key = select_key(selection, other_count + offset, source_lang)
    if _count_placeholders(patterns[other_key]) > _count_placeholders(patterns[key]) or _shows_argument(
        patterns[other_key], name
    ):
        return other_key, other_count
    return key, counts[0]


def _count_placeholders(pattern: Pattern) -> int:
    return sum(isinstance(node, Placeholder) + len(list_markers(node)) for node in walk_nodes(pattern))


def _shows_argument(pattern: Pattern, name: str) -> bool:
    return any(isinstance(node, Placeholder) and node.name == name for node in walk_nodes(pattern))


def _format_count(count: Count | None, locale: Locale | None) -> str:
    if count is None or not 0 <= count <= 1_000_000:
        return ""
    return str(int(count)) if count == int(count) else format_decimal(count, locale=locale or "en")


@lru_cache(256)
def _load_locale(language: str | None) -> Locale | None:
    if not language:
        return None
    for identifier in (language.replace("-", "_"), re.split("[-_]", language)[0]):
        try:
            return Locale.parse(identifier)
        except (UnknownLocaleError, ValueError):
            continue
    return None


def _get_rule(locale: Locale, kind: str) -> PluralRule:
    return locale.ordinal_form if kind == "ordinal" else locale.plural_form


@lru_cache(256)
def _group_counts(locale: Locale, kind: str) -> Mapping[str, list[Count]]:
    """Return the counts that select each category of `locale`, with the most typical one first."""
    rule = _get_rule(locale, kind)
    counts_by_category: dict[str, list[Count]] = {category: [] for category in PLURAL_CATEGORIES}
    for count in _COUNTS:
        counts = counts_by_category[category := rule(count)]
        counts.insert(0 if (count, category) == (1, "one") else len(counts), count)
    return {category: counts for category, counts in counts_by_category.items() if counts}
