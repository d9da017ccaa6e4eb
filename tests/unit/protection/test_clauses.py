import pytest

from boustro.alignment.lexicon import Lexicon
from support.protection import translate_with_stub


def translate_with_languages(source, translate, lexicon, inputs=None):
    return translate_with_stub(source, translate, inputs=inputs, target_lang="de", lexicon=lexicon).text


@pytest.mark.parametrize(
    ("right_output", "expected"),
    [("Ihr Bruder weint.", "ihr Bruder weint."), ("Kinder weinen.", "Kinder weinen.")],
)
def test_clauses_are_translated_separately_and_joined_as_one_sentence(right_output, expected):
    def translate(text):
        return "Das Mädchen lächelt." if "girl" in text else right_output

    source = "The little girl in the red dress is smiling – her brother is crying."
    assert translate_with_languages(source, translate, Lexicon()) == f"Das Mädchen lächelt – {expected}"


@pytest.mark.parametrize(
    ("source", "lexicon"),
    [
        ("A girl is smiling - her brother is crying.", None),
        ("The old man - who is tall - sits on a bench.", Lexicon()),
        ("It takes about 3 - 5 hours to get there.", Lexicon()),
        ("A girl <b>is smiling - her brother</b> is crying.", Lexicon()),
        ("Dog - a loyal animal with fur.", Lexicon()),
    ],
)
def test_other_sentences_with_a_dash_stay_whole(source, lexicon):
    inputs = []
    translate_with_languages(source, str, lexicon, inputs)
    assert len(inputs) == 1
