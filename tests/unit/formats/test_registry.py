"""The format registry and its contract with the format modules."""

from pathlib import Path

import pytest

from boustro import BoustroError
from boustro.formats.registry import FORMATS, DocumentOptions, has_table_suffix, resolve_document_format


@pytest.mark.parametrize("file_format", FORMATS, ids=lambda file_format: file_format.name)
def test_module_implements_what_the_registry_declares(file_format):
    if file_format.holds_pairs == "always":
        assert callable(file_format.load_module().read_pairs)
    if file_format.is_translatable:
        assert callable(file_format.load_module().extract_segments)
        assert callable(file_format.load_module().merge_translations)
    if file_format.unit_elements:
        assert callable(file_format.load_module().parse_unit)


def test_each_suffix_has_one_format():
    suffixes = [suffix for file_format in FORMATS for suffix in file_format.suffixes]
    assert len(suffixes) == len(set(suffixes))


@pytest.mark.parametrize(
    ("file_name", "options", "expected"),
    [
        ("a.MD.gz", {}, "markdown"),
        ("a.pot", {}, "po"),
        ("a.en", {}, "text"),
        ("a.tmx", {"input_format": "text"}, "text"),
        ("a.mdx", {}, "markdown"),
        ("a.pdf", {"input_format": "paragraphs"}, "paragraphs"),
        ("a", {"input_format": "tsv", "column": 1}, "tsv"),
    ],
)
def test_input_format_overrides_the_suffix_and_the_default_is_text(file_name, options, expected):
    assert resolve_document_format(Path(file_name), DocumentOptions(**options)).name == expected


@pytest.mark.parametrize(
    ("file_name", "options", "message"),
    [
        ("a.pdf", {}, r"Save it as \.docx"),
        ("a.ods", {}, r"Save it as \.xlsx"),
        ("a.md", {"into": "de"}, "no columns.*`input_format` to one of: csv, tsv, xlsx, jsonl"),
        ("a.md", {"input_format": "tmx"}, "`input_format` must be one of text, "),
    ],
)
def test_unsupported_document_is_rejected(file_name, options, message):
    with pytest.raises(BoustroError, match=message):
        resolve_document_format(Path(file_name), DocumentOptions(**options))


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [("a.TSV.gz", True), ("a.po", True), ("a.pot", False), ("a.txt", False), ("a.srt", False), ("a", False)],
)
def test_only_formats_that_always_hold_pairs_have_a_table_suffix(file_name, expected):
    assert has_table_suffix(Path(file_name)) is expected
