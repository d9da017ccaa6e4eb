import pytest

from boustro import BoustroError
from boustro.alignment.error_rate import GoldAlignment, compute_error_rate, read_gold_alignments


def test_error_rate_precision_and_recall_match_a_worked_example():
    gold_alignments = [
        GoldAlignment(sure={(0, 0), (1, 1)}, possible={(0, 0), (1, 1), (2, 1)}),
        GoldAlignment(sure={(0, 1)}, possible={(0, 1)}),
    ]
    predicted = [[(0, 0), (2, 1), (2, 2)], [(0, 1)]]
    assert compute_error_rate(predicted, gold_alignments) == pytest.approx((100 - 500 / 7, 75, 200 / 3))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("0-0 1p2\n\n0-0\n", id="zero-based"),
        pytest.param("1-1 2p3\n\n1-1\n\n", id="one-based"),
        pytest.param("\ufeff0-0  1?2\r\n\r\n0-0", id="bom-and-crlf"),
        pytest.param("a b\tx y z\t0-0 1P2\na\tx\t\na\tx\t0-0\n", id="last-column"),
    ],
)
def test_gold_file_variants_parse_identically(text, write_file):
    pairs = [("a b", "x y z"), ("a", "x"), ("a", "x"), *[("more", "pairs")] * 2]
    assert read_gold_alignments(write_file("gold", text), pairs) == [
        GoldAlignment({(0, 0)}, {(0, 0), (1, 2)}),
        GoldAlignment(set(), set()),
        GoldAlignment({(0, 0)}, {(0, 0)}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0-0\n0-5\n", "gold:2: link 0-5 is out of range"),
        ("0-0 1:1\n", "gold:1: '1:1' is not a link"),
        ("0-0\n" * 3, "3 lines"),
    ],
)
def test_invalid_gold_file_is_reported_with_its_location(text, message, write_file):
    with pytest.raises(BoustroError, match=message):
        read_gold_alignments(write_file("gold", text), [("a b", "x y")] * 2)
