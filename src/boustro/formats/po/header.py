"""The header entry of a PO file."""

import re

from boustro.formats.po.syntax import PoEntry, escape_string
from boustro.text.edits import TextEdit

_UTF8_CONTENT_TYPE = "text/plain; charset=UTF-8"
_UTF8_CHARSET = re.compile(r"charset=utf-8\b", re.IGNORECASE)


class PoHeader:
    """The fields of a header `entry`, which is `None` if the file has none. Field names ignore case."""

    def __init__(self, entry: PoEntry | None) -> None:
        self._entry = entry
        self._original_lines = entry.get_text("msgstr").removesuffix("\n").split("\n") if entry else []
        self._lines = list(self._original_lines)

    def get_field(self, name: str) -> str:
        index = self._find_line(name)
        return "" if index is None else self._lines[index].partition(":")[2].strip()

    def set_field(self, name: str, value: str) -> None:
        if (index := self._find_line(name)) is None:
            self._lines.append(f"{name}: {value}")
        elif self.get_field(name) != value:
            self._lines[index] = f"{name}: {value}"

    def declare_utf8(self) -> None:
        if not _UTF8_CHARSET.search(self.get_field("Content-Type")):
            self.set_field("Content-Type", _UTF8_CONTENT_TYPE)

    def build_edits(self, terminator: str) -> list[TextEdit]:
        """Return the edits that write the changed fields, and the entry itself if the file has none."""
        if self._lines == self._original_lines:
            return []
        msgstr = terminator.join(
            ['msgstr ""', *(f'"{escape_string(line)}\\n"' for line in self._lines if line)]
        )
        if self._entry:
            return [TextEdit(*self._entry.msgstr_range, msgstr)]
        return [TextEdit(0, 0, f'msgid ""{terminator}{msgstr}{terminator * 2}')]

    def _find_line(self, name: str) -> int | None:
        prefix = f"{name.lower()}:"
        return next(
            (index for index, line in enumerate(self._lines) if line.lower().startswith(prefix)), None
        )
