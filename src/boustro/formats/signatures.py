"""Refusing structured content that has no telling suffix, such as a document on standard input.

Only an unambiguous start counts, because a model's source language can itself be code or markup.
"""

import re

from boustro.errors import BoustroError, format_parameter

# A sentence can start with a signature, as in "<html> is the root element", so what follows it counts too.
_LINE_END = r"[ \t\r]*+(?:\n|\Z)"
_MARKUP_FOLLOWS = rf"(?:{_LINE_END}|\s*<)"
_XML_DECLARATION = r"<\?xml\s[^>]*>"
_JSON_OBJECT_START = r'\[?\s*+\{\s*+"[^"\n]*+"\s*+:'
# The pattern of the start, the description, and the input format that reads it.
_SIGNATURES = (
    (r"\{\\rtf\d", "an RTF file", None),
    (
        rf"(?i:(?:{_XML_DECLARATION}\s*)?(?:<!doctype html[^>]*>{_MARKUP_FOLLOWS}"
        rf"|<html(?:\s[^>]*)?>(?:{_LINE_END}|\s*<(?:head|body|meta|title)\b)))",
        "an HTML page",
        "html",
    ),
    (rf"(?:{_XML_DECLARATION}\s*)?<xliff\s[^>]*>{_MARKUP_FOLLOWS}", "an XLIFF file", "xliff"),
    (
        rf"(?:{_XML_DECLARATION}|<(?:resources|plist|tmx|TS)(?:\s[^>]*)?>){_MARKUP_FOLLOWS}",
        "an XML file",
        None,
    ),
    (rf"WEBVTT(?:{_LINE_END}|(?s:.*)\d --> \d)", "a WebVTT file", "vtt"),
    (r"\d+\r?\n\d+:\d\d:\d\d,\d+ --> ", "a SubRip file", "srt"),
    (r'(?:#.*\n\s*+)*+msgid ".*"\r?\nmsgstr "', "a PO file", "po"),
    (r"\[Script Info\]\r?\n", "a SubStation Alpha file", None),
    (r'(?:\[\s*)?[{\[][ \t\r]*\n\s*"|\[[ \t\r]*\n\s*\{\s*"', "a JSON file", None),
    (rf"{_JSON_OBJECT_START}.*\}}\r?\n{_JSON_OBJECT_START}", "a JSON Lines file", "jsonl"),
    (rf'{_JSON_OBJECT_START}(?:.*["}}\]] ?[}}\]]\s*\Z|.{{3000}})', "a JSON file", None),
    (r"---\r?\n[\w-]+:\s(?s:.*)\n---\r?\n", "Markdown with front matter", "markdown"),
    (r"%YAML \d|---\r?\n[\w-]+:\s|(?:#.*\n\s*+)*+[a-z][\w-]*:\r?\n +[a-z_][\w-]*:\s", "a YAML file", None),
    (r"(?:(?:#.*\n\s*+)*+[a-z]\w*(?:\.\w+)+=.*+\s*+){2}", "a resource file", None),
    (rf'(?:/\*[^*]*+\*/\s*+)*+"[^"\n]*+" ?= ?".*";{_LINE_END}', "a resource file", None),
    (rf"\\documentclass[\[{{][^}}]*+(?:\}}(?:{_LINE_END}|\s*[%\\])|\Z)", "a LaTeX file", None),
    (rf"#! ?/|<\?php\s(?!.*\?>[ \t]*\w)|(?:using System[\w.]*|use strict);{_LINE_END}", "source code", None),
)
_HEAD_LENGTH = 4000


def require_plain_text(text: str, name: str) -> None:
    """Raise if `text`, which would be read as lines by default, starts like a structured file."""
    head = text[:_HEAD_LENGTH].removeprefix("\ufeff").lstrip()
    for pattern, description, format_name in _SIGNATURES:
        if re.match(pattern, head):
            raise create_unsupported_error(name, description, format_name)


def create_unsupported_error(name: str, description: str, format_name: str | None = None) -> BoustroError:
    """Return the error for a structured text file. `format_name` is the input format that reads it."""
    as_lines = f"{format_parameter('input_format', 'text')} to translate each line, including any syntax."
    if format_name:
        return BoustroError(
            f"{name} is {description}. Pass {format_parameter('input_format', format_name)}, or {as_lines}"
        )
    return BoustroError(
        f"{name} is {description}, and there is no reader for translating it. "
        f"Convert it to a supported format, such as XLIFF or PO, or pass {as_lines}"
    )
