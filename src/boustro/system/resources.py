"""CPU core count and memory allocator settings."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from boustro.errors import format_parameter, require_range

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # of glibc's mallopt


def resolve_thread_count(requested: int | None) -> int:
    """Return `requested`, or by default the number of cores available to this process."""
    require_range(format_parameter("threads"), requested, 1, 1024)
    return requested or getattr(os, "process_cpu_count", os.cpu_count)() or 1


@contextmanager
def retain_freed_memory() -> Iterator[None]:
    """Stop glibc from unmapping large freed blocks, whose page faults would take 10% of a training step."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for option, size in ((_MMAP_THRESHOLD, 32 << 20), (_TRIM_THRESHOLD, 1 << 30), (_TOP_PAD, 64 << 20)):
        libc.mallopt(option, size)
    try:
        yield
    finally:  # restore the values that glibc's dynamic thresholds would have reached
        libc.mallopt(_TRIM_THRESHOLD, 64 << 20)
        libc.mallopt(_TOP_PAD, 128 << 10)
        libc.malloc_trim(0)
