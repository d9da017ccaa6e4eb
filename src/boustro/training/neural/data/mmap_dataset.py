"""A tokenized dataset on disk, memory-mapped. Each side has a file of tokens and a file of offsets."""

import mmap
import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from boustro.arrays import PackedSequences
from boustro.training.neural.data.batching import TokenizedDataset

_SIDES = ("sources", "targets")
_PADDING_BYTES = 8  # at the end of each file, because an empty file cannot be mapped
_MIN_RELEASE_BYTES = 8 << 20  # smaller files stay resident


def write_dataset(
    directory: Path, blocks: Iterable[Sequence[Sequence[Sequence[int]]]], vocab_size: int
) -> None:
    """Write `blocks` to `directory`. Each block is a list of sources and the list of their targets."""
    directory.mkdir(exist_ok=True)
    token_dtype = _choose_token_dtype(vocab_size)
    with ExitStack() as stack:
        token_files = [stack.enter_context((directory / f"{side}.tokens").open("wb")) for side in _SIDES]
        offset_files = [stack.enter_context((directory / f"{side}.offsets").open("wb")) for side in _SIDES]
        for file in offset_files:
            file.write(np.int64(0).tobytes())
        token_counts = [0, 0]
        for block in blocks:
            for side_index, sequences in enumerate(block):
                packed = PackedSequences.from_lists(sequences)
                token_files[side_index].write(packed.tokens.astype(token_dtype).tobytes())
                offset_files[side_index].write((token_counts[side_index] + packed.offsets[1:]).tobytes())
                token_counts[side_index] += len(packed.tokens)
        for file in (*token_files, *offset_files):
            file.write(bytes(_PADDING_BYTES))
            file.flush()
            os.fsync(file.fileno())


def open_dataset(directory: Path, vocab_size: int) -> TokenizedDataset:
    """Map the dataset that `write_dataset` wrote. Raise `ValueError` if a file is truncated."""
    token_maps = [_map_file(directory / f"{side}.tokens") for side in _SIDES]
    offset_maps = [_map_file(directory / f"{side}.offsets") for side in _SIDES]
    sources, targets = (
        PackedSequences(
            np.frombuffer(memoryview(token_map)[:-_PADDING_BYTES], _choose_token_dtype(vocab_size)),
            np.frombuffer(memoryview(offset_map)[:-_PADDING_BYTES], np.int64),
        )
        for token_map, offset_map in zip(token_maps, offset_maps, strict=True)
    )
    if len(sources) != len(targets) or any(
        side.offsets[-1] != len(side.tokens) for side in (sources, targets)
    ):
        raise ValueError("its dataset is truncated")
    large_maps = [file_map for file_map in (*token_maps, *offset_maps) if len(file_map) > _MIN_RELEASE_BYTES]

    def release_pages() -> None:
        """Remove the pages from this process's resident memory. They stay in the page cache."""
        if hasattr(mmap, "MADV_DONTNEED"):
            for file_map in large_maps:
                file_map.madvise(mmap.MADV_DONTNEED)

    return TokenizedDataset(sources, targets, release_pages)


def _map_file(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _choose_token_dtype(vocab_size: int) -> type[np.unsignedinteger]:
    return np.uint16 if vocab_size <= 1 << 16 else np.uint32
