"""Temporary files that a killed process does not leave behind, and a private directory for caches."""

import os
import signal
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from pathlib import Path

from boustro.errors import BoustroError
from boustro.system.signals import TERMINATION_SIGNALS, override_signal_handlers

DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")  # on Linux, gives an open unnamed file a path

_temporary_files: set[Path] = set()  # global, because a signal has one handler for all open files


@contextmanager
def copy_to_temporary_file(stream: BufferedIOBase) -> Iterator[Path]:
    """Yield the path of a copy of `stream`, for a reader that needs to seek. On Linux it has no name."""
    with ExitStack() as stack:
        if DESCRIPTOR_DIRECTORY.is_dir():
            descriptor = stack.enter_context(tempfile.TemporaryFile()).fileno()
            path = DESCRIPTOR_DIRECTORY / str(descriptor)
        else:
            descriptor, name = tempfile.mkstemp(prefix="boustro-")
            os.close(descriptor)
            path = Path(name)
            stack.enter_context(remove_on_exit(path))
        try:
            with path.open("wb") as file:
                # `read` can block again without returning to Python, which would postpone a signal handler.
                file.writelines(iter(stream.read1, b""))
        except OSError as error:
            raise create_storage_error(error) from error
        yield path


def create_storage_error(error: OSError) -> BoustroError:
    return BoustroError(
        f"Cannot store the data in {tempfile.gettempdir()}: {error.strerror}. "
        "Free some space there, or set TMPDIR to another directory."
    )


def create_private_cache_directory() -> Path:
    """Return this user's cache in the temporary directory, for when the home directory is read-only.

    Caches hold machine code, so a directory that another user created or can access raises `OSError`.
    """
    if not hasattr(os, "getuid"):
        raise PermissionError("The owner of a directory cannot be verified on this platform.")
    directory = Path(tempfile.gettempdir(), f"boustro-cache-{os.getuid()}")
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{directory} is not private to user {os.getuid()}.")
    return directory


@contextmanager
def remove_on_exit(path: Path) -> Iterator[None]:
    """Delete `path` after the block, or on SIGTERM or SIGHUP, whose default action skips `finally`."""
    unhandled = [number for number in TERMINATION_SIGNALS if signal.getsignal(number) == signal.SIG_DFL]
    with override_signal_handlers(unhandled, _remove_files_and_terminate):
        _temporary_files.add(path)
        try:
            yield
        finally:
            _temporary_files.discard(path)
            if path.exists():  # on a read-only file system, `unlink` fails even for a missing file
                path.unlink()


def _remove_files_and_terminate(signal_number: int, _frame: object) -> None:
    for path in _temporary_files.copy():
        path.unlink(missing_ok=True)
    signal.signal(signal_number, signal.SIG_DFL)
    signal.raise_signal(signal_number)
    raise SystemExit(128 + signal_number)  # PID 1 of a container survives its own signal
