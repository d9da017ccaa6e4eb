"""The table that a file of pairs is read into, whatever its format."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from boustro.formats.segment import KeyedPair

MAX_COLUMNS = 200  # for formats in which every record can add a column
SAMPLE_ROW_COUNT = 200  # the rows from which a file's layout is inferred


class InvalidCell(NamedTuple):
    """A value that cannot be a source or a target. It is an error only in a selected column."""

    reason: str  # completes a sentence whose subject is the column's name


type Cell = str | InvalidCell

NON_TEXT_CELL = InvalidCell("is not text")


class Row(NamedTuple):
    line_number: int  # or the row number, in a binary format
    cells: list[Cell]

    @property
    def filled_count(self) -> int:
        return sum(1 for cell in self.cells if cell)

    def get_cell(self, index: int) -> Cell:
        """Return the cell at `index`, or an empty cell if the row is shorter."""
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    path: Path
    rows: Sequence[Row]  # without empty rows
    keys: list[str] | None = None  # if the format names its columns; otherwise `rows` may include a header
    separator: str = "tab"  # its name, for messages
    sheet: str = ""  # set only if the workbook has several sheets
    is_keyed_by_language: bool = False  # the keys are declared languages, so their order is arbitrary
    aliases: dict[str, int] = field(default_factory=dict)  # column indices by other names, such as "source"
    skipped_counts: Counter[str] = field(default_factory=Counter)  # entries that are not pairs, by reason
    timestamps: Sequence[int] = ()  # of each row, in Unix time or 0, if the format has dates
    keyed_pairs: Sequence[KeyedPair] = ()  # from the column with the alias "source" to that with "target"

    @property
    def name(self) -> str:
        return f"{self.path}[{self.sheet}]" if self.sheet else str(self.path)
