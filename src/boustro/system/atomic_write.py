"""Atomic writes: a file or directory is either complete or unchanged."""

import glob
import io
import os
import stat
import sys
import tempfile
from collections.abc import Buffer, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from boustro.errors import BoustroError
from boustro.system.temporary_files import DESCRIPTOR_DIRECTORY, remove_on_exit


class LabelledFileIO(io.FileIO):
    """A raw output file whose errors have `label` as their file name, which a failed write would lack."""

    def __init__(self, file: Path | int, mode: str, label: str, closefd: bool = True) -> None:
        self._label = label
        with _label_errors(label):
            super().__init__(file, mode, closefd)

    def write(self, data: Buffer, /) -> int:
        with _label_errors(self._label):
            return super().write(data)


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a stream to a staging file, which replaces `path` if the block raises no exception.

    Where the file system allows it, the staging file has no name until it is complete. Otherwise, one that
    a killed process left is removed by the next write to `path`.
    """
    label = str(path)
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with io.BufferedWriter(LabelledFileIO(path, "w", label)) as stream:
            yield stream
        return
    if not path.parent.is_dir():
        raise BoustroError(f"Cannot write {path}: there is no directory {path.parent}. Create it first.")
    path = path.resolve()
    remove_staging_files(path.parent, glob.escape(path.name))
    staging_path = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    descriptor = _open_unnamed_file(path.parent)
    with (
        remove_on_exit(staging_path),
        io.BufferedWriter(LabelledFileIO(descriptor or staging_path, "x", label)) as stream,
    ):
        with suppress(OSError):  # not every file system has locks
            _lock_file(stream)
        if path.exists():
            os.chmod(descriptor or staging_path, stat.S_IMODE(path.stat().st_mode))  # noqa: PTH101
        yield stream
        stream.flush()
        with _label_errors(label):
            os.fsync(stream.fileno())
            if descriptor:
                # With `src_dir_fd`, Python calls linkat, which can follow the symbolic link.
                os.link(DESCRIPTOR_DIRECTORY / str(descriptor), staging_path, src_dir_fd=descriptor)
            if sys.platform == "win32":  # where an open file cannot be renamed
                stream.close()
            staging_path.replace(path)


@contextmanager
def stage_directory(directory: Path, marker_name: str) -> Iterator[Path]:
    """Yield a staging directory, whose entries move into `directory` if the block raises no exception.

    The entry `marker_name` moves last, so its presence shows that `directory` is complete.
    """
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".boustro-", dir=directory) as staging_directory:
        yield Path(staging_directory)
        for path in sorted(Path(staging_directory).iterdir(), key=lambda path: path.name == marker_name):
            path.rename(directory / path.name)


def remove_staging_files(directory: Path, name_pattern: str = "*") -> None:
    """Remove the staging files that `open_atomic` left in a killed process, for matching output names."""
    for path in directory.glob(f".{name_pattern}.{'[0-9a-f]' * 8}.partial"):
        with suppress(OSError):
            with path.open("r+b") as stream:
                _lock_file(stream)  # fails while its writer is running
            path.unlink()


def _open_unnamed_file(directory: Path) -> int | None:
    """Return the descriptor of a new file that can be linked into `directory`, if that is supported."""
    if sys.platform == "linux" and DESCRIPTOR_DIRECTORY.is_dir():
        with suppress(OSError):
            return os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return None


def _lock_file(stream: BinaryIO) -> None:
    if sys.platform != "win32":  # where an open file cannot be deleted anyway
        import fcntl

        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def _label_errors(label: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.filename = label
        raise
