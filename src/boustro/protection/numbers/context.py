"""Telling a quantity from an identifier that looks like one, such as a version or a section number."""

import re
from functools import lru_cache

import regex
from babel import Locale
from babel.core import get_global

from boustro.protection.numbers.magnitudes import load_magnitude_exponents
from boustro.protection.spans import ProtectedSpan

# The symbols that are the same in every language with the Latin script.
UNIT_SYMBOL_PATTERN = r"""
    (?: km/h | m/s | [kcmµμn]?m[²³]? | [kmµμ]?g | [mcd][lL] | [kMG]?Hz | [kMG]?Wh? | [km]?V | mAh? | [khM]?Pa
      | ms | dB | kcal | kJ | [kKMGT]i?B | °\ ?[CF] )
"""
_MAX_CONTEXT_LENGTH = 30  # characters

_UNIT = regex.compile(
    rf"""
    [\p{{Zs}}\-]? (?: [\p{{Sc}}%‰٪°×万萬亿億] | (?: {UNIT_SYMBOL_PATTERN} | [hKkLlMstx]
      | [bm]n | ft | lbs? | mi | min | mph | oz | p[tx] | r?em | sec | [kMG]bps ) (?![\w'’]) )
    """,
    regex.VERBOSE,
)
_LABEL = regex.compile(
    r"""
    (?: (?<!\p{L}) (?:
        v\. | ver\. | versi[oó]\p{L}{0,4} | versão | versões | versie | wersj\p{L} | verz\p{L} | sürüm
      | верси\p{L}{1,2} | releases? | rev | revision | build | update | patch | firmware | kernel | api | sdk
      | sec | sect | (?:sub)?sections? | secci[oó]n | seção | sezione | abschnitt | раздел\p{L}? | chapters?
      | chap | ch | kapitel | chapitre | cap[ií]tulo | capitolo | глав\p{L} | articles? | art | artikel
      | art[ií]culo | artigo | clauses? | paragraphs? | para\. | absatz | ziffer | пункт\p{L}? | annex
      | appendix | figures? | figs? | figura | abb | abbildung | tables? | tabelle | tabla | equations? | eq
      | theorem | lemma | exercises? | rules? | steps? | items? | no\. | nr | n[º°]
      | t[eé]l | t[eé]l[eé](?:phone|fono?) | тел | телефон | phone | fax
      | versions?[ ](?:of|up[ ]to) | version(?:added|changed):
      | (?: (?:back)?port | upgrad | downgrad | migrat )(?:e|e[ds]|ing|s)?[ ](?:to|into|from)
      | (?:integrated|merged)[ ]into | (?:in)?compatib(?:le|ility)[ ]with
      | python | java | node | npm | pip | gcc | ubuntu | linux | android | windows
    ) | [§№\#第] | 版本 | バージョン | 버전
      | (?<=\p{L})[\-/@] | (?<=\b\p{Lu})\.(?=\d) | [=~<>]= ) \.? :? \p{Zs}?
    """,
    regex.VERBOSE | regex.IGNORECASE | regex.REVERSE,
)
_IDENTIFIER_SUFFIX = regex.compile(
    r"""
    \.[x*] | \.\p{Zs}?[\p{Ll},] | [a-z] | [節节章版]
  | \p{Zs} (?: [AaPp]\.?[Mm] | o['’]clock | Uhr | release | version | alpha | beta | LTS | 版
      | (?:or|and)[ ](?:newer|older|later|earlier) | series | branch | maintenance | development
      | documentation | features | introduce[sd] ) (?![a-z])
  | ['’]s\b
    """,
    regex.VERBOSE,
)
_PREVIOUS_WORD = regex.compile(r"(?r)(\p{L}[\p{L}\d.]*(?<!\.)[+#]{0,2})\p{Zs}")
_NEXT_WORD = regex.compile(r"[\p{Zs}\-]?(\p{L}+)")
_RANGE_END = re.compile(r" (?:to|or|and|[-–]) \d{1,9}(?:\.\d{1,9})?")
_HEADING_NUMBER = regex.compile(r"(?<=(?:\A|\n)[\s#*\p{Co}]{0,8})[\d.]+\p{Co}*\s\p{Co}*\p{Lu}")
_IP_ADDRESS = re.compile(r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.|$)){4}")
_TIME = re.compile(r"(?:[01]?\d|2[0-3])\.[0-5][05]")
# A time or a version after a temporal preposition, unless a plural noun follows.
_POINT_IN_TIME = regex.compile(
    rf"""
    (?: (?<=\b[Aa]t[ ]) {_TIME.pattern}
      | (?<=\b(?i:in|since|before|after|until|prior[ ]to|as[ ]of|starting[ ]with
                  |(?:old|new|earli|lat)er[ ]than)[ ])
        [1-9]\d? \. \d\d?
    ) (?! \d | [ ]\p{{Ll}}{{3,}}(?<![isu])s\b )
    """,
    regex.VERBOSE,
)
_ENUMERATION_GAP = regex.compile(r"[,;]?\p{Zs}(?:(?:and|or|to|through|vs\.?|und|oder|bis|[yoe&\-–])\p{Zs})?")
# Words that precede a quantity, and are capitalized at the start of a sentence or as a label.
_COMMON_WORD = re.compile(
    "a|about|above|add|after|all|almost|amount|an|and|another|approximately|around|at|average|balance|below|"
    "between|but|by|cost|enter|every|exactly|for|from|height|in|just|length|mean|multiply|nearly|of|only|"
    "over|pay|price|rate|rating|roughly|rs|score|some|subtotal|subtract|sum|take|tax|that|the|then|these|"
    "depth|distance|gpa|ph|ratio|size|speed|temperature|volume|"
    "this|to|total|under|use|value|weight|width|with|within",
    re.IGNORECASE,
)


