"""Reading text from files and streams, with size limits. Only a line feed ends a line.

Each `encoding` parameter is the default for content without a byte-order mark.
"""

import gzip
import zlib
from collections.abc import Iterable, Iterator, Sequence
from io import BufferedIOBase
from itertools import chain
from pathlib import Path

from boustro.errors import BoustroError
from boustro.formats.io.encodings import decode_file, decode_stream
from boustro.system.spooled_list import spool_items

BOM = "\ufeff"
MAX_LINE_LENGTH = 8 << 20  # in characters
MAX_FILE_BYTES = 512 << 20  # after decompression, for a file that cannot be streamed
MAX_COMPRESSION_RATIO = 200
_RATIO_EXEMPT_BYTES = 16 << 20  # any file may decompress to this size
_LINE_OVERHEAD_BYTES = 50  # a lower bound on the memory that a parsed line needs
_BLOCK_BYTES = 1 << 18


def is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def get_suffix(path: Path) -> str:
    """Return the lowercase suffix of `path`, ignoring a final .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_binary(path: Path) -> BufferedIOBase:
    """Open `path` for reading, with gzip decompression if its suffix is .gz."""
    try:
        return gzip.open(path) if is_gzip(path) else path.open("rb")
    except OSError as error:
        raise BoustroError(f"Cannot read {path}: {error.strerror}.") from error


def exceeds_size_ratio(path: Path, size: int) -> bool:
    """Return whether content of `size` bytes is too large for real text in a file as small as `path`."""
    return size > _RATIO_EXEMPT_BYTES and size > MAX_COMPRESSION_RATIO * path.stat().st_size


def check_decompressed_size(path: Path, size: int) -> None:
    """Reject a decompression bomb: a small file whose content of `size` bytes would exhaust the memory."""
    if exceeds_size_ratio(path, size):
        raise BoustroError(
            f"{path} decompresses to more than {MAX_COMPRESSION_RATIO} times its size, "
            "which real text does not. If you trust it, save it as plain text."
        )


def read_file_blocks(path: Path) -> Iterator[bytes]:
    """Yield the decompressed content of `path` in blocks."""
    size = line_count = 0
    with open_binary(path) as stream:
        for block in _read_stream_blocks(stream, str(path)):
            size += len(block)
            if is_gzip(path) and path.is_file():  # a pipe has no size
                line_count += block.count(b"\n")
                check_decompressed_size(path, max(size, _LINE_OVERHEAD_BYTES * line_count))
            yield block


def read_bytes(path: Path) -> bytes:
    """Return the decompressed content of `path`, which may be at most `MAX_FILE_BYTES` long."""
    blocks = []
    size = 0
    for block in read_file_blocks(path):
        size += len(block)
        if max(size, path.stat().st_size) > MAX_FILE_BYTES:
            raise BoustroError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB. Split the file.")
        blocks.append(block)
    return b"".join(blocks)


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """Return the content of `path` without a byte-order mark. Line terminators are not converted."""
    return decode_file(read_bytes(path), str(path), encoding).text.removeprefix(BOM)


def read_lines(path: Path, encoding: str = "utf-8") -> Sequence[str]:
    """Return the lines of `path` without terminators. A long file is spooled to disk."""
    return spool_items(chain.from_iterable(_decode_lines(read_file_blocks(path), str(path), encoding)))


def read_line_blocks(stream: BufferedIOBase, name: str, encoding: str = "utf-8") -> Iterator[list[str]]:
    """Yield the complete lines of each read from `stream`, without waiting for more input.

    A file thus gives large batches, and an interactive pipe single lines. `io.TextIOWrapper` cannot do
    this, because it does not show whether its next line would block.
    """
    return _decode_lines(_read_stream_blocks(stream, name), name, encoding)


def _read_stream_blocks(stream: BufferedIOBase, name: str) -> Iterator[bytes]:
    try:
        while block := stream.read1(_BLOCK_BYTES):
            yield block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BoustroError(
            f"{name} is not a valid gzip file ({error}). Download or compress it again."
        ) from error


def _decode_lines(blocks: Iterable[bytes], name: str, encoding: str) -> Iterator[list[str]]:
    partial_line = ""
    line_count = 0
    for text in decode_stream(blocks, name, encoding):
        lines = text.split("\n")
        lines[0] = partial_line + lines[0]
        if len(lines[0]) > MAX_LINE_LENGTH:
            raise BoustroError(
                f"{name}:{line_count + 1}: this line is longer than {MAX_LINE_LENGTH >> 20} MB. "
                "Use one sentence or text per line."
            )
        partial_line = lines.pop()
        if lines:
            line_count += len(lines)
            yield _trim_lines(lines)
    if partial_line:
        yield _trim_lines([partial_line])


def _trim_lines(lines: list[str]) -> list[str]:
    # Concatenated files have byte-order marks after the first line too.
    return [line.removeprefix(BOM).removesuffix("\r") for line in lines]
