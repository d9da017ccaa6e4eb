"""Translating a column of a workbook, written with XlsxWriter and read back with openpyxl."""

import io

import openpyxl
import pytest
import xlsxwriter

from boustro import BoustroError
from support.office_files import read_package_parts
from support.stubs import collect_segments, translate_with_stub


@pytest.fixture
def workbook_path(tmp_path):
    path = tmp_path / "a.xlsx"
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet("Empty")
        sheet = workbook.add_worksheet("Items")
        rows = [["Prices"], [], ["Name", "Price"], ["a\r_x0041_", "=1+2"], [5, 6], ["b"]]
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row, workbook.add_format({"bold": index == 2}))
        chart = workbook.add_chart({"type": "bar"})
        chart.add_series({"values": "=Items!$B$4:$B$5"})
        sheet.insert_chart("F1", chart)
        workbook.add_worksheet("Other").write_column(0, 0, ["one", "two"])
    return path


def test_sheet_is_selected_by_its_name_or_by_a_column_name(workbook_path):
    assert collect_segments(workbook_path, column="name") == ["a<x1/>_x0041_", "b"]
    assert collect_segments(workbook_path, sheet="other") == ["one", "two"]
    assert collect_segments(workbook_path, column="one") == ["two"]


def test_translations_are_text_cells_and_other_parts_are_unchanged(workbook_path):
    result = translate_with_stub(workbook_path, lambda segment: "=" + segment[0], column="name", into="de")
    sheet = openpyxl.load_workbook(io.BytesIO(result.content), read_only=True)["Items"]
    _, _, header, formula_row, numeric_row, text_row = sheet.iter_rows()
    assert header[2].value == "de"
    assert header[2].font.b
    assert formula_row[1].value == "=1+2"
    assert numeric_row[2].value is None
    assert (text_row[2].value, text_row[2].data_type) == ("=b", "s")
    original_parts = read_package_parts(workbook_path.read_bytes())
    translated_parts = read_package_parts(result.content)
    changed_names = [name for name, content in original_parts.items() if content != translated_parts[name]]
    assert changed_names == ["xl/worksheets/sheet2.xml"]
    assert "only the sheet 'Items'" in result.notes[0]


def test_empty_archive_is_rejected(write_file):
    with pytest.raises(BoustroError, match="lacks its part"):
        translate_with_stub(write_file("a.xlsx", b"PK\5\6" + bytes(18)))
