"""Words, scripts and symbols that are not in the training data."""

from dataclasses import replace

import pytest

from boustro.alignment.lexicon import Lexicon
from boustro.formats.segment import Segment
from boustro.protection.placeholder_masking import MaskedSentence, Placeholder
from boustro.protection.spans import LITERAL, ProtectedSpan
from boustro.translation.results import UNKNOWN_WORD, Candidate, describe_flags
from boustro.translation.unmasking import unmask_candidate
from support.protection import translate_with_stub

LEXICON = Lexicon(
    source_counts=dict.fromkeys(["a", "boy", "drink", "says", "water", "of", "'s"], 50),
    omission_threshold=100.0,
)


def translate(source, translate_sentence, lexicon=LEXICON, **arguments):
    return translate_with_stub(source, translate_sentence, lexicon=lexicon, target_lang="de", **arguments)


def test_unknown_word_is_named():
    candidate = translate("A boy drinks liters of water.", lambda _: "Ein Junge trinkt Lichter Wasser.")
    assert (candidate.flags, candidate.unknown_words) == ((UNKNOWN_WORD,), ("liters",))
    assert '"liters"' in describe_flags(candidate)[0]


def test_inflection_of_a_known_word_is_flagged_only_if_it_is_copied():
    assert translate("A boy drinks.", lambda _: "Ein Junge trinkt.").flags == ()
    assert translate("A boy drinks.", lambda _: "Ein Junge drinks.").unknown_words == ("drinks",)


def test_glossary_term_and_pretrained_model_get_no_flag():
    translated = translate("A liter.", lambda text: text.replace("A", "Ein"), glossary={"liter": "Liter"})
    assert (translated.text, translated.flags) == ("Ein Liter.", ())
    assert (
        translate("A liter.", lambda _: "Ein Maß.", replace(LEXICON, is_vocabulary_complete=False)).flags
        == ()
    )


@pytest.mark.parametrize(
    ("source", "expected_input"),
    [
        ("A boy says добрый день → a boy says 你好.", "A boy says ᚠ ᚢ a boy says ᚦ."),
        ("a boy + water = a café", "a boy ᚠ water ᚢ a café"),
        ("Мальчик пьёт water.", "Мальчик пьёт water."),
    ],
)
def test_symbols_and_foreign_words_are_copied(source, expected_input):
    inputs = []
    assert translate(source, str, inputs=inputs).text == source
    assert [item.text for item in inputs] == [expected_input]


def test_omitted_possessive_is_reported_with_its_span():
    masked = MaskedSentence("ᚠ's dog", [Placeholder(ProtectedSpan(0, 3, LITERAL, "Ann"), "Ann", "ᚠ", 0)])
    candidate = Candidate("ᚠ Hund", 0, "forward", 0, omitted_words=("ᚠ's",))
    assert unmask_candidate(Segment("Ann's dog"), masked, candidate, []).omitted_words == ("Ann's",)


def test_copied_name_gets_no_flag():
    assert translate("A boy says Zoë.", lambda _: "Ein Junge sagt Zoë.").flags == ()
