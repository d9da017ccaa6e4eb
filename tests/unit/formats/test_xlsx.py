"""Reading pairs from workbooks."""

import pytest
import xlsxwriter

from boustro import BoustroError
from support.pair_files import PAIRS, read_data, write_workbook


def test_visible_sheets_with_the_same_layout_are_read(tmp_path):
    path = write_workbook(
        tmp_path / "p.xlsx",
        about=[("Client", "Acme")] * 9,
        spring=[("Phrases",), (), ("", "English", "German"), *(("", *pair) for pair in PAIRS)],
        hidden=[("en", "de"), ("no", "no")],
        autumn=[("DE", "EN"), (7, "seven"), (), ("007", 1.5)],
    )
    corpus = read_data(path)
    assert corpus.pairs == [*PAIRS, ("seven", "7"), ("1.5", "007")]
    assert corpus.format_location(4) == f"{path}[autumn]:4" and "[about]" in corpus.format_skip_messages()[0]


def test_error_value_in_a_selected_column_is_rejected(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "p.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column(0, 0, "ab")
        sheet.write_formula(1, 1, "=-x", value="#NAME?")
    with pytest.raises(BoustroError, match=r"p\.xlsx:2: .* #NAME\?"):
        read_data(tmp_path / "p.xlsx")


def test_sheet_over_the_cell_limit_is_rejected(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "p.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", "b")
    with pytest.raises(BoustroError, match="cells"):
        read_data(tmp_path / "p.xlsx")
