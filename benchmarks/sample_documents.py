"""Writers that build a sample document of each format from lines of text."""

import csv
import json
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path

import docx
import polib
import pysubs2
import xlsxwriter

type Lines = Sequence[str]


def _make_template_writer(
    pattern: str, format_line: Callable[[int, list[str]], str]
) -> Callable[[Path, Lines], None]:
    """Return a writer for `pattern`. `format_line` receives an index and [first word, remainder]."""

    def write_document(path: Path, lines: Lines) -> None:
        parts = (format_line(i, [*escape(text, False).partition(" ")[::2]]) for i, text in enumerate(lines))
        path.write_text(pattern.format("".join(parts)), "utf-8")

    return write_document


def _write_docx(path: Path, lines: Lines) -> None:
    document = docx.Document()
    for line in lines:
        first, space, remainder = line.partition(" ")
        paragraph = document.add_paragraph()
        paragraph.add_run(first).bold = True
        paragraph.add_run(space + remainder)
    document.save(str(path))


def _write_subtitles(path: Path, lines: Lines) -> None:
    subtitles = pysubs2.SSAFile()
    subtitles.extend(pysubs2.SSAEvent(1000 * i, 1000 * i + 900, line) for i, line in enumerate(lines))
    subtitles.save(str(path))


def _write_po(path: Path, lines: Lines) -> None:
    po_file = polib.POFile()
    po_file.metadata = {"Content-Type": "text/plain; charset=UTF-8"}
    po_file.extend(polib.POEntry(msgid=line) for line in lines)
    po_file.save(str(path))


def _write_csv(path: Path, lines: Lines) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter="," if path.suffix == ".csv" else "\t")
        writer.writerows([("id", "source"), *enumerate(lines)])


def _write_xlsx(path: Path, lines: Lines) -> None:
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write_column(0, 0, ["source", *lines])


def _write_jsonl(path: Path, lines: Lines) -> None:
    path.write_text("".join(json.dumps({"source": line}) + "\n" for line in lines), "utf-8")


_XLIFF = (
    '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
    '<file original="a" source-language="fr" datatype="plaintext"><body>{}</body></file></xliff>'
)
WRITERS = {
    "md": _make_template_writer("{}", lambda _, parts: "*{}* {}\n\n".format(*parts)),
    "html": _make_template_writer(
        "<!doctype html><body>{}</body>", lambda _, parts: "<p><b>{}</b> {}</p>\n".format(*parts)
    ),
    "docx": _write_docx,
    "xlf": _make_template_writer(
        _XLIFF,
        lambda i, parts: '<trans-unit id="{}"><source><g id="1">{}</g> {}</source></trans-unit>'.format(
            i, *parts
        ),
    ),
    "srt": _write_subtitles,
    "vtt": _write_subtitles,
    "po": _write_po,
    "csv": _write_csv,
    "tsv": _write_csv,
    "xlsx": _write_xlsx,
    "jsonl": _write_jsonl,
}
