"""Translating an unknown source word as a known form of its lemma."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

_PREFIX_LENGTH = 3  # that both forms share, so that the vocabulary need not be lemmatized


class LemmaBackoff:
    """Finds the forms in a source `vocabulary`. The dictionary is loaded by the first unknown word."""

    def __init__(self, vocabulary: Sequence[str], language: str) -> None:
        self._vocabulary = vocabulary
        self._language = language

    @cached_property
    def _words_by_prefix(self) -> dict[str, list[str]]:
        words_by_prefix = defaultdict(list)
        for word in self._vocabulary:
            words_by_prefix[word[:_PREFIX_LENGTH]].append(word)
        return words_by_prefix

    def find_known_form(self, word: str) -> str:
        """Return the form of the normalized `word` that is closest in length, or else `word` itself."""
        from boustro.text.morphology.word_forms import get_morphology

        similar_words = self._words_by_prefix.get(word[:_PREFIX_LENGTH]) if word.isalpha() else None
        if not similar_words:
            return word
        lookup_lemma = get_morphology(self._language).lookup_lemma
        if not (lemma := lookup_lemma(word)):
            return word
        forms = (
            other for other in similar_words if other.startswith(lemma[:-2]) and lookup_lemma(other) == lemma
        )
        return min(forms, key=lambda form: abs(len(form) - len(word)), default=word)
