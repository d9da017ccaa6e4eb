"""`boustro update`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from boustro.cli.flags import add_flags
from boustro.cli.options import CORPUS_FLAGS, DataArgument


@add_flags(CORPUS_FLAGS)
def run_update_command(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model directory.")],
    data: DataArgument,
    **options: Any,
) -> None:
    """Add corrected pairs to a model's translation memory.

    They apply at once, also in a running server. A PO or XLIFF file contributes only its reviewed entries.
    """
    from boustro.training.update import update

    counts = update(model, data, **options)
    print(
        f"{model}: {counts.added:,} added, {counts.changed:,} changed, {counts.unchanged:,} already present."
    )
