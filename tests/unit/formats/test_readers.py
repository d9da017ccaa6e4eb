"""Behavior that all formats of pairs share."""

import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boustro import BoustroError
from support.pair_files import (
    COMMA_PAIRS,
    COMMA_TSV,
    PAIRS,
    REVERSED_PAIRS,
    SERIALIZERS,
    read_data,
    read_pairs,
)

TEXTS = st.text("ab <>&\"'\\#é猫🐢\u2028", min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=4), st.sampled_from(list(SERIALIZERS)))
def test_pairs_round_trip(tmp_path_factory, pairs, suffix):
    path = tmp_path_factory.getbasetemp() / f"round_trip.{suffix}"
    path.write_bytes(SERIALIZERS[suffix](pairs).encode())
    assert read_pairs(path) == pairs


@pytest.mark.parametrize("suffix", SERIALIZERS)
def test_declared_languages_are_reported_and_set_the_direction(write_file, suffix):
    path = write_file(f"p.{suffix}.gz", gzip.compress(SERIALIZERS[suffix](PAIRS).encode()))
    assert read_data(path).languages == ("en", "de")
    assert read_pairs(path, source_lang="de") == read_pairs(path, source="German") == REVERSED_PAIRS
    assert read_pairs(path, source_lang="de-AT", target_lang="en") == REVERSED_PAIRS
    with pytest.raises(BoustroError, match="no column is in the language 'fr'"):
        read_data(path, source_lang="en", target_lang="fr")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.tsv", "a\tb\nc\td\ne f\ng\th\n", r"p\.tsv:3: found 1 field"),
        ("p.tsv", "a\tb\nc\td\ne\tf\tx\ng\th\n", r"p\.tsv:3: found 3 field"),
        ("p.tsv", "a, b\tc\nd, e\tf\ng, h i\n", r"p\.tsv:3: found 1 field"),
        ("p.tsv", "a b\nc\td\ne\tf\n", r"p\.tsv:1: found 1 field"),
        ("p.tsv", b"a\tb\nc\td\n\xe9\tf\n", r"p\.tsv:3: byte 0xE9"),
        ("p.tsv", COMMA_TSV.encode("utf-16-le")[:40], r"p\.tsv:1: found a zero byte.*`encoding`"),
        ("p.json", '[\n{"a": "x", "b": "y"},\n\n{"a": "x", "b": null}]', r"p\.json:4: 'b' is null"),
        ("p.json", '[\n{"a": "x", "b": "y"},\n{"a": x}]', r"p\.json:3: not valid JSON"),
        ("p.json", '[{"a": "x", "b": "y"},\n7]', r"p\.json:2: not a JSON object"),
        pytest.param("p.json", "[" * 1_000_000, "not valid JSON", id="deep"),
        ("p.json", '{"dog": "Hund", "cat": "Katze"}', "no array of pairs"),
        ("p.txt", "A  AH\nB  B IY\nC  S IY\nD\n", r"p\.txt:4: found 1 field"),
        ("p.csv", 'a,b\nc,d\n"e,f\ng,h\n', r"p\.csv:3: not valid CSV"),
        ("p.csv", "a,b\nc,d\nYes, sir,Jawohl\n", r"p\.csv:3: found 3 field"),
        ("p.csv", "a,b;c\nd,e;f\n", "comma or semicolon"),
        ("p.jsonl", '{"a": "x", "b": "y"}\n\n{"a": "x", "b": null}\n', r"p\.jsonl:3: 'b' is null"),
        ("p.jsonl", '{"a": "x", "b": "y"}\n{"a": "x"}\n', r"p\.jsonl:2: 'b' is missing"),
        ("p.jsonl", '{"a": "x", "b": ["y"]}\n', r"p\.jsonl:1: 'b' is not text"),
        ("p.jsonl", '{"a": "x", "b": "y"}\n{"a": \n', r"p\.jsonl:2: not valid JSON"),
        ("p.jsonl", '{"a": "\\ud800", "b": "y"}\n', r"p\.jsonl:1: .*lone surrogate"),
        ("p.tsv.gz", gzip.compress(COMMA_TSV.encode())[:-12], "not a valid gzip file"),
        ("p.tsv", "\n \n", "is empty"),
        ("p.tmx", "<tmx/>", "contains no translations"),
        ("p.srt", "1", "Use TSV, CSV"),
        ("p.jsonl", '{"translation": {"en": "a"}}', "under two keys"),
        ("p.tsv", "source\ttarget\n", "no rows of data"),
        ("p.en", "A dog, brown.\nA cat.\nA cow.\nA hen, red.\nA fox.\n", "two plain text files"),
        ("p.tsv", "a\tb\tc\n", "`source` and `target`.* 1 'a', 2 'b', 3 'c'"),
    ],
)
def test_invalid_file_is_reported_with_its_location(write_file, name, content, message):
    with pytest.raises(BoustroError, match=message):
        read_pairs(write_file(name, content))


