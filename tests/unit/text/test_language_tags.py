"""Comparing language tags."""

import pytest

from boustro.text.languages import are_conflicting_languages


@pytest.mark.parametrize(
    "tags",
    ["de fr", "nb nn", "German fr-CH", "zh-Hans zh-Hant", "zh_TW zh-Hans", "zh-CN zh-HK", "sr@latin sr-Cyrl"],
)
def test_other_language_or_explicit_script_conflicts(tags):
    assert are_conflicting_languages(*tags.split())


@pytest.mark.parametrize(
    "tags",
    [
        *["de de_AT.UTF-8", "pt-BR pt-PT", "deu DE", "iw he", "no nb-NO", "ca@valencia ca"],
        *["zh zh-Hant", "zh-Hant-HK zh_TW", "sr sr-Latn", "sr-RS sr-Latn", "de-x-test de-Latn"],
        *["und de", "LANGUAGE de", "x-pseudo de"],
    ],
)
def test_variety_alias_or_unknown_tag_does_not_conflict(tags):
    assert not are_conflicting_languages(*tags.split())
