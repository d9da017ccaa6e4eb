"""Standard output that is either written completely or raises an error."""

import io
import os
import sys
from collections.abc import Buffer

from boustro.system.atomic_write import LabelledFileIO


class _StandardOutputFile(LabelledFileIO):
    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError:
            # Discard the remaining output, so that later flushes do not report the error again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            raise


def configure_standard_output() -> None:
    """Write UTF-8 through a buffer, which retries a short write. With `python -u`, the rest would be lost."""
    stream = sys.stdout
    if isinstance(stream, io.TextIOWrapper) and stream.isatty():  # a Windows console has its own raw class
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        return
    # If the descriptor was closed at start-up, writing must fail, and reach no file that is opened later.
    descriptor = stream.fileno() if stream else os.open(os.devnull, os.O_RDONLY)
    sys.stdout = io.TextIOWrapper(
        io.BufferedWriter(_StandardOutputFile(descriptor, "w", "<stdout>", closefd=False)),
        encoding="utf-8",
        errors="backslashreplace",
        line_buffering=getattr(stream, "write_through", False),
    )
