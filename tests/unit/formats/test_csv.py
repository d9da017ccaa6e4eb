"""Reading pairs from delimited text."""

import csv

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from support.pair_files import read_pairs


def test_quotes_are_text_in_tsv_and_syntax_in_csv(write_file):
    assert read_pairs(write_file("p.tsv", '"Wait\tWarte\nGo on"\tWeiter\n')) == [
        ('"Wait', "Warte"),
        ('Go on"', "Weiter"),
    ]
    assert read_pairs(write_file("p.tsv", '"Hi."\t"Hallo."\nGo\tLos\n')) == [
        ('"Hi."', '"Hallo."'),
        ("Go", "Los"),
    ]
    assert read_pairs(write_file("p.csv", '"Yes, sir",Jawohl\n')) == [("Yes, sir", "Jawohl")]


def test_quoted_tsv_cell_can_contain_a_line_break_or_a_tab(write_file):
    path = write_file("p.tsv", 'Go\tLos\n"Up\nand down"\tAuf und ab\nA\t"B\tC"\n')
    assert read_pairs(path) == [("Go", "Los"), ("Up\nand down", "Auf und ab"), ("A", "B\tC")]


def test_tsv_with_spreadsheet_quoting_is_unquoted(write_file):
    assert read_pairs(write_file("p.tsv", '"Say ""hi"""\tGrüße\nGo\tLos\n')) == [
        ('Say "hi"', "Grüße"),
        ("Go", "Los"),
    ]


def test_title_row_does_not_determine_the_separator(write_file):
    path = write_file("t.csv", "English, German\nen;de\nA dog.;Ein Hund.\nA cat.;Eine Katze.\n")
    assert read_pairs(path) == [("A dog.", "Ein Hund."), ("A cat.", "Eine Katze.")]


@pytest.mark.parametrize("separator", ["  ", " "])
def test_cmudict_gives_a_pair_for_each_pronunciation(write_file, separator):
    template = ";;; a comment\r\nREAD{0}R IY1 D\r\nREAD(2){0}R EH1 D # past\r\n#SIGN{0}S AY1 N\r\n"
    content = template.format(separator)
    assert read_pairs(write_file("cmudict-0.7b", content)) == [
        ("READ", "R IY1 D"),
        ("READ", "R EH1 D"),
        ("#SIGN", "S AY1 N"),
    ]


CELLS = st.text("ab é,;|\"'\n\t猫", min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6), st.sampled_from(",;"))
@example([("a", "b\na\tb\na\tb\na\tb")], ",")
@example([("a\na;b\na;b", "b")], ",")
def test_output_of_the_csv_module_round_trips(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("source", "target"), *rows])
    assert read_pairs(path) == rows
