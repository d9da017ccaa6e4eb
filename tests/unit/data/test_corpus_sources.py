"""Reading a corpus from line-aligned files, several files, a directory or a list."""

import pytest

from boustro import BoustroError
from boustro.data.corpus import read_corpus, read_dev_corpus
from boustro.formats.columns import ColumnSelector
from support.pair_files import (
    PAIRS,
    REVERSED_PAIRS,
    SERIALIZERS,
    build_tsv,
    read_data,
    read_pairs,
    write_workbook,
)


@pytest.mark.parametrize(
    ("selector", "pair", "languages"),
    [
        ({}, ("dog", "Hund"), ("en", "de")),
        ({"source_lang": "en-GB", "target_lang": "en"}, ("dog", "Hund"), ("en", "de")),
        ({"source_lang": "de-AT"}, ("Hund", "dog"), ("de", "en")),
        ({"target_lang": "en"}, ("Hund", "dog"), ("de", "en")),
    ],
)
def test_language_suffixes_follow_the_requested_direction(write_file, selector, pair, languages):
    corpus = read_corpus(
        write_file("a.en", "dog\n"), write_file("a.de", "Hund\n"), ColumnSelector(**selector)
    )
    assert (corpus.pairs, corpus.languages) == ([pair], languages)


def test_unequal_line_counts_are_reported(write_file):
    with pytest.raises(BoustroError, match=r"a\.en has 5 lines but .*a\.de has 4"):
        read_pairs(write_file("a.en", "x\n" * 5), write_file("a.de", "y\n" * 4))


def test_trailing_blank_lines_are_ignored(write_file):
    assert read_pairs(write_file("s", "a\nb\n\n\n"), write_file("t", "x\ny")) == [("a", "x"), ("b", "y")]


def test_blank_side_drops_its_pair_and_preserves_the_alignment(write_file):
    corpus = read_corpus(write_file("s", "a\nb\nc\n"), write_file("t", "x\n \nz\n"))
    assert corpus.get_usable_pairs() == [("a", "x"), ("c", "z")]
    assert corpus.format_blank_report() == "Dropped 1 pair(s) with a blank side, the first at line 2."
    with pytest.raises(BoustroError, match="no usable pairs"):
        read_corpus([("a", "")]).get_usable_pairs()


def test_two_files_are_line_aligned_only_if_they_have_one_column(write_file):
    assert read_pairs([write_file("a.en", "x\ny\n"), write_file("a.de", "u\nv\n")]) == [
        ("x", "u"),
        ("y", "v"),
    ]
    for names in (("a.tsv", "b.tsv"), ("a.txt", "b.txt")):
        first, second = (write_file(name, build_tsv(PAIRS)) for name in names)
        assert read_corpus(first, second).pairs == read_pairs([first, second]) == PAIRS * 2
    with pytest.raises(BoustroError, match="Pair 1: expected"):
        read_data(["Good day", "Thanks"])


def test_first_file_sets_the_direction_of_all_files(write_file, tmp_path):
    files = [
        write_file("a.tmx", SERIALIZERS["tmx"](PAIRS)),
        write_workbook(tmp_path / "b.xlsx", pairs=[("German", "English"), *REVERSED_PAIRS]),
        write_file("c.txt", build_tsv(PAIRS)),
    ]
    assert read_pairs(files) == read_pairs(map(str, files)) == PAIRS * 3
    write_file("README.txt", "These are our memories.\n")
    write_file("~$b.xlsx", "lock")
    corpus = read_data(tmp_path)
    assert corpus.pairs == PAIRS * 3 and corpus.languages == ("en", "de")
    assert corpus.format_location(4) == f"{files[1]}:3" and "README.txt" in corpus.format_skip_messages()[0]
    with pytest.raises(BoustroError, match=r"d\.tsv: no column is in the language 'de'"):
        read_data([*files, write_file("d.tsv", "en\tfr\nyes\toui\n")])


def test_dev_pairs_follow_the_direction_of_the_training_data(write_file):
    selector = ColumnSelector(source="de")
    training = read_corpus(write_file("a.xlf", SERIALIZERS["xlf"](PAIRS)), None, selector)
    for dev in (
        write_file("b.tsv", build_tsv(REVERSED_PAIRS)),
        write_file("b.tmx", SERIALIZERS["tmx"](PAIRS)),
    ):
        assert read_dev_corpus(dev, None, training, selector, "utf-8").pairs == REVERSED_PAIRS


@pytest.mark.parametrize("item", ["ab", ("a",), ("a", None), {"a": 1, "b": 2}, 7])
def test_invalid_list_item_is_reported_by_number(item):
    with pytest.raises(BoustroError, match="Pair 2"):
        read_corpus([("a", "b"), item])
