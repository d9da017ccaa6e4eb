import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boustro.formats.segment import Segment, SegmentCode, append_closing_code, append_code


def build_segment(template):
    """Return the segment for `template`, and a function that encodes a translation likewise.

    Brackets of each shape are a pair of codes, and `*` is a placeholder.
    """
    codes = []
    markers = {"*": append_code(codes, SegmentCode("placeholder"))}
    for opening, closing in ("()", "[]"):
        markers[opening] = append_code(codes, SegmentCode("opening"))
        markers[closing] = append_closing_code(codes, markers[opening])
    table = str.maketrans(markers)
    return Segment(template.translate(table), tuple(codes)), lambda text: text.translate(table)


@pytest.mark.parametrize(
    ("translation", "expected"),
    [
        ("(a [b]) *", True),
        ("* ([b] a)", True),
        ("(a [b *])", True),
        ("(a [b])", False),
        ("(a [b]) * *", False),
        ("(a) [b] *", False),
        ("(a [b)] *", False),
        (")a [b]( *", False),
    ],
)
def test_translation_needs_each_code_once_and_the_same_nesting(translation, expected):
    segment, encode = build_segment("(a [b]) *")
    assert segment.has_same_codes(encode(translation)) == expected


@given(st.text(st.sampled_from("a é\ue700\U000f0000\U000f0001\U0010fffd")))
def test_text_that_contains_marker_characters_round_trips(text):
    segment = pickle.loads(pickle.dumps(Segment.from_text(text)))
    assert segment.expand_codes(segment.text) == text
