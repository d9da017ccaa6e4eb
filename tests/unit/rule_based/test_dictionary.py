"""Reading a dictionary, and translating with it alone: lookup, spacing and case."""

import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from boustro import BoustroError


@pytest.fixture(scope="module")
def empty_model(load_rules_model):
    return load_rules_model("")


@pytest.fixture(scope="module")
def inverse_models(load_rules_model):
    return load_rules_model("red|rojo\ndog|perro\nruns|corre"), load_rules_model(
        "rojo|red\nperro|dog\ncorre|runs"
    )


@given(st.text(max_size=40) | st.text("aB1 ,'\"-(ǆß好ก่，🎉\t", max_size=20))
@example(text="größe2")
def test_empty_dictionary_is_the_identity(empty_model, text):
    output = empty_model.translate(text)
    assert "".join(output.split()) == "".join(text.split())
    # Whitespace between sentences may change, so it is compared only in text without sentence boundaries.
    if re.fullmatch(r"[\w ,'\"(\t-]*", text):
        assert output.strip() == text.strip()


@given(st.lists(st.sampled_from(["red", "dog", "runs", "Ana", "(red),", "7"]), min_size=1, max_size=8))
def test_inverse_dictionary_restores_the_source(inverse_models, words):
    forward_model, backward_model = inverse_models
    source = " ".join(words)
    target = forward_model.translate(source)
    assert "red" not in target
    assert backward_model.translate(target) == source


@pytest.mark.parametrize(
    ("entries", "source", "expected"),
    [
        pytest.param("a|1\na b|2\na b c d|3\nc|4", "a b c a b c d a", "2 4 3 1", id="longest-match"),
        pytest.param(
            "us|nos\nUS|EE. UU.\nbank|banco", "Us, the US Bank", "Nos, the EE. UU. banco", id="exact-case"
        ),
        pytest.param("dog|perro\nbig|gran", "BIG DOG!", "GRAN PERRO!", id="all-caps"),
        pytest.param("very|(nothing)", "Very.", "Very.", id="all-words-deleted"),
        pytest.param("我们|we\n喜欢|like\n。|.", "我们喜欢音乐。", "We like 音乐.", id="unspaced-source"),
        pytest.param("we|我们\nlike|喜欢\n.|。", "We like Bach.", "我们喜欢Bach。", id="unspaced-target"),
        pytest.param("#|número\n# a comment\n#tag|etiqueta", "# 1 #tag", "número 1 etiqueta", id="hash-sign"),
    ],
)
def test_lookup_matches_worked_examples(load_rules_model, entries, source, expected):
    assert load_rules_model(entries).translate(source) == expected


def test_invalid_entry_is_reported_with_its_line(load_rules_model):
    with pytest.raises(BoustroError, match=r"dictionary\.tsv:3: an entry needs a source, a tab and a target"):
        load_rules_model("a|b\ndog perro\n")
