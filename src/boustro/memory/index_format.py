"""The binary format of a memory index: a header, then flat little-endian arrays, each padded to 8 bytes.

A record is a stored pair, a sentence pair derived from one, a `KeyedPair`, or a marker that a source has
keyed pairs. A file holds one or more indexes in a row.
"""

import hashlib
import json
import struct
import unicodedata
import zlib
from collections.abc import Buffer, Iterable
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boustro.arrays import IntArray

MAGIC = b"BOUSTM"
_VERSION = 1
_ALIGNMENT = 8
# A larger index would open slowly, so only the records that are read from it are checked.
_MAX_VERIFIED_BYTES = 4 << 20


class IndexArrays(NamedTuple):
    texts: NDArray[np.uint8]  # the source and the target of each record, in UTF-8
    text_offsets: IntArray  # two per record, and the end
    checksums: NDArray[np.uint32]  # the CRC-32 of each record's text
    parent_hashes: IntArray  # per record, the source hash of the stored pair that it is, or is derived from
    pair_records: NDArray[np.uint32]  # the records that are stored pairs, in input order
    keyed_records: NDArray[np.uint32]  # those that are a `KeyedPair`: its key, and all of it, as JSON
    source_hashes: IntArray  # sorted
    source_records: NDArray[np.uint32]  # in the order of `source_hashes`; the winner of a conflict is first
    variant_keys: IntArray  # sorted; one per distinct source
    variant_records: NDArray[np.uint32]  # in the order of `variant_keys`
    tokens: NDArray[np.uint32]  # of the sources
    token_offsets: IntArray
    bucket_offsets: IntArray  # into `postings`
    postings: NDArray[np.uint32]  # one record per distinct source that has a feature in the bucket


_DTYPES = ("u1", "<i8", "<u4", "<i8", "<u4", "<u4", "<i8", "<u4", "<i8", "<u4", "<u4", "<i8", "<i8", "<u4")
# The magic, the version, the CRC-32 of everything after the header, and the byte count of each array.
HEADER = struct.Struct(f"<6sHQ{len(_DTYPES)}Q")


def normalize_source(text: str) -> str:
    """Return the form in which two sources are compared for an exact match."""
    return unicodedata.normalize("NFC", text.strip())


def compute_source_hash(text: str) -> int:
    digest = hashlib.blake2b(normalize_source(text).encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def encode_key(source: str, context: str | None = None) -> tuple[str, int]:
    """Return the source text and hash of a keyed record, or without `context`, of the marker for `source`."""
    text = json.dumps([normalize_source(source), context], ensure_ascii=False)
    return text, ~compute_source_hash(text)  # a plain source with this text has another hash


class IndexWriter:
    """Writes the arrays of one index to an empty stream, in the order of `IndexArrays`."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._sizes: list[int] = []
        self._checksum = 0
        stream.write(bytes(HEADER.size))

    def write_array(self, chunks: Iterable[Buffer]) -> None:
        size = sum(map(self._write_chunk, chunks))
        self._write_chunk(bytes(-size % _ALIGNMENT))
        self._sizes.append(size)

    def write_header(self) -> None:
        self._stream.seek(0)
        self._stream.write(HEADER.pack(MAGIC, _VERSION, self._checksum, *self._sizes))
        self._stream.flush()

    def _write_chunk(self, chunk: Buffer) -> int:
        self._checksum = zlib.crc32(chunk, self._checksum)
        return self._stream.write(memoryview(chunk).cast("B"))


def parse_index(content: memoryview) -> tuple[IndexArrays, int]:
    """Return the arrays and the byte count of the index at the start of `content`, or raise `ValueError`."""
    if len(content) < HEADER.size or content[: len(MAGIC)] != MAGIC:
        raise ValueError("it has no valid header")
    _, version, checksum, *sizes = HEADER.unpack_from(content)
    if version != _VERSION:
        raise ValueError(f"it has index version {version}, and this release reads version {_VERSION}")
    sections, end = [], HEADER.size
    for size in sizes:
        sections.append(content[end : end + size])
        end += size + -size % _ALIGNMENT
    if end > len(content):
        raise ValueError(f"it has {len(content):,} bytes, expected {end:,}")
    if end <= _MAX_VERIFIED_BYTES and zlib.crc32(content[HEADER.size : end]) != checksum:
        raise ValueError("it does not match its checksum")

    arrays = IndexArrays(*map(np.frombuffer, sections, _DTYPES))
    record_count = len(arrays.checksums)
    per_record = arrays.parent_hashes, arrays.source_hashes, arrays.source_records, arrays.token_offsets[1:]
    if (
        any(len(array) != record_count for array in per_record)
        or len(arrays.text_offsets) != 2 * record_count + 1
        or len(arrays.variant_keys) != len(arrays.variant_records)
        or len(arrays.bucket_offsets) < 2
    ):
        raise ValueError("the lengths of its arrays are inconsistent")
    return arrays, end
