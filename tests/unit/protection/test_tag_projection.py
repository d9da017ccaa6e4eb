"""The position of tags in a translation. The stub scores an output word by whether its source has it."""

import random
import re

import pytest

from boustro.formats.segment_mapping import SegmentMapping
from boustro.formats.text_unit import InlineCode, TextUnit
from support.protection import translate_with_stub


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("He has <b>thrown</b> a ball", "He has a ball thrown", "He has a ball <b>thrown</b>"),
        ("He throws <0>red balls</0> far", "red balls He throws", "<0>red balls</0> He throws"),
        ("He throws [b]red balls[/b] far", "red balls He throws", "[b]red balls[/b] He throws"),
        ("<span>T</span>he dog runs", "Ein dog runs", "<span>E</span>in dog runs"),
        ("Open <u>f</u>iles now", "Open now files", "Open now <u>f</u>iles"),
        ("An <b>un</b><i>usual</i> dog", "An dog unusual", "An dog <b>un</b><i>usual</i>"),
        ("<b>hand</b> <i>ball</i>", "Handball", "<b>Hand</b><i>ball</i>"),
        ("A new ball<sup>®</sup> rolls", "rolls A new ball", "rolls A new ball<sup>®</sup>"),
        ("He has a <b>ball</b><sup>TM</sup>", "ball He has", "<b>ball</b><sup>TM</sup> He has"),
        ("The Rocket® Ball rolls", "rolls Rocket Ball", "rolls Rocket® Ball"),
        ("The Rocket<sup>2</sup> Ball rolls", "rolls Rocket Ball", "rolls Rocket<sup>2</sup> Ball"),
        ("Dogs run. {name}", "Hunde rennen.", "Hunde rennen. {name}"),
    ],
)
def test_tags_follow_their_words(source, output, expected):
    assert translate_with_stub(source, lambda _: output).text == expected


@pytest.mark.parametrize("span", ["#<span>dog</span>", "<b>@</b>ann", "<b>+</b>"])
def test_formatted_handle_or_symbol_is_copied(span):
    assert translate_with_stub(f"see {span} now", str.upper).text == f"SEE {span} NOW"


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("output", ["eins zwei drei vier.", "eins zwei", "Kompositum"])
def test_no_pair_becomes_empty(output, seed):
    source = "<a>one</a> and <b><i>two</i> <u>three</u></b> or <s>four</s>"
    result = translate_with_stub(source, lambda _: output, seed=seed).text
    assert re.sub("<.*?>", "", result) == output
    assert all(re.search(rf"<{name}>[^<]*\w[^<]*</{name}>", result) for name in "aius")


def generate_fragments(rng, depth=0):
    texts = ["dog", " ", " ", "runs. The ", "12", "®", "#", "+", "好。", "<b>", "</b>", "{a}", "\n", "%s"]
    for _ in range(rng.randint(1, 6)):
        if depth < 3 and rng.random() < 0.3:
            yield InlineCode("open", "", depth)
            yield from generate_fragments(rng, depth + 1)
            yield InlineCode("close", "", depth)
        else:
            yield rng.choice([*texts, InlineCode("standalone", ""), InlineCode("placeholder", "")])


def test_any_word_order_keeps_the_codes_and_their_nesting():
    rng = random.Random(0)

    def shuffle_words(text):
        return " ".join(rng.sample(text.split(), len(text.split())))

    for seed in range(300):
        if segment := SegmentMapping(TextUnit(list(generate_fragments(rng)), "")).segment:
            assert segment.has_same_codes(translate_with_stub(segment, shuffle_words, seed=seed).text)


def test_ordinal_suffix_does_not_raise_another_word():
    output = translate_with_stub(
        "It is on the 21<sup>st</sup> floor.", lambda text: text.replace("21st", "21.")
    )
    assert output.text.replace("<sup></sup>", "") == "It is on the 21. floor."
