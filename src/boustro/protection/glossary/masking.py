"""Enforcing the translation of a glossary term: recognizing it in an output, and leading a model to it."""

from collections.abc import Callable, Sized
from functools import lru_cache

import regex

from boustro.alignment.lexicon import Lexicon
from boustro.protection.spans import ProtectedSpan, TermTarget
from boustro.text.edits import CharRange, select_disjoint_ranges
from boustro.text.lexical_constraints import LexicalConstraint
from boustro.text.morphology.term_forms import find_term_forms, inflect_term
from boustro.text.morphology.word_forms import get_morphology
from boustro.text.scripts import is_inside_spaced_word
from boustro.text.truecasing import CAPITALIZED, apply_case
from boustro.text.words import normalize_word, split_words

_MIN_LINK_FRACTION = 0.02  # of the occurrences of a source word
_MIN_LINK_COUNT = 3
_MAX_COPIED_WORD_TOKENS = 2
_LATIN_WORDS = regex.compile(r"[\p{Latin} ]+")


def find_term_translations(term: ProtectedSpan, output: str) -> list[CharRange]:
    """Return the disjoint ranges of `output` that have a form of the translation of `term`."""
    folded_output = output.casefold()
    forms = tuple(form for form in term.accepted_forms if form.casefold() in folded_output)  # a prefilter
    candidates = LexicalConstraint("", forms, is_term=True).find_ranges(output)
    if target := term.term_target:
        candidates += _find_target_forms(target, output)
    return select_disjoint_ranges(sorted(candidates))


@lru_cache(1 << 10)  # several stages of the pipeline check each output
def _find_target_forms(target: TermTarget, text: str) -> tuple[CharRange, ...]:
    return tuple(find_term_forms(target.base_form, text, get_morphology(target.language)))


def restore_term_case(term: ProtectedSpan, output: str, start: int, end: int) -> str:
    """Return the translation at `output[start:end]` in the glossary's case, except for added capitals."""
    text = output[start:end]
    if is_inside_spaced_word(output, start) or output.isupper():
        return text
    form = next((form for form in term.accepted_forms if form.casefold() == text.casefold()), text)
    return text if apply_case([form], CAPITALIZED) == [text] else form


def guide_term(
    term: ProtectedSpan,
    source_text: str,
    can_translate_term: Callable[[str, str], bool],
    copies_placeholders: bool,
    can_copy_term: Callable[[str], bool] = lambda _: False,
) -> ProtectedSpan:
    """Return `term` with the `model_text` and `accepted_forms` that lead the model to its translation.

    The model sees the source term only if it has learned the translation. Otherwise it would generate its
    own, and append the required one. It then sees the translation, which it can still inflect and agree
    with, or as a last resort a placeholder token.
    """
    if any(can_translate_term(source_text, form) for form in term.accepted_forms):
        return term
    if copies_placeholders and not can_copy_term(term.text):
        return term._replace(accepted_forms=())
    forms = get_forms_by_number(term.term_target) if term.term_target else ()
    keys = {form.casefold() for form in (term.text, *forms)}  # the model does not see the source's number
    accepted_forms = tuple(form for form in term.accepted_forms if form.casefold() in keys)
    return term._replace(model_text=term.text, accepted_forms=accepted_forms)


def is_learned_translation(lexicon: Lexicon | None, source: str, target: str) -> bool:
    """Return whether the training pairs align each word of the two terms with a word of the other."""
    if lexicon is None:
        return False
    target_keys = {normalize_word(word.text) for word in split_words(target)}
    links = [
        {
            key
            for key, fraction in lexicon.get_translations(word.text).items()
            if key in target_keys
            and fraction >= _MIN_LINK_FRACTION
            and round(fraction * lexicon.get_source_count(word.text)) >= _MIN_LINK_COUNT
        }
        for word in split_words(source)
    ]
    return all(links) and set().union(*links) == target_keys


def is_copyable_term(encode: Callable[[str], Sized], source_lang: str | None, target: str) -> bool:
    """Return whether a small neural model is likely to copy `target` from its source.

    It garbles a long word, and translates a word that the source language has too, such as German "Boot".
    """
    morphology = get_morphology(source_lang)
    return bool(_LATIN_WORDS.fullmatch(target)) and all(
        len(encode(word)) <= _MAX_COPIED_WORD_TOKENS and not morphology.lookup_lemma(word)
        for word in target.split()
    )


def get_forms_by_number(target: TermTarget) -> tuple[str, ...]:
    """Return the forms of `target` that have the number of the source term, or else its singular forms."""
    singular, plural = inflect_term(target.base_form, get_morphology(target.language))
    return plural if target.is_plural and plural else (target.base_form, *singular)
