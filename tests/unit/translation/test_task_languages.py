import pytest

from boustro.translation.task_languages import resolve_task_languages


@pytest.mark.parametrize(
    ("prefix", "default", "expected"),
    [
        ("translate English to German:", (None, None), ("en", "de")),
        ("Translate from French into Romanian", ("en", "de"), ("fr", "ro")),
        ("translate English to German:", ("en-GB", "de-CH"), ("en-GB", "de-CH")),
        ("translate English to SQL:", (None, None), ("en", None)),
        (">>fra<<", ("en", None), ("en", "fr")),
        ("summarize:", ("en", None), ("en", None)),
        ("", (None, None), (None, None)),
    ],
)
def test_prefix_names_the_languages(prefix, default, expected):
    assert resolve_task_languages(prefix, default) == expected
