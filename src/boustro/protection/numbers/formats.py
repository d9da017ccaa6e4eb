"""Reading and writing numerals with the separators of a locale.

Numerals are converted as strings, so that leading and trailing zeros survive and nothing is rounded.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from babel import Locale, UnknownLocaleError
from icu4py.messageformat import MessageFormat

GROUP_SPACES = " \u00a0\u202f\u2009"
_APOSTROPHES = "'’"
_ASCII_SYMBOLS = str.maketrans("．，", ".,")
_ARABIC_DECIMAL, _ARABIC_GROUP = "٫٬"
_CURRENCY_CODES = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "₹": "INR", "₽": "RUB"}
# The zero of each numbering system that is the default or an alternative in some locale.
_ZERO_BY_NUMBERING_SYSTEM = {
    "arab": "٠",
    "arabext": "۰",
    "beng": "০",
    "deva": "०",
    "khmr": "០",
    "mymr": "၀",
    "thai": "๐",
    "tibt": "༠",
}


class Numeral(NamedTuple):
    """The ASCII digits of an unsigned number."""

    integer: str
    fraction: str
    is_grouped: bool


class NumberFormat(NamedTuple):
    """How a locale writes numbers."""

    locale: Locale
    decimal: str
    group: str
    group_sizes: tuple[int, int]  # of the last group, and of those before it
    native_zero: str | None

    def parse_numeral(self, text: str) -> Numeral | None:
        """Return the digits of `text`, or `None` if its separators are not valid in this locale."""
        text = convert_digits_to_ascii(text).translate(_ASCII_SYMBOLS)
        is_arabic = _ARABIC_DECIMAL in text or _ARABIC_GROUP in text
        integer, separator, fraction = text.partition(_ARABIC_DECIMAL if is_arabic else self.decimal)
        if separator and not fraction.isdecimal():
            return None
        groups = re.split(r"\D", integer)
        if len(groups) > 1:
            symbols = _ARABIC_GROUP if is_arabic else self.group + GROUP_SPACES
            symbols += _APOSTROPHES if self.group in _APOSTROPHES else ""
            separators = set(re.findall(r"\D", integer))
            digits = "".join(groups)
            if len(separators) > 1 or separators.pop() not in symbols or digits[0] == "0":
                return None
            if groups not in (_split_groups(digits, self.group_sizes), _split_groups(digits, (3, 3))):
                return None
        return Numeral("".join(groups) or "0", fraction, len(groups) > 1)

    def format_numeral(self, numeral: Numeral) -> str:
        groups = _split_groups(numeral.integer, self.group_sizes) if numeral.is_grouped else [numeral.integer]
        return self.group.join(groups) + (self.decimal + numeral.fraction if numeral.fraction else "")

    def convert_to_native_digits(self, text: str) -> str:
        """Return `text`, which is in this format, with the locale's own digits if it has any."""
        if not self.native_zero:
            return text
        table = {ord("0") + digit: ord(self.native_zero) + digit for digit in range(10)}
        if self.native_zero in "٠۰":
            table |= {ord(self.decimal): ord(_ARABIC_DECIMAL), ord(self.group): ord(_ARABIC_GROUP)}
        return text.translate(table)

    def spell_digit(self, digit: str) -> str:
        return _spell_number(int(digit), self.locale.language)

    def list_currency_words(self, symbol: str) -> list[str]:
        """Return the name of a common currency and each long word of it, as in US-Dollar and Dollar."""
        name = self.locale.currencies.get(_CURRENCY_CODES.get(symbol, ""))
        return [name, *re.findall(r"\w{4,}", name)] if name else []

    def format_amount(self, number: str, currency: str) -> str:
        """Put the `currency` symbol on this locale's side of `number`."""
        pattern = self.locale.currency_formats["standard"]
        affix = pattern.prefix[0] if "¤" in pattern.prefix[0] else pattern.suffix[0]
        space = " " if any(map(str.isspace, affix)) else ""
        return currency + space + number if "¤" in pattern.prefix[0] else number + space + currency


@lru_cache(256)
def load_number_format(language: str | None) -> NumberFormat | None:
    """Return the format for a BCP 47 tag, or for its language if CLDR lacks the variety."""
    if not language:
        return None
    tag = language.replace("_", "-")
    try:
        locale = Locale.parse(tag, sep="-")
    except (ValueError, UnknownLocaleError):
        return load_number_format(tag.rpartition("-")[0])
    symbols = locale.number_symbols["latn"]
    native_system = locale.other_numbering_systems.get("native", locale.default_numbering_system)
    return NumberFormat(
        locale,
        symbols["decimal"],
        symbols["group"],
        locale.decimal_formats[None].grouping,
        _ZERO_BY_NUMBERING_SYSTEM.get(native_system),
    )


@lru_cache(1024)
def _spell_number(value: int, language: str) -> str:
    return MessageFormat("{value,spellout}", language).format({"value": value})


def convert_digits_to_ascii(text: str) -> str:
    return text if text.isascii() else re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)


def _split_groups(digits: str, sizes: tuple[int, int]) -> list[str]:
    last_size, size = sizes
    head = digits[:-last_size]
    groups = [head[max(0, end - size) : end] for end in range(len(head), 0, -size)]
    return [*reversed(groups), digits[-last_size:]]
