"""Plural forms that pipes separate."""

import pytest

from support.protection import translate_with_stub


@pytest.mark.parametrize(
    ("source", "expected_inputs"),
    [
        ("no dogs | one dog | {count} dogs", ["no dogs", "one dog", "ᚠ dogs"]),
        ("{0} No dogs|{1} One dog|[2,*] :count dogs", ["No dogs", "One dog", "ᚠ dogs"]),
        ("One dog|]1,Inf[ %count% dogs", ["One dog", "ᚠ dogs"]),
        ("the dog {{ dog | upper }} and `dog | dogs`", ["the dog ᚠ and ᚢ"]),
        ("write X | Y instead", ["write X | Y instead"]),
        ("the |version| of the .txt or .NET file", ["the ᚠ of the ᚢ or ᚦ file"]),
    ],
)
def test_each_form_is_translated_separately(source, expected_inputs):
    inputs = []
    assert translate_with_stub(source, str, inputs=inputs).text == source
    assert [item.text for item in inputs] == expected_inputs
