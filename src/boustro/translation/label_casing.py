"""Labels whose first word a neural model only knows in lowercase, as "Cats" for a model of captions.

The model tends to copy or respell such a word. The label is therefore also searched in lowercase, in the same
batch. Lowercasing every label instead would harm a model that was trained on headings.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from boustro.alignment.lexicon import Lexicon
from boustro.text.truecasing import CAPITALIZED, apply_case
from boustro.text.words import normalize_word
from boustro.translation.results import Candidate

_LABEL = re.compile(r"([^\W\d_]{3,})(?::|\.\.\.|…|(?: \S+){0,5}(?<![.!?]))")  # of up to six words
_MIN_TRANSLATION_FRACTION = 0.05  # of the occurrences of the first word


class LowercaseLabel(NamedTuple):
    """A label with its first word in lowercase, and the usual translations of that word."""

    text: str
    translations: list[str]

    def choose_candidates(
        self, candidates: Iterable[Candidate], lowercase_candidates: Iterable[Candidate]
    ) -> list[Candidate]:
        """Return the `lowercase_candidates`, capitalized, if only their best translates the first word."""
        original, alternatives = list(candidates), list(lowercase_candidates)
        if self._has_translation(original[0]) or not self._has_translation(alternatives[0]):
            return original
        return [replace(item, text=apply_case([item.text], CAPITALIZED)[0]) for item in alternatives]

    def _has_translation(self, candidate: Candidate) -> bool:
        return any(map(normalize_word(candidate.text).__contains__, self.translations))


def build_lowercase_label(
    text: str, lexicon: Lexicon, count_tokens: Callable[[str], int]
) -> LowercaseLabel | None:
    """Return `None` unless `text` is a label whose first word has several tokens, and is no name."""
    if not (match := _LABEL.fullmatch(text)) or not (word := match[1]).istitle() or count_tokens(word) == 1:
        return None
    fractions = lexicon.get_translations(word)
    lowercase = word.lower()
    if next(iter(fractions), lowercase) == lowercase or len(lowercase) != len(word):
        return None
    translations = [
        translation
        for translation, fraction in fractions.items()
        if fraction >= _MIN_TRANSLATION_FRACTION and translation != lowercase
    ]
    return LowercaseLabel(lowercase + text[len(word) :], translations)
