"""Progress output: the default log handler and the progress bar."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

logger = logging.getLogger(__name__)

_LOG_INTERVAL_SECONDS = 30


@contextmanager
def configure_progress_logging(quiet: bool) -> Iterator[None]:
    """Show the package's INFO records during the block, or suppress them if `quiet`.

    They go to stderr, unless the application has configured a handler that shows them.
    """
    package_logger = logging.getLogger("boustro")
    previous_level, previous_propagate = package_logger.level, package_logger.propagate
    handler = _DefaultHandler()
    if quiet:
        package_logger.setLevel(max(logging.WARNING, package_logger.getEffectiveLevel()))
    elif not _has_progress_handler(logging.getLogger("boustro.training")):
        package_logger.setLevel(logging.INFO)
        package_logger.addHandler(handler)
        package_logger.propagate = False  # root handlers ignore the root level, so lines would show twice
    try:
        yield
    finally:
        package_logger.removeHandler(handler)
        package_logger.setLevel(previous_level)
        package_logger.propagate = previous_propagate


def _has_progress_handler(source_logger: logging.Logger) -> bool:
    """Return whether an INFO record of `source_logger` would reach a handler that emits it."""
    current = source_logger if source_logger.isEnabledFor(logging.INFO) else None
    while current:
        for handler in current.handlers:
            if handler.level <= logging.INFO and not isinstance(handler, logging.NullHandler):
                return True
        current = current.parent if current.propagate else None
    return False


class _DefaultHandler(logging.Handler):
    """Writes progress to stderr, and passes warnings and errors on to the root logger's handlers."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            logging.getLogger().callHandlers(record)
        else:
            # The progress bar replaces `sys.stderr`, so the stream is looked up for each record.
            logging.StreamHandler(sys.stderr).emit(record)


class ProgressReporter:
    """Shows the state of the training loop: as a bar on a terminal, and as log lines elsewhere."""

    def __init__(self, quiet: bool) -> None:
        console = Console(stderr=True)
        columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=console, redirect_stdout=False)
        self._task_id = self._bar.add_task("", total=1)
        self._shows_bar = sys.stderr.isatty() and console.is_interactive and not quiet
        self._last_log_time = monotonic()
        self._logged_score_count = -1

    @contextmanager
    def show_bar(self) -> Iterator[None]:
        if self._shows_bar:
            with self._bar:
                yield
        else:
            yield

    def report_step(
        self, progress: float, step: int, loss: float, dev_scores: list[float], remaining_seconds: float
    ) -> None:
        """Update the bar. Without one, log a line for each new dev score and at a fixed interval."""
        dev_score = f"{dev_scores[-1]:.1f}" if dev_scores else "-"
        remaining_time = timedelta(seconds=round(max(0, remaining_seconds)))
        status = f"step {step:,}  loss {loss:.2f}  dev chrF {dev_score}  {remaining_time} left"
        if self._shows_bar:
            self._bar.update(self._task_id, completed=progress, description=status)
        elif (
            len(dev_scores) != self._logged_score_count
            or monotonic() - self._last_log_time > _LOG_INTERVAL_SECONDS
        ):
            self._last_log_time = monotonic()
            self._logged_score_count = len(dev_scores)
            logger.info(f"{progress:4.0%}  {status}")
