import pytest

from boustro.messages.accelerators import extract_accelerator
from support.messages import list_model_inputs, translate_message


@pytest.mark.parametrize(
    ("source", "model_input", "output", "expected"),
    [
        ("_Open the door", "Open the door", "Die Tür offen", "Die Tür _offen"),
        ("&Open the door", "Open the door", "Tür auf", "&Tür auf"),
        ("Wo_man with a dog", "Woman with a dog", "Frau mit Hund", "Frau _mit Hund"),
        ("E&xit", "Exit", "Text", "Te&xt"),
        ("~File", "File", "Файл", "~Файл"),
        ("Save _as…", "Save as…", "另存为…", "另存为(_A)…"),
        ("ファイル(&F)...", "ファイル...", "The file...", "The &file..."),
        ("&Save and quit", "Save and quit", "Sichern & Ende", "&Sichern && Ende"),
        ("Use s_ystem font", "Use system font", "my_name Schrift", "my__name _Schrift"),
    ],
)
def test_accelerator_is_removed_and_inserted_once(source, model_input, output, expected):
    assert list_model_inputs(source, "ui") == [model_input]
    assert translate_message(source, lambda _: output, "ui") == expected


@pytest.mark.parametrize(
    ("source", "syntaxes", "expected"),
    [
        ("%s _save <b>now</b>", ("c",), "%s _XY <b>NOW</b>"),
        ("{size} &save https://s.org/s", (), "{size} &XY https://s.org/s"),
        ("&save && quit", (), "&XY && QUIT"),
        ("{n, plural, other {_save #}}", (), "{n, plural, other {_XY #}}"),
    ],
)
def test_accelerator_is_not_inserted_into_syntax(source, syntaxes, expected):
    assert (
        translate_message(source, lambda text: text.replace("save", "xy").upper(), "ui", *syntaxes)
        == expected
    )


@pytest.mark.parametrize(
    "label",
    [
        "Invalid user_name",
        "Set user_id or LC_ALL",
        "Run pg_dump",
        "Content_type",
        "Call SPI_finish",
        "Call __init__ or _private_name",
        "An _important_ word",
        "R&D at AT&T",
        "Drag&Drop and rock&roll",
        "Cats &amp; dogs&nbsp;here",
        "Cats & dogs && more",
        "Open ~/files in ~5 s",
        "See https://a.org/?a=b&c",
        '<a target="_blank">Link</a>',
        "_One and _Two",
    ],
)
def test_other_uses_of_a_marker_are_not_accelerators(label):
    assert extract_accelerator(label, "en") == (label, None)


def test_text_that_is_not_a_user_interface_message_has_no_accelerator():
    assert list_model_inputs("~File") == ["~File"]
