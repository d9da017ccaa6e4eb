"""Placeholders and fuzzy matches in the stack search of a model with a few phrases."""

import random
import re

import numpy as np
import pytest

from boustro.alignment.pair_alignment import align_by_link_scores
from boustro.alignment.symmetrization import WordAlignments
from boustro.arrays import compute_offsets
from boustro.phrase_based.estimation import estimate_phrase_model
from boustro.phrase_based.features import DEFAULT_WEIGHTS, DIRECT_PHRASE_PROB, flatten_weights
from boustro.phrase_based.match_alignment import FuzzyMatch
from boustro.phrase_based.phrase_options import SOURCE_END, SOURCE_START, TABLE_ENTRY, look_up_phrases
from boustro.phrase_based.preprocessing import PhrasePreprocessor, isolate_placeholders
from boustro.text.lexical_constraints import LexicalConstraint
from boustro.text.words import Word, split_words

# Source, target, and the target position of each source word.
ALIGNED_PAIRS = [
    ("open the file", "öffne die datei", "012"),
    ("close the page", "schließe die seite", "012"),
    ("delete the list", "lösche die liste", "012"),
    ("save the order", "speichere die bestellung", "012"),
    ("now and here", "jetzt und hier", "012"),
    ("ᚦ is missing", "ᚦ fehlt leider", "012"),
    ("copy ᚱ to ᚲ", "kopiere ᚱ nach ᚲ", "0123"),
    ("ᚠ of ᚢ", "ᚢ s ᚠ", "210"),
] * 3 + [("ᚠ of ᚢ", "ᚠ s ᚢ", "012")]
WEIGHTS = flatten_weights(DEFAULT_WEIGHTS)
LONG_SOURCE = "delete the file and the page and the list now"
LONG_TARGET = "jetzt die datei und die seite und die liste lösche"


@pytest.fixture(scope="module")
def model():
    pairs = [pair[:2] for pair in ALIGNED_PAIRS]
    sources, targets = ([split_words(pair[side]) for pair in pairs] for side in (0, 1))
    links = np.array([link for *_, positions in ALIGNED_PAIRS for link in enumerate(map(int, positions))])
    alignments = WordAlignments(links, compute_offsets([len(words) for words in sources]))
    preprocessor = PhrasePreprocessor.from_pairs(pairs, "words")
    return estimate_phrase_model(preprocessor, sources, targets, alignments, is_masked=True)


def decode_nbest(model, text, matches=(), constraints=(), weights=WEIGHTS):
    source = model.encode_source(text, constraints, matches)
    nbest = model.decode_sentence(source, weights, 20, 2)
    ranks = range(len(nbest.scores))
    texts = ["".join(item.text for item in model.detokenize_phrases(source, nbest, rank)) for rank in ranks]
    return texts, nbest


def translate_text(model, text, *pairs, is_new=True, constraints=()):
    texts, _ = decode_nbest(model, text, [FuzzyMatch(*pair, is_new) for pair in pairs], constraints)
    return texts[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("copy ᚢ to ᚠ", "kopiere ᚢ nach ᚠ"), ("ᚠ is missing", "ᚠ fehlt leider")],
)
def test_phrases_generalize_over_placeholder_tokens(model, text, expected):
    assert translate_text(model, text) == expected


def test_swapped_placeholders_lower_the_probability_of_the_monotone_phrase(model):
    rows = look_up_phrases(
        model.phrase_table, model.encode_source("ᚷ of ᚹ").source_ids, np.zeros(3, np.int64)
    )
    [entry] = rows[rows[:, SOURCE_END] - rows[:, SOURCE_START] == 3, TABLE_ENTRY]
    assert np.exp(model.phrase_table.scores[entry, DIRECT_PHRASE_PROB]) == pytest.approx(1 / 4)


