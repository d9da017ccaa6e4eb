"""Lines with their character offsets, for editing part of a text and preserving the remainder."""

import re
from typing import NamedTuple


class Line(NamedTuple):
    number: int  # from 1
    start: int
    text: str
    terminator: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def split_lines(text: str, terminator_pattern: str | None = None) -> list[Line]:
    """Split `text` into lines. The last line has no terminator, and may be empty.

    By default, LF and CRLF end a line, or CR if `text` contains no LF.
    """
    if terminator_pattern is None:
        terminator_pattern = r"\r?\n" if "\n" in text else r"\r"
    parts = [*re.split(f"({terminator_pattern})", text), ""]
    lines = []
    start = 0
    for number, (line_text, terminator) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1):
        lines.append(Line(number, start, line_text, terminator))
        start += len(line_text) + len(terminator)
    return lines
