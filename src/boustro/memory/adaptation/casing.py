"""Giving the target of a match the case pattern of a text."""

import regex

from boustro.protection.names import is_common_word
from boustro.protection.spans import ProtectedSpan
from boustro.text.edits import apply_edits
from boustro.text.source_truecasing import is_title_case
from boustro.text.truecasing import CAPITALIZED, LOWERCASE, UPPERCASE, detect_case

_WORD = regex.compile(r"[\p{L}\p{M}]+")
_GREEK_LETTER = regex.compile(r"\p{Greek}")  # in all caps it loses its accent, which `str.upper` keeps
_DOTTED_I_LANGUAGES = ("tr", "az")
# English words whose capital changes their meaning.
_CAPITONYMS = frozenset(("august", "china", "march", "may", "polish", "turkey"))
# Almost any other German word can be a noun, which keeps its capital.
_GERMAN_FUNCTION_WORD = regex.compile(
    r"D(?:er|ie|as|en|em|es|u)|(?:Ein|Kein|Mein|Dein|Dies)(?:e[mnrs]?)?|E[rs]|Ich|Wir|Nicht|I[mn]|Auf|Mit|Für"
)


def adapt_case(
    text: str, source: str, target: str, target_spans: list[ProtectedSpan], language: str | None
) -> str | None:
    """Return the `target` of `source` for `text`, which differs only in case, or `None` if unsure.

    `target_spans` keep their case.
    """
    has_dotted_i = (language or "").partition("-")[0] in _DOTTED_I_LANGUAGES

    def convert_to_uppercase(part: str) -> str:
        return (part.replace("i", "İ") if has_dotted_i else part).upper()

    case, source_case = detect_case(text), detect_case(source)
    if case == UPPERCASE:
        edits = [(span.start, span.end, span.text) for span in target_spans]
        return None if _GREEK_LETTER.search(target) else apply_edits(target, edits, convert_to_uppercase)
    if source_case == UPPERCASE:
        return target if target.lower() == target.upper() else None
    if not _has_only_positional_capitals(text, source):
        return None
    word = _WORD.search(target)
    if case == source_case or not word or (target_spans and target_spans[0].start <= word.start()):
        return target
    offset: int = word.start()
    initial = target[offset]
    if case == CAPITALIZED and word[0].islower():
        initial = convert_to_uppercase(initial)
    elif case == LOWERCASE and _is_lowercase_word(word[0], language):
        initial = (initial.translate(str.maketrans("İI", "iı")) if has_dotted_i else initial).lower()
    return target[:offset] + initial + target[offset + 1 :]


def _has_only_positional_capitals(text: str, source: str) -> bool:
    """Return whether the two differ only by the capital of the first word, or by Title Case."""
    word_pairs = list(zip(_WORD.findall(text), _WORD.findall(source), strict=False))
    indices = [index for index, (word, other) in enumerate(word_pairs) if word != other]
    if not all(word.islower() or word.istitle() for index in indices for word in word_pairs[index]):
        return False  # as in "US" and "us"
    if any(word_pairs[index][0].lower() in _CAPITONYMS for index in indices):
        return False
    return indices == [0] or any(
        detect_case(side) == CAPITALIZED and is_title_case(side) for side in (text, source)
    )


def _is_lowercase_word(word: str, language: str | None) -> bool:
    """Return whether the capitalized `word` is known to be neither a name nor a German noun."""
    if (language or "de").partition("-")[0] in ("de", "lb"):
        return bool(_GERMAN_FUNCTION_WORD.fullmatch(word))
    return word.istitle() and word != "I" and bool(is_common_word(word, language))
