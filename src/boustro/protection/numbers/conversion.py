"""Converting the quantities of a text from the source locale to the target locale."""

from collections.abc import Iterator
from itertools import groupby, pairwise

import regex

from boustro.protection.numbers.context import (
    is_currency_code,
    is_identifier,
    precedes_magnitude,
)
from boustro.protection.numbers.formats import (
    GROUP_SPACES,
    NumberFormat,
)
from boustro.protection.numbers.magnitudes import convert_magnitudes
from boustro.protection.spans import LITERAL, NUMBER, ProtectedSpan

CURRENCY_PATTERN = r"(?:(?<!\p{L})[A-Z]{1,3})?\p{Sc}"  # as in R$
_MAX_SIGNED_DIGITS = 7  # after a plus sign, in groups; a longer number is a phone number
MAX_NUMBER_LENGTH = 200  # characters; a longer span is data

NUMERAL = regex.compile(rf"(?:(?<![^\s(+\-−±\p{{Sc}}])\.)?\d++(?:[.,'’٫٬．，{GROUP_SPACES}]\d++)*+")
# One or more numerals with their signs, currencies and units, as in `$1.5-$2.5`, `2.5x3.5` and `1.5e-3`.
_QUANTITY = regex.compile(
    rf"""
    (?: (?P<code>[A-Z]{{3}}) | [-−+±%]? (?:{CURRENCY_PATTERN}\p{{Zs}}?)? ) (?P<numeral>{NUMERAL.pattern})
    (?: (?: (?:\p{{Zs}}?[\p{{Sc}}%‰°] | [a-zA-Z]{{1,3}})? [-–~/*+=:] | [xXeE] ) [-+]? \p{{Sc}}?
        (?P<numeral>{NUMERAL.pattern}) )*+
    (?: \p{{Zs}}?[\p{{Sc}}%‰٪] | °?[A-Za-z]{{0,3}} )
    """,
    regex.VERBOSE,
)
AMOUNT = regex.compile(
    rf"""
    (?P<sign>[-−+±]?) (?: (?P<currency>{CURRENCY_PATTERN}) \p{{Zs}}? (?P<number>[\d.](?:.*\d)?)
                        | (?P<number>[\d.](?:.*\d)?) \p{{Zs}}? (?P<currency>\p{{Sc}}) )
    """,
    regex.VERBOSE,
)


def convert_numbers(
    text: str, spans: list[ProtectedSpan], source_format: NumberFormat, target_format: NumberFormat
) -> list[ProtectedSpan]:
    """Return `spans`, with one span for each quantity, whose text is in `target_format`."""
    spans = list(_merge_digit_groups(text, spans, source_format))
    spans = list(_convert_quantities(text, spans, source_format, target_format))
    return list(convert_magnitudes(text, spans, source_format, target_format))


def is_compound_number(span: ProtectedSpan) -> bool:
    """Return whether `span` is a literal that was merged from numbers, as in `1.5%-2.5%`."""
    return span.kind == LITERAL and not span.is_positional and bool(_QUANTITY.fullmatch(span.text))


def _merge_digit_groups(
    text: str, spans: list[ProtectedSpan], number_format: NumberFormat
) -> Iterator[ProtectedSpan]:
    """Merge each series of numbers that is one number with spaces between its groups, as in `1 234,5`."""
    series_starts = [0]
    for index, (left, right) in enumerate(pairwise(spans), 1):
        is_adjacent = left.kind == right.kind == NUMBER and text[left.end : right.start] == " "
        continues = is_adjacent and left.text[-1].isdecimal() and right.text[0].isdecimal()
        series_starts.append(series_starts[-1] if continues else index)
    for _, items in groupby(zip(series_starts, spans, strict=True), key=lambda item: item[0]):
        series = [span for _, span in items]
        start, end = series[0].start, series[-1].end
        if (
            len(series) > 1
            # Where spaces are unusual, as in English, `5 100-gram bars` has two numbers.
            and (number_format.decimal == "," or series[1].text[0] == "0")
            and all(map(number_format.parse_numeral, NUMERAL.findall(text, start, end)))
        ):
            yield ProtectedSpan(start, end, NUMBER, text[start:end])
        else:
            yield from series


def _convert_quantities(
    text: str, spans: list[ProtectedSpan], source_format: NumberFormat, target_format: NumberFormat
) -> Iterator[ProtectedSpan]:
    """Yield `spans`, with the text of each quantity in `target_format`."""
    identifier = None
    for span in spans:
        is_number = span.kind == NUMBER or is_compound_number(span)
        match = _QUANTITY.fullmatch(span.text) if is_number and len(span.text) <= MAX_NUMBER_LENGTH else None
        if not match or not _is_quantity(text, span, match, source_format, identifier):
            identifier = span if is_number else identifier
            yield span
            continue
        converted = NUMERAL.sub(
            lambda item: _convert_numeral(item[0], source_format, target_format), span.text
        )
        if converted == span.text:
            yield span
            continue
        amount = AMOUNT.fullmatch(converted)
        if (
            amount
            and not regex.search(r"\p{Sc}", amount["number"])
            and not precedes_magnitude(text, span.end, source_format.locale)
        ):
            converted = amount["sign"] + target_format.format_amount(amount["number"], amount["currency"])
        yield span._replace(kind=NUMBER, text=converted)


def _is_quantity(
    text: str,
    span: ProtectedSpan,
    match: regex.Match[str],
    number_format: NumberFormat,
    previous_identifier: ProtectedSpan | None,
) -> bool:
    """Return whether `span`, which is a `match` of `_QUANTITY`, has only numerals that denote amounts."""
    numerals = match.captures("numeral")
    locale = number_format.locale
    if not all(map(number_format.parse_numeral, numerals)):
        return False
    if match["code"]:
        return is_currency_code(match["code"])
    if span.text[0] == "%":  # a format placeholder, except where the percent sign comes first
        return "%" in locale.percent_formats[None].prefix[0]
    if numerals[0].isdecimal() and (":" in span.text or len(numerals) > 2):  # a time or a date
        return False
    if (
        span.text[0] == "+"
        and " " in numerals[0]
        and sum(map(str.isdecimal, numerals[0])) > _MAX_SIGNED_DIGITS
    ):
        return False
    start, end = span.start + match.starts("numeral")[0], span.start + match.end("numeral")
    if start > span.start and span.text[0] != "+":  # it has a sign or a currency
        return True
    return not is_identifier(text, start, end, locale, previous_identifier)


def _convert_numeral(text: str, source_format: NumberFormat, target_format: NumberFormat) -> str:
    numeral = source_format.parse_numeral(text)
    assert numeral is not None
    if (source_format.decimal, source_format.group) == (target_format.decimal, target_format.group) and (
        text.isascii() and source_format.group_sizes == target_format.group_sizes
    ):
        return text
    return target_format.format_numeral(numeral)
