"""Finding the terms of a glossary, or the entries of a dictionary, in a source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from boustro.protection.spans import TERM, ProtectedSpan, TermTarget
from boustro.rule_based.dictionary import Dictionary, DictionaryEntry, LookupKey, split_lookup_tokens
from boustro.text.morphology.english_verbs import is_used_as_verb
from boustro.text.morphology.term_forms import inflect_term
from boustro.text.morphology.word_forms import Morphology, get_morphology, has_korean_particles
from boustro.text.truecasing import UPPERCASE, detect_case
from boustro.text.words import Word, find_word_ranges, normalize_word

_DEFAULT_SOURCE_LANG = "en"  # its rules add only -s or -es to a word of another language
_MAX_PARTIAL_MATCHES = 16
_MIN_PREFIX_LENGTH = 2
_MAX_REPLACED_LENGTH = 3  # of the ending of a base form that inflection replaces
_MAX_ENDING_LENGTH = 6  # of an inflected form
_CACHE_SIZE = 1 << 16


class Glossary(Dictionary):
    """A dictionary whose entries also match inflected forms. Of equal sources, the first is preferred."""

    def __init__(self, entries: Sequence[DictionaryEntry]) -> None:
        super().__init__(entries)
        self.find_base_keys = lru_cache(_CACHE_SIZE)(self._find_base_keys)

    @cached_property
    def _keys_by_prefix(self) -> dict[str, list[str]]:
        """Each word of the terms, under itself and under the prefixes that can be its stem."""
        keys_by_prefix: dict[str, list[str]] = {}
        for key in dict.fromkeys(word for words in self.entries for word in words):
            min_length = min(len(key), max(_MIN_PREFIX_LENGTH, len(key) - _MAX_REPLACED_LENGTH))
            for length in range(min_length, len(key) + 1):
                keys_by_prefix.setdefault(key[:length], []).append(key)
        return keys_by_prefix

    def _find_base_keys(self, word: str, morphology: Morphology) -> list[str]:
        """Return the words of the terms that `word` is an inflected form of, with its lemma first."""
        key = normalize_word(word)
        lemma = morphology.guess_lemma(word) or key
        candidates = [lemma] if lemma in self._keys_by_prefix.get(lemma, ()) else []
        for length in range(len(key), max(0, len(key) - _MAX_ENDING_LENGTH - 1), -1):
            candidates += self._keys_by_prefix.get(key[:length], ())
        return [
            base
            for base in dict.fromkeys(candidates)
            if base != key and (has_korean_particles(key, base) or morphology.is_nominal_form(word, base))
        ]


def find_terms(
    text: str, dictionary: Dictionary, source_lang: str | None = None, target_lang: str | None = None
) -> Iterator[ProtectedSpan]:
    """Yield the leftmost-longest matches of the terms. No match crosses a line break.

    Matching ignores case, except that an all-caps entry such as IT only matches all-caps text. The terms of
    a `Glossary` also match their inflected forms, unless an entry of that length matches exactly.
    """
    source_lang = source_lang or _DEFAULT_SOURCE_LANG
    line_start = 0
    for line in text.split("\n"):
        words = [word for token in line.split() for word in _split_lookup_tokens(token)]
        alternatives = [[normalize_word(word.text)] for word in words]
        if isinstance(dictionary, Glossary):
            morphology = get_morphology(source_lang)
            for keys, word in zip(alternatives, words, strict=True):
                keys += dictionary.find_base_keys(word.text, morphology)
        if not all(map(dictionary.first_words.isdisjoint, alternatives)):
            matcher = _LineMatcher(
                text, line_start, words, alternatives, dictionary, source_lang, target_lang
            )
            yield from matcher.find_terms()
        line_start += len(line) + 1


_split_lookup_tokens = lru_cache(1 << 14)(split_lookup_tokens)


@dataclass
class _LineMatcher:
    text: str
    line_start: int
    words: list[Word]
    alternatives: list[list[str]]  # for each word, its own key and then those of its base forms
    dictionary: Dictionary
    source_lang: str
    target_lang: str | None

    def __post_init__(self) -> None:
        self.ranges = find_word_ranges(self.text, self.words, self.line_start)
        self.keys = [keys[0] for keys in self.alternatives]

    def find_terms(self) -> Iterator[ProtectedSpan]:
        index = 0
        while index < len(self.words):
            for key in self._find_entry_keys(index):
                if term := self._build_term(index, key):
                    yield term
                    index += len(key) - 1
                    break
            index += 1

    def _find_entry_keys(self, start_index: int) -> list[LookupKey]:
        """Return the keys that match from word `start_index`: the longest first, and then the exact one."""
        matches: list[LookupKey] = []
        prefixes: list[LookupKey] = [()]
        for index in range(start_index, len(self.words)):
            candidates = [(*prefix, key) for prefix in prefixes for key in self.alternatives[index]]
            matches[:0] = [key for key in candidates if key in self.dictionary.entries]
            prefixes = [key for key in candidates if key in self.dictionary.key_prefixes]
            del prefixes[_MAX_PARTIAL_MATCHES:]
            if not prefixes:
                break
        return matches

    def _build_term(self, index: int, key: LookupKey) -> ProtectedSpan | None:
        """Return the span of the best entry under `key`, or `None` if the text uses none of them."""
        last_index = index + len(key) - 1
        start, end = self.ranges[index][0], self.ranges[last_index][1]
        inflected_indices = [i for i, base in enumerate(key, index) if self.keys[i] != base]
        if has_korean_particles(self.keys[last_index], key[-1]):  # they stay in the source
            end -= len(self.keys[last_index]) - len(key[-1])
            inflected_indices.pop()
        source = self.text[start:end]
        entries = [
            entry
            for entry in self.dictionary.entries[key]
            if _has_matching_case(entry, source, bool(inflected_indices))
        ]
        if not entries:
            return None
        entry = min(entries, key=lambda entry: not source.startswith(entry.source))  # prefers the exact case
        target = " ".join(entry.target.split())
        if not isinstance(self.dictionary, Glossary):
            return ProtectedSpan(start, end, TERM, target)
        if self._is_verb(entry, index, len(key), bool(inflected_indices)):
            return None

        source_morphology = get_morphology(self.source_lang)
        is_plural = any(
            source_morphology.is_plural(self.words[i].text, self._restore_case(i, key[i - index]))
            for i in inflected_indices[-1:]
        )
        singular, plural = inflect_term(target, get_morphology(self.target_lang))
        if is_plural and not plural and entry.source == entry.target:  # an untranslated term, such as Pods
            plural = (target + source[len(target) :],)
        forms = (*plural, target, *singular) if is_plural else (target, *singular, *plural)
        is_all_caps = source.isupper() and not entry.source.isupper()
        # One or two capitals may be an initial, unless the whole text is in all caps.
        if is_all_caps and (len(source) > 2 or detect_case(self.text) == UPPERCASE):
            forms = tuple(map(str.upper, forms))
        return ProtectedSpan(
            start,
            end,
            TERM,
            forms[0],
            accepted_forms=tuple(dict.fromkeys(forms)),
            term_target=TermTarget(target, self.target_lang, is_plural),
        )

    def _restore_case(self, index: int, base_key: str) -> str:
        """Capitalize `base_key` like the word at `index`, because that marks a German noun."""
        return base_key.capitalize() if self.words[index].text[0].isupper() else base_key

    def _is_verb(self, entry: DictionaryEntry, index: int, word_count: int, is_inflected: bool) -> bool:
        """Return whether the match is a verb form, into which the translation cannot be inflected."""
        if is_inflected and get_morphology(self.target_lang).is_verb(entry.target):
            return True
        if word_count > 1 or get_morphology(self.source_lang).language != "en":
            return False
        is_noun_entry = entry.source.islower() and entry.target.istitle()
        return (is_inflected or is_noun_entry) and is_used_as_verb(self.keys, index, is_inflected)


def _has_matching_case(entry: DictionaryEntry, source: str, is_inflected: bool) -> bool:
    if not entry.source.isupper():
        return True
    return source.startswith(entry.source) and not source.isupper() if is_inflected else source.isupper()
