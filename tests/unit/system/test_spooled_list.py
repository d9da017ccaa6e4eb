import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boustro.system import spooled_list


@settings(max_examples=60)
@given(st.integers(0, 90), st.slices(90))
def test_spooled_list_behaves_like_a_list(length, index_slice):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(spooled_list, "MAX_IN_MEMORY", 30)
        monkeypatch.setattr(spooled_list, "_BLOCK_SIZE", 7)
        items = spooled_list.spool_items(range(length))
        expected = list(range(length))
        assert list(items) == expected
        assert list(items[index_slice]) == expected[index_slice]
        assert list(reversed(items)) == expected[::-1]
        with pytest.raises(IndexError):
            items[length]
