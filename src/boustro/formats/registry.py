"""All facts about file formats, and the options that select one for a document.

This module is on the start-up path, so it imports a format's module only when that format is used.
"""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Literal

from boustro.errors import BoustroError, format_parameter
from boustro.formats.io.encodings import DecodedText, decode_file
from boustro.formats.io.text_files import get_suffix, read_bytes
from boustro.formats.signatures import create_unsupported_error, require_plain_text
from boustro.option_fields import declare_option, validate_options


@dataclass(frozen=True)
class FileFormat:
    name: str
    suffixes: tuple[str, ...]
    module_name: str | None = None  # in this package
    # Whether a file holds pairs. With "always", the module has `read_pairs`.
    holds_pairs: Literal["always", "never", "by_content"] = "by_content"
    is_translatable: bool = False  # the module has `extract_segments` and `merge_translations`
    is_tabular: bool = False  # one column of a document is translated
    is_binary: bool = False
    save_as: str | None = None  # the suffix of a translatable format that this one can be converted to
    description: str = ""  # of a file that cannot be translated, for the error message
    unit_elements: tuple[str, ...] = ()  # the XML elements that the module's `parse_unit` reads

    def load_module(self) -> ModuleType:
        return import_module(f"{__package__}.{self.module_name}")


def _declare_unsupported(
    name: str, description: str, suffixes: str, is_binary: bool = False, save_as: str | None = None
) -> FileFormat:
    return FileFormat(
        name,
        tuple(suffixes.split()),
        None,
        "never",
        is_binary=is_binary,
        save_as=save_as,
        description=description,
    )


_TEMPLATE_SUFFIXES = (
    *(".shtml", ".php", ".phtml", ".erb", ".rhtml", ".ejs", ".jsp", ".jspf", ".asp", ".aspx", ".ascx", ".j2"),
    *(".jinja", ".jinja2", ".njk", ".twig", ".liquid", ".hbs", ".handlebars", ".mustache", ".gohtml", ".vue"),
)
PLAIN_TEXT = FileFormat("text", (".txt",), "plain_text", is_translatable=True)

