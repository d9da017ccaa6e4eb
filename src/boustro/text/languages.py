"""Language names, codes and tags."""

import re
from functools import cache, lru_cache
from itertools import takewhile

from babel import Locale
from babel.core import get_global

_NON_ENGLISH_LOCALES = ("de", "fr", "es", "it", "pt", "nl", "ru", "zh", "zh_Hant", "ja", "ko")
_CODES_BY_COLLOQUIAL_NAME = {"英文": "en", "汉语": "zh", "漢語": "zh", "日文": "ja"}
_MAX_NAME_LENGTH = 100
_SCRIPTS_BY_MODIFIER = {"latin": "Latn", "latn": "Latn", "cyrillic": "Cyrl", "cyrl": "Cyrl"}  # as in sr@latin
_CHINESE_SCRIPTS_BY_REGION = {"CN": "Hans", "SG": "Hans", "TW": "Hant", "HK": "Hant", "MO": "Hant"}
_SYNONYMOUS_CODES = {"no": "nb"}  # CLDR has no alias, but software uses both for Bokmål


def parse_language_code(name: str) -> str | None:
    """Return the two-letter code for a name like `de`, `deu`, `de-AT`, `Deutsch` or `German (Austria)`."""
    match = re.fullmatch(
        r"(.+?)(?:[-_](?:[a-z]{2,4}|\d{3})){0,2}(?: ?\(.*\))?", name.strip().casefold()[:_MAX_NAME_LENGTH]
    )
    if not match:
        return None
    language = match[1]
    if code := _load_codes_by_english_name().get(language):
        return code
    return _load_codes_by_non_english_name().get(language) if language.isalpha() else None


@lru_cache(1024)
def normalize_language_tag(tag: str) -> str | None:
    """Return the BCP 47 spelling of a declared tag (`pt-BR` for `PT_br`), or `None` if invalid."""
    locale_name = tag.strip().lower().partition("@")[0].partition(".")[0]  # without modifier and encoding
    language, *subtags = re.split("[-_]", locale_name)
    if not re.fullmatch("[a-z]{2,3}", language) or language == "und":
        return None if subtags else parse_language_code(language)
    return "-".join(
        [language, *(subtag.title() if len(subtag) == 4 else subtag.upper() for subtag in subtags)]
    )


def resolve_language_alias(code: str) -> str:
    """Return the locale name that CLDR prefers to `code`: `he` for `iw`, and `sr_Latn` for `sh`."""
    return str(get_global("language_aliases").get(code, code))


def are_conflicting_languages(first_tag: str, second_tag: str) -> bool:
    """Return whether the tags name different languages, or different scripts of one language.

    Regions are ignored, except that they imply the script of Chinese. An unknown tag conflicts with none.
    """
    first, second = _parse_language_and_script(first_tag), _parse_language_and_script(second_tag)
    if not first or not second:
        return False
    return any(left and right and left != right for left, right in zip(first, second, strict=True))


def infer_script_and_region(tag: str) -> tuple[str, str, str] | None:
    """Return the language, script and region of `tag`, with the most likely ones for those that it omits."""
    if not (parsed := _parse_language_and_script(tag)):
        return None
    language, script = parsed
    likely_names = get_global("likely_subtags")
    if not (likely_name := likely_names.get(f"{language}_{script}") or likely_names.get(language)):
        return None
    _, likely_script, likely_region = likely_name.split("_")
    regions = [subtag for subtag in (normalize_language_tag(tag) or "").split("-")[1:] if len(subtag) == 2]
    return language, script or likely_script, next(iter(regions), likely_region)


@lru_cache(1024)
def _parse_language_and_script(tag: str) -> tuple[str, str | None] | None:
    language, *subtags = (normalize_language_tag(tag) or "und").split("-")
    if language in ("und", "mul", "zxx"):
        return None
    language, *implied_subtags = resolve_language_alias(language).split("_")
    scripts = [_SCRIPTS_BY_MODIFIER.get(tag.partition("@")[2].strip().lower())]
    for subtag in [*takewhile(lambda subtag: len(subtag) > 1, subtags), *implied_subtags]:
        if len(subtag) == 4 and subtag.isalpha():
            scripts.append(subtag)
        elif language == "zh":
            scripts.append(_CHINESE_SCRIPTS_BY_REGION.get(subtag))
    return _SYNONYMOUS_CODES.get(language, language), next(filter(None, scripts), None)


@cache
def _load_codes_by_english_name() -> dict[str, str]:
    """Map English language names, the codes themselves and their aliases to two-letter codes."""
    codes_by_name = _load_codes_by_name("en")
    codes = {code: code for code in codes_by_name.values()}
    aliases = {alias: code for alias, code in get_global("language_aliases").items() if code in codes}
    return aliases | codes | codes_by_name


@cache
def _load_codes_by_non_english_name() -> dict[str, str]:
    """Load the names in other locales. This is slow, so it only runs when the English lookup fails."""
    codes_by_name: dict[str, str] = {}
    for locale in _NON_ENGLISH_LOCALES:
        codes_by_name |= _load_codes_by_name(locale)
    return codes_by_name | _CODES_BY_COLLOQUIAL_NAME


def _load_codes_by_name(locale: str) -> dict[str, str]:
    return {name.casefold(): code for code, name in Locale.parse(locale).languages.items() if len(code) == 2}
