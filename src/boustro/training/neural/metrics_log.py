"""The metrics log of a run, as JSON lines and optionally as TensorBoard events."""

import json
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from boustro.errors import BoustroError, format_parameter
from boustro.training.neural.checkpointing import ComponentState
from boustro.training.schema import MetricsRecord, serialize_record


def require_tensorboard(log_directory: str | PathLike[str]) -> None:
    parameter = format_parameter("tensorboard")
    if not find_spec("tensorboard"):
        raise BoustroError(f"{parameter} needs its package. Install it with: pip install tensorboard")
    if Path(log_directory).is_file():
        raise BoustroError(f"{parameter} must be a directory, but {log_directory} is a file.")


class MetricsLog:
    """Appends records to the log. A checkpoint stores the log's size, so resuming repeats no step in it."""

    def __init__(self, path: Path, tensorboard_directory: str | PathLike[str] | None) -> None:
        self._path = path
        self._tensorboard_directory = tensorboard_directory
        self._tensorboard_writer: Any = None
        self._byte_count = 0

    def open(self, step: int) -> None:
        """Discard the records after `step`, from which training continues."""
        with self._path.open("ab") as stream:
            stream.truncate(min(self._byte_count, stream.tell()))
        if self._tensorboard_directory:
            from torch.utils.tensorboard.writer import SummaryWriter

            self._tensorboard_writer = SummaryWriter(
                str(self._tensorboard_directory), purge_step=step + 1, flush_secs=10
            )

    def write_record(self, record: MetricsRecord) -> None:
        metrics = serialize_record(record)
        with self._path.open("ab") as stream:
            stream.write(json.dumps(metrics).encode() + b"\n")
            self._byte_count = stream.tell()
        if self._tensorboard_writer:
            for name, value in metrics.items():
                if name != "step":
                    self._tensorboard_writer.add_scalar(name, value, record.step)

    def close(self) -> None:
        if self._tensorboard_writer:
            self._tensorboard_writer.close()

    def get_state(self) -> ComponentState:
        return ComponentState({"byte_count": self._byte_count}, {})

    def restore_state(self, state: ComponentState) -> None:
        self._byte_count = state.metadata["byte_count"]
