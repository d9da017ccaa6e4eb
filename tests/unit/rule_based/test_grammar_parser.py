import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boustro import BoustroError

ENTRIES = "dog|perro|noun gender=m"
SOURCE = "The dogs see a dog."
TOKENS = [
    *("match", "affix", "stem", "noun", "any", "->", "1", "2", '"de"', '"*o"', "*s", "*"),
    *(":", ",", "|", "+", "?", "^", "$", "[noun]", "[gender=@1]", "[", '"', "#"),
]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("move noun -> 1", "starts with stem, match or affix"),
        ("match noun 1", "expected -> "),
        ("match noun -> 2", "'2' is not a number from 1 to 1"),
        ("match noun -> 1 1", "item 1 appears twice"),
        ("match noun -> 1[gender=@3]", "'3' is not a number"),
        ("match nuon -> 1", "the tag 'nuon'"),
        ("match noun[gender=fem] -> 1", "the tag 'gender=fem'"),
        ("match noun -> 1[gendre=@1]", "the tag 'gendre'"),
        ('match noun -> "el', 'unmatched "'),
        ("match noun? -> 1", "not optional"),
        ("affix noun *o -> *a", "expected a colon"),
        ("affix noun: o -> *a", "needs a * before the arrow"),
        ("stem noun: *o* -> *", "more than one"),
        ("match noun[=] -> 1", "is not a tag"),
    ],
)
def test_invalid_rule_is_reported_with_its_line(load_rules_model, rule, message):
    with pytest.raises(BoustroError, match=rf"rules\.txt:3: .*{re.escape(message)}"):
        load_rules_model(ENTRIES, f"# Rules\n\n{rule}\n")


def choose_tokens(*alternatives):
    """Return a strategy for the space-separated tokens of one of `alternatives`."""
    return st.sampled_from([alternative.split() for alternative in alternatives])


@st.composite
def generate_match_rule(draw):
    tokens = ["match", *draw(choose_tokens("", "^"))]
    item_count = draw(st.integers(1, 3))
    required_item = draw(st.integers(0, item_count - 1))
    for index in range(item_count):
        tokens += draw(choose_tokens("noun", "any", "unknown | punctuation", '"*o"', 'noun | "a"'))
        tokens += draw(choose_tokens("", "[gender=m]", "[source=dog]"))
        tokens += draw(choose_tokens("", "+") if index == required_item else choose_tokens("", "+", "?"))
    tokens += [*draw(choose_tokens("", "$")), "->"]
    outputs = [*map(str, range(1, item_count + 1)), '"de"', "(nothing)"]
    for output in draw(st.lists(st.sampled_from(outputs), min_size=1, unique=True)):
        tokens += [output, *draw(choose_tokens("", "[noun]", "[gender=@1]", "[number=plural]"))]
    return tokens


@st.composite
def generate_affix_rule(draw):
    substitutions = choose_tokens("*s -> *", "* -> *s", '"*o" -> "*a"', "dogs -> dog", "d* -> x")
    tokens = draw(
        choose_tokens("stem noun", "stem any [number=plural]", "affix noun [gender=m]", 'affix "*o"')
    )
    tokens = [*tokens, ":", *draw(substitutions)]
    for substitution in draw(st.lists(substitutions, max_size=2)):
        tokens += [",", *substitution]
    return tokens


valid_rules = generate_match_rule() | generate_affix_rule()


@given(valid_rules, st.data())
def test_valid_rule_is_accepted_and_its_mutation_translates_or_reports_its_line(
    load_rules_model, tokens, data
):
    assert load_rules_model(ENTRIES, " ".join(tokens)).translate(SOURCE)

    start = data.draw(st.integers(1, len(tokens)))
    end = data.draw(st.integers(start, len(tokens)))
    inserted = data.draw(st.lists(st.sampled_from(TOKENS), max_size=8))
    try:
        model = load_rules_model(ENTRIES, " ".join([*tokens[:start], *inserted, *tokens[end:]]))
    except BoustroError as error:
        assert "rules.txt:1: " in str(error)
    else:
        assert model.translate(SOURCE)
