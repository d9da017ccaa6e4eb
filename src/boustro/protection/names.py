"""Names and other unknown words, which a model would respell: inferring which are copied, and finding them.

An unknown word is copied if the training targets copy most rare words of its shape.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache

import regex

from boustro.alignment.lexicon import Lexicon
from boustro.protection.spans import LITERAL, ProtectedSpan
from boustro.protection.word_shapes import (
    CAPITALIZED,
    DERIVED,
    LOWERCASE,
    MIXED,
    NEXT_CAPITAL,
    PREVIOUS_WORD,
    SEQUENCE,
    UPPERCASE,
    WORD,
    ShapeClassifier,
    get_script,
)
from boustro.text.edits import CharRange
from boustro.text.source_truecasing import ACRONYMS

_MIN_COPIED_FRACTION = 0.5  # of the rare words of a shape
_PRIOR_COUNT = 3  # pseudo-occurrences that smooth that fraction
_MIN_CONTEXT_COUNT = 10  # rare words after one word, for that context to be a shape
_MIN_WORD_COPIED_FRACTION = 0.8  # of the occurrences of one word
_MAX_RARE_COUNT = 20  # occurrences; a model can spell a more frequent word
_MAX_UNMERGED_NAMES = 5  # in a text with more, the names of a list share one placeholder token

_HONORIFIC = regex.compile(r"(?r)\b(Mr|Mrs|Ms|Dr|Prof)\.? ")
_NAME_PREFIX = regex.compile(r"(?r)(?<!\w)(?:\p{Lu}\p{Ll}{1,20}-|[DMNO]['’])")
_NAME_SUFFIX = regex.compile(r"['’]\p{Ll}{3,20}(?!\w)")
_NEXT_NAME_PART = regex.compile(
    r"(?:-| (?:(?P<particle>van|von|d[aeiu]|del|bin|ibn|al|el)(?: de[nr]| la)?[ \-]|\p{Lu}\. )?)"
    r"(?:\p{Lu}['’])?\p{Lu}\p{Ll}[\p{L}\p{M}]{0,40}(?!\w)"
)


def infer_copying(
    pairs: Sequence[tuple[str, str]], get_source_count: Callable[[str], int]
) -> tuple[tuple[str, ...], frozenset[str]]:
    """Return the shapes whose rare words the targets copy, and the rare names that they copy.

    `get_source_count` returns the occurrences of a word, in any case, in all training sources.
    """
    get_source_count = lru_cache(None)(get_source_count)
    shape_counts: Counter[tuple[str, bool]] = Counter()  # by whether the word was copied
    word_counts: Counter[tuple[str, bool]] = Counter()

    tokens = {token for source, _ in pairs for token in source.split()}
    words_by_token = {token: WORD.findall(token) for token in tokens}
    source_words = {word for words in words_by_token.values() for word in words}
    names = ACRONYMS | {
        word
        for word in source_words
        if word.lower() not in source_words and get_source_count(word) <= _MAX_RARE_COUNT
    }
    relevant_tokens = {
        token
        for token, words in words_by_token.items()
        if any(word in names or get_source_count(word) == 1 for word in words)
    }
    for source, target in pairs:
        if relevant_tokens.isdisjoint(source.split()):
            continue
        classifier = ShapeClassifier(source, get_source_count)
        for match in WORD.finditer(source):
            word = match[0]
            if word in names:
                word_counts[word, word in target] += 1
            if get_source_count(word) == 1 and not (
                word.istitle() and classifier.is_capital_expected(match.start())
            ):
                shape_counts.update((shape, word in target) for shape in classifier.list_shapes(match))
    shapes = _select_copied_shapes(shape_counts)

    def get_copied_fraction(word: str) -> float:
        total = word_counts[word, True] + word_counts[word, False]
        return word_counts[word, True] / total if total else 1.0

    # An acronym such as US is known by its lowercase homograph, so it needs an entry even if it never occurs.
    candidates = {word for word, _ in word_counts} | (ACRONYMS if f"latin {UPPERCASE}" in shapes else set())
    scripts = {shape.partition(" ")[0] for shape in shapes}
    return shapes, frozenset(
        word
        for word in candidates
        if get_script(word) in scripts and get_copied_fraction(word) >= _MIN_WORD_COPIED_FRACTION
    )


def _select_copied_shapes(counts: Counter[tuple[str, bool]]) -> tuple[str, ...]:
    def estimate_fraction(shape: str, prior: float) -> float:
        copied_count = counts[shape, True]
        return (copied_count + _PRIOR_COUNT * prior) / (copied_count + counts[shape, False] + _PRIOR_COUNT)

    fractions = {
        shape: estimate_fraction(shape, 0)
        for shape, _ in counts
        if " after " not in shape or counts[shape, True] >= _MIN_CONTEXT_COUNT
    }
    for script in {shape.partition(" ")[0] for shape in fractions}:
        # The shapes of names that a small corpus hardly has are copied if other names are.
        shapes = [f"{script} {case}" for case in (CAPITALIZED, SEQUENCE, MIXED, UPPERCASE)]
        prior = max(fractions.get(shape, 0) for shape in shapes[:2])
        fractions |= {shape: estimate_fraction(shape, prior) for shape in shapes}
        derived_shapes = (f"{shape} {DERIVED}" for shape in shapes[:2])
        fractions |= {shape: estimate_fraction(shape, fractions[shapes[0]]) for shape in derived_shapes}
    return tuple(sorted(shape for shape, fraction in fractions.items() if fraction > _MIN_COPIED_FRACTION))


def add_name_spans(
    text: str, spans: list[ProtectedSpan], lexicon: Lexicon, language: str | None
) -> list[ProtectedSpan]:
    """Return `spans` and a literal span for each word to copy that lies between them."""
    if not lexicon.copied_shapes:
        return spans
    if text[1:].islower() and not any(LOWERCASE in shape for shape in lexicon.copied_shapes):
        first_word = WORD.match(text)  # the only candidate in most sentences
        if not first_word or lexicon.get_source_count(first_word[0]) > _MAX_RARE_COUNT:
            return spans
    finder = _NameFinder(text, lexicon, language)
    offsets = [0, *(offset for span in spans for offset in (span.start, span.end)), len(text)]
    ranges = [
        char_range
        for start, end in zip(offsets[::2], offsets[1::2], strict=True)
        for char_range in finder.find_names(start, end)
    ]
    separators = ("", " ", "-", ", ") if len(ranges) > _MAX_UNMERGED_NAMES else ("", " ", "-")
    merged: list[CharRange] = []
    for start, end in ranges:
        is_continuation = merged and text[merged[-1][1] : start] in separators
        merged.append((merged.pop()[0] if is_continuation else start, end))
    names = (ProtectedSpan(start, end, LITERAL, text[start:end]) for start, end in merged)
    return sorted([*spans, *names], key=lambda span: span.start)


class _NameFinder:
    """Finds the words to copy in one text."""

    def __init__(self, text: str, lexicon: Lexicon, language: str | None) -> None:
        self._text = text
        self._lexicon = lexicon
        self._language = language
        self._classifier = ShapeClassifier(text, lexicon.get_source_count)

    def find_names(self, start: int, end: int) -> Iterator[CharRange]:
        """Yield the range of each name in `start:end`, with the adjacent words that belong to it."""
        for match in WORD.finditer(self._text, start, end):
            if match.start() >= start and self._is_copied(match):
                name_start, start = self._extend_name(match, start, end)
                yield name_start, start

    def _is_copied(self, match: regex.Match[str]) -> bool:
        word, lexicon, classifier = match[0], self._lexicon, self._classifier
        if word in ACRONYMS:  # among other all-caps words, it may be an ordinary word
            return word in lexicon.copied_words and not self._has_uppercase_neighbor(match)
        if word.istitle() and _HONORIFIC.match(self._text, 0, match.start()):  # even a known word, as Brown
            return f"{get_script(word)} {CAPITALIZED}" in lexicon.copied_shapes
        is_listed = word in lexicon.copied_words
        if not is_listed and not lexicon.is_unknown(word):
            return False
        case = None
        if word[0].isupper() and classifier.is_capital_expected(match.start()):
            is_common = is_common_word(word, self._language)
            if is_common or (is_common is None and not is_listed and self._resembles_common_word(word)):
                case = LOWERCASE
        if is_listed and not case:
            return True
        return any(shape in lexicon.copied_shapes for shape in classifier.list_shapes(match, case))

    def _resembles_common_word(self, word: str) -> bool:
        """Return whether `word` derives from a known word, or is in a heading of known words."""
        return self._classifier.is_derived(word) or self._is_heading_of_known_words

    @cached_property
    def _is_heading_of_known_words(self) -> bool:
        words = (word for word in WORD.findall(self._text) if word[0].isupper())
        return self._classifier.is_heading and sum(not self._lexicon.is_unknown(word) for word in words) > 1

    def _has_uppercase_neighbor(self, match: regex.Match[str]) -> bool:
        previous = PREVIOUS_WORD.match(self._text, 0, match.start())
        following = NEXT_CAPITAL.match(self._text, match.end())
        return bool(previous and previous[1][1:].isupper()) or bool(following and following[0].isupper())

    def _extend_name(self, match: regex.Match[str], min_start: int, max_end: int) -> CharRange:
        text = self._text
        start, end = match.span()
        if match[0].islower():
            return start, end
        if suffix := _NAME_SUFFIX.match(text, end, max_end):
            end = suffix.end()
        # Where nouns are capitalized too, as in German, a capitalized neighbor need not be part of the name.
        capitals_show_names = f"{get_script(match[0])} {CAPITALIZED}" in self._lexicon.copied_shapes
        prefix = _NAME_PREFIX.match(text, min_start, start)
        if prefix and (capitals_show_names or prefix[0][-1] != "-"):
            start = prefix.start()
        honorific = _HONORIFIC.match(text, min_start, start)
        if honorific and self._lexicon.get_source_count(honorific[1]) <= _MAX_RARE_COUNT:
            start = honorific.start()
        while capitals_show_names and (part := _NEXT_NAME_PART.match(text, end, max_end)):
            particle = part["particle"]
            is_preposition = particle not in (None, "van") and (
                self._lexicon.get_source_count(particle) > _MAX_RARE_COUNT
            )
            if is_preposition or (self._classifier.is_heading and part[0][0] == " " and not particle):
                break
            end = part.end()
        return start, end


@lru_cache(1 << 12)
def is_common_word(word: str, language: str | None) -> bool | None:
    """Return whether a dictionary has `word` in lowercase, or `None` if there is none for `language`."""
    from simplemma.strategies import LOW_MEMORY_DICTIONARY_FACTORY
    from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

    code = (language or "").partition("-")[0]
    if code not in SUPPORTED_LANGUAGES:
        return None
    return (LOW_MEMORY_DICTIONARY_FACTORY.get_dictionary(code).get(word.lower()) or "").islower()
