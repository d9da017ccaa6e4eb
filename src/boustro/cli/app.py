"""The Typer application and its subcommands."""

import errno
import sys
from typing import Annotated

import typer

from boustro.cli.command import BoustroCommand
from boustro.cli.commands import (
    align,
    demo,
    distill,
    evaluate,
    export,
    inspect,
    score,
    serve,
    train,
    translate,
    update,
)
from boustro.cli.flags import Command
from boustro.cli.standard_output import configure_standard_output
from boustro.errors import describe_os_error

_COMMANDS: dict[str, Command] = {
    "demo": demo.run_demo_command,
    "inspect": inspect.run_inspect_command,
    "train": train.run_train_command,
    "distill": distill.run_distill_command,
    "update": update.run_update_command,
    "translate": translate.run_translate_command,
    "score": score.run_score_command,
    "evaluate": evaluate.run_evaluate_command,
    "align": align.run_align_command,
    "serve": serve.run_serve_command,
    "export": export.run_export_command,
}

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for name, command in _COMMANDS.items():
    app.command(name, cls=BoustroCommand)(command)


def run_app() -> None:
    """Run the command line, and exit with status 1 if any of its output could not be written."""
    configure_standard_output()
    try:
        try:
            app(prog_name="boustro")
        finally:
            sys.stdout.flush()
    except OSError as error:
        # A reader that closes the pipe, as `head` does, needs no message.
        sys.exit(1 if error.errno == errno.EPIPE else f"boustro: {describe_os_error(error)}.")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"boustro {version('boustro')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train a sequence-to-sequence model on a CPU in minutes, and decode it from both ends."""
