"""The translation memory of a model directory: a file of training pairs, and a file of corrections.

The manifest names the first. The second has a fixed name, so an update is one atomic file replacement, which
no reader can see half done.
"""

from __future__ import annotations

import zlib
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from boustro.errors import BoustroError
from boustro.memory.index import MemoryIndex
from boustro.memory.index_format import HEADER, MAGIC
from boustro.memory.match import CORRECTIONS, EXTRA, TRAINING
from boustro.memory.store import MemoryLayer, TranslationMemory
from boustro.system.atomic_write import open_atomic

if TYPE_CHECKING:
    from boustro.data.corpus import Corpus, LanguagePair

CORRECTIONS_FILE = "corrections.index"
_LOCK_FILE = ".boustro-corrections-lock"
_LOCK_TIMEOUT_SECONDS = 120


def open_memory(directory: Path, file_name: str | None) -> TranslationMemory | None:
    """Open the training pairs in `file_name`, unless that file was deleted, and the corrections."""
    layers: list[MemoryLayer] = []
    if file_name:
        path = directory / Path(file_name).name
        with suppress(FileNotFoundError):
            size, offset = path.stat().st_size, 0
            while offset < size or not layers:
                layers.append(MemoryLayer(TRAINING, MemoryIndex.map_file(path, offset)))
                offset += len(layers[-1].pairs.content)
    return reload_corrections(TranslationMemory(tuple(layers)) or None, directory)


def reload_corrections(memory: TranslationMemory | None, directory: Path) -> TranslationMemory | None:
    """Return `memory` with the current corrections of `directory`, or `memory` itself if it has them."""
    path = directory / CORRECTIONS_FILE
    layers = memory.layers if memory else ()
    stamp = _get_file_stamp(path)  # before reading, so that a concurrent update causes another reload
    if stamp == next((layer.file_stamp for layer in layers if layer.name == CORRECTIONS), None):
        return memory
    layers = tuple(layer for layer in layers if layer.name != CORRECTIONS)
    with suppress(FileNotFoundError):
        # It is not mapped, because Windows cannot replace a mapped file.
        index = MemoryIndex.from_bytes(path.read_bytes(), path)
        layers += (MemoryLayer(CORRECTIONS, index, file_stamp=stamp),)
    return TranslationMemory(layers) or None


def add_corrections(
    directory: Path, corpus: Corpus, source_lang: str | None = None, target_lang: str | None = None
) -> int:
    """Add the pairs of `corpus` to the corrections of `directory`, and return how many it then has."""
    languages = source_lang or corpus.languages[0], target_lang or corpus.languages[1]
    added = TranslationMemory.from_corpus(corpus, *languages, CORRECTIONS)
    with _lock_corrections(directory):
        existing = reload_corrections(None, directory) or TranslationMemory()
        return _write_corrections(directory, existing.combine(added), languages)


def replace_corrections(
    directory: Path, memory: TranslationMemory | None, languages: LanguagePair, keeps_existing: bool
) -> None:
    """Save the corrections of `memory`. With `keeps_existing`, those in `directory` override them."""
    layers = [
        MemoryLayer(layer.name, layer.pairs)
        for layer in (memory.layers if memory else ())
        if layer.name != EXTRA
    ]
    if not (directory / CORRECTIONS_FILE).exists() and all(layer.name != CORRECTIONS for layer in layers):
        return
    with _lock_corrections(directory):
        if keeps_existing and (existing := reload_corrections(None, directory)):
            indices = (index for index, layer in enumerate(layers) if layer.name == CORRECTIONS)
            layers.insert(max(indices, default=len(layers)) + 1, existing.layers[0])
        _write_corrections(directory, TranslationMemory(tuple(layers)), languages)


def _write_corrections(directory: Path, memory: TranslationMemory, languages: LanguagePair) -> int:
    """Write the corrections that no newer pair of `memory` overrides, and return their number."""
    corrections = memory.exclude_training()
    # The pairs stay in the order of their updates, which decides between their sentences.
    matches = memory.find_exact_matches(source for source, _ in corrections)
    winners = [(match.source, match.target) for match in matches if match and match.layer == CORRECTIONS]
    pairs = list(dict.fromkeys(reversed(winners)))[::-1]
    all_keyed_pairs = (pair for layer in corrections.layers for pair in layer.pairs.read_keyed_pairs())
    keyed_pairs = [
        pair for pair in dict.fromkeys(all_keyed_pairs) if memory.find_keyed_pair(pair.key) == pair
    ]
    if not pairs and not keyed_pairs:
        (directory / CORRECTIONS_FILE).unlink(missing_ok=True)
        return 0
    merged = TranslationMemory.from_pairs(pairs, *languages, CORRECTIONS, range(len(pairs)), keyed_pairs)
    with open_atomic(directory / CORRECTIONS_FILE) as stream:
        stream.write(merged.layers[0].pairs.content)
    return len(pairs)


def write_training_memory(directory: Path, memory: TranslationMemory | None) -> str | None:
    """Write the training layers of `memory`, if it has any, and return the name of their file."""
    layers = memory.layers if memory else ()
    indexes = [layer.pairs for layer in layers if layer.name == TRAINING and layer.pairs]
    if not indexes:
        return None
    headers = b"".join(index.content[: HEADER.size] for index in indexes)  # they contain the checksums
    file_name = f"memory-{zlib.crc32(headers):08x}.index"
    with open_atomic(directory / file_name) as stream:
        for index in indexes:
            stream.writelines(index.iterate_chunks())
    return file_name


def find_memory_file(directory: Path) -> Path | None:
    """Return the file of training pairs in a saved model directory, if it has one."""
    return next(_find_memory_files(directory), None)


def remove_stale_memory_files(directory: Path, current_name: str | None) -> None:
    for path in list(_find_memory_files(directory)):
        if path.name != current_name:
            path.unlink()


def _find_memory_files(directory: Path) -> Iterator[Path]:
    """Yield the files of training pairs. Their header tells them from the user's files."""
    for path in directory.glob(f"memory-{'[0-9a-f]' * 8}.index"):
        with path.open("rb") as stream:
            has_header = stream.read(len(MAGIC)) == MAGIC
        if has_header:
            yield path


def _get_file_stamp(path: Path) -> Hashable:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def _lock_corrections(directory: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout  # loading a model does not pay for this import

    try:
        with FileLock(directory / _LOCK_FILE, _LOCK_TIMEOUT_SECONDS):
            yield
    except Timeout:
        raise BoustroError(
            f"Another process has been updating {directory} for {_LOCK_TIMEOUT_SECONDS} seconds. "
            "Wait for it, and try again."
        ) from None
