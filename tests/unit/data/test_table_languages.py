"""Reading a directory that has several languages, and the languages of PO files."""

import pytest

from boustro import BoustroError
from support.pair_files import SERIALIZERS, build_po, build_tmx, read_data

TRANSLATIONS = {"af": "hond", "de": "Hund", "fr": "chien", "pt": "cão", "pt-BR": "cachorro"}
TRANSLATIONS |= {"zh-CN": "狗狗", "zh-TW": "犬"}


def build_file(suffix, language, target):
    if suffix == "csv":
        return f"en,{language}\ndog,{target}\n"
    if suffix == "tmx":
        return build_tmx([{"en": "dog", language: target}])
    content = SERIALIZERS[suffix]([("dog", target)])
    return content.replace('"de"', f'"{language}"').replace("Language: de", f"Language: {language}")


def write_tree(directory, suffix):
    for language, target in TRANSLATIONS.items():
        path = directory / "locale" / language / f"app.{suffix}"
        path.parent.mkdir(parents=True)
        path.write_text(build_file(suffix, language, target))
    return directory


@pytest.mark.parametrize("suffix", ["po", "xlf", "xliff", "tmx", "csv"])
def test_files_in_other_languages_are_skipped_and_counted(suffix, tmp_path):
    write_tree(tmp_path, suffix)
    corpus = read_data(tmp_path, source_lang="en", target_lang="de")
    assert (corpus.pairs, corpus.languages) == ([("dog", "Hund")], ("en", "de"))
    assert corpus.skipped[0].startswith("6 file(s) in other languages")
    assert read_data(tmp_path, source_lang="fr", target_lang="en").pairs == [("chien", "dog")]
    assert read_data(tmp_path, target_lang="de-AT").pairs == [("dog", "Hund")]
    with pytest.raises(BoustroError, match="no translations for en to ja"):
        read_data(tmp_path, source_lang="en", target_lang="ja")
    with pytest.raises(BoustroError, match=r"in other languages than .* Select a pair with"):
        read_data(tmp_path)


@pytest.mark.parametrize(("language", "target"), [("pt_BR", "cachorro"), ("zh-Hant", "犬")])
def test_requested_variety_is_preferred(language, target, tmp_path):
    assert read_data(write_tree(tmp_path, "po"), target_lang=language).pairs == [("dog", target)]


def test_configuration_file_is_skipped_only_next_to_localization_files(write_file, tmp_path):
    write_file("package.json", '{"name": "app", "version": "1.0.0"}')
    write_file("pairs.json", '[{"en": "cat", "de": "Katze"}]')
    with pytest.raises(BoustroError, match=r"package\.json"):
        read_data(tmp_path)
    write_file("de.po", SERIALIZERS["po"]([("dog", "Hund")]))
    corpus = read_data(tmp_path, source_lang="en", target_lang="de")
    assert corpus.pairs == [("dog", "Hund"), ("cat", "Katze")]
    assert corpus.skipped[0].startswith("1 file(s) that are not tables of pairs")


def test_untranslated_files_of_a_directory_are_skipped(write_file, tmp_path):
    write_file("de.xlf", SERIALIZERS["xlf"]([("dog", "Hund")]))
    write_file("source.xlf", SERIALIZERS["xlf"]([("dog", "")]))
    write_file("en.po", build_po("", r"Language: en\n"))
    corpus = read_data(tmp_path)
    assert corpus.pairs == [("dog", "Hund")]
    assert corpus.skipped[-1].startswith("2 file(s) without translations")


@pytest.mark.parametrize(
    ("name", "header", "selector", "expected"),
    [
        ("app.po", r"Language: de\n", {}, ("en", "de")),
        ("app.po", r"Language: de\n", {"source_lang": "de"}, ("de", "en")),
        ("app.po", r"Language: de\n", {"source_lang": "fr"}, ("fr", "de")),
        ("app.po", r"Language: de\nX-Source-Language: fr\n", {}, ("fr", "de")),
        ("app.po", r"Language: en_GB\n", {}, (None, "en-GB")),
        ("app.po", r"Language: \n", {}, ("en", None)),
        ("pt_BR.po", r"Language: \n", {}, ("en", "pt-BR")),
        ("de/LC_MESSAGES/app.po", r"Language: \n", {}, ("en", "de")),
    ],
)
def test_msgid_is_english_unless_stated_otherwise(name, header, selector, expected, tmp_path):
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(build_po('msgid "a"\nmsgstr "b"\n', header))
    assert read_data(path, **selector).languages == expected
