from hypothesis import given
from hypothesis import strategies as st

from boustro.evaluation.report.sentences import mark_differences


def test_differences_are_whole_words_or_single_han_characters():
    assert mark_differences("A big dog runs.", "A dog walks.") == [
        ("A ", False),
        ("big", True),
        (" dog ", False),
        ("runs", True),
        (".", False),
    ]
    assert mark_differences("天气很好", "天气不好") == [("天气", False), ("很", True), ("好", False)]


@given(st.text(), st.text())
def test_fragments_concatenate_to_the_text(text, other_text):
    assert "".join(fragment for fragment, _ in mark_differences(text, other_text)) == text
    assert not any(differs for _, differs in mark_differences(text, text))
