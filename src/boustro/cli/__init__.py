"""The `boustro` command. Each subcommand imports its dependencies when it runs, to keep start-up fast."""

import atexit
import gc
import os
import sys


def main() -> None:
    # NumPy's BLAS is never used here, and its idle threads spin for a while after they start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing Numba or torch creates many objects and no garbage. Collecting during the import, and
    # again at exit, would take longer than translating a page.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        # Inside the try block, because Ctrl-C can arrive during an import.
        from boustro.cli.app import run_app

        run_app()
    except KeyboardInterrupt:
        sys.exit(130)  # Typer's exit status for Ctrl-C during a command
