"""Lexical constraints in the stack search of a model with a few phrases."""

import numpy as np
import pytest

from boustro.alignment.symmetrization import WordAlignments
from boustro.arrays import compute_offsets
from boustro.phrase_based.estimation import estimate_phrase_model
from boustro.phrase_based.features import DEFAULT_WEIGHTS, flatten_weights
from boustro.phrase_based.preprocessing import PhrasePreprocessor
from boustro.text.lexical_constraints import LexicalConstraint
from boustro.text.words import split_words

# Each pair is aligned word by word.
PAIRS = [
    ("5 dogs run", "fünf hunde rennen"),
    ("2 dogs run", "2 hunde rennen"),
    ("two dogs run", "2 hunde rennen"),
    ("the cat runs", "die katze rennt"),
    ("the dog runs", "der hund rennt"),
] * 3


@pytest.fixture(scope="module")
def model():
    preprocessor = PhrasePreprocessor.from_pairs(PAIRS, "words")
    sources, targets = ([split_words(pair[side]) for pair in PAIRS] for side in (0, 1))
    links = np.array([(index, index) for words in sources for index in range(len(words))])
    alignments = WordAlignments(links, compute_offsets(np.array([len(words) for words in sources])))
    return estimate_phrase_model(preprocessor, sources, targets, alignments)


def decode_texts(model, text, constraints, **weights):
    source = model.encode_source(text, constraints)
    nbest = model.decode_sentence(source, flatten_weights(DEFAULT_WEIGHTS | weights), 50, 4)
    return [
        "".join(phrase.text for phrase in model.detokenize_phrases(source, nbest, rank))
        for rank in range(len(nbest.scores))
    ]


def require(source_text, *forms, **fields):
    return LexicalConstraint(source_text, forms or (source_text,), **fields)


@pytest.mark.parametrize(
    ("text", "constraints", "expected"),
    [
        ("5 dogs run", [], "fünf hunde rennen"),
        ("5 dogs run", [require("5")], "5 hunde rennen"),
        ("dogs run ($1,200.50)", [require("$1,200.50", "1.200,50 $")], "hunde rennen (1.200,50 $)"),
        ("ᚠᚢ dogs run", [require("ᚠ"), require("ᚢ")], "ᚠᚢ hunde rennen"),
        ("the cat runs", [require("cat", "Mieze", is_term=True)], "die Mieze rennt"),
        ("the dog runs", [require("dog", "Hundes", "Hund", is_term=True)], "der hund rennt"),
        ("the big old cat runs", [require("big old cat", "katze", is_term=True)], "die katze rennt"),
    ],
)
def test_best_translation_has_the_required_form(model, text, constraints, expected):
    texts = decode_texts(model, text, constraints)
    assert texts[0] == expected
    assert all(constraint.find_ranges(output) for constraint in constraints for output in texts)


def test_other_words_cannot_repeat_a_number(model):
    assert {text.count("2") for text in decode_texts(model, "2 dogs run two dogs run", [require("2")])} == {1}


@pytest.mark.parametrize("is_ordered", [False, True])
def test_ordered_constraints_keep_their_order_when_distortion_is_rewarded(model, is_ordered):
    constraints = [require(token, is_ordered=is_ordered) for token in "ᚠᚢᚦ"]
    texts = decode_texts(model, "ᚠ dogs ᚢ ᚦ run", constraints, Distortion0=(-5.0,))
    orders = {"".join(character for character in text if character in "ᚠᚢᚦ") for text in texts}
    assert (orders == {"ᚠᚢᚦ"}) == is_ordered
