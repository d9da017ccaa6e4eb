"""The inflected forms of single words, from simplemma's dictionaries and the rules in `paradigms`."""

import re
from functools import lru_cache
from os.path import commonprefix

from boustro.text.morphology.paradigms import (
    COMPOUNDING_LANGUAGES,
    GERMAN_PLURAL_EXCEPTIONS,
    KOREAN_PARTICLES,
    RULES_BY_LANGUAGE,
    InflectionRules,
    Paradigm,
    apply_endings,
    parse_endings,
)
from boustro.text.words import normalize_word

MAX_WORD_LENGTH = 60  # a longer token is not analyzed
MIN_STEM_LENGTH = 3

_CACHE_SIZE = 1 << 16
_DICTIONARY_LANGUAGES = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs", "fil": "tl"}
_MAX_GUESSED_SUFFIX_LENGTH = 4
_UMLAUT_VOWEL = re.compile(r"(?i)(?<![aeiou])(?:[aou](?=[^aeiouäöü]*(?:e[lnr])?$)|a(?=u[^aeiouäöü]*$))")
_UMLAUTS = str.maketrans("aouAOU", "äöüÄÖÜ")


@lru_cache(16)
def get_morphology(language: str | None) -> "Morphology":
    """Return the shared instance for a language tag, or for an unknown language."""
    code = re.split("[-_]", language or "")[0].lower()
    return Morphology(_DICTIONARY_LANGUAGES.get(code, code))


