"""A structured or binary file without a reader is never read as lines."""

import gzip
from pathlib import Path

import pytest

from boustro import BoustroError
from boustro.formats.registry import PLAIN_TEXT, DocumentOptions, resolve_document_format
from support.examples import RULES_MODEL
from support.stubs import collect_segments


@pytest.mark.parametrize(
    "suffix",
    [
        ".json",
        ".YML",
        ".xml",
        ".strings",
        ".properties",
        ".tmx",
        ".ass",
        ".resx",
        ".ts",
        ".ftl",
        ".tex",
        ".py",
        ".json.gz",
    ],
)
def test_structured_suffix_is_refused_unless_text_is_requested(write_file, suffix):
    path = write_file(f"a{suffix}", gzip.compress(b"a: b") if suffix.endswith(".gz") else "a: b")
    with pytest.raises(BoustroError, match=r"is (a|source).*no reader.*`input_format='text'`"):
        collect_segments(path)
    assert collect_segments(path, input_format="text") == ["a: b"]


@pytest.mark.parametrize(
    ("name", "kind"), [("a.pptx", "presentation"), ("a.epub", "e-book"), ("a.png", "image")]
)
def test_binary_suffix_is_refused_by_name(name, kind):
    with pytest.raises(BoustroError, match=f"{kind}, and there is no reader"):
        resolve_document_format(Path(name), DocumentOptions())


@pytest.mark.parametrize(
    "name",
    ["input", "train.en", "test.cs", "dev.pl", "a.ml", "a.sv", "a.so", "a.asm", "a.src", "a.bpe.de.gz"],
)
def test_corpus_name_is_plain_text(name):
    assert resolve_document_format(Path(name), DocumentOptions()) is PLAIN_TEXT


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\3\4\x14\0\0\0\xaf", "binary file"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(9), "binary file"),
        (b"%PDF-1.4\n1 0 obj", "a PDF file"),
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "a PDF file"),
        (b"{\\rtf1\\ansi The dog.}", "an RTF file"),
        (b"<?xml version='1.0'?>\n<resources/>", "an XML file"),
        (b"\n<!DOCTYPE html>\n<p>The dog.", "an HTML page. Pass .*html"),
        (b'{\r\n  "title": "The dog."\r\n}', "a JSON file"),
        (b"1\r\n00:00:01,000 --> 00:00:02,000\r\nThe dog.", "a SubRip file. Pass .*srt"),
        (b'# Comment\nmsgid ""\nmsgstr ""\n', "a PO file. Pass .*po"),
        (b'{"title":"The dog."}', "a JSON file"),
        (b'[\n  "The dog."\n]', "a JSON file"),
        (b'{"en": "The dog."}\n{"en": "The cat."}\n', "a JSON Lines file. Pass .*jsonl"),
        (b"---\nen:\n  title: The dog.\n", "a YAML file"),
        (b"---\ntitle: Dogs\n---\nThe dog.\n", "Markdown with front matter. Pass .*markdown"),
        (b'/* Title */\n"title" = "The dog.";\n', "a resource file"),
        (b"<resources>\n<string>The dog.</string>", "an XML file"),
        (b"<html lang=en><head><title>The dog.", "an HTML page"),
        (b"\\documentclass[a4paper]{article}\n", "a LaTeX file"),
        (b"en:\n  title: The dog.\n", "a YAML file"),
        (b"# Buttons\nsave.label=Save\nopen.label=Open\n", "a resource file"),
        (b"#!/usr/bin/perl\nprint 1;", "source code"),
    ],
)
def test_content_is_refused_under_any_name_and_on_standard_input(write_file, run_cli, content, message):
    with pytest.raises(BoustroError, match=message):
        collect_segments(write_file("a.dat", content))
    result = run_cli("translate", RULES_MODEL, stdin=content, expect_success=False)
    assert message.partition(".")[0] in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    "line",
    [
        "{name} has a dog.",
        "<b>Dogs</b> run.",
        "[Music] plays.",
        "#1 dog",
        '{"dog": 1}',
        "%PDF files",
        "<html> is the root.",
        "<html><b>Dogs</b> run.</html>",
        "<!DOCTYPE html> comes first.",
        "<?xml version='1.0'?> is optional.",
        "WEBVTT is a format.",
        "<?php echo $name ?> has a dog.",
        "\\documentclass{book} sets the class.",
        "use strict; it helps.",
        "<tt><b>dog</b></tt> runs.",
    ],
)
def test_line_with_markup_is_plain_text(write_file, line):
    assert len(collect_segments(write_file("a.txt", f"{line}\nThe dog.\n"))) == 2
