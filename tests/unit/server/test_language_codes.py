"""Normalization of language tags and names to LibreTranslate's codes."""

import pytest

from boustro.server.languages import normalize_language


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        *[(language, "zh") for language in ("zh", "ZH-hans", "zh-CN", "zh-Hans-HK", "Chinese")],
        *[(language, "zt") for language in ("zt", "zh-Hant", "zh_TW")],
        ("pt-BR", "pb"),
        ("pb", "pb"),
        ("pt-PT", "pt"),
        ("deu", "de"),
        ("de-AT", "de"),
        ("Elvish", "elvish"),
    ],
)
def test_language_is_normalized_to_its_short_code(language, expected):
    assert normalize_language(language) == expected
