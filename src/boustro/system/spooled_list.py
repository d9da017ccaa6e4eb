"""Read-only lists that spill to a temporary file, so that a corpus of any size can be iterated repeatedly."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice
from typing import overload

from boustro.system.temporary_files import create_storage_error

MAX_IN_MEMORY = 50_000
_BLOCK_SIZE = 512


def spool_items[T](items: Iterable[T]) -> Sequence[T]:
    """Collect `items` in a list, or in a temporary file if there are more than `MAX_IN_MEMORY`."""
    remaining = iter(items)
    buffered = list(islice(remaining, MAX_IN_MEMORY + 1))
    if len(buffered) <= MAX_IN_MEMORY:
        return buffered
    remaining, buffered = (
        chain(iter(buffered), remaining),
        [],
    )  # frees the buffered items once they are written
    return _SpooledList(remaining)


def take_items[T](items: Sequence[T], indices: Sequence[int]) -> list[T]:
    """Return the items at `indices`. They are read in ascending order, which is much faster on disk."""
    items_by_index = {index: items[index] for index in sorted(indices)}
    return [items_by_index[index] for index in indices]


def sample_evenly[T](items: Sequence[T], sample_size: int) -> Sequence[T]:
    """Return an evenly spaced sample of about `sample_size` items."""
    return items[:: max(1, len(items) // sample_size)]


class _SpooledList[T](Sequence[T]):
    """Not thread-safe. The file is anonymous, so only this process can write the data that it unpickles."""

    def __init__(self, items: Iterable[T]) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets, self._length = [0], 0
        self._cached_block: tuple[int, Sequence[T]] = -1, ()
        for block in batched(items, _BLOCK_SIZE):
            data = memoryview(pickle.dumps(block))
            try:
                while data:
                    data = data[self._file.write(data) :]
            except OSError as error:
                raise create_storage_error(error) from error
            self._offsets.append(self._file.tell())
            self._length += len(block)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(map(self._read_block, range(len(self._offsets) - 1)))

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[T]: ...
    def __getitem__(self, index: int | slice) -> T | Sequence[T]:
        if isinstance(index, slice):
            return spool_items(map(self.__getitem__, range(self._length)[index]))
        block_index, offset = divmod(range(self._length)[index], _BLOCK_SIZE)
        return self._read_block(block_index)[offset]

    def _read_block(self, block_index: int) -> Sequence[T]:
        if self._cached_block[0] != block_index:
            start, end = self._offsets[block_index : block_index + 2]
            self._file.seek(start)
            self._cached_block = block_index, pickle.loads(self._file.read(end - start))
        return self._cached_block[1]
