"""Translating a column of a CSV or TSV file."""

import pytest

from boustro import BoustroError
from support.stubs import (
    collect_segments,
    translate_to_text,
    translate_with_stub,
)


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        pytest.param(
            "a.csv",
            '\ufeffProducts\r\n\r\nid;Text\r\n007;"a; ""b""\nc"\r\n"8";\r\n9;-5\r\n',
            {"column": "text"},
            "\ufeffProducts\r\n\r\nid;Text;translation\r\n"
            '007;"a; ""b""\nc";"A; ""B""\nC"\r\n"8";;\r\n9;-5;-5\r\n',
            id="title row, semicolons and quotes",
        ),
        pytest.param(
            "a.tsv",
            'en\tde\tn\n"Wait\t\t1\nkept\talt\t2\n',
            {"source_lang": "en", "target_lang": "de"},
            'en\tde\tn\n"Wait\t"WAIT\t1\nkept\talt\t2\n',
            id="columns named by language",
        ),
        pytest.param(
            "a.csv",
            "Shop,Item\rid,name\r1,a\r",
            {"column": "name"},
            "Shop,Item\rid,name,translation\r1,a,A\r",
            id="header on the second line",
        ),
        pytest.param(
            "a.tsv",
            "en\tde\na\nb\talt\n",
            {"column": "en", "into": "de"},
            "en\tde\na\tA\nb\talt\n",
            id="row without a target cell",
        ),
        pytest.param(
            "a.tsv", '1\t"a\nb"\n2\tc\n', {"column": 2}, '1\t"a\nb"\t"A\nB"\n2\tc\tC\n', id="quoted TSV"
        ),
        pytest.param("a.csv", "1,one\n2,two", {"column": 2}, "1,one,ONE\n2,two,TWO", id="no final newline"),
    ],
)
def test_translations_are_added_and_other_cells_keep_their_bytes(
    write_file, name, content, options, expected
):
    assert translate_to_text(write_file(name, content), **options) == expected


def test_semicolon_in_a_single_column_is_not_a_delimiter(write_file):
    path = write_file("a.csv", "text\nGo\nYes; no\nStop\n")
    assert collect_segments(path, column="text") == ["Go", "Yes; no", "Stop"]


@pytest.mark.parametrize("output", ["=1+1", "+a", "-2+3", "@SUM(A1)", "\t=1", '"=1"'])
def test_model_output_that_resembles_a_formula_is_escaped(write_file, output):
    path = write_file("a.tsv", "1\ta\n")
    assert translate_to_text(path, lambda _: output, column=2) == f"1\ta\t'{output.strip()}\n"


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "one,two\nsix,ten\n", {}, "Select `column` from: 1 'one', 2 'two'"),
        ("a.csv", "en,de\na,b\n", {"column": "fr"}, "no column 'fr'. Select `column` from: 1 en, 2 de"),
        ("a.csv", "en,de\na,b\n", {"column": "en", "into": 1}, "would replace their sources"),
        ("a.csv", "id,text\n1,Yes, please\n2,No\n", {"column": "text"}, "a.csv:2: found 3 field.*quotes"),
        ("a.csv", "text\nNo\nYes, please\nStop\n", {"column": "text"}, "a.csv:3: found 2 field"),
        ("a.tsv", "1\ta\tx\n2\tb\ty\nc\tz\n", {"column": 2}, "a.tsv:3: found 2 field"),
    ],
    ids=["ambiguous column", "unknown column", "same column", "extra field", "second field", "missing field"],
)
def test_invalid_table_or_column_is_rejected(write_file, name, content, options, message):
    with pytest.raises(BoustroError, match=message):
        translate_with_stub(write_file(name, content), **options)
