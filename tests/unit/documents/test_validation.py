"""The checks that a translated document passes before it replaces anything."""

from dataclasses import replace

import pytest

import boustro
from boustro import BoustroError
from boustro.documents.document import SegmentTranslation, extract_document
from boustro.formats import plain_text
from boustro.formats.xliff import document as xliff
from support.examples import RULES_MODEL
from support.pair_files import build_po, build_xliff_1, build_xliff_2
from support.stub_translators import StubTranslator, copy_source
from support.stubs import translate_with_stub

PO_ENTRY = 'msgid "The dog"\nmsgstr ""\n'
XLIFF_UNIT = "<trans-unit><source>The dog</source></trans-unit>"


@pytest.fixture(scope="module")
def translator():
    translator = boustro.load(RULES_MODEL)
    translator.bundle = replace(translator.bundle, source_lang="en", target_lang="es")
    return translator


def test_segment_that_lost_a_code_keeps_its_source_and_is_reported(write_file):
    document = extract_document(write_file("a.html", "<p>A dog</p>\n<p>A <b>red</b> cat</p>"), name="page")
    result = document.merge_translations([SegmentTranslation("Ein Hund"), SegmentTranslation("Eine Katze")])
    assert result.content == b"<p>Ein Hund</p>\n<p>A <b>red</b> cat</p>"
    assert result.notes == [
        "page:2: the translation changed the markup or the message syntax, so it was not used."
    ]


@pytest.mark.parametrize(
    ("flag", "msgid", "translation"),
    [
        ("c-format", "%d dogs", "Hunde"),
        ("c-format", "%s has %d", "%d hat %s"),
        ("c-format", "All of %d", "100% der %d"),
        ("python-brace-format", "Hello {name}", "Hallo {Name}"),
        ("fuzzy", "{n, plural, one {a dog} other {dogs}}", "{n, plural, one {ein Hund} other {Hunde}"),
    ],
)
def test_translation_that_changes_message_syntax_leaves_the_entry_empty(write_file, flag, msgid, translation):
    path = write_file("a.po", build_po(f'#, {flag}\nmsgid "{msgid}"\nmsgstr ""\n'))
    result = translate_with_stub(path, lambda _: translation)
    assert result.content.endswith(b'msgstr ""\n')
    assert result.notes[0].startswith(f"{path}:6: the translation changed")


def test_output_that_does_not_parse_replaces_nothing(translator, write_file, monkeypatch):
    content = build_xliff_1(XLIFF_UNIT).replace('"de"', '"es"')
    path = write_file("a.xlf", content)
    monkeypatch.setattr(xliff, "merge_translations", lambda *_: b"<xliff>")
    with pytest.raises(BoustroError, match=r"translation of .*a\.xlf does not parse"):
        boustro.translate_file(translator, path, path, overwrite_input=True)
    assert path.read_text() == content


def test_output_with_another_structure_is_an_error(write_file, monkeypatch):
    extract_segments = plain_text.extract_segments
    monkeypatch.setattr(
        plain_text,
        "extract_segments",
        lambda source: replace(extract_segments(source), structure=source.read_text_file().text.count(" ")),
    )
    with pytest.raises(BoustroError, match="changes its structure"):
        translate_with_stub(write_file("a.txt", "A dog"), lambda _: "Hund")


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        (
            "a.po",
            build_po(PO_ENTRY, r"Language: ru\n"),
            r"a\.po:1: .* target language 'ru', .* generates 'es'",
        ),
        ("a.po", build_po(PO_ENTRY, r"Language: en\n"), "target language 'en'"),
        ("a.po", build_po(PO_ENTRY, r"X-Source-Language: fr\n"), "source language 'fr', .* reads 'en'"),
        ("a.xlf", build_xliff_1(XLIFF_UNIT), "target language 'de'"),
        ("a.xlf", build_xliff_2("").replace('"de"', '"es"').replace('"en"', '"fr"'), "source language 'fr'"),
        (
            "a.xlf",
            '<xliff><trans-unit><source>a</source><target xml:lang="it"/></trans-unit></xliff>',
            "target language 'it'",
        ),
    ],
)
def test_other_declared_language_is_an_error(translator, write_file, tmp_path, file_name, content, message):
    with pytest.raises(BoustroError, match=message):
        boustro.translate_file(translator, write_file(file_name, content), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_languages_of_the_task_prefix_are_checked(write_file, tmp_path):
    path = write_file("a.po", build_po(PO_ENTRY, r"Language: de\n"))
    with pytest.raises(BoustroError, match="generates 'fr'"):
        boustro.translate_file(
            StubTranslator(copy_source), path, tmp_path / "out", prefix="translate English to French: "
        )


def test_regional_variety_is_accepted_and_kept(translator, write_file, tmp_path):
    path = write_file("a.po", build_po(PO_ENTRY, r"Language: es_MX\n"))
    boustro.translate_file(translator, path, tmp_path / "out.po")
    output = (tmp_path / "out.po").read_text()
    assert "Language: es_MX" in output
    assert 'msgstr "El perro"' in output
