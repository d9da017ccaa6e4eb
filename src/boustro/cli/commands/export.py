"""`boustro export`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from boustro.cli.options import ModelArgument
from boustro.errors import require_choice
from boustro.model_io.registry import EXPORT_FORMATS, export_model


def run_export_command(
    model: ModelArgument,
    to: Annotated[
        str,
        Option(
            metavar="|".join(EXPORT_FORMATS),
            help="The export format: ctranslate2 for a Transformer, or moses for a phrase model.",
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The output directory, which must be new or empty.")],
) -> None:
    """Export a model to another engine's format."""
    from boustro.model_io.hybrid import HybridBundle
    from boustro.model_io.resolve import load_bundle

    require_choice("--to", to, EXPORT_FORMATS)  # before a checkpoint is downloaded and converted
    bundle = load_bundle(model)
    if isinstance(bundle, HybridBundle) and to == "moses":
        bundle = bundle.phrase
    summary = export_model(bundle, to, out)
    print(f"Wrote {out}, with {summary}.", file=sys.stderr)
    if isinstance(bundle, HybridBundle):
        print(f"This is the Transformer alone, but {model} uses its {bundle.system} system.", file=sys.stderr)
