"""Lookup in one memory index."""

from __future__ import annotations

import mmap
import sys
import zlib
from collections.abc import Iterable, Iterator, Set
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from boustro.arrays import IntArray
from boustro.errors import BoustroError
from boustro.formats.segment import KeyedPair
from boustro.memory.index_format import parse_index
from boustro.memory.match import MAX_FUZZY_SIMILARITY, VARIANT_SIMILARITY

if TYPE_CHECKING:
    from boustro.data.corpus import Pair
    from boustro.memory.tokens import TokenizedTexts

_CHUNK_BYTES = 16 << 20
_MAX_VARIANT_COUNT = 16  # per query; a memory can have thousands of sources such as "Page 7"
# The postings that a search reads grow with this power of the index's token count, which keeps recall level.
_BUDGET_EXPONENT = 0.75
_BUDGET_FACTOR = 1 / 3
_MIN_POSTING_BUDGET = 4096
_POSTINGS_PER_CANDIDATE = 80


class MemoryIndex:
    """A read-only view of the index at the start of `content`. `file_offset` is set if `path` is mapped."""

    def __init__(self, content: memoryview, path: Path | None = None, file_offset: int | None = None) -> None:
        self._path, self._file_offset = path, file_offset
        try:
            self._arrays, size = parse_index(content)
        except ValueError as error:
            raise self._create_corruption_error(str(error)) from error
        self.content = content[:size]
        self.record_count = len(self._arrays.checksums)

    @classmethod
    def map_file(cls, path: Path, file_offset: int = 0) -> MemoryIndex:
        """Memory-map the index that starts at `file_offset`."""
        with path.open("rb") as stream:
            is_empty = not stream.peek(1)  # an empty file cannot be mapped
            content = b"" if is_empty else mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        return cls(memoryview(content)[file_offset:], path.absolute(), file_offset)

    @classmethod
    def from_bytes(cls, content: bytes | mmap.mmap, path: Path | None = None) -> MemoryIndex:
        return cls(memoryview(content), path)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._file_offset is None or not (self._path and self._path.exists()):
            return MemoryIndex.from_bytes, (bytes(self.content), self._path)
        return MemoryIndex.map_file, (self._path, self._file_offset)

    def __len__(self) -> int:
        """The number of stored pairs, without derived sentences."""
        return len(self._arrays.pair_records)

    def iterate_chunks(self) -> Iterator[memoryview]:
        """Yield the content in chunks. Mapped pages are released in between, so they do not stay resident."""
        for start in range(0, len(self.content), _CHUNK_BYTES):
            yield self.content[start : start + _CHUNK_BYTES]
            if isinstance(mapping := self.content.obj, mmap.mmap) and sys.platform != "win32":
                mapping.madvise(mmap.MADV_DONTNEED)

    def read_pairs(self, indices: Iterable[int], excluded_hashes: Set[int] = frozenset()) -> Iterator[Pair]:
        """Yield the stored pairs at `indices`, except those whose source has one of `excluded_hashes`."""
        for index in indices:
            record = self._arrays.pair_records.item(index)
            pair = self.read_record(record)
            if self._arrays.parent_hashes.item(record) not in excluded_hashes:
                yield pair

    def read_keyed_pairs(self) -> Iterator[KeyedPair]:
        return (parse_keyed_pair(self.read_record(record)) for record in self._arrays.keyed_records.tolist())

    def read_record(self, record: int) -> Pair:
        arrays = self._arrays
        if record < self.record_count:
            start, middle, end = arrays.text_offsets[2 * record : 2 * record + 3].tolist()
            text = arrays.texts[start:end].tobytes()
            if start < middle <= end and zlib.crc32(text) == arrays.checksums.item(record):
                source, target = text[: middle - start], text[middle - start :]
                return source.decode(errors="replace"), target.decode(errors="replace")
        raise self._create_corruption_error(f"record {record:,} does not match its checksum")

    def find_pairs(self, source_hash: int, excluded_hashes: Set[int] = frozenset()) -> Iterator[Pair]:
        """Yield the records whose source has `source_hash`, the winner of their conflict first."""
        arrays = self._arrays
        for record in _iterate_equal_keys(arrays.source_hashes, arrays.source_records, source_hash):
            pair = self.read_record(record)
            if arrays.parent_hashes.item(record) not in excluded_hashes:
                yield pair

    def has_whole_pair(self, source_hash: int) -> bool:
        """Return whether the winner for `source_hash` is a stored pair, not a sentence of a longer one."""
        arrays = self._arrays
        records = _iterate_equal_keys(arrays.source_hashes, arrays.source_records, source_hash)
        return any(arrays.parent_hashes.item(record) == source_hash for record in islice(records, 1))

    def find_similar_records(
        self, queries: TokenizedTexts, count: int, min_similarity: float
    ) -> list[dict[int, float]]:
        """Return, for each query, the similarities of its variants and of up to `count` fuzzy matches."""
        from boustro.memory.postings import NO_RECORD, search_postings  # imports Numba
        from boustro.memory.tokens import NO_VARIANT_KEY

        arrays = self._arrays
        records = np.full((len(queries.variant_keys), count), NO_RECORD, np.int64)
        similarities = np.zeros(records.shape)
        posting_budget = max(
            _MIN_POSTING_BUDGET, int(_BUDGET_FACTOR * len(arrays.tokens) ** _BUDGET_EXPONENT)
        )
        if not search_postings(
            queries.tokens,
            queries.offsets,
            arrays.tokens,
            arrays.token_offsets,
            arrays.bucket_offsets,
            arrays.postings,
            posting_budget,
            posting_budget // _POSTINGS_PER_CANDIDATE + count,
            float(min_similarity),
            np.zeros(self.record_count, np.uint8),
            records,
            similarities,
        ):
            raise self._create_corruption_error("a posting or an offset is out of range")

        results = []
        capped = np.minimum(similarities, MAX_FUZZY_SIMILARITY).tolist()
        for key, row, row_similarities in zip(
            queries.variant_keys.tolist(), records.tolist(), capped, strict=True
        ):
            result = dict(zip(row, row_similarities, strict=True))
            result.pop(NO_RECORD, None)
            if key != NO_VARIANT_KEY:
                variants = _iterate_equal_keys(arrays.variant_keys, arrays.variant_records, key)
                result.update(zip(variants, [float(VARIANT_SIMILARITY)] * _MAX_VARIANT_COUNT, strict=False))
            results.append(result)
        return results

    def _create_corruption_error(self, reason: str) -> BoustroError:
        return BoustroError(
            f"The translation memory {self._path} is corrupt: {reason}. "
            "Copy it again, or delete it to use the model without it."
        )


def parse_keyed_pair(record: Pair) -> KeyedPair:
    return msgspec.json.decode(record[1], type=KeyedPair)


def _iterate_equal_keys(sorted_keys: IntArray, records: NDArray[np.uint32], key: int) -> Iterator[int]:
    index = int(sorted_keys.searchsorted(key))
    while index < len(sorted_keys) and sorted_keys.item(index) == key:
        yield records.item(index)
        index += 1
