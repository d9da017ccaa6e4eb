import pytest

from boustro.text.lexical_constraints import LexicalConstraint, distribute_constraints


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("90, 90er 第90", [(0, 2), (4, 6), (10, 12)]),
        ("190 901 1.90 90,5 90'886 90\u202f886", []),
        ("X90 mp90", []),
    ],
)
def test_number_does_not_match_inside_a_number_or_after_a_letter(output, expected):
    assert LexicalConstraint("90", ("90",)).find_ranges(output) == expected


def test_constraints_go_to_the_chunks_that_contain_them_in_order():
    one, term, absent = (LexicalConstraint(text, (text,)) for text in ("1", "red ball", "ᚠ"))
    chunks = ["12 dogs", "1 red", "ball 1"]
    assert distribute_constraints([one, term, one, absent], chunks) == [(), (one,), (one,)]
