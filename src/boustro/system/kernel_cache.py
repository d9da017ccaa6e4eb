"""A disk cache for Numba kernels that concurrent processes can share.

Numba's own cache numbers a kernel's data files from 1, and writes the index before the data. Two processes
that compile different signatures can pick the same number, and a reader can follow a new index entry to a
stale data file. Either way, a signature gets the wrong machine code. Two measures prevent that:

- Each data file has a unique name, and is complete before the index refers to it. Readers need no lock.
- On a cache miss, a process locks the kernel and checks the cache again, so each signature is compiled once.

The locks cannot deadlock. A process takes them only while it holds Numba's compiler lock, so one thread at a
time, and nested kernels take them in call order, which is the same in every process.

If none of Numba's cache directories is writable, the cache is in a private temporary directory. Without one,
kernels are compiled in each process, unless the installation already has them.
"""

# Numba's cache classes have no annotations.
# mypy: allow-untyped-calls

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache, IndexDataCacheFile, InTreeCacheLocator
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from boustro.system.temporary_files import create_private_cache_directory

# A suspended process keeps its locks. After this many seconds, a waiting process compiles the kernel itself.
_LOCK_TIMEOUT = 120.0


class _UnlockedCacheMiss(Exception):
    """A signature is not in the cache, and this process does not hold the kernel's lock."""


class _KernelCacheFiles(IndexDataCacheFile):
    def save(self, key: Any, data: Any) -> None:
        index = self._load_index()
        index[key] = self._data_name(int.from_bytes(os.urandom(6)))
        self._save_data(index[key], data)
        self._save_index(index)
        for path in Path(self._cache_path).glob(f"{Path(self._index_name).stem}.*.nbc"):
            if path.name not in index.values():
                with suppress(OSError):
                    path.unlink()

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except (AttributeError, ImportError):  # a stale index refers to an argument class that is gone
            return {}


class _PrivateCacheLocator(InTreeCacheLocator):
    def get_cache_path(self) -> str:
        return str(create_private_cache_directory() / self.get_suitable_cache_subpath(self._py_file))


class _ReadOnlyCacheLocator(InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        """Accept a directory that is missing or not writable."""


class _KernelCacheImpl(CompileResultCacheImpl):
    _locator_classes = [  # noqa: RUF012
        *CompileResultCacheImpl._locator_classes,
        _PrivateCacheLocator,
        _ReadOnlyCacheLocator,
    ]


class _KernelCache(FunctionCache):
    _impl_class = _KernelCacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _KernelCacheFiles(
            self.cache_path, self._impl.filename_base, self._cache_file._source_stamp
        )
        self.lock_path = f"{self._cache_file._index_path}.lock"
        self._can_compile = False  # guarded by Numba's compiler lock

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        overload = None
        with suppress(OSError):
            overload = super().load_overload(sig, target_context)
        if overload is None and not self._can_compile:
            raise _UnlockedCacheMiss
        return overload

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full or read-only disk only costs time
            super().save_overload(sig, data)

    @contextmanager
    def lock_for_compilation(self) -> Iterator[None]:
        from filelock import FileLock  # a warm start does not pay for this import

        with global_compiler_lock, ExitStack() as stack:
            # The lock only avoids duplicate work, so a timeout or a file system without locks is no error.
            with suppress(OSError, NotImplementedError):
                stack.enter_context(FileLock(self.lock_path, _LOCK_TIMEOUT))
            self._can_compile = True
            try:
                yield
            finally:
                self._can_compile = False


class KernelDispatcher(CPUDispatcher):
    """The dispatcher of `numba.njit(cache=True, **options)`, with a cache that processes can share."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        super().__init__(function, targetoptions={"nopython": True, "boundscheck": None, **options})
        self._cache: _KernelCache = _KernelCache(function)

    def compile(self, sig: Any) -> Any:
        with suppress(_UnlockedCacheMiss):
            return super().compile(sig)
        with self._cache.lock_for_compilation():
            return super().compile(sig)
