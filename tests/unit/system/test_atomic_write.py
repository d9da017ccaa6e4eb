import signal

import pytest

from boustro.system import atomic_write
from boustro.system.atomic_write import open_atomic, stage_directory
from boustro.system.signals import SignalInterrupt, defer_signals


def test_failed_write_keeps_the_old_file_and_leaves_no_staging_file(write_file, tmp_path):
    path = write_file("output.txt", "old")
    with pytest.raises(RuntimeError), open_atomic(path) as stream:
        stream.write(b"new")
        raise RuntimeError
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_staged_files_appear_only_after_the_block(tmp_path):
    with stage_directory(tmp_path / "export", "model.bin") as staging_directory:
        for name in ("model.bin", "vocabulary.json"):
            (staging_directory / name).write_text(name)
        assert not (tmp_path / "export" / "model.bin").exists()
    assert sorted(path.name for path in (tmp_path / "export").iterdir()) == ["model.bin", "vocabulary.json"]


def test_deferred_signal_survives_a_nested_atomic_write_and_restores_the_handler(tmp_path):
    with pytest.raises(SignalInterrupt) as raised, defer_signals(), open_atomic(tmp_path / "state") as stream:
        signal.raise_signal(signal.SIGTERM)
        stream.write(b"complete")
    assert raised.value.signal_number == signal.SIGTERM
    assert (tmp_path / "state").read_bytes() == b"complete"
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("has_unnamed_files", [True, False])
def test_abandoned_staging_file_is_removed_and_a_concurrent_write_is_not(
    write_file, tmp_path, monkeypatch, has_unnamed_files
):
    if not has_unnamed_files:
        monkeypatch.setattr(atomic_write, "_open_unnamed_file", lambda _: None)
    path = write_file("out[1].txt", "old")
    path.chmod(0o640)
    write_file(".out[1].txt.0123abcd.partial", "abandoned")
    with open_atomic(path) as first_stream:
        first_stream.write(b"first")
        with open_atomic(path) as second_stream:
            second_stream.write(b"second")
    assert list(tmp_path.iterdir()) == [path]
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("first", 0o640)
