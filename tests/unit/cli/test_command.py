import errno
import logging

import pytest
import typer
from typer.testing import CliRunner

from boustro.cli.command import BoustroCommand
from boustro.errors import BoustroError, format_parameter


def invoke_command(function):
    app = typer.Typer()
    app.command(cls=BoustroCommand)(function)
    return CliRunner().invoke(app, [], catch_exceptions=False)


@pytest.mark.parametrize(
    ("error", "expected_stderr"),
    [
        (BoustroError("Bad input."), "boustro: Bad input.\n"),
        (OSError(errno.ENOSPC, "No space left", "out.txt"), "boustro: out.txt: No space left.\n"),
    ],
)
def test_user_error_is_one_message_with_exit_status_1(error, expected_stderr):
    def raise_error():
        raise error

    result = invoke_command(raise_error)
    assert (result.exit_code, result.stdout, result.stderr) == (1, "", expected_stderr)


def test_parameters_are_flags_only_during_a_command():
    assert invoke_command(lambda: print(format_parameter("top_p"))).stdout == "--top-p\n"
    assert format_parameter("top_p") == "`top_p`"


def test_info_messages_go_to_stderr_once():
    def log_messages():
        logging.getLogger("boustro.example").debug("hidden")
        logging.getLogger("boustro.example").info("shown")

    assert [invoke_command(log_messages).stderr for _ in range(2)] == ["shown\n", "shown\n"]
