"""Numbers: their pattern, and their forms in the source and target locales."""

import re
from collections import defaultdict
from collections.abc import Callable
from difflib import SequenceMatcher

import regex
from babel.core import get_global

from boustro.protection.numbers.context import (
    UNIT_SYMBOL_PATTERN,
    precedes_magnitude,
)
from boustro.protection.numbers.conversion import (
    AMOUNT,
    CURRENCY_PATTERN,
    MAX_NUMBER_LENGTH,
    NUMERAL,
    convert_numbers,
    is_compound_number,
)
from boustro.protection.numbers.formats import (
    NumberFormat,
    convert_digits_to_ascii,
    load_number_format,
)
from boustro.protection.spans import NUMBER, ProtectedSpan
from boustro.text.edits import CharRange
from boustro.text.scripts import UNSPACED_CHARS

_DIGIT_GROUP = r"['’\u00a0\u202f\u2009]\d{3}(?!\d)"
NUMBER_PATTERN = rf"""
    (?: (?<![\p{{L}}\p{{N}}]) [A-Za-z]{{1,20}}
      | (?:(?<![^\s(])[-−+±])? (?:{CURRENCY_PATTERN}\p{{Zs}}?)? (?:(?<![^\s(+\-\p{{Sc}}])\.)? )
    \d++ (?: [.,:/\-–٫٬]\d++ | {_DIGIT_GROUP} | [．，][０-９]++ )* [¼-¾⅐-⅞]?
    (?: \p{{Zs}}? [\p{{Sc}}%‰٪] (?![\w(]) | (?!(?:st|nd|rd|th|s|e|er)\b) °?[A-Za-z]{{1,3}}\b | [%°] )?  # unit
"""
_MIN_VISIBLE_COUNT = 50  # occurrences in the training sources
_SPELLED_DIGITS = frozenset("23456789")  # the word for 1 is often an article
_MIN_GARBLED_DIGITS = 3
_MIN_GARBLED_SIMILARITY = 0.7

_ORDINAL_SUFFIX = re.compile(r"(?:st|nd|rd|th|s|e|er)\b|[ºª]")
_SPACED_SYMBOL = regex.compile(r"(?<=\d)\p{Zs}?(?=[%‰]$)")
_UNIT_SYMBOL = regex.compile(rf"\p{{Zs}} {UNIT_SYMBOL_PATTERN} (?![\w'’\-/]|\.\w)", regex.VERBOSE)
_NEXT_WORD = regex.compile(rf"\p{{Zs}}?(?:[{UNSPACED_CHARS}]|[\p{{L}}\p{{M}}]+)")
_NUMBER = regex.compile(NUMBER_PATTERN, regex.VERBOSE)


def localize_numbers(
    text: str,
    spans: list[ProtectedSpan],
    source_lang: str | None,
    target_lang: str | None,
    copies_placeholders: bool,
    get_source_count: Callable[[str], int] | None = None,
) -> list[ProtectedSpan]:
    """Return `spans`, with the text that the model sees and the text that the output gets for each number.

    A model that `copies_placeholders` sees only the integers that it can spell, so that the words around
    them agree: single digits, ordinals, and those that `get_source_count` shows to be frequent. Any other
    model sees all numbers, and may use the separators of either locale, which unmasking corrects.
    """
    if not any(span.kind == NUMBER or span.model_text or is_compound_number(span) for span in spans):
        return spans
    source_format, target_format = load_number_format(source_lang), load_number_format(target_lang)
    if source_format and target_format:
        spans = convert_numbers(text, spans, source_format, target_format)
    else:
        source_format = target_format = None
    texts_by_digits = defaultdict(set)
    for span in spans:
        if span.kind == NUMBER:
            texts_by_digits[get_digits(span.text)].add(span.text)
    lowercase_text = text.lower()

    def get_spelled_form(digits: str) -> str:
        """Return the target's word for a single digit, unless the source has that word too."""
        if not source_format or not target_format or digits not in _SPELLED_DIGITS:
            return ""
        return (
            "" if source_format.spell_digit(digits) in lowercase_text else target_format.spell_digit(digits)
        )

    localized = []
    for span, limit in zip(spans, [*(span.start for span in spans[1:]), len(text)], strict=True):
        source_text = text[span.start : span.end]
        if span.kind != NUMBER:  # it may be a plural's argument, for which the model sees a sample count
            localized.append(span._replace(spelled_form=get_spelled_form(span.model_text)))
            continue
        if copies_placeholders:
            unit = _UNIT_SYMBOL.match(text, span.end, limit) if _uses_latin_script(target_format) else None
            if unit:
                span = span._replace(end=unit.end(), text=span.text + unit[0])
            is_visible = span.text.isdecimal() and (
                len(span.text) == 1
                or bool(_ORDINAL_SUFFIX.match(text, span.end))
                or bool(get_source_count and get_source_count(source_text) >= _MIN_VISIBLE_COUNT)
            )
        else:  # the forms of 1,500 and 1.500 would overlap, and a rescaled number has other digits
            is_visible = span.text == source_text or texts_by_digits[get_digits(source_text)] == {span.text}
        if is_visible:
            has_magnitude = bool(source_format and precedes_magnitude(text, span.end, source_format.locale))
            forms = _list_accepted_forms(source_text, span.text, target_format, has_magnitude)
            span = span._replace(accepted_forms=forms, spelled_form=get_spelled_form(span.text))
        localized.append(span)
    return localized


def get_digits(text: str) -> str:
    return re.sub(r"\D", "", convert_digits_to_ascii(text))


