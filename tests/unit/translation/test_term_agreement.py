"""Choosing the form of a glossary term's adjective by rescoring."""

import numpy as np
import pytest

from boustro.protection.glossary.loading import load_glossary
from boustro.protection.glossary.masking import guide_term
from boustro.protection.glossary.matching import find_terms
from boustro.protection.placeholder_masking import MaskedSentence, Placeholder
from boustro.translation.results import Candidate
from boustro.translation.term_agreement import GuidedSentence, inflect_copied_terms

SOURCE = "small dogs in a red house"
GLOSSARY = {"small": "winzig", "dog": "Welpe", "red house": "rotes Landhaus"}
LIKELY_PHRASES = ("Winzige Welpe", "einem roten Landhaus.", "Welpen")


def score_characters(pairs):
    assert all(source == SOURCE for source, _ in pairs)
    return [np.array([phrase in target for phrase in LIKELY_PHRASES], np.float32) for _, target in pairs]


@pytest.mark.parametrize(
    ("is_learned", "output", "expected"),
    [
        (False, "Winzig Welpe in einem rotes Landhaus.", "Winzige Welpe in einem roten Landhaus."),
        (False, "Winziger Welpe in einem rote Landhaus.", "Winziger Welpe in einem rote Landhaus."),
        (True, "Winzig Welpe in einem rotes Landhaus.", "Winzig Welpe in einem rotes Landhaus."),
    ],
)
def test_only_adjectives_that_the_model_did_not_inflect_are_rescored(is_learned, output, expected):
    terms = find_terms(SOURCE, load_glossary(GLOSSARY), "en", "de")
    guided_terms = [guide_term(term, "", lambda *_: is_learned, True) for term in terms]
    masked = MaskedSentence(SOURCE, [Placeholder(term, "", "", 0) for term in guided_terms])
    candidates = [Candidate(output, 0, "forward", 0)]
    inflect_copied_terms(score_characters, [GuidedSentence(SOURCE, masked, candidates)])
    assert candidates[0].text == expected