class Morphology:
    """What is known about the words of one language. Its dictionary is loaded by the first lookup."""

    def __init__(self, language: str) -> None:
        from simplemma.strategies import LOW_MEMORY_DICTIONARY_FACTORY as factory
        from simplemma.strategies import DefaultStrategy, DictionaryLookupStrategy
        from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

        self.language = language
        self.has_dictionary = language in SUPPORTED_LANGUAGES
        self.has_compounds = language in COMPOUNDING_LANGUAGES
        self.rules = RULES_BY_LANGUAGE.get(language, InflectionRules())
        self._noun_endings = parse_endings(self.rules.nouns)
        self._adjective_endings = parse_endings(self.rules.adjectives)
        self._lookup_strategy = DictionaryLookupStrategy(factory)
        self._guessing_strategy = DefaultStrategy(dictionary_factory=factory)
        self.lookup_lemma = lru_cache(_CACHE_SIZE)(self._lookup_lemma)
        self.guess_lemma = lru_cache(_CACHE_SIZE)(self._guess_lemma)
        self.inflect_word = lru_cache(_CACHE_SIZE)(self._inflect_word)
        self._get_candidate_keys = lru_cache(_CACHE_SIZE)(self._compute_candidate_keys)

    def _lookup_lemma(self, word: str) -> str | None:
        """Return the normalized lemma that the dictionary has for `word`."""
        if not self.has_dictionary:
            return None
        lemma = self._lookup_strategy.get_lemma(word.capitalize() if word.isupper() else word, self.language)
        return lemma and normalize_word(lemma)

    def _guess_lemma(self, word: str) -> str | None:
        """Like `lookup_lemma`, but remove the affixes of an unknown word."""
        if (lemma := self.lookup_lemma(word)) or not self.has_dictionary or len(word) > MAX_WORD_LENGTH:
            return lemma
        lemma = self._guessing_strategy.get_lemma(word, self.language)
        return lemma and normalize_word(lemma)

    def is_nominal_form(self, word: str, base: str) -> bool:
        """Return whether `word` is very likely an inflected form of the noun or adjective `base`."""
        key, base_key = normalize_word(word), normalize_word(base)
        if key in self._get_candidate_keys(base_key):
            lemma = self.lookup_lemma(word)
            if lemma is None:
                return len(base) >= MIN_STEM_LENGTH and (
                    key.startswith(base_key) or not self.lookup_lemma(base)
                )
            # The dictionary has one lemma for a form: "leave" for "leaves", but also "have" for "has".
            if self.rules.has_regular_plural and lemma != key and len(base) > MIN_STEM_LENGTH:
                return True
        elif self.language == "en":  # its other forms are those of verbs
            return False
        return self._has_lemma_of(word, base) and not self.is_verb(base)

    def is_possible_form(self, word: str, base: str) -> bool:
        """Return whether `word` can be `base`, or a form of it in any word class."""
        key, base_key = normalize_word(word), normalize_word(base)
        if key == base_key or has_korean_particles(key, base_key) or self._has_lemma_of(word, base):
            return True
        if key in self._get_candidate_keys(base_key):
            # A lemma is another word (Spieler, for Spiel), unless it may be a plural too (Fliegen, arms).
            return self.lookup_lemma(word) != key or key.endswith(("n", "s"))
        return _has_same_stem(key, base_key) and not self.lookup_lemma(word)

    def is_verb(self, word: str) -> bool:
        """Return whether `word` ends like an infinitive, and is not known to inflect like a noun."""
        return bool(re.fullmatch(self.rules.infinitive, word)) and not any(
            map(self.lookup_lemma, (form for group in self.inflect_word(word) for form in group))
        )

    def is_plural(self, word: str, base: str) -> bool:
        """Return whether `word` is a plural of `base`, and cannot be a singular."""
        key = normalize_word(word)
        if self.rules.has_regular_plural:
            return key in self._get_candidate_keys(normalize_word(base))
        singular, plural = (set(map(normalize_word, group)) for group in self.inflect_word(base))
        return key in plural - singular and key != normalize_word(base)

    def _has_lemma_of(self, word: str, base: str) -> bool:
        """A `base` that is not a lemma, such as a feminine or a plural, does not match its own lemma."""
        lemma = self.guess_lemma(word)
        return lemma == normalize_word(base) or (
            lemma not in (None, normalize_word(word)) and lemma == self.lookup_lemma(base)
        )

    def _compute_candidate_keys(self, base_key: str) -> frozenset[str]:
        paradigms = (
            apply_endings(base_key, endings) for endings in (self._noun_endings, self._adjective_endings)
        )
        return frozenset(form for paradigm in paradigms for group in paradigm for form in group)

    def inflect_adjective(self, word: str) -> Paradigm:
        """Return the confirmed forms of `word` as an attribute. They are empty for another word class."""
        if self.language == "de" and not word.islower():
            return Paradigm()
        candidates = apply_endings(word, self._adjective_endings)
        paradigm = self._confirm_forms(word, candidates)
        return paradigm if paradigm.singular[:1] == candidates.singular[:1] else Paradigm()

    def _inflect_word(self, word: str) -> Paradigm:
        """Return the forms of a noun or an adjective."""
        if not word.isalpha() or len(word) > MAX_WORD_LENGTH or (word.isupper() and self.language != "en"):
            return Paradigm()
        if any(paradigm := self.inflect_adjective(word)) or (self.language == "de" and word.islower()):
            return paradigm
        is_known = self.lookup_lemma(word) is not None
        if not is_known and (head_index := self._find_compound_head(word)):
            head_paradigm = self.inflect_word(word[head_index:].capitalize())
            return Paradigm(
                *(tuple(word[:head_index] + form.lower() for form in group) for group in head_paradigm)
            )
        candidates = apply_endings(word, self._noun_endings)
        singular, plural = self._confirm_forms(word, candidates)
        if self.language == "de":
            plural = self._select_german_plurals(word, singular, plural)
        if not plural and (self.rules.has_regular_plural or len(candidates.plural) == 1):
            plural = tuple(form for form in candidates.plural[:1] if not is_known or self.lookup_lemma(form))
        return Paradigm(singular, plural)

    def _confirm_forms(self, word: str, candidates: Paradigm) -> Paradigm:
        lemmas = {normalize_word(word), self.lookup_lemma(word)} - {None}
        return Paradigm(
            *(tuple(form for form in group if self.lookup_lemma(form) in lemmas) for group in candidates)
        )

    def _find_compound_head(self, word: str) -> int | None:
        """Return the start of the longest known noun that `word` ends with."""
        indices = range(MIN_STEM_LENGTH, len(word) - MIN_STEM_LENGTH + 1) if self.has_compounds else ()
        return next((index for index in indices if self.lookup_lemma(word[index:].capitalize())), None)

    def _select_german_plurals(
        self, word: str, singular: tuple[str, ...], plural: tuple[str, ...]
    ) -> tuple[str, ...]:
        """Add the plurals with an umlaut or without an ending. Those in -s are usually genitives."""
        for pattern, endings in GERMAN_PLURAL_EXCEPTIONS:
            if pattern.search(word.lower()):
                return tuple(word + ending for ending in endings)
        stem = _UMLAUT_VOWEL.sub(lambda match: match[0].translate(_UMLAUTS), word)
        candidates = tuple(stem + ending for ending in ("", "er", "e", "n", "ern", "en"))
        if stem != word and (forms := self._confirm_forms(word, Paradigm((), candidates)).plural):
            return forms
        forms = tuple(form for form in plural if form not in singular)
        has_dative_only = forms == (word + "n",) and re.search("(?:e[lr]|^Ge.*e)$", word)
        if singular and (has_dative_only or (not forms and word.endswith(("en", "lein")))):
            return (word, *forms)
        return forms or tuple(form for form in (*plural, *singular) if form == word + "s")[:1]


def has_korean_particles(word: str, base: str) -> bool:
    """Return whether `word` is `base` followed by particles, which Korean writes without a space."""
    return word != base and word.startswith(base) and bool(KOREAN_PARTICLES.fullmatch(word, len(base)))


def _has_same_stem(word: str, base: str) -> bool:
    """Return whether `word` is `base`, or `base` without its last letter, followed by a short suffix."""
    stem_length = len(commonprefix([word, base]))  # noqa: RUF071
    return (
        stem_length >= max(MIN_STEM_LENGTH, len(base) - 1)
        and (len(base) > MIN_STEM_LENGTH or word == base + "s")
        and len(word) - stem_length <= min(_MAX_GUESSED_SUFFIX_LENGTH, (len(base) + 1) // 2)
        and word.isalpha()
        and base.isalpha()
    )
