import re

import pytest

from boustro.formats.segment import Segment, SegmentCode, format_marker
from boustro.messages.expansion import MAX_COPY_COUNT
from boustro.messages.parsing import parse_message
from boustro.messages.validation import has_same_syntax
from support.messages import list_model_inputs, translate_message

DOGS = "{n, plural, one {# dog} other {# dogs}}"
ONE_DOG = "{n, plural, one {A dog} other {# dogs}}"


@pytest.mark.parametrize(
    ("source", "target_lang", "expected"),
    [
        (DOGS, "de", "{n, plural, one {# DOG} other {# DOGS}}"),
        (DOGS, "pl", "{n, plural, one {# DOG} few {# DOGS} many {# DOGS} other {# DOGS}}"),
        (DOGS, "ja", "{n, plural, other {# DOGS}}"),
        (DOGS, "zh-Hant-XX", "{n, plural, other {# DOGS}}"),
        ("{n,plural,few{a} other{b}}", None, "{n,plural,few{A} other{B}}"),
        (DOGS, "qqq", "{n, plural, one {# DOG} other {# DOGS}}"),
        (ONE_DOG, "pl", "{n, plural, one {A DOG} few {# DOGS} many {# DOGS} other {# DOGS}}"),
        (ONE_DOG, "ru", "{n, plural, one {# DOGS} few {# DOGS} many {# DOGS} other {# DOGS}}"),
        (
            "{n, plural, one {A dog} other {{shown} dogs}}",
            "is",
            "{n, plural, one {{shown} DOGS} other {{shown} DOGS}}",
        ),
        ("{n, plural, one {dog} other {dogs}}", "is", "{n, plural, one {DOG} other {DOGS}}"),
        (ONE_DOG, "fr", "{n, plural, one {# DOGS} many {# DOGS} other {# DOGS}}"),
        (
            "{n, plural, =0 {No dog} one {A dog} other {# dogs}}",
            "fr",
            "{n, plural, =0 {NO DOG} one {A DOG} many {# DOGS} other {# DOGS}}",
        ),
        (
            "{n, plural, =1 {A dog} other {# dogs}}",
            "de",
            "{n, plural, =1 {A DOG} one {A DOG} other {# DOGS}}",
        ),
        (f"See {DOGS} run.", "de", "{n, plural, one {SEE # DOG RUN.} other {SEE # DOGS RUN.}}"),
        ("Dog{n, plural, one {} other {s}}", "de", "{n, plural, one {DOG} other {DOGS}}"),
        (f"Box #a1: {DOGS}", "ja", "{n, plural, other {BOX '#'a1: # DOGS}}"),
        (
            "There {n, plural, one {is} other {are}} " + DOGS,
            "de",
            "{n, plural, one {THERE IS # DOG} other {THERE ARE # DOGS}}",
        ),
        (
            DOGS + " and {m, plural, other {# cats}}",
            "ja",
            "{n, plural, other {{m, plural, other {{n, number} DOGS AND # CATS}}}}",
        ),
        (
            "{n, plural, offset:1 other {# more}} like {g, select, f {her} other {it}}",
            "ja",
            "{g, select, f {{n, plural, offset:1 other {# MORE LIKE HER}}}"
            " other {{n, plural, offset:1 other {# MORE LIKE IT}}}}",
        ),
        (
            "{n, plural, other {<b>Pay</b> {p, number, ::currency/EUR} on {d, date, d 'of' MMM} '{x}'}}",
            "ja",
            "{n, plural, other {<b>PAY</b> {p, number, ::currency/EUR} ON {d, date, d 'of' MMM} '{x}'}}",
        ),
        ("{n, plural, other {{{ n }} dogs}}", "ja", "{n, plural, other {{{ n }} DOGS}}"),
        (
            "{n, plural,\n  one {# dog}\n  other {# big\ndogs}\n}",
            "lv",
            "{n, plural,\n  zero {# BIG\nDOGS}\n  one {# DOG}\n  other {# BIG\nDOGS}\n}",
        ),
        (
            f"First line\n{DOGS}\nLast line",
            "de",
            "FIRST LINE\n{n, plural, one {# DOG} other {# DOGS}}\nLAST LINE",
        ),
        ("See {0,choice,0#no dog|1<{0} dogs}.", "de", "{0,choice,0#SEE NO DOG.|1<SEE {0} DOGS.}"),
    ],
)
def test_each_branch_is_translated_for_the_target_categories(source, target_lang, expected):
    assert translate_message(source, target_lang=target_lang) == expected


@pytest.mark.parametrize(
    ("source", "target_lang", "expected"),
    [
        (DOGS, "pl", ["1 dog", "2 dogs", "5 dogs", "2,5 dogs"]),
        (ONE_DOG, "ru", ["21 dogs", "2 dogs", "5 dogs", "2,5 dogs"]),
        ("{n, plural, =7 {{n} dwarfs} other {{n, number} dogs}}", "ja", ["7 dwarfs", "5 dogs"]),
        ("{n, selectordinal, one {#st dog} two {#nd dog} other {#th dog}}", "fr", ["1st dog", "5th dog"]),
    ],
)
def test_model_sees_a_count_of_the_category(source, target_lang, expected):
    assert list_model_inputs(source, target_lang=target_lang) == expected


