"""Generating the inflected forms of terms, and finding them in a text."""

import pytest

from boustro.text.morphology.term_forms import find_term_forms, inflect_term
from boustro.text.morphology.word_forms import get_morphology


def find_forms(term, text, language):
    return [text[start:end] for start, end in find_term_forms(term, text, get_morphology(language))]


@pytest.mark.parametrize(
    ("language", "term", "plural"),
    [
        ("de", "Welpe", "Welpen"),
        ("de", "Sandstrand", "Sandstrände"),
        ("de", "Kind", "Kinder"),
        ("de", "Lehrer", "Lehrer"),
        ("de", "Schwester", "Schwestern"),
        ("de", "Hotel", "Hotels"),
        ("de", "Fliege", "Fliegen"),
        ("de-AT", "Hydraulikrückschlagventil", "Hydraulikrückschlagventile"),
        ("de", "rotes Haus", "rote Häuser"),
        ("de", "Tag der Arbeit", "Tage der Arbeit"),
        ("de", "E-Mail", "E-Mails"),
        ("en", "pressure valve", "pressure valves"),
        ("en", "bill of lading", "bills of lading"),
        ("en", "child", "children"),
        ("en", "API", "APIs"),
        ("fr", "cheval blanc", "chevaux blancs"),
        ("fr", "pomme de terre", "pommes de terre"),
        ("ru", "красная линия", "красные линии"),
        ("ru", "клапан давления", "клапаны давления"),
        ("de", "laufen", None),
        ("ja", "犬", None),
        (None, "Hund", None),
    ],
)
def test_preferred_plural_is_generated(language, term, plural):
    assert next(iter(inflect_term(term, get_morphology(language)).plural), None) == plural


@pytest.mark.parametrize(
    ("language", "term", "text", "expected"),
    [
        (
            "de",
            "Hund",
            "Hundert Schäferhunde, des Hundes Hundeleine, Jahrhundert",
            ["hunde", "Hundes", "Hund"],
        ),
        ("de", "Ball", "Ballon, Fußbälle, Ballett", ["bälle"]),
        ("de", "Dichtung", "Verdichtung, Gummidichtungen, Dichtungsring", ["dichtungen", "Dichtung"]),
        ("de", "Felsen", "Felswand, Fell", ["Fels"]),
        ("de", "Spiel", "Spieler, Spiele", ["Spiele"]),
        ("de", "rotes Haus", "in roten Häusern, rote Hosen, Haus", ["roten Häusern"]),
        ("de", "Cloud Server", "des Cloud-Servers", ["Cloud-Servers"]),
        ("de", "werfen", "Er wirft und hat geworfen", ["wirft", "geworfen"]),
        ("de", "herunterladen", "Er lädt die Datei herunter", ["lädt"]),
        ("de", "herunterladen", "Er lädt die Datei hoch", []),
        ("en", "car", "cars, card, carpet, scar, sidecar", ["cars"]),
        ("ru", "предохранительный клапан", "у предохранительного клапана", ["предохранительного клапана"]),
        ("ko", "개", "개구리와 개들이", ["개들이"]),
        ("ko", "압력 밸브", "압력 밸브에서는", ["압력 밸브에서는"]),
        (None, "Ventil", "des Druckventils, Ventile, Vene", ["ventils", "Ventile"]),
        (None, "car", "cars, card, carpet", ["cars"]),
    ],
)
def test_forms_are_found_and_other_words_are_not(language, term, text, expected):
    assert find_forms(term, text, language) == expected
