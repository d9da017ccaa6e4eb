"""Generation: restoring the spacing and the case of translated lexical units."""

from collections.abc import Sequence

import regex

from boustro.rule_based.lookup import LexicalUnit
from boustro.text.scripts import is_unspaced
from boustro.text.truecasing import CAPITALIZED, CASELESS, apply_case, detect_case
from boustro.text.words import Word, get_word_separator, has_alphanumeric, split_words

_ATTACHES_LEFT = regex.compile(r"[\p{Pe},.;:!?…%،؛؟।]|['’]\p{L}")
_ATTACHES_RIGHT = regex.compile(r"(?r)(?:[\p{Ps}¿¡]|\p{L}['’])\Z")
_ATTACHES_EITHER_SIDE = regex.compile(r"""[\p{Pd}\p{Pi}\p{Pf}"'/]""")


def generate_surface_forms(units: Sequence[LexicalUnit], source_sentence: str) -> list[str]:
    """Return the output text of each unit, including the whitespace before it."""
    pieces: list[str] = []
    previous: LexicalUnit | None = None
    for unit in units:
        separator = _choose_separator(previous, unit) if previous and unit.text else ""
        pieces.append(separator + unit.text)
        if unit.text:
            previous = unit
    for next_index, unit in enumerate(units, 1):
        if unit.opens_quotation and unit.text:
            pieces[next_index:] = apply_case(pieces[next_index:], CAPITALIZED)
    return apply_case(pieces, _choose_output_case(units, source_sentence))


def _choose_output_case(units: Sequence[LexicalUnit], source_sentence: str) -> str:
    """Return the case of the source. If its script is caseless, capitalize a translated first word."""
    case = detect_case(source_sentence)
    first_character = next(filter(str.isalnum, source_sentence), "")
    if case != CASELESS or not first_character.isalpha():
        return case
    first_word = next((unit for unit in units if has_alphanumeric(unit.text)), None)
    return CAPITALIZED if first_word is not None and first_word.text != first_word.source else case


def _choose_separator(left: LexicalUnit, right: LexicalUnit) -> str:
    is_adjacent_in_source = left.token_range and left.token_range.stop == right.token_range.start
    if is_adjacent_in_source and left.text == left.source and right.text == right.source:
        return right.leading_space
    # Chinese that is copied into English is surrounded by spaces. English copied into Chinese is not.
    has_copied_unspaced_text = any(
        unit.text == unit.source and is_unspaced(unit.text) for unit in (left, right)
    )
    return get_word_separator(
        _infer_attachment(left), _infer_attachment(right), spacing=1 if has_copied_unspaced_text else 0
    )


def _infer_attachment(unit: LexicalUnit) -> Word:
    """Return the unit's text with the sides that take no space.

    Most punctuation has a fixed side. A quote or a dash attaches as it did in the source.
    """
    text = unit.text
    words = split_words(text)
    attaches_left = words[0].joins_left or bool(_ATTACHES_LEFT.match(text))
    attaches_right = words[-1].joins_right or bool(_ATTACHES_RIGHT.search(text))
    if (source := unit.source_word) and not is_unspaced(text):
        is_copy = text == unit.source
        attaches_left |= source.joins_left and (is_copy or bool(_ATTACHES_EITHER_SIDE.match(text[0])))
        attaches_right |= source.joins_right and (is_copy or bool(_ATTACHES_EITHER_SIDE.match(text[-1])))
    return Word(text, attaches_left, attaches_right)