FORMATS = (
    PLAIN_TEXT,
    FileFormat("paragraphs", (), "plain_text", is_translatable=True),
    FileFormat(
        "markdown",
        (".md", ".markdown", ".mdx", ".mdown", ".mkd", ".qmd", ".rmd"),
        "markdown.document",
        is_translatable=True,
    ),
    FileFormat(
        "html", (".html", ".htm", ".xhtml", *_TEMPLATE_SUFFIXES), "html.document", is_translatable=True
    ),
    FileFormat(
        "docx", (".docx", ".docm", ".dotx"), "docx.document", "never", is_translatable=True, is_binary=True
    ),
    FileFormat("srt", (".srt",), "subtitles.document", "never", is_translatable=True),
    FileFormat("vtt", (".vtt",), "subtitles.document", "never", is_translatable=True),
    FileFormat("po", (".po",), "po.document", "always", is_translatable=True),
    # A template has no translations to read.
    FileFormat("po", (".pot",), "po.document", is_translatable=True),
    FileFormat(
        "xliff",
        (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"),
        "xliff.document",
        "always",
        is_translatable=True,
        unit_elements=("trans-unit", "unit"),
    ),
    FileFormat("csv", (".csv",), "csv", "always", is_translatable=True, is_tabular=True),
    FileFormat("tsv", (".tsv",), "csv", "always", is_translatable=True, is_tabular=True),
    FileFormat(
        "xlsx", (".xlsx", ".xlsm"), "xlsx", "always", is_translatable=True, is_tabular=True, is_binary=True
    ),
    FileFormat("jsonl", (".jsonl", ".ndjson"), "json", "always", is_translatable=True, is_tabular=True),
    # Read as pairs only.
    FileFormat("delimited", (".tab", ".dict"), "csv", "always", description="a table"),
    FileFormat("json", (".json",), "json", "always", description="a JSON file"),
    FileFormat("tmx", (".tmx",), "tmx", "always", description="a translation memory", unit_elements=("tu",)),
    FileFormat(
        "tbx",
        (".tbx",),
        "tbx",
        "always",
        description="a termbase",
        unit_elements=("termEntry", "conceptEntry"),
    ),
    FileFormat("xml", (".xml",), "translation_units", "always", description="an XML file"),
    FileFormat("parquet", (".parquet",), "parquet", "always", is_binary=True, save_as=".jsonl"),
    FileFormat("xls", (".xls",), "xlsx", "always", is_binary=True, save_as=".xlsx"),
    FileFormat("ods", (".ods",), "xlsx", "always", is_binary=True, save_as=".xlsx"),
    # Recognized only so that they are never read as lines. Suffixes that corpora use as language codes, such
    # as .cs, .pl and .ml, are left out.
    _declare_unsupported("doc", "", ".doc .dot .odt .fodt .pages .pdf", is_binary=True, save_as=".docx"),
    _declare_unsupported("rtf", "", ".rtf", save_as=".docx"),
    _declare_unsupported("workbook", "", ".xlsb .xltx .fods .numbers", is_binary=True, save_as=".xlsx"),
    _declare_unsupported(
        "presentation", "a presentation", ".pptx .pptm .ppsx .potx .ppt .odp", is_binary=True
    ),
    _declare_unsupported("ebook", "an e-book", ".epub .mobi .azw3 .djvu", is_binary=True),
    _declare_unsupported("layout", "a page layout", ".idml .indd .vsdx .odg .xps", is_binary=True),
    _declare_unsupported(
        "image",
        "an image",
        ".png .jpg .jpeg .gif .bmp .tif .tiff .webp .avif .heic .ico .psd",
        is_binary=True,
    ),
    _declare_unsupported(
        "media",
        "an audio or video file",
        ".mp3 .wav .flac .ogg .m4a .mp4 .mkv .mov .avi .webm",
        is_binary=True,
    ),
    _declare_unsupported(
        "archive", "an archive", ".zip .xz .bz2 .zst .tar .tgz .7z .rar .jar .sdlppx", is_binary=True
    ),
    _declare_unsupported(
        "database", "a database", ".mo .gmo .qm .sdltm .sdltb .arrow .sqlite", is_binary=True
    ),
    _declare_unsupported(
        "resources",
        "a resource file",
        ".strings .stringsdict .xcstrings .properties .resx .resw .resjson .arb .ftl .rc .wxl .plist .xib "
        ".storyboard .xaml .ui .desktop",
    ),
    _declare_unsupported("ts", "a Qt Linguist or TypeScript file", ".ts"),
    _declare_unsupported(
        "data",
        "a structured data file",
        ".yml .yaml .toml .ini .cfg .json5 .jsonc .ipynb .ics .vcf .eml .mht",
    ),
    _declare_unsupported(
        "subtitles", "a subtitle file", ".ass .ssa .sbv .sub .ttml .dfxp .itt .smi .scc .stl .lrc"
    ),
    _declare_unsupported(
        "markup",
        "a markup file",
        ".tex .ltx .bib .rst .adoc .asciidoc .org .textile .typ .texi .dita .ditamap .docbook .sgm .sgml "
        ".svg .xsl .xslt .rss .fb2 .icml .mif .txlf .ttx",
    ),
    _declare_unsupported(
        "code",
        "source code",
        ".py .js .mjs .cjs .jsx .tsx .svelte .astro .java .kt .scala .swift .dart .go .rs .rb .c .h .cc .cpp "
        ".hpp .lua .r .sql .sh .bash .ps1 .bat .css .scss .less .cshtml .vbhtml .razor .pug .jade .haml "
        ".slim .tpl .tmpl .vm .mako",
    ),
)
PAIR_FORMATS_SUMMARY = "TSV, CSV, xlsx, TMX, XLIFF, PO, JSON or Parquet"  # for messages and help texts

_FORMATS_BY_SUFFIX = {suffix: file_format for file_format in FORMATS for suffix in file_format.suffixes}
_TRANSLATABLE_FORMATS = [file_format for file_format in FORMATS if file_format.is_translatable]
_DOCUMENT_FORMATS_BY_NAME = {file_format.name: file_format for file_format in _TRANSLATABLE_FORMATS}
DOCUMENT_FORMAT_NAMES = tuple(_DOCUMENT_FORMATS_BY_NAME)
UPLOAD_SUFFIXES = tuple(suffix for file_format in _TRANSLATABLE_FORMATS for suffix in file_format.suffixes)


@dataclass(frozen=True)
class DocumentOptions:
    """How to read a document, and where a table's translations go."""

    input_format: str | None = declare_option(
        None,
        f"The format of the input: {', '.join(DOCUMENT_FORMAT_NAMES)}. By default, the suffix decides.",
        metavar="NAME",
        choices=DOCUMENT_FORMAT_NAMES,
    )
    encoding: str = declare_option(
        "utf-8",
        "The encoding of text files that declare none, such as cp1252, gb18030 or shift_jis.",
        metavar="NAME",
    )
    column: str | int | None = declare_option(
        None,
        "The column of a table to translate: header name, JSON key, language code or number from 1.",
        metavar="COLUMN",
    )
    into: str | int | None = declare_option(
        None, "The column for the translations. Only its empty cells are filled.", metavar="COLUMN"
    )
    sheet: str | None = declare_option(
        None, "The sheet of a workbook. By default, the first that has the column.", metavar="NAME"
    )
    source_lang: str | None = None  # selects a table's column if `column` is `None`
    target_lang: str | None = declare_option(
        None,
        "The language to declare in a document, or the name of a new column. By default, the model's.",
        metavar="CODE",
    )


def find_format(path: Path) -> FileFormat | None:
    """Return the format that the suffix of `path` names, ignoring letter case and a final .gz."""
    return _FORMATS_BY_SUFFIX.get(get_suffix(path))


def has_table_suffix(path: Path) -> bool:
    """Return whether the suffix alone shows that `path` holds both sides of its pairs."""
    return (find_format(path) or PLAIN_TEXT).holds_pairs == "always"


def resolve_document_format(path: Path, options: DocumentOptions) -> FileFormat:
    """Validate `options`, and return the format to translate `path` as. The default is `PLAIN_TEXT`."""
    validate_options(options)
    if options.input_format:
        file_format = _DOCUMENT_FORMATS_BY_NAME[options.input_format]
    else:
        file_format = find_format(path) or PLAIN_TEXT
    if file_format.save_as:
        raise BoustroError(
            f"{path}: {get_suffix(path)} files cannot be translated. Save it as {file_format.save_as}."
        )
    if not file_format.is_translatable:
        if file_format.is_binary:
            raise BoustroError(
                f"{path} is {file_format.description}, and there is no reader for {get_suffix(path)} files. "
                "Extract its text to a supported format, such as .docx, .html or .txt."
            )
        raise create_unsupported_error(
            str(path), file_format.description, "tsv" if get_suffix(path) == ".tab" else None
        )
    if not file_format.is_tabular and (options.column is not None or options.into is not None):
        tabular_names = ", ".join(other.name for other in _TRANSLATABLE_FORMATS if other.is_tabular)
        raise BoustroError(
            f"{path} is read as {file_format.name}, which has no columns. "
            f"If it is a table, set {format_parameter('input_format')} to one of: {tabular_names}."
        )
    return file_format


def read_document_text(path: Path, file_format: FileFormat, options: DocumentOptions) -> DecodedText:
    """Decode a document of a text-based format, in the encoding that it declares or else the option's."""
    decoded = decode_file(read_bytes(path), str(path), options.encoding, file_format.name)
    if file_format is PLAIN_TEXT and not options.input_format:
        require_plain_text(decoded.text, str(path))
    return decoded
