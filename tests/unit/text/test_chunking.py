import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boustro.text.chunking import split_evenly


def split_text(text, chunk_count, search_forward):
    """Prefer to cut before a capital, and otherwise before a digit."""
    chunks = split_evenly(text, chunk_count, [str.isupper, str.isdigit], search_forward=search_forward)
    return ["".join(chunk) for chunk in chunks]


@pytest.mark.parametrize(
    ("search_forward", "expected"),
    [
        (False, ["aaaaaa", "aaaaaa"]),
        (False, ["aaaa", "A1aaaaaa"]),
        (False, ["aaAaa", "1aaaaaa"]),
        (True, ["aaaaaa1a", "Aaaa"]),
        (True, ["aaaAaaaaaaaa"]),
    ],
)
def test_cut_moves_to_the_preferred_boundary_within_range(search_forward, expected):
    assert split_text("".join(expected), 2, search_forward) == expected


@settings(max_examples=60)
@given(st.text("aA1", max_size=60), st.integers(1, 9), st.booleans())
def test_chunks_are_nonempty_and_cover_the_input(text, chunk_count, search_forward):
    chunks = split_text(text, chunk_count, search_forward)
    assert all(chunks)
    assert "".join(chunks) == text
