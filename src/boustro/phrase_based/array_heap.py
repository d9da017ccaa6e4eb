"""A binary min-heap in the rows of an array, which is several times faster in a kernel than `heapq`.

Rows are ordered by their first three columns, which must be unique. Integers are stored as floats.
"""

from boustro.arrays import Float64Array
from boustro.system.simd import inline_kernel

HEAP_COLUMN_COUNT = 5
type HeapRow = tuple[float, float, float, float, float]


@inline_kernel
def get_row(heap: Float64Array, index: int) -> HeapRow:
    return heap[index, 0], heap[index, 1], heap[index, 2], heap[index, 3], heap[index, 4]


@inline_kernel
def set_row(heap: Float64Array, index: int, row: HeapRow) -> None:
    heap[index, 0], heap[index, 1], heap[index, 2], heap[index, 3], heap[index, 4] = row


@inline_kernel
def build_heap(heap: Float64Array, size: int) -> None:
    for index in range(size // 2 - 1, -1, -1):
        sift_down(heap, size, index, get_row(heap, index))


@inline_kernel
def sift_down(heap: Float64Array, size: int, index: int, row: HeapRow) -> None:
    """Replace row `index` by `row`, and restore the order of the heap below it."""
    while 2 * index + 1 < size:
        child = 2 * index + 1
        if child + 1 < size and _is_less(get_row(heap, child + 1), get_row(heap, child)):
            child += 1
        if not _is_less(get_row(heap, child), row):
            break
        set_row(heap, index, get_row(heap, child))
        index = child
    set_row(heap, index, row)


@inline_kernel
def _is_less(left: HeapRow, right: HeapRow) -> bool:
    if left[0] != right[0]:
        return left[0] < right[0]
    return left[1] < right[1] or (left[1] == right[1] and left[2] < right[2])
