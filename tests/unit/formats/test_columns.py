"""Header detection and column selection."""

import pytest

from boustro import BoustroError
from boustro.data.corpus import read_corpus
from boustro.formats.columns import ColumnSelector, SelectedColumns
from support.pair_files import COMMA_PAIRS, COMMA_TSV, PAIRS, REVERSED_PAIRS, build_tsv, read_pairs


@pytest.mark.parametrize(
    ("header", "selector", "languages"),
    [
        ("en,de", {}, ("en", "de")),
        ("English,text_DE", {"source_lang": "de"}, ("de", "en")),
        ("id,title", {"source": "id"}, (None, None)),
        ("en-GB,en-US", {}, (None, None)),
    ],
)
def test_header_with_two_languages_declares_them(write_file, header, selector, languages):
    path = write_file("a.csv", f"{header}\ndog,Hund\n")
    assert read_corpus(path, None, ColumnSelector(**selector)).languages == languages


@pytest.mark.parametrize(
    "header", ["de\ten", "German\tEnglish", "Deutsch\tEnglisch", "de-DE\ten_GB", "term_de\tterm_en"]
)
def test_languages_select_columns_in_reverse_order(write_file, header):
    path = write_file("terms.tsv", f"{header}\n{build_tsv(REVERSED_PAIRS)}")
    assert read_pairs(path, source_lang="en-US", target_lang="de-AT") == PAIRS


def test_ambiguous_codes_are_a_header_if_they_match_the_languages(write_file):
    assert read_pairs(write_file("t.csv", "no,it\nhund,cane\n"), source_lang="it", target_lang="no") == [
        ("cane", "hund")
    ]


@pytest.mark.parametrize(
    "selector",
    [
        {"source": 3, "target": "1"},
        {"source": "english", "target": "GERMAN"},
        {"source": "en", "target": "de"},
        {"source_lang": "en", "target_lang": "de"},
        {"default_columns": SelectedColumns(0, 1, ["English", "German"])},
        {"default_columns": SelectedColumns(2, 0, ["", "", ""])},
    ],
)
def test_columns_are_selected_by_number_name_language_or_default(write_file, selector):
    path = write_file(
        "p.tsv", "German\tRemark\tEnglish\n" + "".join(f"{t}\t-\t{s}\n" for s, t in COMMA_PAIRS)
    )
    assert read_pairs(path, **selector) == COMMA_PAIRS


def test_requested_name_identifies_the_header_row(write_file):
    path = write_file("p.csv", "Export, week 3\nfoo,bar\nx,y\n")
    assert read_pairs(path, source="BAR", target="foo") == [("y", "x")]


def test_default_columns_of_a_wider_table_are_ignored(write_file):
    assert (
        read_pairs(write_file("p.tsv", COMMA_TSV), default_columns=SelectedColumns(1, 0, ["", "", ""]))
        == COMMA_PAIRS
    )


@pytest.mark.parametrize("selector", [{}, {"source": "en", "target": "de"}])
def test_table_without_a_header_uses_the_default_columns(write_file, selector):
    path = write_file("p.tsv", "".join(f"{target}\t{source}\n" for source, target in COMMA_PAIRS))
    assert read_pairs(path, default_columns=SelectedColumns(1, 0, ["de", "en"]), **selector) == COMMA_PAIRS


@pytest.mark.parametrize(
    ("header", "selector"),
    [
        ("article_id,text,title", {}),
        ("source_lang,target_lang,en,de", {}),
        ("source_id,en,translation", {}),
        ("en,de", {"source_lang": "de-DE", "target_lang": "fr"}),
        ("en,zh-CN", {"target": "zh-TW"}),
    ],
)
def test_partially_matching_column_name_is_not_selected(write_file, header, selector):
    with pytest.raises(BoustroError, match="Select `source` and `target` from: 1 "):
        read_pairs(write_file("p.csv", f"{header}\n{','.join('x' * len(header.split(',')))}\n"), **selector)


@pytest.mark.parametrize(
    "content",
    [
        "no\tja\nyes\tja\nno\tja\n",
        "English\tEnglisch\nsource\tQuelle\nde\tda\n",
        "source\tQuelle\nGo\tLos\nUp\tAuf\n",
        "Hi\tHallo\t\nGo\tLos\t\nArticle\tText\tnote\n",
    ],
)
def test_pairs_that_resemble_a_header_are_read_as_data(write_file, content):
    assert len(read_pairs(write_file("p.tsv", content), source=1, target=2)) == 3


@pytest.mark.parametrize("header", ["source,target,notes", "en,de,notes"])
def test_notes_column_does_not_replace_a_blank_side(write_file, header):
    rows = "".join(f"Line {n},,to be checked\n" for n in range(3))
    with pytest.raises(BoustroError, match="no usable pairs"):
        read_corpus(write_file("p.csv", f"{header}\n{rows}"), None, ColumnSelector()).get_usable_pairs()


def test_column_with_leading_blank_cells_is_selected(write_file):
    assert read_pairs(write_file("p.csv", "id,source,target\n1,a,\n2,b,\n")) == [("a", ""), ("b", "")]
    path = write_file("q.csv", "source,target,note\n" + "a,,x\n" * 100 + "b,c,x\n")
    assert read_pairs(path)[-1] == ("b", "c")


def test_invalid_selection_is_reported_with_the_available_columns(write_file):
    with pytest.raises(BoustroError, match=r"no column 'body'.* 1 text, 2 title"):
        read_pairs(write_file("p.jsonl", '{"text": "a", "title": "b"}'), source="body")
    with pytest.raises(BoustroError, match="no column 'baz'"):
        read_pairs(write_file("p.tsv", "foo\tbar\n" + COMMA_TSV), source="foo", target="baz")
    with pytest.raises(BoustroError, match="same column"):
        read_pairs(write_file("p.tsv", COMMA_TSV), source=1, target=1)
