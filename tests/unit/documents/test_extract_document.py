"""The two-step document interface: extracting segments, and then merging translations."""

from pathlib import Path

import pytest

from boustro import BoustroError
from boustro.documents.document import SegmentTranslation, extract_document, translate_document
from boustro.formats.segment import format_marker
from support.pair_files import build_po, build_xliff_1, write_workbook


def convert_to_uppercase(segments):
    return [segment.upper() for segment in segments]


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("a.txt", "A dog\n\n7\n"),
        ("a.md", "# A dog\n"),
        ("a.html", "<p>A dog</p>"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nA dog\n"),
        ("a.po", build_po('msgid "A dog"\nmsgstr ""\n')),
        ("a.xlf", build_xliff_1("<trans-unit><source>A dog</source></trans-unit>")),
        ("a.csv", "source\nA dog\n"),
        ("a.jsonl", '{"source": "A dog"}\n'),
        ("a.xlsx", None),
    ],
)
def test_merging_does_not_read_the_file_again(tmp_path, write_file, file_name, content):
    path = write_file(file_name, content) if content else write_workbook(tmp_path / file_name, a=[["A dog"]])
    expected = translate_document(path, convert_to_uppercase)
    document = extract_document(path)
    path.unlink()
    assert document.segments[0].text == "A dog"
    assert document.merge_translations([SegmentTranslation("A DOG")]) == expected


def test_text_and_name_replace_the_content_and_the_path():
    document = extract_document(Path("missing.html"), name="q", text="<p>A <b>red</b> dog</p>\n<p>Cat</p>")
    opening, closing = format_marker(0), format_marker(1)
    assert [segment.text for segment in document.segments] == [f"A {opening}red{closing} dog", "Cat"]
    result = document.merge_translations(
        [SegmentTranslation(f"Un perro {opening}rojo{closing}"), SegmentTranslation("")]
    )
    assert result.content == b"<p>Un perro <b>rojo</b></p>\n<p>Cat</p>"
    assert result.places == ["q:1", "q:2"]
    assert [note.split()[0] for note in result.notes] == ["q:2:"]


def test_name_replaces_the_path_in_errors_of_both_steps(tmp_path, write_file):
    with pytest.raises(BoustroError, match=r"^upload:1: "):
        extract_document(write_file("a.jsonl", "{"), name="upload")
    document = extract_document(write_workbook(tmp_path / "a.xlsx", a=[["A dog"]]), name="upload")
    with pytest.raises(BoustroError, match=r"^upload:1: the translation is too long"):
        document.merge_translations([SegmentTranslation("x" * 40_000)])
