"""`boustro train`."""

from pathlib import Path
from time import monotonic
from typing import Annotated, Any

from typer import Argument, Option

from boustro.cli.flags import add_flags, derive_flags
from boustro.cli.options import DATA_HELP, DevFlag, DevTargetFlag, OutFlag
from boustro.training.config import TrainingOptions


@add_flags(derive_flags(TrainingOptions, exclude=("teacher",)))
def run_train_command(
    out: OutFlag,
    data: Annotated[list[Path] | None, Argument(metavar="DATA...", help=DATA_HELP)] = None,
    dev: DevFlag = None,
    dev_target: DevTargetFlag = None,
    monolingual: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Text in the target language, one sentence or paragraph per line, for the n-gram model and "
            "for back-translation; may be repeated.",
        ),
    ] = None,
    **options: Any,
) -> None:
    """Train a model on pairs of texts.

    To resume an interrupted run, repeat the same command.
    """
    start_time = monotonic()  # the time budget includes importing torch
    from boustro.training.api import train

    train(
        data, out=out, dev=dev, dev_target=dev_target, monolingual=monolingual, started=start_time, **options
    )
