"""LibreTranslate's language codes, and language detection.

The server compares languages by LibreTranslate's short codes, such as `zt`, and reports its long ones, such
as `zh-Hant`.
"""

from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any

from babel import Locale

from boustro.text.languages import normalize_language_tag, parse_language_code

_LONG_CODES = {"zh": "zh-Hans", "zt": "zh-Hant", "pb": "pt-BR"}
_DISPLAY_NAMES = {"zt": "Chinese (traditional)", "pb": "Portuguese (Brazil)"}
_BASE_LANGUAGES = {"zt": "zh", "pb": "pt", "yue": "zh", "wuu": "zh", "no": "nb"}
_TRADITIONAL_CHINESE_SUBTAGS = {"hant", "tw", "hk", "mo"}
_NO_LINGUISTIC_CONTENT = "zxx"
_MAX_LANGUAGE_LENGTH = 40  # bounds the size of the cache keys
_DETECTION_SAMPLE_CHARACTERS = 2000
# An unexpected language is reported only if it is this many times more probable than every expected one. At
# 100, under 1% of single English words are misdetected, and 75% of short French lines are detected.
_UNEXPECTED_LANGUAGE_ODDS = 100


def normalize_language(language: str) -> str:
    """Return the short code of a language tag or name: `de` for `DE-at` or `German`, `zt` for `zh-Hant`."""
    return _compute_short_code(language[:_MAX_LANGUAGE_LENGTH].strip())


@lru_cache(256)
def _compute_short_code(language: str) -> str:
    primary_subtag, *subtags = (normalize_language_tag(language) or language).lower().split("-")
    code = parse_language_code(primary_subtag) or primary_subtag
    if code == "zh" and "hans" not in subtags and _TRADITIONAL_CHINESE_SUBTAGS & set(subtags):
        return "zt"
    return "pb" if code == "pt" and "br" in subtags else code


def get_base_language(code: str) -> str:
    """Return the language of which `code` is a regional or script variant, or else `code`."""
    return _BASE_LANGUAGES.get(code, code)


def get_long_code(code: str) -> str:
    return _LONG_CODES.get(code, code)


def get_language_name(code: str) -> str:
    return _DISPLAY_NAMES.get(code) or str(Locale("en").languages.get(code, code))


@cache
def load_language_detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def detect_languages(text: str, expected_codes: Collection[str]) -> list[tuple[str, float]]:
    """Return (code, confidence from 0 to 100) pairs, most probable first.

    Only `expected_codes` are ranked, unless another language is far more probable.
    """
    sample = text[:_DETECTION_SAMPLE_CHARACTERS]
    if not any(map(str.isalpha, sample)):
        return [(next(iter(expected_codes), "en"), 0.0)]
    all_probabilities: dict[str, float] = {}
    for language, probability in load_language_detector().rank(sample):
        if language != _NO_LINGUISTIC_CONTENT:
            code = get_base_language(language)
            all_probabilities[code] = all_probabilities.get(code, 0) + probability
    probabilities = {code: all_probabilities.get(get_base_language(code), 0) for code in expected_codes}
    best_probability = max(all_probabilities.values())
    if not probabilities or best_probability > _UNEXPECTED_LANGUAGE_ODDS * max(probabilities.values()):
        probabilities = all_probabilities
    total = sum(probabilities.values()) or 1
    ranked_codes = sorted(probabilities, key=lambda code: -probabilities[code])
    return [(code, round(100 * probabilities[code] / total, 1)) for code in ranked_codes]
