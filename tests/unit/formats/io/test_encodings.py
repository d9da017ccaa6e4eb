"""Byte-order marks and declarations take precedence over the `encoding` option, and nothing is guessed."""

import gzip

import pytest

from boustro import BoustroError
from boustro.data.corpus import read_corpus
from boustro.formats.io.encodings import decode_file, decode_stream
from support.stubs import collect_segments, translate_with_stub

UNICODE_ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", UNICODE_ENCODINGS)
@pytest.mark.parametrize("block_size", [1, 2, 3, 100])
def test_bom_selects_the_encoding_of_a_stream_for_any_block_size(encoding, block_size):
    data = "\ufeffniño 猫\n🐕".encode(encoding)
    blocks = [data[start : start + block_size] for start in range(0, len(data), block_size)]
    assert "".join(decode_stream(blocks, "x", "cp1252")) == "\ufeffniño 猫\n🐕"


def test_short_first_line_is_decoded_without_waiting_for_a_bom():
    blocks = iter([b"\n", b"later"])
    assert next(decode_stream(blocks, "x", "utf-8")) == "\n"
    assert list(blocks) == [b"later"]


@pytest.mark.parametrize("encoding", UNICODE_ENCODINGS)
def test_bom_is_honoured_in_documents_and_training_data(write_file, encoding):
    subtitles = write_file("a.srt", "\ufeff1\r\n00:00:01,000 --> 00:00:02,000\r\nCafé.\r\n".encode(encoding))
    assert collect_segments(subtitles, encoding="cp1252") == ["Café."]
    unicode_text = "\ufeffen\tja\r\ncat\t猫\r\n".encode(encoding)
    assert read_corpus(write_file("p.txt", unicode_text)).pairs == [("cat", "猫")]
    assert read_corpus(write_file("p.tsv.gz", gzip.compress(unicode_text))).pairs == [("cat", "猫")]
    result = translate_with_stub(write_file("t.tsv", unicode_text), str.upper, column="en", into="de")
    assert result.content.decode() == "\ufeffen\tja\tde\r\ncat\t猫\tCAT\r\n"


@pytest.mark.parametrize(
    ("declaration", "encoding", "text"),
    [
        ("<meta charset=latin1>", "cp1252", "“café” €"),
        ('<META HTTP-EQUIV="Content-Type" CONTENT="text/html; charset=x-sjis">', "cp932", "①猫"),
        ("<meta charset='gb2312'>", "gb18030", "喆𠮷"),
        ('<?xml version="1.0" encoding="KOI8-R"?>', "koi8-r", "кот"),
        ("<meta charset=utf-16>", "utf-8", "猫"),
        ("\ufeff<meta charset=latin1>", "utf-16-be", "猫"),
        ("<!-- <meta charset=koi8-r> -->", "cp1250", "żółw"),
        ("<meta charset=unknown>", "cp1250", "żółw"),
    ],
)
def test_html_declaration_is_read_as_a_browser_does(write_file, declaration, encoding, text):
    path = write_file("a.html", f"{declaration}<p>{text}</p>".encode(encoding))
    assert collect_segments(path, encoding="cp1250") == [text]


def test_po_charset_takes_precedence_and_is_ignored_in_other_formats():
    data = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=KOI8-R\\n"\n# кот'.encode("koi8-r")
    assert decode_file(data, "x", "cp1252", "po").text.endswith("кот")
    assert decode_file(data, "x", "cp1252").text.endswith("ËÏÔ")


def test_error_names_the_declaration_that_contradicts_the_content():
    with pytest.raises(
        BoustroError, match=r"x:2: byte 0xE9 is not valid UTF-8\. The file's declared charset"
    ):
        decode_file(b"<meta charset=utf-8>\ncaf\xe9.", "x", "cp1252", "html")


@pytest.mark.parametrize("encoding", UNICODE_ENCODINGS[1:])
@pytest.mark.parametrize("text", ["A dog runs.", "Привет\n", "猫が走る。\n"])
def test_utf16_without_a_bom_needs_the_option(write_file, encoding, text):
    path = write_file("a.txt", text.encode(encoding))
    with pytest.raises(BoustroError, match=r"a\.txt:\d: .*without a byte-order mark.*`encoding`"):
        collect_segments(path)
    assert collect_segments(path, encoding=encoding) == [text.strip()]


def test_stray_zero_byte_does_not_make_a_corpus_binary(write_file):
    path = write_file("p.tsv", "one\teins\ntw\0o\tzwei\n")
    assert read_corpus(path).pairs == [("one", "eins"), ("tw\0o", "zwei")]
