"""The kernel cache's files and locks. A second dispatcher of a function behaves like a second process."""

import importlib.util
import sys
import tempfile

import numba
import pytest
from filelock import FileLock

from boustro.system import kernel_cache
from boustro.system.simd import kernel


@pytest.fixture
def import_source(tmp_path, monkeypatch):
    """Return a function that imports source code as the module `kernels`, with its cache in `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def import_module(source):
        path = tmp_path / "kernels.py"
        path.write_text(source)
        spec = importlib.util.spec_from_file_location("kernels", path)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "kernels", module)
        spec.loader.exec_module(module)
        return module

    return import_module


def test_stale_cache_is_replaced_even_if_its_argument_class_was_renamed(import_source, tmp_path):
    source = "import collections\n{0} = collections.namedtuple('{0}', 'x')\ndef scale(p): return {1} * p.x"
    module = import_source(source.format("Point", 2))
    assert kernel(module.scale)(module.Point(5)) == 10
    module = import_source(source.format("Vector", 3))
    assert kernel(module.scale)(module.Vector(5)) == 15
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_lock_is_released_after_an_error_and_is_not_awaited_forever(import_source, tmp_path, monkeypatch):
    double = import_source("def double(x): return 2 * x").double
    dispatcher = kernel(double)
    with pytest.raises(numba.TypingError):
        dispatcher(None)

    monkeypatch.setattr(kernel_cache, "_LOCK_TIMEOUT", 0.01)
    with FileLock(dispatcher._cache.lock_path, timeout=0):
        assert dispatcher(4) == 8

    cached_dispatcher = kernel(double)
    assert cached_dispatcher(4) == 8
    assert not cached_dispatcher.stats.cache_misses


@pytest.mark.parametrize("has_temporary_directory", [True, False])
def test_kernel_runs_without_a_writable_installation_or_home(
    import_source, write_file, tmp_path, monkeypatch, has_temporary_directory
):
    blocker = write_file("__pycache__", "")  # not even root can create a directory under a file
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("HOME", str(blocker))
    monkeypatch.setenv("XDG_CACHE_HOME", str(blocker))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path if has_temporary_directory else blocker))
    double = import_source("def double(x): return 2 * x").double
    assert kernel(double)(4) == 8
    second_dispatcher = kernel(double)
    assert second_dispatcher(4) == 8
    assert bool(second_dispatcher.stats.cache_hits) == has_temporary_directory
