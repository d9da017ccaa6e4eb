import pytest
import xlsxwriter

from boustro import BoustroError
from boustro.protection.glossary.loading import load_glossary
from support.protection import translate_with_stub

TERMS_BY_LANGUAGE = {"fr": "cabot", "de": "Köter", "en": "dog"}


def apply_glossary(text, glossary):
    return translate_with_stub(text, str.strip, glossary).text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("omegat.txt", "# Glossary in tab-separated format\ndog\tKöter\ta rough word\nball\tKugel\n"),
        ("deepl.csv", "dog,Köter,en,de\nball,Kugel,en,de\n"),
        ("terms.csv", "Term;Definition;Translation;Notes\ndog;an animal;Köter;\nball;a toy;Kugel;round\n"),
    ],
)
def test_glossary_exports_of_other_tools_are_read(name, content, write_file):
    assert apply_glossary("a dog, a ball", write_file(name, content)) == "a Köter, a Kugel"


def test_languages_select_the_terms_of_a_termbase(write_file):
    language_sets = "".join(
        f'<langSet xml:lang="{code}"><tig><term>{term}</term></tig></langSet>'
        for code, term in TERMS_BY_LANGUAGE.items()
    )
    path = write_file(
        "terms.tbx", f"<martif><text><body><termEntry>{language_sets}</termEntry></body></text></martif>"
    )
    assert apply_glossary("a dog", load_glossary(path, "en", "de")) == "a Köter"


def test_languages_select_the_columns_of_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "terms.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for column_index, cells in enumerate(TERMS_BY_LANGUAGE.items()):
            sheet.write_column(0, column_index, cells)
    assert apply_glossary("a dog", load_glossary(tmp_path / "terms.xlsx", "en", "de")) == "a Köter"


def test_missing_file_is_rejected(tmp_path):
    with pytest.raises(BoustroError, match="Cannot read"):
        load_glossary(tmp_path / "absent.csv")


def test_ambiguous_columns_are_rejected(write_file):
    with pytest.raises(BoustroError, match="Name two of its columns"):
        load_glossary(write_file("terms.csv", "en,fr,de\ndog,chien,Hund\n"))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("Hard disk and a hard disk drive.", "Festplatte and a Laufwerk."),
        ("DISK", "PLATTE"),
        ("Disk {x}", "Platte {x}"),
        ("a hard\ndisk in IT land", "a hard\nplatte in EDV land"),
        ("Do it in IT.", "Do it in EDV."),
        (
            "An MP3 player, not https://example.org/disk or diskette",
            "An Abspieler, not https://example.org/disk or diskette",
        ),
        ("Disk: 一个硬盘。", "Platte: 一个Festplatte。"),
    ],
)
def test_longest_whole_word_term_is_used(source, expected):
    glossary = {
        "disk": "platte",
        "hard disk": "Festplatte",
        "Hard Disk Drive": "Laufwerk",
        "IT": "EDV",
        "IT LAND": "X",
        "MP3 player": "Abspieler",
        "硬盘": "Festplatte",
    }
    assert apply_glossary(source, glossary) == expected


def test_first_translation_is_used_and_untranslated_terms_are_skipped(write_file):
    path = write_file("terms.tsv", "disk\tPlatte\ndisk\tScheibe\ndrive\t\n")
    assert apply_glossary("a disk drive", path) == "a Platte drive"
