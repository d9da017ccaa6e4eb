"""Builders for files of pairs in each format, which share no code with the readers."""

from xml.sax.saxutils import escape

import xlsxwriter

from boustro.data.corpus import read_corpus
from boustro.formats.columns import ColumnSelector

PAIRS = [("Good day", "Guten Tag"), ("Salt & pepper", "Salz & Pfeffer"), ("Thanks", "Danke schön")]
REVERSED_PAIRS = [(target, source) for source, target in PAIRS]
COMMA_PAIRS = [("Good day", "Guten Tag"), ("Yes, sir", "Jawohl"), ("Thanks", "Danke schön")]


def read_data(data, target_file=None, **selector):
    return read_corpus(data, target_file, ColumnSelector(**selector))


def read_pairs(data, target_file=None, **selector):
    return read_data(data, target_file, **selector).pairs


def build_tsv(pairs):
    return "".join("\t".join(pair) + "\n" for pair in pairs)


COMMA_TSV = build_tsv(COMMA_PAIRS)


def build_tmx(units, source_lang="en"):
    """Build a TMX file from dicts that map languages to XML content. Unit `i` is on line `i + 3`."""
    body = "".join(
        "<tu>"
        + "".join(f'<tuv xml:lang="{language}"><seg>{text}</seg></tuv>' for language, text in unit.items())
        + "</tu>\n"
        for unit in units
    )
    return (
        '<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n'
        f'<tmx><header srclang="{source_lang}"/><body>\n{body}</body></tmx>'
    )


def build_xliff_1(units):
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        f'<file source-language="en" target-language="de"><body>{units}</body></file></xliff>'
    )


def build_xliff_2(units):
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="de">'
        f"<file>{units}</file></xliff>"
    )


def build_po(entries, header=r"Language: de\n"):
    """Build a PO file whose `entries` start on line 5."""
    return f'msgid ""\nmsgstr ""\n"{header}"\n\n{entries}'


def write_workbook(path, **sheets):
    """Write the rows of each sheet. A sheet named "hidden" is hidden."""
    with xlsxwriter.Workbook(path) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
            if name == "hidden":
                sheet.hide()
    return path


def write_parquet(path, **columns):
    """Write `columns` in at least two row groups, if there are more than two rows."""
    import pyarrow.parquet

    table = pyarrow.table(columns)
    pyarrow.parquet.write_table(table, path, row_group_size=max(2, table.num_rows // 2))
    return path


def _format_xml_pairs(template, pairs):
    return "".join(template.format(escape(source), escape(target)) for source, target in pairs)


def _escape_po_string(text):
    return text.replace("\\", r"\\").replace('"', r"\"")


def _format_po_entry(pair):
    return 'msgid "{}"\nmsgstr "{}"\n\n'.format(*map(_escape_po_string, pair))


_SIDES = "<source>{}</source><target>{}</target>"
_TERMS = "".join(
    f'<langSet xml:lang="{code}"><tig><term>{{}}</term></tig></langSet>' for code in ("en", "de")
)
# By suffix, a function from English-German pairs to the content of a file.
SERIALIZERS = {
    "tmx": lambda pairs: build_tmx({"de": escape(target), "EN": escape(source)} for source, target in pairs),
    "xlf": lambda pairs: build_xliff_1(_format_xml_pairs(f"<trans-unit>{_SIDES}</trans-unit>", pairs)),
    "xliff": lambda pairs: build_xliff_2(
        _format_xml_pairs(f"<unit><segment>{_SIDES}</segment></unit>", pairs)
    ),
    "tbx": lambda pairs: (
        f"<martif><body>{_format_xml_pairs(f'<termEntry>{_TERMS}</termEntry>', pairs)}</body></martif>"
    ),
    "po": lambda pairs: build_po("".join(map(_format_po_entry, pairs))),
}
