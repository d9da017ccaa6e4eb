"""Reading another system's output for a test set."""

import logging
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from os import PathLike
from pathlib import Path

from boustro.data.corpus import Corpus, FilePath
from boustro.errors import BoustroError, format_parameter, require_text
from boustro.formats.io.text_files import read_lines

type HypothesesInput = FilePath | Iterable[str]

_logger = logging.getLogger(__name__)


def read_hypotheses(hypotheses: HypothesesInput, corpora: Sequence[Corpus], encoding: str) -> dict[str, str]:
    """Return the output for each source that has a reference, given a line or a string for each pair.

    `corpora` are the test set, with each of its files of references. Of a repeated source, the first output
    counts, so that every system is scored on one output per source.
    """
    if isinstance(hypotheses, str | PathLike):
        name, unit, lines = str(hypotheses), "line", list(read_lines(Path(hypotheses), encoding))
    else:
        name, unit = format_parameter("hypotheses"), "item"
        lines = [require_text(text, f"Hypothesis {number}") for number, text in enumerate(hypotheses, 1)]
    # A pair that has a blank side in every corpus has a line, but is not scored.
    sources = [
        next((source for source, target in pairs if target), "")
        for pairs in zip_longest(*(corpus.pairs for corpus in corpora), fillvalue=("", ""))
    ]
    if any(sources[len(lines) :]) or any(map(str.strip, lines[len(sources) :])):
        raise BoustroError(
            f"{name} has {len(lines):,} {unit}(s), but the test set in {corpora[0].name} has "
            f"{len(sources):,} pair(s). Give one {unit} for each pair, in order: also for a repeated source "
            "and for a pair with a blank side, but not for a header."
        )
    outputs: dict[str, str] = {}
    ignored_count = 0
    for source, line in zip(sources, map(str.strip, lines), strict=False):
        if source and outputs.setdefault(source, line) != line:
            ignored_count += 1
    if ignored_count:
        _logger.warning(
            f"{name}: ignored {ignored_count:,} output(s) that differ from the first one for the same source."
        )
    return outputs
