"""`boustro distill`."""

from pathlib import Path
from time import monotonic
from typing import Annotated, Any

from typer import Argument

from boustro.cli.flags import add_flags, derive_flags
from boustro.cli.options import DATA_HELP, MODEL_HELP, DevFlag, DevTargetFlag, OutFlag
from boustro.training.config import DataOptions, ModelOptions, RunOptions


@add_flags(
    derive_flags(DataOptions, exclude=("clean", "split")),
    derive_flags(RunOptions, exclude=("tensorboard",)),
    derive_flags(ModelOptions, "width"),
)
def run_distill_command(
    teacher: Annotated[Path, Argument(metavar="TEACHER", help=MODEL_HELP)],
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help=f"{DATA_HELP} A file of sources alone is enough.")
    ],
    out: OutFlag,
    dev: DevFlag = None,
    dev_target: DevTargetFlag = None,
    **options: Any,
) -> None:
    """Train a small, fast student model on a teacher model's translations."""
    start_time = monotonic()  # the time budget includes importing torch
    from boustro.training.api import distill

    distill(teacher, data, out=out, dev=dev, dev_target=dev_target, started=start_time, **options)
