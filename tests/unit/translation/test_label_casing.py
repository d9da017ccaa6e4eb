import pytest

from boustro.alignment.lexicon import Lexicon, SourceEntry
from support.protection import translate_with_stub

LEXICON = Lexicon(
    source_counts={"cats": 10, "paris": 10, "open": 10},
    source_entries={
        "cats": SourceEntry(10, 10, 10, {"katzen": 8, "cats": 2}),
        "open": SourceEntry(10, 10, 10, {"offen": 9}),
        "paris": SourceEntry(10, 10, 10, {"paris": 9, "pariser": 1}),
    },
)


@pytest.mark.parametrize(
    ("source", "outputs", "expected"),
    [
        ("Cats", {"Cats": "Cats", "cats": "Katzen"}, "Katzen"),
        ("Open {door}", {"Open ᚠ": "Opel ᚠ", "open ᚠ": "offene ᚠ"}, "Offene {door}"),
        ("Cats", {"Cats": "Die Katzen", "cats": "Katzen"}, "Die Katzen"),
        ("Cats", {"Cats": "Kater", "cats": "Kabel"}, "Kater"),
        ("Paris", {"Paris": "Paris"}, "Paris"),
        ("Cats open.", {"Cats open.": "Kater offen."}, "Kater offen."),
    ],
)
def test_lowercase_label_is_used_only_if_it_alone_translates_the_first_word(source, outputs, expected):
    candidate = translate_with_stub(source, outputs.__getitem__, count_tokens=len, lexicon=LEXICON)
    assert candidate.text == expected
