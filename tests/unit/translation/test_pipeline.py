import random
import re
from collections import Counter
from itertools import count
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boustro.special_tokens import ASCII_PLACEHOLDER_TOKENS, PLACEHOLDER_TOKENS
from boustro.translation.results import REPAIRED
from support.protection import translate_with_stub

SPANS = ["{name}", "%1$s", "https://example.org/a?b=1", "🎉", "7700451", "`a b`", "<x9/>", "ᚠ"]
WORDS = ["dog", "The", "runs.", "well,", "好", "(so)", "term"]
TREES = st.recursive(st.sampled_from(SPANS + WORDS), lambda nodes: st.lists(nodes, max_size=6), max_leaves=25)


def make_noisy_model(rng):
    """Return a model that drops, duplicates and shuffles words, and hallucinates one."""

    def translate(text):
        words = [word for word in text.split() for _ in range(rng.choice([0, 1, 1, 2]))]
        return " ".join(rng.sample(words, len(words)) + rng.sample(["so", PLACEHOLDER_TOKENS[3], "."], 1))

    return translate


def render_markup(nodes, rng, tag_numbers):
    """Render each nested list of `nodes` as an element, with random spaces around the tags."""
    parts = []
    for node in nodes:
        if isinstance(node, str):
            parts.append(node if node == "<x9/>" and rng.random() < 0.5 else f"{node} ")
        else:
            name = f"g{next(tag_numbers)}"
            content = render_markup(node, rng, tag_numbers)
            parts.append(
                f"<{name}>{rng.choice([content, content.rstrip(' ')])}</{name}>{rng.choice(['', ' '])}"
            )
    return "".join(parts)


def count_parent_child_pairs(markup):
    root = ElementTree.fromstring(f"<r>{markup}</r>")
    return Counter((parent.tag, child.tag) for parent in root.iter() for child in parent if child.tag != "x9")


def count_non_space_characters(text):
    return Counter("".join(text.split()))


@given(
    st.lists(TREES, min_size=1, max_size=6),
    st.integers(0, 999),
    st.sampled_from([PLACEHOLDER_TOKENS, ASCII_PLACEHOLDER_TOKENS]),
)
def test_spans_and_tag_nesting_survive_a_noisy_model(nodes, seed, placeholder_tokens):
    rng = random.Random(seed)
    source = render_markup(nodes, rng, count(10))
    output = translate_with_stub(
        source, make_noisy_model(rng), {"term": "Begriff"}, placeholder_tokens, seed
    ).text
    assert [output.count(span) for span in SPANS] == [source.count(span) for span in SPANS]
    assert output.count("Begriff") >= len(re.findall(r"\bterm\b", source))
    assert count_parent_child_pairs(output) == count_parent_child_pairs(source)


@given(
    st.text(max_size=40)
    | st.lists(st.sampled_from([*SPANS, *WORDS, " ", "\n", "<b>", "</b>", "</i>", "-"])).map("".join)
)
def test_identity_model_preserves_every_character(text):
    candidate = translate_with_stub(text, str.strip)
    assert count_non_space_characters(candidate.text) == count_non_space_characters(text)
    assert not candidate.flags


def test_missing_placeholder_is_reinserted_and_flagged():
    candidate = translate_with_stub("We thank {name} for this.", lambda _: "Wir danken dafür.")
    assert candidate.text == "Wir danken {name} dafür."
    assert (candidate.flags, candidate.confidence) == ((REPAIRED,), 0.5)


def test_positional_placeholders_keep_their_order():
    candidate = translate_with_stub("A %s has {name} and %d dogs", lambda text: " ".join(text.split()[::-1]))
    assert (candidate.text, candidate.flags) == ("dogs %s and {name} has %d A", (REPAIRED,))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("At %H:%M a dog&nbsp;runs {0}x{1} times", "AT %H:%M A DOG&nbsp;RUNS {0}x{1} TIMES"),
        ("Pay <b>1,2</b><i>50</i> for H<sub>2</sub>O.", "PAY <b>1,250</b> FOR H<sub>2</sub>O."),
        ("A dog<br>A cat runs.<sup>1</sup> Go.\\nNow", "A DOG<br>A CAT RUNS.<sup>1</sup> GO.\\nNOW"),
        ("<b>red</b> shirt", "<b>Trikot</b>"),
    ],
)
def test_spans_adjacent_to_words_or_tags_are_preserved(source, expected):
    output = translate_with_stub(source, str.upper, {"red shirt": "Trikot"}).text
    assert output.replace("<i></i>", "") == expected


def test_line_break_tags_separate_sentences():
    candidate = translate_with_stub("A red dog<br>A cat<x1/>A man", lambda text: text.split()[-1])
    assert candidate.text == "dog<br>cat<x1/>man"


def test_each_sentence_is_searched_once_with_its_constraints():
    inputs = []
    source = "It costs {price} now. Give %s and %d to {name}. A plain sentence."
    assert translate_with_stub(source, str, inputs=inputs).text == source
    assert [[(item.forms, item.is_ordered) for item in constraints] for _, constraints, _ in inputs] == [
        [(("ᚠ",), False)],
        [(("ᚠ",), True), (("ᚢ",), True), (("ᚦ",), False)],
        [],
    ]


@pytest.mark.parametrize(("patterns", "expected_count"), [((), 2), (("0月",), 1)])
def test_unprotected_number_pattern_is_not_a_constraint(patterns, expected_count):
    inputs = []
    translate_with_stub("1687年3月に", str, inputs=inputs, unprotected_number_patterns=patterns)
    assert len(inputs[0].constraints) == expected_count


def test_term_inside_a_longer_vietnamese_word_counts_as_missing():
    candidate = translate_with_stub(
        "say hello", lambda _: "nói hiện", {"hello": "hi"}, ASCII_PLACEHOLDER_TOKENS
    )
    assert ("hi" in candidate.text.split(), candidate.flags) == (True, (REPAIRED,))
