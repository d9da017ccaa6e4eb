"""Reading pairs from Parquet files."""

import pytest

from boustro import BoustroError
from support.pair_files import PAIRS, read_data, read_pairs, write_parquet


def test_flat_and_nested_columns_are_read(tmp_path):
    sources, targets = zip(*PAIRS, strict=True)
    flat = write_parquet(
        tmp_path / "a.parquet", target=[*targets[:2], None], tags=[["x"]] * 3, source=sources
    )
    assert read_pairs(flat) == [*PAIRS[:2], ("Thanks", "")]
    with pytest.raises(BoustroError, match=r"a\.parquet:1: 'tags' is not text"):
        read_data(flat, source="tags")
    nested = write_parquet(
        tmp_path / "b.parquet",
        id=[1, 2, 3],
        translation=[{"de": target, "en": source} for source, target in PAIRS],
    )
    assert read_pairs(nested, source_lang="en") == read_pairs(nested, source="translation.en") == PAIRS
