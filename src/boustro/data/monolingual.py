"""Reading target-language text that has no source."""

from collections.abc import Iterable, Sequence
from itertools import chain
from os import PathLike
from pathlib import Path

from boustro.data.corpus import FilePath
from boustro.errors import BoustroError, format_parameter, require_text
from boustro.formats.io.text_files import read_lines
from boustro.formats.readers import has_pairs
from boustro.formats.registry import PLAIN_TEXT, find_format
from boustro.system.spooled_list import spool_items

type MonolingualInput = FilePath | Iterable[str | PathLike[str]]


def read_monolingual_text(data: MonolingualInput, encoding: str) -> Sequence[str]:
    """Return the stripped, non-blank lines of a plain-text file, or of a list of texts and `Path` objects."""
    parameter = format_parameter("monolingual")
    items = [Path(data)] if isinstance(data, str | PathLike) else data
    lines = chain.from_iterable(
        _read_plain_text(Path(item), encoding)
        if isinstance(item, PathLike)
        else [require_text(item, f"Item {number} of {parameter}")]
        for number, item in enumerate(items, 1)
    )
    if not (texts := spool_items(filter(None, map(str.strip, lines)))):
        raise BoustroError(f"There is no text in {parameter}. Pass other data, or omit it.")
    return texts


def _read_plain_text(path: Path, encoding: str) -> Iterable[str]:
    if find_format(path) not in (None, PLAIN_TEXT) or has_pairs(lines := read_lines(path, encoding)):
        raise BoustroError(
            f"{format_parameter('monolingual')} takes plain text in the target language, but {path} is a "
            "table or a document. Save its text in a .txt file, with one sentence or paragraph per line."
        )
    return lines
