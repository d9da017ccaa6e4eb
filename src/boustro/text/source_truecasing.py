"""Truecasing a source for a model: all-caps sentences, emphasized words and Title Case headings.

Each word gets the case in which it has the fewest tokens, which is the case that the model knows best.
"""

from collections.abc import Callable, Iterable

import regex

from boustro.text.truecasing import CAPITALIZED, apply_case

type TokenCounter = Callable[[str], int]
type TranslationLookup = Callable[[str], Iterable[str]]  # in lowercase, the most frequent first

# Abbreviations and keywords that are also words in lowercase.
ACRONYMS = frozenset({
    "AD", "AI", "AIDS", "AM", "CD", "DELETE", "DJ", "EU", "FALSE", "GET", "ID", "IT", "LA", "LED", "NULL",
    "OK", "OS", "PATCH", "PC", "PIN", "PM", "POST", "RAM", "REST", "SAT", "SELECT", "SOAP", "TRUE", "TV",
    "UK", "UN", "US", "USA", "WHO", "ZIP",
})  # fmt: skip
# The only pairs of ASCII capitals that are more often emphasis than an abbreviation.
_SHORT_WORDS = frozenset({"BE", "DO", "GO", "HE", "IF", "IS", "ME", "MY", "NO", "SO", "UP", "WE"})
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*(?:['’]\p{L}+)?")
_UPPERCASE_WORD = r"\p{Lu}[\p{Lu}\p{M}]*+(?:['’]\p{Lu}++)?+(?!\w)"
UPPERCASE_RUN = regex.compile(rf"(?<!\w){_UPPERCASE_WORD}(?:(?:,? |-){_UPPERCASE_WORD})*+")
_HAS_UPPERCASE_WORD = regex.compile(r"\p{Lu}\p{Lu}").search
# Any lowercase word that Title Case would capitalize.
_MAJOR_LOWERCASE_WORD = regex.compile(
    r"(?<![\w'’\-])(?!(?:an?|and|as|at|but|by|for|from|in|into|of|on|or|the|to|vs|with)\b)\p{Ll}+\b"
)
_MIN_LETTERS_PER_TOKEN = 3  # of a word that the model knows; an acronym has fewer
_MIN_PHRASE_WORDS = 2  # known words that make a run of capitals a phrase, whose every word is recased


def truecase_fragments(
    fragments: list[str], count_tokens: TokenCounter, get_translations: TranslationLookup | None = None
) -> list[str] | None:
    """Recase the consecutive fragments of a sentence, keeping their lengths.

    In a heading, `get_translations` breaks ties: a word that is usually copied is a name, and stays.
    Returns `None` if nothing changes, as for an abbreviation or a model trained on all-caps text.
    """
    sentence = " ".join(fragments)
    if sentence.isupper():
        recased = [_WORD.sub(lambda word: _choose_case(word[0], count_tokens), item) for item in fragments]
        if fragments[0] or not "".join(fragments).startswith(" "):  # or else a placeholder is the first word
            recased = apply_case(recased, CAPITALIZED)
        return recased if count_tokens(" ".join(recased)) < count_tokens(sentence) else None
    recased = _truecase_emphasis(fragments, count_tokens) or fragments
    if is_title_case(sentence):
        recased = _restore_initial(
            fragments, [_truecase_heading(item, count_tokens, get_translations) for item in recased]
        )
    return None if recased == fragments else recased


def truecase_known_words(fragments: list[str], is_known: Callable[[str], object]) -> list[str] | None:
    """Lowercase the emphasized words that a word-based model knows, so that their capitals are restored."""

    def count_tokens(word: str) -> int:
        return 1 if (word.islower() if is_known(word) else word.isupper()) else 2

    return _truecase_emphasis(fragments, count_tokens)


def _truecase_emphasis(fragments: list[str], count_tokens: TokenCounter) -> list[str] | None:
    """Recase the all-caps words of a sentence that is not in all caps, except for acronyms."""
    sentence = " ".join(fragments)
    if sentence.isupper() or not _HAS_UPPERCASE_WORD(sentence):
        return None
    recased = [UPPERCASE_RUN.sub(lambda run: _truecase_run(run[0], count_tokens), item) for item in fragments]
    return None if recased == fragments else _restore_initial(fragments, recased)


def is_title_case(sentence: str) -> bool:
    return not _MAJOR_LOWERCASE_WORD.search(sentence)


def _choose_case(word: str, count_tokens: TokenCounter) -> str:
    """Return the form of an all-caps `word` with the fewest tokens. A tie goes to lowercase."""
    if word == "I":
        return word
    lowercase = word.replace("İ", "i").lower()
    capitalized = word[0] + lowercase[1:]
    if word.startswith(("I'", "I’")):
        return capitalized
    turkish = word.replace("İ", "i").replace("I", "ı").lower()
    return min(dict.fromkeys((lowercase, word, capitalized, turkish)), key=count_tokens)


def _truecase_run(run: str, count_tokens: TokenCounter) -> str:
    forms = {word: _choose_case(word, count_tokens) for word in _WORD.findall(run)}
    known_words = {
        word
        for word, form in forms.items()
        if (len(word) > 2 or word in _SHORT_WORDS or (len(word) == 2 and not word.isascii()))
        and form != word
        and word not in ACRONYMS
        and count_tokens(form) <= max(1, len(word) // _MIN_LETTERS_PER_TOKEN)
    }

    def recase_word(match: regex.Match[str]) -> str:
        word: str = match[0]
        is_article = len(word) == 1 and match.end() < len(run) and bool(known_words)
        is_in_phrase = len(known_words) >= _MIN_PHRASE_WORDS and (
            count_tokens(forms[word]) < max(2, count_tokens(word))
        )
        return forms[word] if word in known_words or is_article or is_in_phrase else word

    return str(_WORD.sub(recase_word, run))


def _truecase_heading(
    fragment: str, count_tokens: TokenCounter, get_translations: TranslationLookup | None
) -> str:
    def recase_word(match: regex.Match[str]) -> str:
        word: str = match[0]
        if word == "A" and fragment.startswith(" ", match.end()):
            return "a"
        lowercase = word.replace("İ", "i").lower()
        # A period shows a title and a name, as in Mr. Brown.
        is_name = fragment.endswith(". ", 0, match.start()) or fragment.startswith(". ", match.end())
        if is_name or len(word) == 1 or not word[1:].islower():
            return word
        saving = count_tokens(word) - count_tokens(lowercase)
        is_translated = get_translations and next(iter(get_translations(word)), lowercase) != lowercase
        return lowercase if saving > 0 or (saving == 0 and is_translated) else word

    return str(_WORD.sub(recase_word, fragment))


def _restore_initial(fragments: list[str], recased: list[str]) -> list[str]:
    """Give the first word of `recased` back its capital. If it is not in the first fragment, it has none."""
    first_word = _WORD.search(fragments[0])
    if not first_word:
        return recased
    end = first_word.start() + 1
    return [fragments[0][:end] + recased[0][end:], *recased[1:]]
