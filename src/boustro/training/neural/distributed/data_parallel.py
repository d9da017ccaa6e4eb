"""Data-parallel training over `torch.distributed`: gloo between CPUs, and NCCL between GPUs."""

import logging
import os
import secrets
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from enum import IntEnum
from pathlib import Path
from typing import Any, NoReturn

import torch
from torch import Tensor, distributed

from boustro.errors import BoustroError, format_parameter
from boustro.system.signals import SignalInterrupt
from boustro.training.neural.distributed.process_group import ProcessGroup

logger = logging.getLogger(__name__)

# A collective may wait almost indefinitely for a slow rank, such as rank 0 while it reads a corpus. The
# heartbeat detects a dead rank.
_COLLECTIVE_TIMEOUT = timedelta(days=7)
_HEARTBEAT_TIMEOUT = timedelta(seconds=40)
_HEARTBEAT_INTERVAL_SECONDS = 1
_ABORT_DELAY_SECONDS = 3  # lets the rank that failed report its error first
_CHUNK_BYTES = 16 << 20
_PROBE_FILE = ".probe"
_RECOVERY_HINT = "See its output. Restart all workers to resume."


class _RankStatus(IntEnum):
    """Ordered so that the minimum over all ranks is the status of the group."""

    FAILED = 0
    RUNNING = 1
    FINISHED = 2


@contextmanager
def open_process_group(device: str) -> Iterator[ProcessGroup]:
    """Join the group that the environment variables describe. If any rank fails, all ranks exit."""
    if device == "cuda":
        _select_local_gpu()
    backend = "cpu:gloo,cuda:nccl" if device == "cuda" else "gloo"
    distributed.init_process_group(backend, timeout=_COLLECTIVE_TIMEOUT)
    temporary_directory = tempfile.TemporaryDirectory(prefix="boustro-", ignore_cleanup_errors=True)
    heartbeat = _Heartbeat(temporary_directory.cleanup)
    group = _TorchProcessGroup(Path(temporary_directory.name))
    status = _RankStatus.FAILED
    try:
        if group.all_reduce_min(device == "cuda") != (device == "cuda"):
            raise BoustroError(
                f"Only some workers have a GPU. Pass {format_parameter('device', 'cpu')} to all of them."
            )
        yield group
        status = _RankStatus.FINISHED
    except SignalInterrupt:
        status = _RankStatus.FINISHED
        raise
    finally:
        temporary_directory.cleanup()
        heartbeat.report_final_status(status)
        distributed.destroy_process_group()


def _select_local_gpu() -> None:
    local_rank = int(os.environ.get("LOCAL_RANK", 0))
    gpu_count = torch.cuda.device_count()
    if local_rank >= gpu_count:
        raise BoustroError(
            f"This machine has {gpu_count} GPU(s). Start one worker for each, or pass "
            f"{format_parameter('device', 'cpu')}."
        )
    torch.cuda.set_device(local_rank)


class _Heartbeat:
    """Exchanges the status of all ranks, on its own thread and gloo group."""

    def __init__(self, clean_up: Callable[[], None]) -> None:
        self._clean_up = clean_up
        self._status = _RankStatus.RUNNING
        self._has_ended = threading.Event()
        self._group: Any = distributed.new_group(backend="gloo", timeout=_HEARTBEAT_TIMEOUT)
        self._thread = threading.Thread(target=self._monitor_ranks, daemon=True)
        self._thread.start()

    def report_final_status(self, status: _RankStatus) -> None:
        """Send `status` and, unless this rank failed, wait for the other ranks to finish."""
        self._status = status
        self._has_ended.set()
        self._thread.join()

    def _monitor_ranks(self) -> None:
        group_status = _RankStatus.RUNNING
        while group_status == _RankStatus.RUNNING:
            self._has_ended.wait(_HEARTBEAT_INTERVAL_SECONDS)
            group_status = self._exchange_status()
        if group_status == _RankStatus.FAILED and self._status != _RankStatus.FAILED:
            self._abort_process()

    def _exchange_status(self) -> _RankStatus:
        status = torch.tensor(int(self._status))
        try:
            distributed.all_reduce(status, distributed.ReduceOp.MIN, self._group)
        except RuntimeError:
            return _RankStatus.FAILED
        return _RankStatus(int(status))

    def _abort_process(self) -> NoReturn:
        """Exit without the main thread, which may be blocked in a collective. A run survives any kill."""
        self._clean_up()
        time.sleep(_ABORT_DELAY_SECONDS)
        logger.error(f"boustro: Another worker has failed or is unreachable. {_RECOVERY_HINT}")
        os._exit(1)


class _TorchProcessGroup(ProcessGroup):
    def __init__(self, temporary_directory: Path) -> None:
        self.rank = distributed.get_rank()
        self.size = distributed.get_world_size()
        self._temporary_directory = temporary_directory

    def all_reduce_min(self, value: float) -> float:
        return -_all_reduce_max(-value)[0]

    def all_reduce_sum(self, tensor: Tensor) -> None:
        _run_collective(distributed.all_reduce, tensor)

    def broadcast_tensors(self, tensors: Sequence[Tensor]) -> None:
        for tensor in tensors:
            _run_collective(distributed.broadcast, tensor, 0)

    def synchronize_progress(self, progress: float, stop_signal: int) -> tuple[float, int]:
        progress, signal_number = _all_reduce_max(progress if self.rank == 0 else 0, stop_signal)
        return progress, int(signal_number)

    def share_directory(self, directory: Path | None) -> Path:
        # The same path on another machine may contain an older run. A random token identifies this one.
        probe = None
        if directory:
            probe = directory.absolute(), secrets.token_hex(16)
            (directory / _PROBE_FILE).write_text(probe[1])
        shared_directory, token = _broadcast_object(probe)
        is_accessible = False
        with suppress(OSError):
            is_accessible = (shared_directory / _PROBE_FILE).read_text() == token
        if not self.all_reduce_min(is_accessible):
            self._broadcast_files(directory, needs_copy=not is_accessible)
        return Path(shared_directory) if is_accessible else self._temporary_directory

    def _broadcast_files(self, directory: Path | None, needs_copy: bool) -> None:
        """Send the files of rank 0's `directory`. A rank with `needs_copy` stores them."""
        chunks = _read_chunks(directory) if directory else iter(())
        while (message := _broadcast_object(next(chunks, None))) is not None:
            file_name, chunk = message
            if needs_copy:
                with (self._temporary_directory / file_name).open("ab") as stream:
                    stream.write(chunk)


def _run_collective(operation: Any, *args: Any, **kwargs: Any) -> None:
    try:
        operation(*args, **kwargs)
    except RuntimeError as error:
        reason = str(error).partition("\n")[0][:200]
        raise BoustroError(f"Lost contact with another worker ({reason}). {_RECOVERY_HINT}") from error


def _all_reduce_max(*values: float) -> list[float]:
    tensor = torch.tensor(values, dtype=torch.float64)
    _run_collective(distributed.all_reduce, tensor, distributed.ReduceOp.MAX)
    return tensor.tolist()


def _broadcast_object(value: Any) -> Any:
    """Return the `value` of rank 0."""
    objects = [value]
    _run_collective(distributed.broadcast_object_list, objects, 0, device=torch.device("cpu"))
    return objects[0]


def _read_chunks(directory: Path) -> Iterator[tuple[str, bytes]]:
    """Yield (file name, chunk) for each file in `directory`."""
    for path in filter(Path.is_file, directory.iterdir()):
        yield path.name, b""  # so that an empty file is created too
        with path.open("rb") as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                yield path.name, chunk
