import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from boustro.text.sentences import get_sentence_separator, split_sentences


@pytest.mark.parametrize(
    ("separator", "sentences"),
    [(" ", ["It rained.", "Dr. Oak left at 3.15.", "We stayed."]), ("", ["下雨了。", "我们走吧。"])],
)
def test_line_is_split_at_sentence_ends(separator, sentences):
    assert split_sentences(separator.join(sentences)) == sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ['"A dog runs.', "A cat sleeps.", 'Two men talk."'],
        ["(A dog runs.", '"A cat sleeps."', "Two men talk.)"],
        ['He holds a 5" nail.', "A cat sleeps.", 'She holds a 7" nail.'],
        ['He said "Go. Now." and left.'],
        ["「下雨了。", "我们走吧。」"],
    ],
)
def test_sentences_inside_quotes_and_brackets_are_split(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize("language", ["de", "DE", "de-AT", "deu", "German"])
def test_any_spelling_of_a_language_selects_its_abbreviations(language):
    assert len(split_sentences("Am 3. Oktober kam er bzw. sie.", language)) == 1


@given(
    st.text('Aa .!?。"“”()…\r\t猫1', max_size=40), st.sampled_from([None, "en", "de", "zh", "ja", "el", "xx"])
)
@example("A\u00a0.”a", None)
@example('A「\u2028."', "de")
def test_splitting_drops_only_whitespace(line, language):
    assert "".join("".join(split_sentences(line, language)).split()) == "".join(line.split())


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("Yes.", "No.", " "),
        ("好。", "OK", ""),
        ("OK！", "OK", ""),
        ("OK.", "「はい」", ""),
        ("สวัสดี", "ครับ", " "),
        ("네", "아니요", " "),
    ],
)
def test_only_chinese_and_japanese_sentences_are_joined_without_a_space(before, after, expected):
    assert get_sentence_separator(before, after) == expected
