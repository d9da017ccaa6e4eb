"""Limits on compressed input."""

import gzip
import zipfile

import pyarrow
import pytest

from boustro import BoustroError
from boustro.formats.io.zip_files import validate_zip
from support.pair_files import read_data, write_parquet


def test_decompression_bombs_are_rejected(write_file, tmp_path):
    with zipfile.ZipFile(tmp_path / "p.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", b" " * (20 << 20))
    column = pyarrow.DictionaryArray.from_arrays([0] * 10_000, ["x" * 100_000])
    for path in (
        tmp_path / "p.xlsx",
        write_file("p.tsv.gz", gzip.compress((b"x" * 999 + b"\n") * 20_000)),
        write_parquet(tmp_path / "p.parquet", a=column, b=column),
    ):
        with pytest.raises(BoustroError, match="more than 200 times its size"):
            read_data(path)


def test_member_with_an_understated_size_is_rejected(tmp_path):
    with zipfile.ZipFile(tmp_path / "p.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.xml", b" " * 100_000)
        archive.infolist()[0].file_size = 10
    with pytest.raises(BoustroError, match="not a valid"):
        validate_zip(tmp_path / "p.xlsx")
