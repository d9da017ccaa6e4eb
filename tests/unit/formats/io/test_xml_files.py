"""Limits and encodings of XML input."""

import pytest

from boustro import BoustroError
from boustro.formats.io.xml_files import parse_xml
from support.pair_files import PAIRS, SERIALIZERS, build_tmx, read_data, read_pairs


def test_utf_16_is_detected_without_an_option(write_file):
    assert read_pairs(write_file("p.tmx", SERIALIZERS["tmx"](PAIRS).encode("utf-16"))) == PAIRS


NESTED_ENTITIES = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(10))


@pytest.mark.parametrize(
    ("declarations", "segment", "message"),
    [
        (f'<!ENTITY e0 "ha">{NESTED_ENTITIES}', "&e10;", "entit"),
        ('<!ENTITY e SYSTEM "other.txt">', "&e;", "declares the XML entity 'e'"),
        ("", "&nbsp;", r"p\.tmx:3: Entity 'nbsp' not defined"),
        ("", "<hi>" * 300 + "</hi>" * 300, r"p\.tmx:3: .*depth"),
        ("", "a < b", r"p\.tmx:3: not valid XML"),
    ],
    ids=["entity_expansion", "external", "undeclared", "deep", "broken"],
)
def test_unsafe_or_malformed_xml_is_rejected(write_file, declarations, segment, message):
    write_file("other.txt", "text")
    content = build_tmx([{"en": segment, "de": "x"}]).replace('.dtd"', f'.dtd" [{declarations}]')
    with pytest.raises(BoustroError, match=message):
        read_data(write_file("p.tmx", content))
    with pytest.raises(BoustroError, match=message):
        parse_xml(content.encode(), "p.tmx")
