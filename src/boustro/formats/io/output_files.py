"""Opening the file that a translation is written to."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from boustro.errors import BoustroError
from boustro.formats.io.text_files import is_gzip
from boustro.system.atomic_write import open_atomic


def require_distinct_files(input_path: Path, output_path: Path, error_hint: str) -> None:
    """Raise if writing `output_path` would overwrite `input_path`. `error_hint` ends the message."""
    if output_path.is_file() and input_path.exists() and output_path.samefile(input_path):
        raise BoustroError(f"{output_path} is also the input, and would be overwritten. {error_hint}")


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """Open `path` for an atomic write, with gzip compression if its suffix is .gz."""
    with open_atomic(path) as stream:
        if is_gzip(path):
            with gzip.GzipFile("", "wb", fileobj=stream) as compressed_stream:
                yield compressed_stream
        else:
            yield stream
