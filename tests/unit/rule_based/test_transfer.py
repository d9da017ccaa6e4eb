"""Translating with stem, match and affix rules."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import boustro
from boustro import BoustroError
from support.examples import RULES_MODEL


def test_example_model_translates_its_sentences():
    _, *lines = (RULES_MODEL / "sentences.tsv").read_text("utf-8").splitlines()
    sources, expected = zip(*(line.split("\t") for line in lines), strict=True)
    assert boustro.load(RULES_MODEL).translate(sources) == list(expected)


@pytest.mark.parametrize(
    ("entries", "rules", "source", "expected"),
    [
        pytest.param(
            "hot dog|pancho|noun",
            "stem noun[n=2]: *s -> *\naffix noun[n=2]: * -> *s",
            "two hot dogs",
            "two panchos",
            id="stem-in-multiword-entry",
        ),
        pytest.param(
            "kind|amable|adj",
            'stem adj[not=yes]: un* -> *\nmatch adj[not=yes] -> "poco" 1',
            "unkind",
            "poco amable",
            id="prefix",
        ),
        pytest.param(
            "un|a|det\nœuf|egg",
            'match "a" "a*"|"e*" -> "an" 2',
            "Un œuf, un chat",
            "An egg, a chat",
            id="alternative-forms",
        ),
        pytest.param("the|le\nwater|eau", 'match "le" "e*" -> "l\'" 2', "The water.", "L'eau.", id="elision"),
        pytest.param(
            "Ana||name\nvery|(nothing)",
            "match any name -> 2 1",
            "see Ana, very well",
            "Ana see, well",
            id="copied-and-deleted-words",
        ),
        pytest.param(
            "big|gran|adj\ndog|can|noun",
            "match adj noun => 2 1",
            'Say "Big dog"',
            'Say "Can gran"',
            id="capital-in-quotation",
        ),
        pytest.param(
            "a|un\ndog|कुत्ता|संज्ञा",
            'match संज्ञा -> 1[pet]\rmatch "un" -> (nothing)\raffix pet: * -> *!',
            "a dog",
            "कुत्ता!",
            id="devanagari-class-and-cr-newlines",
        ),
        pytest.param(
            "it|lo\nthat|lo",
            "MATCH any[source=that] → “eso”  # Word processors curl quotes.",
            "it that",
            "lo eso",
            id="source-feature-and-typographic-syntax",
        ),
    ],
)
def test_rules_match_worked_examples(load_rules_model, entries, rules, source, expected):
    assert load_rules_model(entries, rules).translate(source) == expected


pattern_items = st.tuples(st.sampled_from(["a", "b", "a|b", "any"]), st.sampled_from(["", "+", "?"]))


@given(
    items=st.lists(pattern_items, min_size=1, max_size=4),
    letters=st.text("abc", min_size=1, max_size=10),
    start_anchor=st.sampled_from(["", "^"]),
    end_anchor=st.sampled_from(["", "$"]),
)
def test_match_rule_behaves_like_a_regular_expression(
    load_rules_model, items, letters, start_anchor, end_anchor
):
    first_classes, first_quantifier = items[0]
    items = [(first_classes, first_quantifier.strip("?")), *items[1:]]  # one item must be required
    reversed_numbers = [str(number) for number in range(len(items), 0, -1)]
    pattern = " ".join(map("".join, items))
    rule = f'match {start_anchor} {pattern} {end_anchor} -> "x" {" ".join(reversed_numbers)}'
    groups = "".join(f"((?:{classes.replace('any', '.')}){quantifier})" for classes, quantifier in items)
    replacement = "x" + "".join(rf"\g<{number}>" for number in reversed_numbers)
    expected = re.sub(start_anchor + groups + end_anchor, replacement, letters)
    assert load_rules_model("a|a|a\nb|b|b", rule).translate(" ".join(letters)) == " ".join(expected)


def test_ambiguous_patterns_do_not_backtrack_exponentially(load_rules_model):
    model = load_rules_model("a|a|a", "match " + "any+ " * 30 + '-> 1\nmatch a+ a+ a+ a+ "z" -> 1')
    # The first item takes all but 29 words, and the source's trailing space is preserved.
    assert model.translate("a " * 200) == "a " * 171


def test_exponential_growth_is_reported_with_the_line_of_the_rule(load_rules_model):
    model = load_rules_model("", 'match any -> 1 "x"\n' * 40)
    with pytest.raises(BoustroError, match=r"rules\.txt:5: .* grown"):
        model.translate("a " * 200)