def test_numbers_and_null_words_are_read_as_text(write_file):
    cells = ["null", "NA", "None", "nan", "007", "1.50"]
    for name, separator in (("p.tsv", "\t"), ("p.csv", ",")):
        assert read_pairs(write_file(name, "".join(f"{c}{separator}{c}\n" for c in cells))) == [
            (c, c) for c in cells
        ]
    assert read_pairs(write_file("p.jsonl", '{"a": 1.50, "b": "null"}')) == [("1.50", "null")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.tsv.gz", gzip.compress(COMMA_TSV.encode())),
        ("P.TSV.GZ", gzip.compress(COMMA_TSV.encode())),
        ("p.txt", COMMA_TSV),
        ("p.tsv", COMMA_TSV.replace("\n", "\r")),
        ("p.tsv", "Deutsch\tAnglais\tNotiz\n" + COMMA_TSV.replace("\n", "\tx\n")),
        ("p.tsv", "原文\t译文\n" + COMMA_TSV),
        ("p.tsv", "From\tTo\n" + COMMA_TSV),
        ("p.tsv", "Exported\t3 May\nSource\tTarget\n" + COMMA_TSV),
        ("p.tsv", "Client\tAcme\n\nen\tde\n" + COMMA_TSV),
        ("p.csv", ",foo,bar\n" + "".join(f'{i},"{s}",{t}\n' for i, (s, t) in enumerate(COMMA_PAIRS))),
        ("p.json", json.dumps([{"x": s, "y": t} for s, t in COMMA_PAIRS], indent=2)),
        ("p.json", json.dumps(COMMA_PAIRS)),
        ("p.json", json.dumps({"version": 1, "data": [{"x": {"a": s, "b": t}} for s, t in COMMA_PAIRS]})),
        ("p.jsonl", "".join(json.dumps(pair) + "\n" for pair in COMMA_PAIRS)),
        (
            "p.jsonl",
            "\n".join(json.dumps({"id": "x", "translation": {"en": s, "id": t}}) for s, t in COMMA_PAIRS),
        ),
        ("p.csv", COMMA_TSV),
        ("p.tsv", "\n" + COMMA_TSV.replace("\n", "\n\t\n")),
        ("p.tsv", COMMA_TSV.replace("\n", "\t\n")),
        ("p.tsv", "SOURCE\tTarget\n" + COMMA_TSV),
        ("p.tsv", "source_text\ttargetText\n" + COMMA_TSV),
        ("p.tsv", "English\tde-DE\n" + COMMA_TSV),
        ("p.tsv", "Phrases, spring term\n\nen\tde\n" + COMMA_TSV),
        ("p.csv", "sep=;\n" + COMMA_TSV.replace("\t", ";")),
        ("p.csv", "Phrases;\nen;de\n" + COMMA_TSV.replace("\t", ";")),
        (
            "p.csv",
            "id,target,source\n" + "".join(f'{i},{t}, "{s}"\n' for i, (s, t) in enumerate(COMMA_PAIRS)),
        ),
        ("p.json", "".join(json.dumps({"x": s, "y": t}) + "\n" for s, t in COMMA_PAIRS)),
        ("p", "".join(json.dumps({"id": None, "tgt": t, "src": s}) + "\n\n" for s, t in COMMA_PAIRS)),
    ],
)
def test_layout_variants_give_the_same_pairs(write_file, name, content):
    assert read_pairs(write_file(name, content)) == COMMA_PAIRS


@pytest.mark.parametrize("format_suffix", ["tmx", "xlf", "xliff", "tbx"])
@pytest.mark.parametrize("file_suffix", ["xml", "tmx", "xlf", "tbx"])
def test_xml_format_is_identified_by_its_elements(write_file, format_suffix, file_suffix):
    assert read_pairs(write_file(f"p.{file_suffix}", SERIALIZERS[format_suffix](PAIRS))) == PAIRS
