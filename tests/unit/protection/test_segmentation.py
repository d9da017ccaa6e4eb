"""Sentence boundaries next to inline codes."""

import pytest

from boustro.documents.document import extract_document
from support.protection import translate_with_stub


@pytest.mark.parametrize(
    ("markdown", "expected_count"),
    [
        ("Call `open`. The file opens.", 2),
        ("Call it. `open` returns a file.", 2),
        ("See <https://example.org>. It has more.", 2),
        ("Call `os`.`open` for a file.", 1),
        ("Call a function, e.g. `open` or `read`.", 1),
        ("**Note:** The file opens.", 2),
        ("**Note**: The file opens.", 2),
        ("**Note:** the file opens.", 1),
        ("**Meet** Ann at home.", 1),
    ],
)
def test_sentence_count(write_file, markdown, expected_count):
    [segment] = extract_document(write_file("a.md", markdown)).segments
    inputs = []
    assert translate_with_stub(segment, str, inputs=inputs).text == segment.text
    assert len(inputs) == expected_count
