"""Corpora that are spooled to disk or streamed. The oracle is the same data in memory."""

import json
import subprocess
import sys
import tracemalloc

import pyarrow
import pyarrow.parquet
import pytest

import boustro
from boustro.data.cleaning import clean_corpus
from boustro.data.corpus import read_corpus
from boustro.system import spooled_list
from support.factories import make_number_pairs

PAIRS = make_number_pairs(700, 0)
TMX_UNIT = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv></tu>\n'


def force_spooling(monkeypatch):
    monkeypatch.setattr(spooled_list, "MAX_IN_MEMORY", 300)
    monkeypatch.setattr(spooled_list, "_BLOCK_SIZE", 64)


def write_corpus(pairs, format_name, directory):
    """Write `pairs`, and return the `data` argument that reads them."""

    def write_lines(name, format_pair, header="", footer=""):
        content = header + "".join(format_pair(*pair) for pair in pairs) + footer
        (directory / name).write_text(content, encoding="utf-8")
        return directory / name

    match format_name:
        case "aligned":
            return [write_lines("a.en", "{0}\n".format), write_lines("a.de", "{1}\n".format)]
        case "tsv":
            return write_lines("a.tsv", "{}\t{}\n".format, "A title\n\nsource\ttarget\n")
        case "csv":
            return write_lines("a.csv", '"{}";"{}"\n'.format, "sep=;\n")
        case "triple bars":
            return write_lines("a.txt", "{} ||| {}\n".format)
        case "jsonl":
            return write_lines(
                "a.jsonl", lambda source, target: json.dumps({"en": source, "de": target}) + "\n"
            )
        case "tmx":
            return write_lines("a.tmx", TMX_UNIT.format, '<tmx><header srclang="en"/><body>', "</body></tmx>")
        case "parquet":
            sources, targets = zip(*pairs, strict=True)
            table = pyarrow.table({"en": sources, "de": targets})
            pyarrow.parquet.write_table(table, directory / "a.parquet", row_group_size=250)
            return directory / "a.parquet"


@pytest.mark.parametrize("format_name", ["aligned", "tsv", "csv", "triple bars", "jsonl", "tmx", "parquet"])
def test_reading_and_cleaning_keep_a_fraction_of_the_text_in_memory(format_name, tmp_path, monkeypatch):
    force_spooling(monkeypatch)
    monkeypatch.setattr("boustro.data.cleaning._SAMPLE_SIZE", 50)
    pairs = [
        (f"{index} {source * 60}", f"{index} {target * 60}")
        for index, (source, target) in enumerate(PAIRS * 8)
    ]
    # A first run fills the imports and caches, which would otherwise count toward the peak.
    clean_corpus(read_corpus(write_corpus(pairs[:400], format_name, tmp_path)))
    data = write_corpus(pairs, format_name, tmp_path)

    tracemalloc.start()
    try:
        corpus = read_corpus(data)
        cleaned_pairs = clean_corpus(corpus).pairs
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert list(corpus.pairs) == list(cleaned_pairs) == pairs
    assert corpus.line_numbers[-1] - corpus.line_numbers[0] == len(pairs) - 1
    assert peak_bytes < 0.4 * sum(len(source + target) for source, target in pairs)


@pytest.mark.parametrize("kind", ["transformer", "phrase"])
def test_training_on_a_spooled_corpus_gives_the_same_model(tmp_path, monkeypatch, kind):
    data = write_corpus([*PAIRS, ("One {x}.", "Eins {x}."), ("Blank.", "")], "tsv", tmp_path)

    def train_and_read_checksums(name):
        boustro.train(data, out=tmp_path / name, steps=2, model=kind)
        return json.loads((tmp_path / name / "boustro.json").read_bytes())["files"]

    expected = train_and_read_checksums("memory")
    force_spooling(monkeypatch)
    monkeypatch.setattr("boustro.training.neural.data.preprocessing._PAIRS_PER_BLOCK", 100)
    assert train_and_read_checksums("disk") == expected


def test_translating_an_endless_stream_ends_silently_on_a_broken_pipe(numbers_directory):
    command = 'yes "One two." | "$0" -m boustro translate "$1" | head -n 2'
    result = subprocess.run(
        ["sh", "-c", command, sys.executable, numbers_directory], capture_output=True, text=True, timeout=100
    )
    assert (result.stdout, result.stderr) == ("Eins zwei.\n" * 2, "")