def _uses_latin_script(number_format: NumberFormat | None) -> bool:
    if not number_format:
        return False
    locale = number_format.locale
    return "Latn" in (locale.script or get_global("likely_subtags").get(locale.language, ""))


def _list_accepted_forms(
    source_text: str, target_text: str, target_format: NumberFormat | None, has_magnitude: bool
) -> tuple[str, ...]:
    """Return the ways in which a model may write a number, `target_text` first."""
    if not target_format:
        return (target_text,)
    forms = [target_text, source_text]
    if target_text != source_text:
        forms += (re.sub(r"(?<=\d)[.,](?=\d)", separator, source_text) for separator in ".,")
        forms += (target_text.replace(target_format.group, separator) for separator in ("", " "))
    else:
        forms += (convert_digits_to_ascii(target_text), target_format.convert_to_native_digits(target_text))
    for form in forms.copy():
        if amount := AMOUNT.fullmatch(form):
            sign, number, currency = amount.group("sign", "number", "currency")
            forms += (f"{sign}{currency}{number}", f"{sign}{number} {currency}")
            if has_magnitude:  # the currency may follow the magnitude, as in `1,2 Millionen Dollar`
                forms.append(sign + number)
            elif number in target_text:
                forms += (f"{sign}{number} {word}" for word in target_format.list_currency_words(currency))
        else:
            forms += (_SPACED_SYMBOL.sub(space, form) for space in ("", " "))
    return tuple(dict.fromkeys(forms))


def _find_word(word: str, text: str) -> list[re.Match[str]]:
    return list(re.finditer(rf"(?i)(?<![\w-]){re.escape(word)}(?![\w-])", text)) if word else []


def get_output_number(span: ProtectedSpan, source_text: str, generated: str) -> str:
    """Return the output for a visible number, given the accepted form that the model has `generated`."""
    if span.text == source_text:
        return generated
    amount = AMOUNT.fullmatch(span.text)
    if not amount or amount["currency"] in generated:
        return span.text
    currency_word = generated[max(match.end() for match in NUMERAL.finditer(generated)) :]
    return f"{amount['sign']}{amount['number']}{currency_word}"


def find_garbled_numbers(number: ProtectedSpan, source: str, output: str) -> list[CharRange]:
    """Find the numbers of `output` that resemble `number`, such as 2345 for 2.345, and that `source` lacks.

    A short one counts only as a repetition next to a number, as in `25 5`. The number's word counts too.
    """
    digits = get_digits(number.model_text or number.text)
    source_numerals = set(NUMERAL.findall(source))
    ranges = [match.span() for match in _find_word(number.spelled_form, output)]
    for match in _NUMBER.finditer(output):
        other = get_digits(match[0])
        if len(match[0]) > MAX_NUMBER_LENGTH or source_numerals.issuperset(NUMERAL.findall(match[0])):
            continue
        if min(len(digits), len(other)) >= _MIN_GARBLED_DIGITS:
            is_garbled = SequenceMatcher(None, digits, other).ratio() >= _MIN_GARBLED_SIMILARITY
        else:
            neighbors = output[max(0, match.start() - 2) : match.start()], output[match.end() :][1::-1]
            is_repetition = other in digits and any(re.fullmatch(r"\d ", item) for item in neighbors)
            is_garbled = is_repetition or other == digits
        if is_garbled:
            ranges.append(match.span())
    return ranges


def get_number_pattern(span: ProtectedSpan, text: str) -> str | None:
    """Return a number with its digits zeroed plus the next word, as in `00月`, or `None` for other spans.

    These patterns are saved in boustro.json.
    """
    next_word = _NEXT_WORD.match(text, span.end) if span.kind == NUMBER else None
    return re.sub(r"\d", "0", span.text) + next_word[0].lower() if next_word else None


def find_number(number: str, text: str, language: str | None = None) -> list[CharRange]:
    """Find `number` with any locale's digits, separators and position of a currency or percent sign.

    A group separator may be missing, but not the decimal separator of `language`, which is that of `number`.
    """
    number = convert_digits_to_ascii(number)
    text = convert_digits_to_ascii(text)
    if number[0].isalpha():  # an identifier such as v2.1
        pattern = re.escape(number)
    elif all(symbol in text for symbol in regex.findall(r"[\p{Sc}%‰]", number)):
        pattern = _build_localized_number_regex(regex.sub(r"[\p{Sc}%‰\s]", "", number), language)
    else:
        return []
    return [match.span() for match in re.finditer(rf"(?<!\d)(?<!\d[.,]){pattern}(?![.,]?\d)", text)]


def _build_localized_number_regex(number: str, language: str | None) -> str:
    """Allow other thousands and decimal separators, unless short inner groups show a version or a date."""
    sign, *parts, unit = re.split(r"(\d+)", number)  # `parts` alternates digit groups and separators
    is_grouped_by_thousands = all(len(digits) == 3 for digits in parts[2:-1:2])
    number_format = load_number_format(language)
    decimal = number_format.decimal if number_format else None
    pattern = re.escape(sign) + parts[0]
    for separator, digits in zip(parts[1::2], parts[2::2], strict=True):
        if separator in ".," and is_grouped_by_thousands:
            is_group = len(digits) == 3 and separator != decimal and parts[0] != "0"
            pattern += r"[.,'’\s]?" if is_group else "[.,]"
        else:
            pattern += re.escape(separator)
        pattern += digits
    if unit:
        pattern += rf"\s?{re.escape(unit)}(?![a-z])"
    return pattern
