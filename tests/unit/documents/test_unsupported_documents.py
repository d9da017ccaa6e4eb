"""Formats and options that `translate_document` rejects."""

import pytest

from boustro import BoustroError
from support.stubs import translate_with_stub


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("a.pdf", {}, "Save it as .docx"), ("a.md", {"column": 1}, "has no columns")],
    ids=["format", "option"],
)
def test_unsupported_format_or_option_is_rejected(write_file, name, options, message):
    with pytest.raises(BoustroError, match=message):
        translate_with_stub(write_file(name, "%PDF"), **options)
