"""The inflected forms of a term, which may have several words: generating them, and finding them in text."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, product

import regex

from boustro.text.edits import CharRange
from boustro.text.morphology.paradigms import Paradigm
from boustro.text.morphology.word_forms import MAX_WORD_LENGTH, MIN_STEM_LENGTH, Morphology
from boustro.text.scripts import UNSPACED_CHARS
from boustro.text.words import normalize_word

_MAX_FORM_COUNT = 40  # for each grammatical number
_MIN_UNKNOWN_PART_LENGTH = 8  # of the rest of a compound, which may be a compound itself
_MIN_GUESSED_HEAD_LENGTH = 5  # of a term in a compound of an unknown language
_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}\p{{N}}]--[{UNSPACED_CHARS}]]+|[^\s\-‐‑]")
_LINKING_ELEMENTS = ("", "s", "es", "n", "en", "e", "er")
_DERIVATIONAL_AFFIXES = frozenset(
    {"ver", "ent", "zer", "miss", "ung", "ungen", "chen", "lein", "innen", "isch", "lich", "los", "bar"}
    | {"heit", "keit", "schaft", "ern", "ing", "ert"}
)
# The words after one of these do not agree with the head of the term.
_PREPOSITIONS = frozenset(
    {"of", "for", "in", "on", "to", "with", "de", "du", "des", "à", "au", "aux", "en", "pour", "sans", "a"}
    | {"del", "para", "por", "con", "sin", "do", "da", "dos", "das", "em", "com", "di", "della", "per"}
    | {"van", "voor", "для", "с", "на", "в", "из", "z", "na", "dla", "pro"}
)


@lru_cache(1 << 14)
def inflect_term(term: str, morphology: Morphology) -> Paradigm:
    """Return the forms of `term`. Not all combinations of its words' forms agree, so a model must choose."""
    words = term.split(" ")
    paradigms = list(_inflect_words(words, morphology))
    singular = [
        dict.fromkeys((word, *paradigm.singular)) for word, paradigm in zip(words, paradigms, strict=True)
    ]
    plural = [paradigm.plural or (word,) for word, paradigm in zip(words, paradigms, strict=True)]
    singular_forms, plural_forms = (
        tuple(map(" ".join, islice(product(*forms), _MAX_FORM_COUNT))) for forms in (singular, plural)
    )
    return Paradigm(singular_forms[1:], plural_forms if any(item.plural for item in paradigms) else ())


def _inflect_words(words: list[str], morphology: Morphology) -> Iterator[Paradigm]:
    """Yield the forms of each word. Only the head noun and the words that agree with it have any."""
    end = next(
        (i for i, word in enumerate(words) if i and (word in _PREPOSITIONS or word[:2] in ("d'", "d’"))),
        len(words),
    )
    if morphology.rules.adjectives:  # the words after the noun are genitives, or adjectives
        head_index = next((i for i in range(end) if not any(morphology.inflect_adjective(words[i]))), end - 1)
        if morphology.language == "de":
            while head_index + 1 < end and words[head_index + 1].istitle():
                head_index += 1
            end = head_index + 1
    else:
        head_index = end - 1
    has_agreement = morphology.rules.has_regular_plural and morphology.language != "en"
    for index, word in enumerate(words):
        if index >= end:
            yield Paradigm()
        elif index == head_index or has_agreement:
            prefix, hyphen, last_part = word.rpartition("-")
            paradigm = morphology.inflect_word(last_part)
            yield Paradigm(*(tuple(prefix + hyphen + form for form in group) for group in paradigm))
        else:
            yield morphology.inflect_adjective(word)


def find_term_forms(term: str, text: str, morphology: Morphology) -> Iterator[CharRange]:
    """Yield the ranges of `text` that can be a form of `term`. They may overlap.

    Hyphens and spaces between the words are interchangeable. In a compound, a range has the term's part.
    """
    bases = _WORD.findall(term)
    matches = list(_WORD.finditer(text))
    for start in range(len(matches) - len(bases) + 1 if bases else 0):
        window = matches[start : start + len(bases)]
        if all(
            morphology.is_possible_form(match[0], base) for match, base in zip(window, bases, strict=True)
        ):
            yield window[0].start(), window[-1].end()
        elif len(bases) == 1 and (part := _find_compound_part(window[0][0], bases[0], morphology)):
            yield window[0].start() + part[0], window[0].start() + part[1]
    if morphology.language in ("de", "nl") and term.islower():
        yield from _find_separated_verbs(term, matches, morphology)


def _find_compound_part(word: str, base: str, morphology: Morphology) -> CharRange | None:
    """Return the range of `base` in `word`, if the rest of `word` consists of words too."""
    min_length = MIN_STEM_LENGTH if morphology.language else _MIN_GUESSED_HEAD_LENGTH
    can_be_compound = morphology.has_compounds or not morphology.language
    if not can_be_compound or len(base) < min_length or not len(base) < len(word) <= MAX_WORD_LENGTH:
        return None
    stem = base.lower()[: -2 if base.endswith("en") else None].removesuffix(
        "e"
    )  # as in Schulbus and Felswand
    folded_word, initial = _fold_letters(word), _fold_letters(base)[0]
    for start in range(len(word) - MIN_STEM_LENGTH + 1):
        if folded_word[start] != initial or (start and not _is_word(word[:start], morphology)):
            continue
        rest = word[start:]
        if start and morphology.is_possible_form(rest.capitalize() if base.istitle() else rest, base):
            return start, len(word)
        if rest.lower().startswith(stem) and len(stem) >= MIN_STEM_LENGTH:
            end = start + len(stem)
            heads = (word[end + len(link) :] for link in _LINKING_ELEMENTS if word.startswith(link, end))
            if any(_is_word(head, morphology) for head in heads):
                return start, end
    return None


def _fold_letters(word: str) -> str:
    """Lowercase `word` and remove its umlauts. The result is not shorter."""
    return word.lower().replace("ä", "a").replace("ö", "o").replace("ü", "u")


def _is_word(part: str, morphology: Morphology) -> bool:
    """Return whether `part` of a compound is a word, with any linking element."""
    if normalize_word(part) in _DERIVATIONAL_AFFIXES or len(part) < MIN_STEM_LENGTH - part.istitle():
        return False
    if len(part) >= _MIN_UNKNOWN_PART_LENGTH or not morphology.has_dictionary:
        return True
    return any(
        map(morphology.lookup_lemma, (part, part.removesuffix("s"), part + "e" if part.istitle() else part))
    )


def _find_separated_verbs(
    verb: str, matches: list[regex.Match[str]], morphology: Morphology
) -> Iterator[CharRange]:
    """Yield the finite part of a verb whose particle follows it, as in "lädt die Datei herunter"."""
    particle_indices = {match[0]: index for index, match in enumerate(matches) if verb.startswith(match[0])}
    for particle, index in particle_indices.items():
        if len(base := verb.removeprefix(particle)) > MIN_STEM_LENGTH:
            yield from (
                match.span() for match in matches[:index] if morphology.is_possible_form(match[0], base)
            )
