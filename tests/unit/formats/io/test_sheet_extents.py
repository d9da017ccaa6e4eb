"""Small files that would expand to a huge table."""

import gzip
import zipfile

import pytest
import xlsxwriter

from boustro import BoustroError
from boustro.formats import xlsx
from support.pair_files import read_data
from support.stubs import collect_segments

ODS_ROW = (
    '<table:table-row table:number-rows-repeated="{}"><table:table-cell table:number-columns-repeated="{}"{}'
    "</table:table-row>"
)
ODS_VALUE = ' office:value-type="string"><text:p>dog</text:p></table:table-cell>'


def write_ods(path, *rows):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        table = "".join(ODS_ROW.format(*row) for row in rows)
        archive.writestr("content.xml", f'<table:table table:name="a">{table}</table:table>')
    return path


def write_sparse_workbook(path, reference, value):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row("A1", ["dog", "Hund"])
        sheet.write(reference, value, workbook.add_format({"bold": True}))
    return path


def test_sparse_workbook_is_refused_before_calamine_opens_it(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "CalamineWorkbook", None)
    path = write_sparse_workbook(tmp_path / "a.xlsx", "S1048570", "cat")
    with pytest.raises(BoustroError, match="1,048,570 rows of 19 columns"):
        read_data(path)
    assert collect_segments(path, column=19) == ["cat"]
    with pytest.raises(BoustroError, match="1,000,000 rows of 19 columns"):
        read_data(write_ods(tmp_path / "a.ods", (1_000_000, 19, ODS_VALUE)))


def test_formatted_empty_cells_do_not_count(tmp_path):
    assert read_data(write_sparse_workbook(tmp_path / "a.xlsx", "S1048570", "")).pairs == [("dog", "Hund")]
    path = write_ods(tmp_path / "a.ods", (1, 2, ODS_VALUE), (1_000_000, 1024, "/>"))
    assert read_data(path).pairs == [("dog", "dog")]


def test_rows_that_are_padded_to_a_far_column_are_refused(tmp_path, write_file):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet().write_column("ALK1", ["dog"] * 2500)
    with pytest.raises(BoustroError, match="999 columns"):
        collect_segments(tmp_path / "a.xlsx")
    record = ",".join(f'"key{index}":"dog"' for index in range(200))
    with pytest.raises(BoustroError, match="200 columns"):
        collect_segments(write_file("a.jsonl", f"{{{record}}}\n" + "{}\n" * 11_000), column="key0")


def test_compressed_document_of_empty_lines_is_refused(write_file):
    with pytest.raises(BoustroError, match="decompresses to"):
        collect_segments(write_file("a.csv.gz", gzip.compress(b"dog" + b"\n" * 2_000_000)))
