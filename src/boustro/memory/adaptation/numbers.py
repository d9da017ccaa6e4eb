"""Replacing a number in the target of a match, where the words around it stay right."""

import re
from decimal import Decimal

import regex

from boustro.messages.plural_rules import Count, get_plural_category, has_several_plural_forms
from boustro.protection.numbers.conversion import MAX_NUMBER_LENGTH, NUMERAL, convert_numbers
from boustro.protection.numbers.formats import convert_digits_to_ascii, load_number_format
from boustro.protection.numbers.localization import find_number, get_digits
from boustro.protection.span_detection import ProtectionConfig
from boustro.protection.spans import ProtectedSpan
from boustro.text.edits import TextEdit
from boustro.text.scripts import UNSPACED_CHARS

# An unknown language has English plural rules, unless its letters suggest that it has those of any of these.
_COMPLEX_PLURAL_LANGUAGES = ("ru", "cs", "ro", "ar")
_NON_WESTERN_LETTER = regex.compile(rf"(?V1)[\p{{L}}--[\x00-\xffœŒ{UNSPACED_CHARS}\p{{Hangul}}]]")
# These depend on how the number is pronounced: "an 8", "az 5", "2nd", "3'te".
_VARIABLE_ARTICLE = re.compile(r"(?i)\b(?:an?|az) \W?\Z")
_SUFFIX = regex.compile(rf"(?V1)[-'’:]?[\p{{L}}--[{UNSPACED_CHARS}]]|つ")  # つ counts only to 9
_INFLECTED_ARTICLE = re.compile(r"(?i)\b(?:las?|les|alle|[aà]s|à) \Z")  # "a la 1", but "a las 2"
_NEXT_WORD = regex.compile(r"[^\p{L}.,;:!?)]{0,3}\p{L}")


def adapt_number(
    text: str, span: ProtectedSpan, source: str, stored: ProtectedSpan, target: str, config: ProtectionConfig
) -> list[TextEdit] | None:
    """Return edits that turn `stored`, a number of `source`, into `span` of `text` throughout `target`."""
    if max(len(span.text), len(stored.text)) > MAX_NUMBER_LENGTH:
        return None
    if NUMERAL.sub("0", span.text) != NUMERAL.sub("0", stored.text):  # another unit, currency or sign
        return None
    if len(NUMERAL.findall(target)) != len(NUMERAL.findall(source)):  # as in "5 miles (8 km)"
        return None
    old, new = _strip_affixes(stored.text), _strip_affixes(span.text)
    localized_old, localized_new = _localize(source, stored, config), _localize(text, span, config)
    if (get_digits(old), get_digits(new)) != (get_digits(localized_old), get_digits(localized_new)):
        return None  # it is rescaled, as "3 million" is in Chinese
    is_same_category = _is_same_plural_category(old, new, target, config)
    has_unit = stored.text[-1].isalpha() or stored.text[0].isalpha()
    edits = []
    for start, end in find_number(old, target, config.source_lang) or find_number(
        localized_old, target, config.target_lang
    ):
        has_agreement = _NEXT_WORD.match(target, end) or _INFLECTED_ARTICLE.search(
            target, max(0, start - 6), start
        )
        if (
            _VARIABLE_ARTICLE.search(target, max(0, start - 5), start)
            or (not has_unit and _SUFFIX.match(target, end))
            or (not is_same_category and (has_agreement or not _is_label(text, span)))
        ):
            return None
        found = target[start:end]
        replacement = localized_new if found == localized_old else _copy_notation(old, found, new)
        if replacement is None:
            return None
        edits.append(TextEdit(start, end, replacement))
    return edits


def is_plural_form_certain(count: Count, target: str, language: str | None) -> bool:
    """Return whether `target`, which is stored without its plural form, is the form that `count` selects."""
    return count == 1 or all(
        get_plural_category(count, item) == "other" and not has_several_plural_forms(item)
        for item in _list_possible_languages(target, language)
    )


def _strip_affixes(number: str) -> str:
    numerals = list(NUMERAL.finditer(number))
    return number[numerals[0].start() : numerals[-1].end()]


def _localize(text: str, span: ProtectedSpan, config: ProtectionConfig) -> str:
    source_format, target_format = map(load_number_format, (config.source_lang, config.target_lang))
    if source_format and target_format:
        [span] = convert_numbers(text, [span], source_format, target_format)
    return _strip_affixes(span.text)


def _copy_notation(old: str, translated: str, new: str) -> str | None:
    """Write `new` with the digits and separators with which `old` was `translated`, if that shows them."""
    separators, translated_separators = re.findall(r"\D", old), re.findall(r"\D", translated)
    if len(separators) != len(translated_separators) or not set(re.findall(r"\D", new)) <= set(separators):
        return None
    zero = ord(translated[-1]) - int(translated[-1])
    table = dict(zip(separators, translated_separators, strict=True))
    table |= {str(digit): chr(zero + digit) for digit in range(10)}
    return convert_digits_to_ascii(new).translate(str.maketrans(table))


def _is_label(text: str, span: ProtectedSpan) -> bool:
    """Return whether the number counts no word of `text`, as in "Page 1"."""
    return not _NEXT_WORD.match(text, span.end)


def _is_same_plural_category(old: str, new: str, target: str, config: ProtectionConfig) -> bool:
    old_count, new_count = (_parse_count(number, config.source_lang) for number in (old, new))
    if old_count is None or new_count is None:
        return old_count is new_count
    return all(
        get_plural_category(old_count, language) == get_plural_category(new_count, language)
        for language in _list_possible_languages(target, config.target_lang)
    )


def _parse_count(number: str, language: str | None) -> Count | None:
    """Return the value of a number or of the end of a range, or `None` for a time, a date or a version."""
    numerals = NUMERAL.findall(number)
    number_format = load_number_format(language) or load_number_format("en")
    numeral = number_format and number_format.parse_numeral(numerals[-1])
    if not numeral or ":" in number or len(numerals) > 2:
        return None
    return Decimal(f"{numeral.integer}.{numeral.fraction}") if numeral.fraction else int(numeral.integer)


def _list_possible_languages(target: str, language: str | None) -> tuple[str | None, ...]:
    return _COMPLEX_PLURAL_LANGUAGES if not language and _NON_WESTERN_LETTER.search(target) else (language,)
