"""The syntax of gettext PO files: entries with their lines, and escape sequences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from boustro.errors import BoustroError
from boustro.formats.io.line_offsets import Line
from boustro.text.edits import CharRange

_MAX_STRING_LINES = 10_000  # when reading pairs
_STRING_LINE = re.compile(r'\s*(msgctxt|msgid|msgid_plural|msgstr(?:\[\d+\])?)?\s*"((?:[^"\\]|\\.)*+)"\s*')
_OBSOLETE_MSGID = re.compile(r"\s*#~\s+msgid\s")
_ESCAPE_SEQUENCE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9A-Fa-f]+)|.)")
_CHARACTERS_BY_LETTER = dict(zip('\\"abfnrtv', '\\"\a\b\f\n\r\t\v', strict=True))
_ESCAPE_TABLE = {code: f"\\{code:03o}" for code in [*range(0x20), 0x7F]} | {
    ord(character): f"\\{letter}" for letter, character in _CHARACTERS_BY_LETTER.items()
}


@dataclass(slots=True)
class PoEntry:
    is_obsolete: bool = False  # an obsolete entry has no other content here
    comments: list[Line] = field(default_factory=list)
    lines: dict[str, list[Line]] = field(default_factory=dict)  # by keyword, in file order
    strings: dict[str, list[str]] = field(default_factory=dict)  # the escaped string on each of `lines`

    @property
    def msgstr_keywords(self) -> list[str]:
        return [keyword for keyword in self.lines if keyword.startswith("msgstr")]

    @property
    def has_translation(self) -> bool:
        return any(map(self.get_escaped, self.msgstr_keywords))

    @property
    def first_keyword_line(self) -> Line:
        return next(iter(self.lines.values()))[0]

    @property
    def flag_lines(self) -> list[Line]:
        return [line for line in self.comments if line.text.lstrip().startswith("#,")]

    @property
    def flags(self) -> list[str]:
        return [flag for line in self.flag_lines for flag in re.findall(r"[^\s,#]+", line.text)]

    @property
    def is_fuzzy(self) -> bool:
        return "fuzzy" in self.flags

    @property
    def is_header(self) -> bool:
        return not (self.is_obsolete or self.get_escaped("msgid") or self.get_escaped("msgctxt"))

    @property
    def msgstr_range(self) -> CharRange:
        keywords = self.msgstr_keywords
        return self.get_range(keywords[0])[0], self.get_range(keywords[-1])[1]

    def get_range(self, keyword: str) -> CharRange:
        return self.lines[keyword][0].start, self.lines[keyword][-1].end

    def get_escaped(self, keyword: str) -> str:
        return "".join(self.strings.get(keyword, ()))

    def get_text(self, keyword: str) -> str:
        return _unescape_string(self.get_escaped(keyword))


def parse_entries(path: Path, lines: list[Line]) -> Iterator[PoEntry]:
    """Yield the entries in file order. The last one lacks its `msgstr` if the file is truncated."""
    entry = PoEntry()
    keyword = ""
    for line in lines:
        if not (stripped := line.text.lstrip()):
            continue
        is_comment = stripped.startswith("#")
        match = None if is_comment else _STRING_LINE.fullmatch(line.text)
        starts_entry = is_comment or (match and match[1] in ("msgctxt", "msgid"))
        if starts_entry and keyword.startswith("msgstr"):
            yield entry
            entry = PoEntry()
            keyword = ""
        if is_comment:
            entry.comments.append(line)
            if _OBSOLETE_MSGID.match(line.text):
                yield PoEntry(is_obsolete=True)
            if stripped.startswith("#~ msg"):  # the comments so far belong to an obsolete entry
                entry.comments.clear()
            continue
        if not match or match[1] in entry.lines:
            raise make_syntax_error(path, line)
        keyword = match[1] or keyword
        if keyword not in ("msgctxt", "msgid") and (not keyword or "msgid" not in entry.lines):
            raise make_syntax_error(path, line)
        entry.lines.setdefault(keyword, []).append(line)
        entry.strings.setdefault(keyword, []).append(match[2])
    if keyword:
        yield entry


def make_syntax_error(path: Path, line: Line) -> BoustroError:
    return BoustroError(
        f'{path}:{line.number}: not valid PO. An entry is msgid "..." and then msgstr "...", '
        'with each quote inside written as \\".'
    )


def require_keyword_order(path: Path, entry: PoEntry) -> None:
    """Raise if `entry` includes a following entry that lacks its `msgid`. Its pairs would be wrong."""
    for previous, keyword in pairwise(entry.lines):
        continues_plural_forms = previous.startswith("msgstr[") and keyword.startswith("msgstr[")
        if keyword == "msgctxt" or (previous.startswith("msgstr") and not continues_plural_forms):
            raise make_syntax_error(path, entry.lines[keyword][0])


def check_string_lengths(path: Path, entry: PoEntry) -> None:
    for lines in entry.lines.values():
        if len(lines) > _MAX_STRING_LINES:
            raise BoustroError(
                f"{path}:{lines[0].number}: this message has more than {_MAX_STRING_LINES:,} lines. "
                "Split it into shorter messages."
            )


def require_fillable_entry(path: Path, entry: PoEntry) -> None:
    """Raise unless `entry` has a `msgstr`, and a source for each plural form."""
    if not entry.msgstr_keywords:
        last_line = list(entry.lines.values())[-1][-1]
        raise BoustroError(f'{path}:{last_line.number}: the entry has no msgstr. Add msgstr "".')
    for keyword in entry.msgstr_keywords:
        if keyword != "msgstr" and "msgid_plural" not in entry.lines:
            raise make_syntax_error(path, entry.lines[keyword][0])


def escape_string(text: str) -> str:
    return text.translate(_ESCAPE_TABLE)


def _unescape_string(escaped: str) -> str:
    """Resolve the escape sequences of C. A numeric one is a byte of UTF-8, and an unknown one is literal."""
    if "\\" not in escaped:
        return escaped
    return _ESCAPE_SEQUENCE.sub(_resolve_escape_sequence, escaped.encode()).decode(errors="replace")


def _resolve_escape_sequence(match: re.Match[bytes]) -> bytes:
    if match[1] or match[2]:
        return bytes([(int(match[1], 8) if match[1] else int(match[2][-2:], 16)) & 0xFF])
    character = _CHARACTERS_BY_LETTER.get(chr(match[0][1]))
    return character.encode() if character else match[0]
