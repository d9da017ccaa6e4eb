"""Numbers with a magnitude word, between languages that count in thousands and in ten thousands.

`1.2 million` is `120万`, so a translation that copied the digits would change the value.
"""

from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

import regex
from babel import Locale
from babel.numbers import format_compact_decimal

from boustro.protection.numbers.formats import NumberFormat, Numeral
from boustro.protection.spans import NUMBER, ProtectedSpan

_MYRIAD_EXPONENTS = {"万": 4, "萬": 4, "만": 4, "亿": 8, "億": 8, "억": 8, "万亿": 12}
_MYRIAD_LANGUAGES = ("zh", "ja", "ko", "yue")
_MIN_COMPACT_VALUE = 10**6  # a smaller value is written in full

_NUMERAL = r"(?P<numeral>\d[\d.,．，]{0,11}+(?<=\d))"
_PREFIX = r"(?P<prefix>[-−+]?(?:[A-Z]{0,3}\p{Sc})?)"
# As in 1億2000万5000. 兆 and 조 are left out, because they also mean "mega" and "article".
_MYRIAD_NUMBER = regex.compile(
    rf"{_PREFIX}(?:{_NUMERAL} ?(?P<word>万亿|[万萬만亿億억])){{1,2}}+"
    r"(?P<rest>\d{4})?+(?![\d千百천백多余餘])"
)
_NUMBER_WITH_WORD = regex.compile(rf"{_PREFIX}{_NUMERAL}\p{{Zs}}(?P<word>\p{{L}}+)")
# What precedes the second part of a range or of a larger number, which shares its magnitude.
_CONTINUED_NUMBER = regex.compile(r"(?r)\d\p{Zs}?(?:[-–~～至到兆조]|to|or|and)\p{Zs}?")


def convert_magnitudes(
    text: str, spans: list[ProtectedSpan], source_format: NumberFormat, target_format: NumberFormat
) -> Iterator[ProtectedSpan]:
    """Yield `spans`, with each number extended over its magnitude and rescaled, if the locales differ so."""
    is_myriad_source = source_format.locale.language in _MYRIAD_LANGUAGES
    if is_myriad_source == (target_format.locale.language in _MYRIAD_LANGUAGES):
        yield from spans
        return
    pattern = _MYRIAD_NUMBER if is_myriad_source else _NUMBER_WITH_WORD
    exponents = _MYRIAD_EXPONENTS if is_myriad_source else load_magnitude_exponents(source_format.locale)
    # A match may cover further numbers, but no other span and no part of one.
    blocked_offsets = {
        offset for span in spans for offset in range(span.start + 1, span.end + (span.kind != NUMBER))
    }
    end = 0
    for span in spans:
        if span.start < end:
            continue
        match = pattern.match(text, span.start) if span.kind == NUMBER else None
        if (
            match
            and match.end() not in blocked_offsets
            and not _CONTINUED_NUMBER.match(text, 0, span.start)
            and (value := _compute_value(match, exponents, source_format))
        ):
            end = match.end()
            yield span._replace(end=end, text=match["prefix"] + _format_value(value, target_format))
        else:
            yield span


def _compute_value(
    match: regex.Match[str], exponents: dict[str, int], number_format: NumberFormat
) -> int | None:
    value = Decimal(match.groupdict().get("rest") or 0)
    for numeral_text, word in zip(match.captures("numeral"), match.captures("word"), strict=True):
        numeral = number_format.parse_numeral(numeral_text)
        if not numeral or word.lower() not in exponents:
            return None
        value += Decimal(f"{numeral.integer}.{numeral.fraction}0").scaleb(exponents[word.lower()])
    return int(value) if value == int(value) else None


def _format_value(value: int, number_format: NumberFormat) -> str:
    locale = number_format.locale
    is_compact = locale.language in _MYRIAD_LANGUAGES or (value >= _MIN_COMPACT_VALUE and value % 10**4 == 0)
    if not is_compact:
        return number_format.format_numeral(Numeral(str(value), "", is_grouped=True))
    return format_compact_decimal(value, format_type="long", locale=locale, fraction_digits=len(str(value)))


@lru_cache(64)
def load_magnitude_exponents(locale: Locale) -> dict[str, int]:
    """Map the lowercase words for a thousand, a million and so on to their powers of ten."""
    return {
        match[1].lower(): len(magnitude) - 1
        for length in ("short", "long")
        for patterns in locale.compact_decimal_formats[length].values()
        for magnitude, pattern in patterns.items()
        if (match := regex.fullmatch(r"0\s?(\p{L}{2,})[.']*", pattern.pattern))
    }
