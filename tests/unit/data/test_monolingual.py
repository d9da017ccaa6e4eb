import gzip

import pytest

from boustro import BoustroError
from boustro.data.monolingual import read_monolingual_text
from boustro.training.job import warn_if_source_language

LINES = ["Ein Hund läuft, schnell.", "Zwei Katzen; drei Mäuse."]
TEXT = f"{LINES[0]}\r\n\r\n  {LINES[1]} "


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("news.de", TEXT.encode("utf-8-sig"), "utf-8"),
        ("news.txt", TEXT.encode("utf-16"), "utf-8"),
        ("news.de.gz", gzip.compress(TEXT.encode("cp1252")), "cp1252"),
    ],
    ids=["bom", "utf-16", "gzip"],
)
def test_file_gives_its_stripped_non_blank_lines(write_file, name, content, encoding):
    assert read_monolingual_text(str(write_file(name, content)), encoding) == LINES


def test_list_items_are_texts():
    assert read_monolingual_text([f" {LINES[0]}", "", LINES[1]], "utf-8") == LINES
    with pytest.raises(BoustroError, match="Item 2 of `monolingual`: expected text, got tuple"):
        read_monolingual_text(["Eins.", ("Two.", "Zwei.")], "utf-8")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("pairs.txt", "One.\tEins.\nTwo.\tZwei.\n", "is a table or a document"),
        ("page.html", "<p>Eins.</p>", "is a table or a document"),
        ("empty.txt", " \n\n", "There is no text in"),
    ],
)
def test_file_that_is_not_plain_text_is_rejected(write_file, name, content, message):
    with pytest.raises(BoustroError, match=message):
        read_monolingual_text(write_file(name, content), "utf-8")


def test_several_files_are_concatenated(write_file):
    paths = [write_file(f"{index}.txt", line) for index, line in enumerate(LINES)]
    assert read_monolingual_text(paths, "utf-8") == LINES


def test_text_in_the_source_language_is_reported(caplog):
    english, german = "The children are playing in the garden today.", "Die Kinder spielen heute im Garten."
    warn_if_source_language([german], [(english, german)])
    assert not caplog.text
    warn_if_source_language([english], [(english, german)])
    assert "source language" in caplog.text
