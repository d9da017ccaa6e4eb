"""Translating a key of each record in a JSON Lines file."""

import json

import pytest

from boustro import BoustroError
from support.stubs import (
    translate_to_text,
    translate_with_stub,
)


def test_translation_is_added_and_other_values_keep_their_formatting(write_file):
    unchanged_lines = ['{"text": 5}', '{"text": "c", "de": "kept"}']
    lines = ['{"n":1.50,"text":"caf\\u00e9 \\"a\\"" }', "", '{"de": null, "text": "b"}', *unchanged_lines]
    result = translate_to_text(write_file("a.jsonl", "\n".join(lines)), column="text", into="de")
    assert result.split("\n") == [
        '{"n":1.50,"text":"caf\\u00e9 \\"a\\"", "de": "CAFé \\"A\\"" }',
        "",
        '{"de": "B", "text": "b"}',
        *unchanged_lines,
    ]


def test_translation_of_a_nested_key_becomes_its_sibling(write_file):
    path = write_file("a.jsonl", '{"id": 1, "pair": {"en": "a"}}')
    result = translate_to_text(path, column="pair.en", into="de")
    assert json.loads(result) == {"id": 1, "pair": {"en": "a", "de": "A"}}


@pytest.mark.parametrize(
    ("content", "line_number"), [('{"a": "b"}\n[1]', 2), ("[" * 100_000, 1)], ids=["array", "deep nesting"]
)
def test_invalid_record_is_rejected_with_its_line(write_file, content, line_number):
    with pytest.raises(BoustroError, match=f"a.jsonl:{line_number}: not valid JSON"):
        translate_with_stub(write_file("a.jsonl", content))
