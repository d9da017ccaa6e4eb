"""Final marks, quotes around placeholders, and fields that a colon sets off."""

import pytest

from boustro.formats.segment import Segment
from support.protection import translate_with_stub


def translate(source, output, **config_fields):
    return translate_with_stub(source, lambda _: output, **{"target_lang": "de"} | config_fields)


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("Dogs", "Hunde.", "Hunde"),
        ("Page 5", "Seite 5.", "Seite 5"),
        ("Size (optional)", "Größe (optional).", "Größe (optional)"),
        ("Dogs That Run On The Beach At Night", "Hunde nachts am Strand.", "Hunde nachts am Strand"),
        ("Dogs", "狗。", "狗"),
        ("Dog:", "Hund.", "Hund:"),
        ("Dog:", "Hund:.", "Hund:"),
        ("Dog:", "狗：", "狗："),
        ("Open...", "Öffnen.", "Öffnen..."),
        ("Open…", "Öffnen", "Öffnen…"),
        ("Open...", "Öffnen …", "Öffnen …"),
        ("Dogs.", "Hunde.", "Hunde."),
        ("Dogs?", "Hunde?.", "Hunde?"),
        ("(Dogs run.)", "Hunde rennen.", "(Hunde rennen.)"),
        ("Dogs and so on", "Hunde usw.", "Hunde usw."),
        ("On the 5th", "Am 5.", "Am 5."),
        ('He said "go."', "Er sagte „geh“.", "Er sagte „geh“."),
        ("A dog runs along the beach at night", "Ein Hund rennt nachts.", "Ein Hund rennt nachts."),
    ],
)
def test_final_mark_follows_the_source(source, output, expected):
    assert translate(source, output).text == expected


def test_software_message_of_any_length_gains_no_period():
    message = Segment("Show the dogs that run along the beach at night", syntaxes=("ui",))
    assert translate(message, "Zeige die Hunde.").text == "Zeige die Hunde"


@pytest.mark.parametrize("config_fields", [{"target_lang": "en"}, {"span_kinds": ()}])
def test_monolingual_or_unprotected_model_may_add_a_period(config_fields):
    assert translate("hello there", "Hi there.", **config_fields).text == "Hi there."


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Öffne ᚠ jetzt.", "Öffne '%s' jetzt."),
        ("Öffne „ᚠ jetzt.", "Öffne '%s' jetzt."),
        ("Öffne „ᚠ „jetzt.", "Öffne '%s' jetzt."),
        ("Öffne ᚠ“.", "Öffne '%s'."),
        ("Öffne ᚠ „jetzt“.", "Öffne '%s' „jetzt“."),
        ("Öffne „ᚠ“ jetzt.", "Öffne „%s“ jetzt."),
        ("Ouvrez « ᚠ » ici.", "Ouvrez « %s » ici."),
    ],
)
def test_quoted_placeholder_stays_quoted(output, expected):
    assert translate("Open '%s' now.", output).text == expected


def test_field_that_a_colon_sets_off_keeps_its_position():
    inputs = []
    candidate = translate("%s: cannot open %s: %s", "kann ᚠ nicht öffnen.", inputs=inputs)
    assert [item.text for item in inputs] == ["cannot open ᚠ:"]
    assert candidate.text == "%s: kann %s nicht öffnen: %s"
    assert translate("%s: %s", "").text == "%s: %s"
