"""Loading the pairs that a caller adds to a model's translation memory."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from boustro.data.corpus import Pair, is_path_list, read_corpus
from boustro.data.corpus_languages import require_corpus_languages
from boustro.errors import BoustroError, format_parameter
from boustro.formats.columns import ColumnSelector
from boustro.formats.io.encodings import advise_utf8
from boustro.memory.match import EXTRA
from boustro.memory.store import TranslationMemory

type MemoryInput = str | PathLike[str] | Iterable[Sequence[str] | PathLike[str]] | TranslationMemory

_COLUMN_HINT = "A memory needs columns in the model's languages, or named source and target. Its columns are"


@dataclass(frozen=True)
class _MemoryFiles:
    """A cache key that changes with the content of the files or with the columns to read."""

    paths: tuple[Path, ...]
    versions: tuple[object, ...]
    selector_text: str
    selector: ColumnSelector = field(compare=False)  # it is not hashable


def load_memory(pairs: MemoryInput, selector: ColumnSelector) -> TranslationMemory:
    """Index `pairs`. `selector` has the model's languages and columns, which give the direction of a file."""
    if isinstance(pairs, TranslationMemory):
        return pairs
    if isinstance(pairs, str | PathLike):
        pairs = [Path(pairs)]
    if not isinstance(pairs, Iterable):
        raise BoustroError(
            f"{format_parameter('memory')} must be a path, a list of pairs or False, got {pairs!r:.60}."
        )
    items: list[Any] = list(pairs.items() if isinstance(pairs, Mapping) else pairs)
    if is_path_list(items):
        paths = tuple(map(Path, items))
        versions = tuple(map(_get_file_versions, paths))
        return _read_memory_files(_MemoryFiles(paths, versions, repr(selector), selector))
    corpus = read_corpus(items, selector=selector)
    return _build_memory(tuple(corpus.pairs), selector.source_lang, selector.target_lang)


def _get_file_versions(path: Path) -> tuple[object, ...]:
    """Return a value that changes with the file at `path`, or with any file of that directory."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    stats = (file.stat() for file in files if file.is_file())
    return tuple((stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in stats)


@lru_cache(4)  # a long input is translated in many calls
def _read_memory_files(files: _MemoryFiles) -> TranslationMemory:
    languages = files.selector.source_lang, files.selector.target_lang
    with advise_utf8("translation memory"):
        corpus = read_corpus(list(files.paths), selector=replace(files.selector, error_hint=_COLUMN_HINT))
    corpus.require_usable()
    require_corpus_languages(corpus, *languages)
    return TranslationMemory.from_corpus(corpus, *languages, layer=EXTRA)


@lru_cache(2)
def _build_memory(
    pairs: tuple[Pair, ...], source_lang: str | None, target_lang: str | None
) -> TranslationMemory:
    return TranslationMemory.from_pairs(pairs, source_lang, target_lang, layer=EXTRA)
