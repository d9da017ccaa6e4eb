import pytest
from hypothesis import given
from hypothesis import strategies as st

from boustro import BoustroError
from boustro.decoding.directions import BACKWARD, FORWARD, MIDDLE, MIRRORED, resolve_direction
from boustro.special_tokens import EOS_ID
from support.factories import MODEL_CONFIGS


@given(st.lists(st.integers(4, 6), max_size=9))
def test_reading_order_inverts_generation_order(tokens):
    for order in (FORWARD, BACKWARD, MIRRORED, MIDDLE):
        assert order.to_reading_order(order.to_generation_order(tokens)) == tokens


@pytest.mark.parametrize("length", range(10))
def test_interleaved_order_takes_one_step_per_two_tokens(length):
    tokens = list(range(10, 10 + length))
    forward, backward = MIDDLE.build_labels(tokens)
    assert len(forward) == len(backward) == length // 2 + 1
    assert backward[-1] == EOS_ID
    assert [token for token in forward + backward[::-1] if token != EOS_ID] == tokens


def test_middle_token_from_both_streams_counts_once():
    assert MIDDLE.to_reading_order(list("aebdcc")) == list("abcde")
    assert MIDDLE.to_generation_order(list("abccde")) == list("aebdccc")


@pytest.mark.parametrize(
    ("requested", "trained"),
    [
        ("backward", "forward"),
        ("both", "forward"),
        ("forward", "backward"),
        ("middle", "both"),
        ("forward", "middle"),
    ],
)
def test_untrained_direction_is_rejected(requested, trained):
    with pytest.raises(BoustroError, match=f"only trained to decode .* `direction='{requested}'`"):
        resolve_direction(requested, trained, MODEL_CONFIGS["transformer"])
