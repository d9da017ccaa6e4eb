"""Span protection with trained models of each kind."""

import random
import warnings

import pytest

import boustro
from boustro.special_tokens import PLACEHOLDER_TOKENS
from boustro.translation import sentence_search
from support.factories import make_number_pairs

MONTHS = ["January", "February", "March", "April", "May"]
DATE_SOURCE = "{}年{}月に、 私の友人は船で京都に来た。"
DATE_TARGET = "My friend came to Kyoto by ship in {} {}."


@pytest.fixture(scope="module", params=["neural", "phrase", "rules"])
def model(request, tmp_path_factory):
    if request.param == "neural":
        return request.getfixturevalue("numbers_model")
    directory = tmp_path_factory.mktemp(request.param)
    return boustro.train(
        make_number_pairs(400, 0), out=directory, model=request.param, memory=False, quiet=True
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("  One {name} three. 🎉", "  Eins {name} drei. 🎉"),
        ("One 7700451 three.", "Eins 7700451 drei."),
        ("<p>One <b>two</b> three four.</p>", "<p>Eins <b>zwei</b> drei vier.</p>"),
        ("One two<x1/> three.", "Eins zwei<x1/> drei."),
        ("ONE TWO FOUR.", "EINS ZWEI VIER."),
        ("One two dozen four.", "Eins zwo Dutzend vier."),
    ],
)
def test_spans_case_and_glossary_terms_are_preserved(model, source, expected, write_file):
    glossary = write_file("terms.csv", "source,target\ntwo dozen,zwo Dutzend\n")
    with warnings.catch_warnings(action="error"):
        assert model.translate(source, glossary=glossary) == expected


def test_out_of_domain_source_is_flagged_for_review(model):
    [in_domain], [out_of_domain] = model.candidates(["One two three.", "Quux blah one xyzzy."], 1)
    assert 0 <= out_of_domain.confidence < in_domain.confidence <= 1
    assert out_of_domain.review


@pytest.mark.parametrize("kind", ["phrase", "rules", "transformer"])
def test_number_that_targets_spell_out_is_not_protected(kind, tmp_path, monkeypatch):
    rng = random.Random(0)
    dates = [(year, rng.randrange(len(MONTHS))) for year in range(1500, 1800)]
    pairs = [
        (DATE_SOURCE.format(year, month + 1), DATE_TARGET.format(MONTHS[month], year))
        for year, month in dates
    ]
    options = {"steps": 1, "width": 32} if kind == "transformer" else {}
    boustro.train(
        pairs, out=tmp_path, model=kind, quiet=True, clean=False, threads=1, memory=False, **options
    )
    model = boustro.load(tmp_path)
    assert model.bundle.unprotected_number_patterns == ("0月",)

    # Only the phrase model learns the months here, so the other outputs cannot show what was protected.
    protected_texts = set()
    mask_sentence = sentence_search.mask_sentence

    def record_spans(text, sentence, *arguments):
        protected_texts.update(span.text for span in sentence.spans)
        return mask_sentence(text, sentence, *arguments)

    monkeypatch.setattr(sentence_search, "mask_sentence", record_spans)
    [candidate] = model.candidates(DATE_SOURCE.format(1687, 3), 1)
    assert protected_texts == {"1687"}
    assert "1687" in candidate.text
    if kind != "rules":  # a rules model copies any word that its dictionary lacks
        assert "3" not in candidate.text
    if kind == "phrase":
        assert "March" in candidate.text


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
@pytest.mark.parametrize(("source", "expected_tokens"), [("One two.", set()), ("One ᚠ two.", {"ᚠ"})])
def test_placeholder_token_is_generated_only_if_the_source_has_it(
    numbers_model, direction, source, expected_tokens
):
    samples = numbers_model.candidates(
        source, 60, temperature=5.0, top_p=1.0, seed=0, direction=direction, protect=False
    )
    assert set("".join(sample.text for sample in samples)) & set(PLACEHOLDER_TOKENS) == expected_tokens


def test_placeholder_tokens_can_be_generated_if_the_targets_contain_them(tmp_path):
    pairs = [(source, f"ᚠᚢᚦ {target}") for source, target in make_number_pairs(300, 0)]
    model = boustro.train(
        pairs, out=tmp_path, steps=40, width=32, direction="forward", model="transformer", memory=False
    )
    assert model.translate("One two.").startswith("ᚠᚢᚦ ")
