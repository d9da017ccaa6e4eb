"""The processes that train one model. Rank 0 reads the data, tracks the budget and writes the output."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def is_distributed_launch() -> bool:
    """Return whether torchrun, or a scheduler that sets the same variables, started several processes."""
    return {"RANK", "MASTER_ADDR"} <= os.environ.keys() and int(os.environ.get("WORLD_SIZE", 1)) > 1


class ProcessGroup:
    """The collective operations of training, implemented here for a single process without torch.

    In a larger group, every rank must make the same calls in the same order.
    """

    rank = 0
    size = 1

    def all_reduce_min(self, value: float) -> float:
        return value

    def all_reduce_sum(self, tensor: Any) -> None:
        """Replace `tensor` in place by its sum over all ranks."""

    def broadcast_tensors(self, tensors: Sequence[Any]) -> None:
        """Replace `tensors` in place by those of rank 0."""

    def synchronize_progress(self, progress: float, stop_signal: int) -> tuple[float, int]:
        """Return the progress fraction of rank 0, and the stop signal of any rank (0 for none)."""
        return progress, stop_signal

    def share_directory(self, directory: Path | None) -> Path:
        """Return the `directory` of rank 0, or a local copy on a rank that cannot access it.

        The other ranks pass `None`.
        """
        assert directory
        return directory
