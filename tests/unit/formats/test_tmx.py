"""Reading pairs from TMX files."""

import pytest

from boustro import BoustroError
from support.pair_files import build_tmx, read_data, read_pairs


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ("A <bpt>&lt;b></bpt>red<ept>&lt;/b></ept> key", "A red key"),
        ("un<bpt>{\\b </bpt>do<ept>}</ept>", "undo"),
        ("One<ph>&lt;br/></ph>two", "One two"),
        ("一<ph>&lt;br/></ph>二", "一二"),
        ("See <ph>&lt;img alt='<sub>a cat</sub>'></ph> here", "See here"),
        ("Hi <ph>{name}</ph>, <hi>wel<!-- no -->come</hi>", "Hi {name}, welcome"),
        ("Wrapped\n      line <![CDATA[<3]]>", "Wrapped line <3"),
    ],
)
def test_inline_codes_are_removed_from_the_text(write_file, segment, text):
    assert read_pairs(write_file("p.tmx", build_tmx([{"en": segment, "de": "x"}]))) == [(text, "x")]


def test_three_languages_require_a_target_language(write_file):
    path = write_file(
        "p.tmx", build_tmx([{"fr": "oui", "en-GB": "yes", "de": "ja"}, {"EN_gb": "no", "fr": "non"}])
    )
    with pytest.raises(BoustroError, match="from: 1 fr, 2 en-GB, 3 de"):
        read_data(path)
    corpus = read_data(path, target_lang="de")
    assert corpus.pairs == [("yes", "ja"), ("no", "")] and corpus.format_location(1) == f"{path}:4"


def test_regional_variants_are_merged_only_for_a_requested_base_language(write_file):
    path = write_file(
        "p.tmx", build_tmx([{"en-US": "color", "de": "Farbe"}, {"en-GB": "tyre", "de": "Reifen"}])
    )
    assert read_pairs(path, source_lang="en") == [("color", "Farbe"), ("tyre", "Reifen")]
    assert read_data(path, source="en-GB", target="de").get_usable_pairs() == [("tyre", "Reifen")]
    with pytest.raises(BoustroError, match="1 en-US, 2 de, 3 en-GB"):
        read_data(path)
