"""Inflecting the adjectives of glossary terms that a model has only copied.

The model scores the output with each form, given the source without the glossary. Nouns alone are not
rescored, because a small model prefers frequent endings to correct ones.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from boustro.arrays import FloatArray
from boustro.protection.glossary.masking import get_forms_by_number
from boustro.protection.placeholder_masking import MaskedSentence
from boustro.text.edits import TextEdit, apply_edits
from boustro.text.lexical_constraints import LexicalConstraint
from boustro.text.morphology.word_forms import get_morphology
from boustro.text.truecasing import apply_case, detect_case
from boustro.translation.results import Candidate


class GuidedSentence(NamedTuple):
    source: str  # the model's input without the glossary
    masked: MaskedSentence  # with the glossary
    candidates: list[Candidate]  # unmasked


def inflect_copied_terms(
    score_characters: Callable[[list[tuple[str, str]]], list[FloatArray]], sentences: Sequence[GuidedSentence]
) -> None:
    """Replace the candidates in place, with the likeliest form of each term. Scoring takes one batch."""
    tasks = [
        (sentence, index, choices)
        for sentence in sentences
        for index, candidate in enumerate(sentence.candidates)
        if (choices := list(_find_form_choices(sentence.masked, candidate.text)))
    ]
    pairs = [
        (sentence.source, apply_edits(sentence.candidates[index].text, [edit]))
        for sentence, index, choices in tasks
        for edits in choices
        for edit in edits
    ]
    scores = (float(log_probs.sum()) for log_probs in (score_characters(pairs) if pairs else ()))
    for sentence, index, choices in tasks:
        best_edits = [max(zip(islice(scores, len(edits)), edits, strict=True))[1] for edits in choices]
        sentence.candidates[index] = _edit_candidate(sentence.candidates[index], sorted(best_edits))


def _edit_candidate(candidate: Candidate, edits: list[TextEdit]) -> Candidate:
    forms = {candidate.text[start:end]: form for start, end, form in edits}
    return replace(
        candidate,
        text=apply_edits(candidate.text, edits),
        explanation=tuple(
            replace(item, text=forms.get(item.text, item.text)) for item in candidate.explanation
        ),
    )


def _find_form_choices(masked: MaskedSentence, output: str) -> Iterator[list[TextEdit]]:
    """For each term with an adjective that `output` has once and as it was given, yield an edit per form."""
    edited_offsets: set[int] = set()
    for term in (placeholder.span for placeholder in masked.placeholders):
        if not (target := term.term_target) or (term.accepted_forms and not term.model_text):
            continue
        morphology = get_morphology(target.language)
        if not any(any(morphology.inflect_adjective(word)) for word in target.base_form.split()):
            continue
        ranges = LexicalConstraint("", (term.text,), is_term=True).find_ranges(output)
        if len(ranges) != 1 or not edited_offsets.isdisjoint(range(*ranges[0])):
            continue
        [(start, end)] = ranges
        edited_offsets.update(range(start, end))
        case = detect_case(output[start:end])
        yield [TextEdit(start, end, apply_case([form], case)[0]) for form in get_forms_by_number(target)]
