"""The comments of a filled PO entry: notes, the fuzzy flag and the previous source."""

import re
from collections.abc import Iterable, Iterator, Sequence

from boustro.formats.extraction import UnitMatch
from boustro.formats.io.line_offsets import Line
from boustro.formats.po.syntax import PoEntry, escape_string
from boustro.text.edits import TextEdit

_NOTE_PREFIX = "# boustro: "
_PREVIOUS_PREFIX = "#|"
_COMMENT_AFTER_NOTES = ("#.", "#:", "#,", _PREVIOUS_PREFIX)  # gettext puts these after translator comments
_FUZZY_FLAG = re.compile(r",\s*fuzzy(?![^\s,])")


def describe_match(match: UnitMatch) -> str:
    """Return the note that tells where a translation with `match` comes from."""
    if match.origin == "exact":
        return "exact match" if not match.needs_review else "exact match, to be checked in this context"
    if match.origin == "adapted":
        return f"fuzzy match ({match.percent}%), adapted from: {match.target}"
    return f"machine translation; a fuzzy match ({match.percent}%) has: {match.target}"


def has_notes(entry: PoEntry) -> bool:
    return any(line.text.startswith(_NOTE_PREFIX) for line in entry.comments)


def replace_notes(entry: PoEntry, notes: Sequence[str], terminator: str) -> Iterator[TextEdit]:
    """Write `notes` as translator comments, instead of those of an earlier run."""
    offset = _find_insertion_offset(entry, _COMMENT_AFTER_NOTES)
    for note in dict.fromkeys(notes):
        yield TextEdit(offset, offset, f"{_NOTE_PREFIX}{' '.join(note.split())}{terminator}")
    yield from (_remove_line(line) for line in entry.comments if line.text.startswith(_NOTE_PREFIX))


def add_fuzzy_flag(entry: PoEntry, terminator: str) -> TextEdit:
    if flag_lines := entry.flag_lines:
        offset = flag_lines[-1].start + flag_lines[-1].text.index("#")
        return TextEdit(offset, offset + 1, "#, fuzzy")
    offset = _find_insertion_offset(entry, (_PREVIOUS_PREFIX,))
    return TextEdit(offset, offset, f"#, fuzzy{terminator}")


def remove_fuzzy_flag(entry: PoEntry) -> Iterator[TextEdit]:
    for line in entry.flag_lines:
        text = _FUZZY_FLAG.sub("", line.text)
        yield TextEdit(line.start, line.end, text) if text.strip("#, \t") else _remove_line(line)


def replace_previous_sources(entry: PoEntry, sources: Iterable[str], terminator: str) -> Iterator[TextEdit]:
    """Write the first `sources` as the previous `msgid` and `msgid_plural`, which editors compare with."""
    yield from (_remove_line(line) for line in entry.comments if line.text.startswith(_PREVIOUS_PREFIX))
    offset = entry.first_keyword_line.start
    for keyword, source in zip(("msgid", "msgid_plural"), sources, strict=False):
        yield TextEdit(offset, offset, f'{_PREVIOUS_PREFIX} {keyword} "{escape_string(source)}"{terminator}')


def _find_insertion_offset(entry: PoEntry, later_prefixes: tuple[str, ...]) -> int:
    later_comments = (line for line in entry.comments if line.text.startswith(later_prefixes))
    return next(later_comments, entry.first_keyword_line).start


def _remove_line(line: Line) -> TextEdit:
    return TextEdit(line.start, line.end + len(line.terminator), "")
