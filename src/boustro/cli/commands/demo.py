"""`boustro demo`."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option


def run_demo_command(
    minutes: Annotated[float, Option(help="The training time.")] = 1.5,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The directory to save the model in. By default, none.")
    ] = None,
) -> None:
    """Train an English pronunciation model on CMUdict, and show its scores and sample output."""
    from boustro.cli.score_table import print_score_table
    from boustro.demo import run_demo

    print("Training a pronunciation model on the CMU Pronouncing Dictionary.", file=sys.stderr)
    with tempfile.TemporaryDirectory() as temporary_directory:
        evaluation, samples = run_demo(out or Path(temporary_directory), minutes)
    print(f"\nOn {evaluation.sentences:,} words that were held out from training:\n")
    print_score_table([("demo", evaluation)])
    print()
    for word, output, references in samples:
        verdict = "correct" if output in references else f"dictionary: {references[0]}"
        print(f"{word:<15} {output:<31} {verdict}")
    if out is None:
        print("\nThe model directory was temporary. Pass --out DIR to keep the model.", file=sys.stderr)
