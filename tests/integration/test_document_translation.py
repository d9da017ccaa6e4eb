"""Translating files with a real model, from Python and from the command line."""

import gzip

import pytest

import boustro
from boustro import BoustroError
from boustro.translation.results import FLAG_MESSAGES, LENGTH_LIMIT, Candidate
from support.examples import RULES_MODEL


@pytest.fixture(scope="module")
def translator():
    return boustro.load(RULES_MODEL)


@pytest.fixture
def markdown_path(write_file):
    return write_file("a.md", "# The dog\n\nThe house\n")


def test_translate_file_loads_the_model_and_compresses_the_output(translator, markdown_path, tmp_path):
    output_path = tmp_path / "b.md.gz"
    boustro.translate_file(RULES_MODEL, markdown_path, output_path)
    expected = "# {}\n\n{}\n".format(*translator.translate(["The dog", "The house"]))
    assert gzip.decompress(output_path.read_bytes()).decode() == expected


def test_translate_file_does_not_overwrite_its_input_by_default(translator, markdown_path):
    with pytest.raises(BoustroError, match="also the input"):
        boustro.translate_file(translator, markdown_path, markdown_path)


def test_translate_file_warns_of_each_flag_with_its_line(translator, markdown_path, monkeypatch):
    def create_candidates(segments, n):
        texts = [segment.text for segment in segments]
        return [
            [Candidate(text, 0, "forward", 0, (LENGTH_LIMIT,) if "house" in text else ())] for text in texts
        ]

    monkeypatch.setattr(translator, "candidates", create_candidates)
    with pytest.warns(UserWarning, match=f"a.md:3: {FLAG_MESSAGES[LENGTH_LIMIT]}"):
        boustro.translate_file(translator, markdown_path, markdown_path, overwrite_input=True)


def test_failed_in_place_translation_leaves_the_file_intact(translator, run_cli, write_file):
    content = "é,text\n1,The dog\n".encode("cp1252")
    path = write_file("a.csv", content)
    command = ["translate", RULES_MODEL, path, "--column", "text", "--in-place"]
    assert "--encoding" in run_cli(*command, expect_success=False).stderr
    assert path.read_bytes() == content

    run_cli(*command, "--into", "es", "--encoding", "cp1252")
    expected = f"\ufeffé,text,es\n1,The dog,{translator.translate('The dog')}\n"
    assert path.read_text(encoding="utf-8") == expected


def test_command_translates_a_document_from_stdin(translator, run_cli):
    result = run_cli("translate", RULES_MODEL, "--input-format", "html", stdin="<p>The dog")
    assert result.stdout == f"<p>{translator.translate('The dog')}"
