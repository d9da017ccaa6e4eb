"""Splitting a long sentence into chunks of similar length at preferred boundaries."""

from collections.abc import Callable, Sequence
from math import ceil


def split_evenly[T](
    items: Sequence[T],
    chunk_count: int,
    boundary_tests: Sequence[Callable[[T], object]],
    *,
    search_forward: bool = False,
) -> list[list[T]]:
    """Split `items` (tokens or words) into about `chunk_count` chunks of similar length.

    `boundary_tests`, in order of preference, tell whether a chunk may start with an item. A cut moves from
    its even position to the nearest item that passes. By default it moves back by less than half a chunk, or
    stays if no item passes, and the last chunk may be 1.5 times the even length. With `search_forward` it
    moves forward by less than a chunk, or by a whole chunk if no item passes.
    """
    chunk_length = ceil(len(items) / chunk_count)
    max_last_length = chunk_length if search_forward else 1.5 * chunk_length
    chunks = []
    start = 0
    while len(items) - start > max_last_length:
        even_cut = start + chunk_length
        if search_forward:
            default_cut = min(even_cut + chunk_length, len(items))
            candidates = range(even_cut, default_cut)
        else:
            default_cut = even_cut
            candidates = range(even_cut, start + chunk_length // 2, -1)
        cut = next((i for test in boundary_tests for i in candidates if test(items[i])), default_cut)
        chunks.append(list(items[start:cut]))
        start = cut
    if start < len(items):
        chunks.append(list(items[start:]))
    return chunks