def is_identifier(text: str, start: int, end: int, locale: Locale, previous: ProtectedSpan | None) -> bool:
    """Return whether the numerals in `text[start:end]` identify something, and so keep their separators.

    `previous` is the last identifier before them, as in `3.12 and 3.13`.
    """
    number = text[start:end]
    if "," in number or _has_unit(text, end, locale):
        return False
    context_start = max(0, start - _MAX_CONTEXT_LENGTH)
    if (
        _LABEL.match(text, context_start, start)
        or (previous and _ENUMERATION_GAP.fullmatch(text, previous.end, start))
        or _IP_ADDRESS.fullmatch(number)
    ):
        return True
    # Weak evidence does not suffice for three digits after a separator, which could be misread by 1000.
    if not re.match(r"\d+\.\d\d?(?!\d)", number):
        return False
    if (
        _IDENTIFIER_SUFFIX.match(text, end)
        or _HEADING_NUMBER.match(text, start)
        or _POINT_IN_TIME.match(text, start)
    ):
        return True
    if previous and previous.text.startswith(number[: number.index(".") + 1]):  # the same major version
        return True
    if previous and _TIME.match(previous.text) and _TIME.fullmatch(number):
        return True
    previous_word = _PREVIOUS_WORD.match(text, context_start, start)
    return previous_word is not None and _is_product_name(previous_word[1])


def precedes_magnitude(text: str, end: int, locale: Locale) -> bool:
    """Return whether a word such as `million` follows the number that ends at `end`."""
    word = _NEXT_WORD.match(text, end)
    return word is not None and word[1].lower() in (*load_magnitude_exponents(locale), "lakh", "crore")


def is_currency_code(word: str) -> bool:
    return word in get_global("all_currencies")


def _is_product_name(word: str) -> bool:
    return word != word.lower() and not _COMMON_WORD.fullmatch(word) and not is_currency_code(word)


def _has_unit(text: str, end: int, locale: Locale) -> bool:
    if range_end := _RANGE_END.match(text, end):  # as in "1.5 to 2.5 hours"
        end = range_end.end()
    if _UNIT.match(text, end) or precedes_magnitude(text, end, locale):
        return True
    word = _NEXT_WORD.match(text, end)
    return word is not None and (word[1].lower() in _load_unit_words(locale) or is_currency_code(word[1]))


@lru_cache(64)
def _load_unit_words(locale: Locale) -> frozenset[str]:
    names = (by_length.get("long") for by_length in locale.unit_display_names.values())
    currencies = (locale.currencies.get(code) for code in ("USD", "EUR", "GBP", "CHF", "INR", "JPY"))
    words = {name.split()[0].lower() for name in names if name}
    words = {word for word in words if len(word) > 2}  # CLDR has a unit "to", and names that start with "of"
    words |= {f"{name.split()[-1].lower()}s" for name in currencies if name}
    return frozenset((*words, "times", "per"))
