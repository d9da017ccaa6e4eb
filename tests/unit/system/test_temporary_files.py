import io
import os
import tempfile
from pathlib import Path

import pytest

from boustro.system import temporary_files
from boustro.system.temporary_files import copy_to_temporary_file, create_private_cache_directory


@pytest.fixture(autouse=True)
def use_empty_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_named_copy_is_removed_on_a_system_without_descriptor_paths(tmp_path, monkeypatch):
    monkeypatch.setattr(temporary_files, "DESCRIPTOR_DIRECTORY", Path("/absent"))
    with copy_to_temporary_file(io.BytesIO(b"text")) as path:
        assert (path.parent, path.read_bytes()) == (tmp_path, b"text")
    assert not any(tmp_path.iterdir())


def test_cache_directory_must_be_private(tmp_path, monkeypatch):
    directory = create_private_cache_directory()
    assert create_private_cache_directory() == directory

    directory.chmod(0o770)
    with pytest.raises(PermissionError):
        create_private_cache_directory()

    directory.chmod(0o700)
    directory.symlink_to(directory.rename(tmp_path / "elsewhere"))
    with pytest.raises(PermissionError):
        create_private_cache_directory()

    other_user_id = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: other_user_id)
    with pytest.raises(PermissionError):
        create_private_cache_directory()
