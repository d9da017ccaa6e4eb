"""What every subcommand shares while it runs: error reporting, flag names in messages, and logging."""

import errno
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand

from boustro.cli.flags import format_flag
from boustro.errors import BoustroError, ParameterFormatter, describe_os_error, use_parameter_formatter


class BoustroCommand(TyperCommand):
    """A subcommand that reports a user's mistake as one message on stderr, with exit status 1."""

    def invoke(self, ctx: Any) -> Any:
        try:
            with use_parameter_formatter(self._create_parameter_formatter()), _log_to_stderr():
                return super().invoke(ctx)
        except BoustroError as error:
            message = str(error)
        except OSError as error:
            if error.errno == errno.EPIPE:  # Typer exits silently when the reader closes the pipe
                raise
            message = f"{describe_os_error(error)}."
        print(f"boustro: {message}", file=sys.stderr)
        raise typer.Exit(1)

    def _create_parameter_formatter(self) -> ParameterFormatter:
        """Return a formatter that spells a positional argument by its metavar, and any other as a flag."""
        metavar_by_name = {
            parameter.name: parameter.metavar.removesuffix("...")
            for parameter in self.params
            if isinstance(parameter, TyperArgument) and parameter.metavar
        }

        def format_argument(name: str, value: object) -> str:
            if value is None and name in metavar_by_name:
                return metavar_by_name[name]
            return format_flag(name, value)

        return format_argument


class _StderrHandler(logging.Handler):
    """Writes to the current `sys.stderr`, which a progress bar replaces while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    """Print the library's messages of level INFO and above, without a prefix."""
    logger, handler = logging.getLogger("boustro"), _StderrHandler()
    previous_level, previous_propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # a dependency may have given the root logger a handler
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
        logger.propagate = previous_propagate