def test_positional_placeholders_keep_their_order(model):
    constraints = [LexicalConstraint(token, (token,), is_ordered=True) for token in "ᚷᚹ"]
    weights = flatten_weights(DEFAULT_WEIGHTS | {"Distortion0": (-5.0,)})
    assert decode_nbest(model, "ᚷ of ᚹ", weights=weights)[0][0] == "ᚹ s ᚷ"
    texts, _ = decode_nbest(model, "ᚷ of ᚹ", constraints=constraints, weights=weights)
    assert all(text.index("ᚷ") < text.index("ᚹ") for text in texts)


def test_placeholder_is_split_from_an_attached_particle():
    expected = [Word("ᚠ"), Word("을", joins_left=True), Word("삭제")]
    assert isolate_placeholders(split_words("ᚠ을 삭제")) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("open the order", "öffne die anfrage"),
        ("save the order now", "speichere die anfrage jetzt"),
        ("save the file", "speichere die datei"),
    ],
)
def test_corrected_term_is_used_only_for_its_source_word(model, text, expected):
    assert translate_text(model, text, ("save the order", "speichere die anfrage")) == expected


def test_corrected_term_may_be_a_word_of_the_vocabulary(model):
    assert (
        translate_text(model, "open the order", ("save the order", "speichere die liste"))
        == "öffne die liste"
    )


def test_match_translates_a_word_that_the_table_lacks(model):
    assert translate_text(model, "open the invoice") == "öffne die invoice"
    match = "close the invoice", "schließe die rechnung"
    assert translate_text(model, "open the invoice", match) == "öffne die rechnung"


@pytest.mark.parametrize(("old", "new"), [("", ""), ("page", "order")])
def test_word_order_of_a_match_survives_beyond_the_distortion_limit(model, old, new):
    expected = LONG_TARGET.replace("seite", "bestellung") if old else LONG_TARGET
    text = LONG_SOURCE.replace(old, new)
    assert translate_text(model, text).startswith("lösche")
    assert translate_text(model, text, (LONG_SOURCE, LONG_TARGET)) == expected


def test_constraint_takes_precedence_over_a_match(model):
    term = LexicalConstraint("order", ("Auftrag",), is_term=True)
    match = "save the order", "speichere die anfrage"
    assert translate_text(model, "open the order", match, constraints=[term]) == "öffne die Auftrag"


def test_any_match_keeps_the_placeholders_and_the_scores_consistent(model):
    rng = random.Random(0)
    source_words = ["open", "the", "file", "and", "now", "invoice", "(", ")", "ᚠ", "ᚢ", "ᚦ"]
    target_words = ["öffne", "die", "datei", "und", "jetzt", "rechnung", "(", ")", "ᚠ", "ᚢ", "ᚦ", "ᚨ"]
    for _ in range(60):
        words = rng.sample(source_words, rng.randint(1, 9))
        matches = [
            FuzzyMatch(
                " ".join(rng.choice(source_words) if rng.random() < 0.3 else word for word in words),
                " ".join(rng.choices(target_words, k=rng.randint(0, 12))),
                rng.random() < 0.5,
            )
            for _ in range(rng.randint(1, 3))
        ]
        weights = np.array([rng.uniform(-1, 3) for _ in WEIGHTS])
        texts, nbest = decode_nbest(model, " ".join(words), matches, weights=weights)
        expected = sorted(re.findall("[ᚠ-ᚾ]", "".join(words)))
        assert all(sorted(re.findall("[ᚠ-ᚾ]", text)) == expected for text in texts)
        assert nbest.scores == pytest.approx(nbest.features @ weights)


def test_words_without_a_likely_link_are_aligned_by_position():
    link_scores = np.diag([0.9, 0, 0.9, 0, 0.9])
    assert align_by_link_scores(link_scores)[0] == [(index, index) for index in range(5)]


def test_swapped_alignments_are_transposed_and_sorted():
    alignments = WordAlignments(np.array([(0, 1), (1, 0), (0, 2), (3, 0)]), np.array([0, 2, 4])).swap_sides()
    assert (alignments[0], alignments[1]) == ([(0, 1), (1, 0)], [(0, 3), (2, 0)])
