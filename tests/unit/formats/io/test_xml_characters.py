"""Reading pairs from XML that contains forbidden control characters."""

from collections import Counter

import pytest

from boustro.formats.io.xml_characters import remove_control_characters
from support.pair_files import SERIALIZERS, read_data, read_pairs


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "shift_jis", "iso-2022-jp"])
@pytest.mark.parametrize("suffix", ["tmx", "xlf", "xliff", "tbx"])
def test_control_characters_are_removed_and_counted(suffix, encoding, write_file):
    content = SERIALIZERS[suffix]([("a\vb", "犬\1ソ"), ("c@#xB;d@#31;e", "@#x41;@#9;f")]).replace("@", "&")
    declaration = f'<?xml version="1.0" encoding="{encoding.replace("-be", "BE")}"?>'
    corpus = read_data(write_file(f"p.{suffix}", (declaration + content).encode(encoding)))
    assert corpus.pairs == [("a b", "犬ソ"), ("c de", "A\tf")]
    assert corpus.skipped[0].startswith("4 control character(s) in")


def test_reference_in_a_cdata_section_is_text(write_file):
    content = SERIALIZERS["tmx"]([("CDATA", "REFERENCE")])
    content = content.replace("CDATA", "<![CDATA[&#1;\1]]>").replace("REFERENCE", "a&#1;")
    assert read_pairs(write_file("p.tmx", content)) == [("&#1;", "a")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_result_does_not_depend_on_the_block_boundary(encoding):
    data = "<a>😀&#xB;b<![CDATA[&#1;]]>&#1;</a>".encode(encoding)
    for offset in range(8, len(data)):
        blocks = remove_control_characters([data[:offset], data[offset:]], Counter())
        assert b"".join(blocks).decode(encoding) == "<a>😀 b<![CDATA[&#1;]]></a>"
