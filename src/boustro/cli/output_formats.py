"""The output formats of `boustro translate` for plain text, and its summary of a document."""

import json
from collections.abc import Callable, Mapping

from boustro.translation.results import Candidate
from boustro.translation.schema import serialize_translation

# Takes the 0-based line index, the source, its candidates and the number of candidates requested.
type OutputFormatter = Callable[[int, str, list[Candidate], int], str]

_MAX_COLUMN_WIDTH = 40


def format_match_counts(match_counts: Mapping[str, tuple[int, int]]) -> str:
    """Return a table of the segments and source words in each match band, with their totals."""
    from tabulate import tabulate

    rows = [
        *((band, *counts) for band, counts in match_counts.items()),
        ("total", *map(sum, zip(*match_counts.values(), strict=True))),
    ]
    return str(tabulate(rows, ["memory match", "segments", "words"], intfmt=","))


def _format_text(line_index: int, source: str, candidates: list[Candidate], nbest: int) -> str:
    if candidates[0].explanation:
        return "\n".join(
            f"{_join_lines(candidate.text)}\n{_format_explanation(candidate)}" for candidate in candidates
        )
    if nbest == 1:
        return _join_lines(candidates[0].text)
    return "\t".join(_join_lines(candidate.text).replace("\t", " ") for candidate in candidates)


def _format_jsonl(line_index: int, source: str, candidates: list[Candidate], nbest: int) -> str:
    return json.dumps(serialize_translation(source, candidates, nbest), ensure_ascii=False)


def _format_moses(line_index: int, source: str, candidates: list[Candidate], nbest: int) -> str:
    return "\n".join(
        f"{line_index} ||| {_join_lines(candidate.text).replace('|', '&#124;')} ||| "
        f"{_format_moses_features(candidate)} ||| {candidate.score:.6f}"
        for candidate in candidates
    )


def _format_moses_features(candidate: Candidate) -> str:
    features = candidate.features or {"LogProb0": (candidate.log_prob,)}
    return " ".join(
        f"{name}= {' '.join(f'{value:.6f}' for value in values)}" for name, values in features.items()
    )


def _format_explanation(candidate: Candidate) -> str:
    """Return an indented table with a row for each part of the output, and any memory match below it."""
    from rich.cells import cell_len

    rows = [
        [
            item.text,
            f"<- {item.source}",
            "" if item.confidence is None else f"{item.confidence:.2f}",
            item.reason,
        ]
        for item in candidate.explanation
    ]
    # A cell over the maximum width shifts only its own row.
    widths = [min(_MAX_COLUMN_WIDTH, max(map(cell_len, column))) for column in zip(*rows, strict=True)]
    padded_rows = (  # without the empty columns
        [cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True) if width]
        for row in rows
    )
    lines = ["  ".join(row) for row in padded_rows]
    if match := candidate.memory_match:
        lines.append(f"{int(match.similarity)}% match: {match.target}  <- {match.source}")
    return "\n".join(_join_lines("    " + line).rstrip() for line in lines)


def _join_lines(text: str) -> str:
    return " ".join(text.splitlines())


OUTPUT_FORMATTERS: dict[str, OutputFormatter] = {
    "text": _format_text,
    "jsonl": _format_jsonl,
    "moses": _format_moses,
}
