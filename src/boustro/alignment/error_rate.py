"""Gold alignments, and the alignment error rate (Och and Ney 2003)."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from boustro.alignment.symmetrization import WordAlignments
from boustro.errors import BoustroError
from boustro.formats.io.text_files import read_lines

type Link = tuple[int, int]  # source position, target position
type _GoldLink = tuple[int, int, bool]  # the positions as written, and whether the link is sure

_LINK_PATTERN = re.compile(r"(\d{1,9})([-p?])(\d{1,9})", re.IGNORECASE)


class GoldAlignment(NamedTuple):
    """The reference links of one sentence pair."""

    sure: set[Link]
    possible: set[Link]  # a superset of `sure`


def read_gold_alignments(path: Path, pairs: Sequence[tuple[str, str]]) -> list[GoldAlignment]:
    """Read one line of links for each of the first `pairs`.

    The file is read as 1-based if it contains no 0 and a position would otherwise be out of range.
    """
    lines = [_extract_links_column(line) for line in read_lines(path)]
    while lines and len(lines) != len(pairs) and not lines[-1].strip():
        lines.pop()
    if not 0 < len(lines) <= len(pairs):
        raise BoustroError(
            f"{path} has {len(lines):,} lines of links for {len(pairs):,} pairs. Use one line per pair."
        )
    rows = [_parse_links(line, f"{path}:{line_number}") for line_number, line in enumerate(lines, 1)]
    lengths = [(len(source.split()), len(target.split())) for source, target in pairs[: len(rows)]]
    has_zero = any(0 in (i, j) for row in rows for i, j, _ in row)
    base = 1 if not has_zero and _describe_range_error(rows, lengths, base=0) else 0
    if problem := _describe_range_error(rows, lengths, base):
        raise BoustroError(f"{path}:{problem} Check the order of the pairs, and which side is the source.")
    return [
        GoldAlignment(
            sure={(i - base, j - base) for i, j, is_sure in row if is_sure},
            possible={(i - base, j - base) for i, j, _ in row},
        )
        for row in rows
    ]


def _extract_links_column(line: str) -> str:
    """Return `line` if it holds only links, and otherwise its last tab- or `|||`-separated column."""
    return line if all(map(_LINK_PATTERN.fullmatch, line.split())) else re.split(r"\t|\|{3}", line)[-1]


def _parse_links(line: str, location: str) -> list[_GoldLink]:
    links = []
    for text in line.split():
        if not (match := _LINK_PATTERN.fullmatch(text)):
            raise BoustroError(
                f"{location}: {text[:40]!r} is not a link. Write 3-4 (sure) or 3p4 (possible)."
            )
        links.append((int(match[1]), int(match[3]), match[2] == "-"))
    return links


def _describe_range_error(
    rows: list[list[_GoldLink]], lengths: list[tuple[int, int]], base: int
) -> str | None:
    """Describe the first link that is out of range if positions start at `base`, after its line number."""
    for line_number, (row, (source_length, target_length)) in enumerate(zip(rows, lengths, strict=True), 1):
        for i, j, _ in row:
            if not (0 <= i - base < source_length and 0 <= j - base < target_length):
                return (
                    f"{line_number}: link {i}-{j} is out of range for a pair of {source_length} source "
                    f"and {target_length} target words."
                )
    return None


def compute_error_rate(
    alignments: WordAlignments | Sequence[list[Link]], gold_alignments: Sequence[GoldAlignment]
) -> tuple[float, float, float]:
    """Return the alignment error rate, the precision and the recall, each from 0 to 100."""
    predicted_count = sure_count = sure_match_count = possible_match_count = 0
    for pair, gold in enumerate(gold_alignments):
        predicted = set(alignments[pair])
        predicted_count += len(predicted)
        sure_count += len(gold.sure)
        sure_match_count += len(predicted & gold.sure)
        possible_match_count += len(predicted & gold.possible)
    return (
        100 - 100 * (sure_match_count + possible_match_count) / max(1, predicted_count + sure_count),
        100 * possible_match_count / max(1, predicted_count),
        100 * sure_match_count / max(1, sure_count),
    )
