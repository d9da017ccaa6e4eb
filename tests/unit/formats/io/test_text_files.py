"""Decoding text and splitting it into lines."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boustro import BoustroError
from boustro.data.corpus import read_corpus
from boustro.formats.io.text_files import read_line_blocks, read_lines
from support.pair_files import COMMA_TSV, read_pairs


class ShortReadStream(io.BytesIO):
    """Returns at most `read_size` bytes for each read, like a pipe."""

    def __init__(self, data, read_size):
        super().__init__(data)
        self.read_size = read_size

    def read1(self, _size):
        return super().read1(self.read_size)


@pytest.mark.parametrize("character", ["\r", "\u2028", "\x85", "\x0c"])
def test_only_a_line_feed_ends_a_line(write_file, character):
    expected = [(f"a{character}b", "x"), ("c", "y")]
    assert read_pairs(write_file("s", f"a{character}b\nc\n"), write_file("t", "x\ny\n")) == expected
    assert read_pairs(write_file("p.tsv", f"a{character}b\tx\nc\ty\n")) == expected


def test_bom_and_crlf_are_removed_and_the_last_terminator_is_optional(write_file):
    assert read_lines(write_file("s", "\ufeffone\r\ntwo")) == ["one", "two"]


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\n\ufeff"))), st.integers(1, 9))
def test_lines_do_not_depend_on_the_read_size(lines, read_size):
    stream = ShortReadStream("".join(line + "\r\n" for line in lines).encode(), read_size)
    assert [line for block in read_line_blocks(stream, "x") for line in block] == lines


def test_line_over_the_length_limit_is_rejected(write_file):
    with pytest.raises(BoustroError, match=r"s:2: .* longer than 8 MB"):
        read_lines(write_file("s", "ok\n" + "x" * (9 << 20)))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "gb18030", "shift_jis"])
def test_other_encoding_requires_the_encoding_option(write_file, encoding):
    path = write_file("p.csv", "cat;猫\r\ntable;表\r\n".encode(encoding))
    assert read_corpus(path, encoding=encoding).pairs == [("cat", "猫"), ("table", "表")]
    with pytest.raises(BoustroError, match=r"p\.csv:[12]: .*`encoding`"):
        read_corpus(path)


@pytest.mark.parametrize("encoding", ["klingon", "hex", ""])
def test_unknown_encoding_is_rejected(write_file, encoding):
    with pytest.raises(BoustroError, match=r"`encoding` .* is unknown"):
        read_corpus(write_file("p.tsv", COMMA_TSV), encoding=encoding)


@given(st.integers(0, 30), st.integers(1, 40), st.sampled_from(["utf-8", "utf-16-le", "gb18030"]))
def test_line_number_of_a_decoding_error_does_not_depend_on_the_read_size(line_count, read_size, encoding):
    data = ("上猫\n" * line_count + "a").encode(encoding) + b"\xff\xdf" + "b\nc\n".encode(encoding)
    with pytest.raises(BoustroError, match=rf"^x:{line_count + 1}: "):
        list(read_line_blocks(ShortReadStream(data, read_size), "x", encoding))


def test_decoding_error_uses_the_byte_order_of_an_earlier_block():
    data = ("\ufeff" + "a\n" * 9).encode("utf-16-be") + b"\xdf\xff"
    with pytest.raises(BoustroError, match=r"^x:10: "):
        list(read_line_blocks(ShortReadStream(data, 16), "x", "utf-16"))


def test_complete_lines_are_yielded_before_the_next_read():
    stream = ShortReadStream(b"a\nb\nc\nd\n", 5)
    blocks = read_line_blocks(stream, "x")
    assert next(blocks) == ["a", "b"]
    assert stream.tell() == 5
    assert list(blocks) == [["c", "d"]]
