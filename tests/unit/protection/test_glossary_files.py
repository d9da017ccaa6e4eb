"""Reading glossary files: statuses, ragged rows, sheets and encodings."""

import pytest

from boustro import BoustroError
from boustro.protection.glossary.loading import load_glossary
from support.pair_files import write_workbook


def read_terms(path):
    """Return the translation that is used for each term."""
    glossary = load_glossary(path, "en", "de")
    return {entries[0].source: entries[0].target for entries in glossary.entries.values()}


@pytest.mark.parametrize(
    "content",
    [
        "en,de,status\ndog,Köter,forbidden\ndog,Wauwau,\ndog,Hund,Preferred\ncat,Mieze,Not recommended\n",
        "Term;Translation;Usage status\ndog;Köter;deprecated\ndog;Hund;admitted\ncat;Mieze;superseded\n",
        "source,target,Forbidden\ndog,Köter,yes\ndog,Hund,no\ncat,Mieze,TRUE\n",
        "en,de,fr,Status [de],Status [fr]\ndog,Köter,chien,OBSOLETE,\ndog,Hund,cabot,,forbidden\n",
        "en,status,fr,status,de,status\ndog,,chien,,Köter,forbidden\ndog,,cabot,forbidden,Hund,\n",
        "dog\tKöter\tforbidden\ndog\tHund\tnot the forbidden one\n",
    ],
)
def test_status_columns_select_the_translation(content, write_file):
    assert read_terms(write_file("terms.csv", content)) == {"dog": "Hund"}


def test_glossary_of_only_forbidden_terms_is_empty(write_file):
    assert read_terms(write_file("terms.csv", "en,de,status\ndog,Köter,forbidden\n")) == {}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "red house,rotes, großes Haus\nboy,Junge\napple Apfel\n", r"t\.csv:1: found 3 field"),
        ("t.csv", "boy,Junge\napple Apfel\ngirl,Mädchen\n", r"t\.csv:2: found 1 field"),
        ("t.csv", "en;de\nboy;Junge\nyes;ja; gern\n", r"t\.csv:3: found 3 field"),
        ("t.csv", "en,de\nyes,ja, gern\nno,nein, danke\n", r"t\.csv:2: found 3 field"),
        ("t.tsv", "boy\tJunge\napple Apfel\n", r"t\.tsv:2: found 1 field"),
    ],
)
def test_ragged_row_is_reported(name, content, message, write_file):
    with pytest.raises(BoustroError, match=message):
        load_glossary(write_file(name, content))


@pytest.mark.parametrize(
    "content",
    [
        "en,de,notes\nboy,Junge\ngirl,Mädchen,neuter\n",
        "boy,Junge\ngirl,fille,en,fr\ngirl,Mädchen,EN,DE\n",
        "boy,Junge,\ngirl,Mädchen\n",
        "My terms\nen,de\nboy,Junge\ngirl,Mädchen\n",
    ],
)
def test_optional_cells_may_be_omitted(content, write_file):
    assert read_terms(write_file("terms.csv", content)) == {"boy": "Junge", "girl": "Mädchen"}


def test_sheets_of_terms_are_read_and_a_sheet_of_notes_is_skipped(tmp_path):
    header = ("English", "German", "Status")
    path = write_workbook(
        tmp_path / "terms.xlsx",
        notes=[("Owner", "Kim"), ("Version", "3"), ("Scope", "Pets"), ("Review", "May")],
        animals=[header, ("dog", "Köter", "forbidden"), ("dog", "Hund", "")],
        toys=[header, ("ball", "Kugel", "")],
    )
    assert read_terms(path) == {"dog": "Hund", "ball": "Kugel"}


def test_glossary_is_utf8_unless_it_declares_an_encoding(write_file):
    assert read_terms(write_file("a.csv", "dog,Köter\n".encode("utf-16"))) == {"dog": "Köter"}
    with pytest.raises(BoustroError, match=r"b\.csv:1: byte 0xF6 is not valid UTF-8\. Save the glossary as"):
        load_glossary(write_file("b.csv", "dog,Köter\n".encode("cp1252")))
