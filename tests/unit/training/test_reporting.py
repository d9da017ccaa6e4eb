import io
import logging

import pytest

from boustro.training.reporting import configure_progress_logging

LOGGER = logging.getLogger("boustro.training.example")


@pytest.fixture
def application_log(monkeypatch):
    """Configure logging as `logging.basicConfig` does, and return the stream of its handler."""
    stream = io.StringIO()
    root_logger, package_logger = logging.getLogger(), logging.getLogger("boustro")
    handler = logging.StreamHandler(stream)
    root_logger.addHandler(handler)
    monkeypatch.setattr(package_logger, "handlers", [])
    monkeypatch.setattr(package_logger, "propagate", True)
    yield stream
    root_logger.removeHandler(handler)


def log_progress_and_warning(quiet):
    with configure_progress_logging(quiet):
        LOGGER.info("progress")
        LOGGER.warning("warning")


def test_progress_goes_to_stderr_only_during_the_call(application_log, capsys):
    log_progress_and_warning(quiet=False)
    LOGGER.info("after the call")
    assert (capsys.readouterr().err, application_log.getvalue()) == ("progress\n", "warning\n")
    assert logging.getLogger("boustro").handlers == []
    assert logging.getLogger("boustro").propagate


def test_application_handler_that_shows_progress_is_the_only_output(application_log, capsys, caplog):
    caplog.set_level(logging.INFO)
    log_progress_and_warning(quiet=False)
    assert (capsys.readouterr().err, application_log.getvalue()) == ("", "progress\nwarning\n")


@pytest.mark.parametrize("application_level", [logging.INFO, logging.WARNING])
def test_quiet_suppresses_progress_but_not_warnings(application_log, capsys, caplog, application_level):
    caplog.set_level(application_level)
    log_progress_and_warning(quiet=True)
    assert (capsys.readouterr().err, application_log.getvalue()) == ("", "warning\n")
    assert LOGGER.getEffectiveLevel() == application_level