def test_ordinal_suffix_that_the_model_copies_is_replaced():
    source = "{n, selectordinal, one {#st dog} other {#th dog}}"
    assert (
        translate_message(source, str, target_lang="fr") == "{n, selectordinal, one {#er dog} other {#e dog}}"
    )


def test_ordinal_suffix_is_translated():
    source = "{n, selectordinal, one {the #st dog} other {the #th dog}}"
    translation = translate_message(source, lambda text: text.replace("th dog", ". Hund"), target_lang="de")
    assert translation == "{n, selectordinal, other {the #. Hund}}"


@pytest.mark.parametrize(
    ("source", "syntaxes", "expected"),
    [
        ("{g, select, other {the {name} is}}", (), "{g, select, other {l''{name} c'est}}"),
        ("the {name} is", ("icu",), "l''{name} c'est"),
        ("the {n, number} is", (), "l''{n, number} c'est"),
        ("the <icon/> is", ("icu",), "l''<icon/> c'est"),
        ("the {0} is", ("java",), "l''{0} c''est"),
        ("the {name} is", (), "l’{name} c'est"),
        ("the {name} is", ("python-brace",), "l'{name} c'est"),
    ],
)
def test_generated_apostrophe_does_not_quote_an_argument(source, syntaxes, expected):
    def translate(text):
        return text.replace("the ", "l'").replace("is", "c'est")

    assert translate_message(source, translate, *syntaxes) == expected


def test_model_sees_unescaped_apostrophes():
    assert list_model_inputs("{g, select, other {It''s Bob's}}") == ["It's Bob's"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("See {n, plural, one {a dog} other {dogs}", "SEE {n, plural, one {a dog} other {dogs}"),
        ("See {n, plural, one a dog} here", "SEE {n, plural, one a dog} HERE"),
        ("{ $n -> [one] a dog *[other] dogs }", "{ $n -> [one] a dog *[other] dogs }"),
        ("{a, select, other {" * 500 + "dog" + "}}" * 500,) * 2,
    ],
    ids=["unclosed", "no variant", "Fluent on one line", "too deep"],
)
def test_invalid_message_is_copied_and_marked_incomplete(source, expected):
    assert translate_message(source, target_lang="pl") == expected
    assert parse_message(Segment(source), "pl").is_incomplete


@pytest.mark.parametrize(
    ("target_lang", "expected"),
    [
        ("lv", "{n, plural, zero {<C> X DOGS} one {<C> Y DOG} other {<C> X DOGS}}"),
        ("ja", "{n, plural, other {<C> X DOGS}}"),
    ],
)
def test_codes_of_a_user_interface_message_are_copied_with_their_branch(target_lang, expected):
    markers = str.maketrans("<>XY", "".join(map(format_marker, range(4))))
    pair = SegmentCode("opening", partner_index=1), SegmentCode("closing", partner_index=0)
    codes = (*pair, SegmentCode("placeholder"), SegmentCode("placeholder"))
    segment = Segment("<c> {n, plural, one {Y dog} other {X dogs}}".translate(markers), codes, ("ui",))
    message = parse_message(segment, target_lang)
    translation = message.assemble([branch.text.upper() for branch in message.branches])
    assert translation == expected.translate(markers)
    assert has_same_syntax(segment, translation)
    for invalid_pair in ("C", ">C<", "<C><C>"):
        assert not has_same_syntax(segment, expected.replace("<C>", invalid_pair, 1).translate(markers))


def test_branch_that_lost_its_codes_keeps_its_source():
    message = parse_message(Segment(DOGS), "de")
    translations = ["ein Hund", message.branches[1].text.replace("dogs", "Hunde")]
    assert message.assemble(translations) == "{n, plural, one {# dog} other {# Hunde}}"


@pytest.mark.parametrize(
    ("template", "expected", "is_incomplete"),
    [
        ("{n, plural, one {a X} other {b}}", "{n, plural, one {A X} few {B} many {B} other {B}}", False),
        ("{n, plural, one {a} other {b X}}", "{n, plural, one {A} other {B X}}", True),
        ("c X {g, select, f {a} other {b}}", "C X {g, select, f {A} other {B}}", False),
    ],
)
def test_code_of_a_document_is_never_copied(template, expected, is_incomplete):
    segment = Segment(template.replace("X", format_marker(0)), (SegmentCode("placeholder"),))
    message = parse_message(segment, "pl")
    translation = message.assemble([branch.text.upper() for branch in message.branches])
    assert translation == expected.replace("X", format_marker(0))
    assert message.is_incomplete == is_incomplete


@pytest.mark.parametrize(
    "source",
    [
        " ".join(DOGS.replace("n,", f"n{index},") for index in range(40)),
        "".join(f"{{n{index}, plural, other {{" for index in range(12)) + "dogs" + "}}" * 12,
    ],
    ids=["siblings", "nested"],
)
def test_expansion_is_bounded(source):
    message = parse_message(Segment(source), "ar")
    translation = message.assemble([branch.text for branch in message.branches])
    assert len(source) < len(translation) <= MAX_COPY_COUNT * len(source)
    assert set(re.findall(r"n\d+", translation)) == set(re.findall(r"n\d+", source))


@pytest.mark.parametrize("text", ["A dog runs.", "The set {a, b} or {}", f"Write `{DOGS}` for that."])
def test_text_without_message_syntax_is_not_parsed(text):
    assert parse_message(Segment(text), "pl") is None
