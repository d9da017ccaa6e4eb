"""Behavior of the command line that needs a real process: terminals, pipes, signals and imports."""

import os
import pty
import re
import resource
import signal
import subprocess
import sys

import pytest

from support.examples import RULES_MODEL

COMMAND = [sys.executable, "-m", "boustro"]


def test_training_shows_a_progress_bar_on_a_terminal(write_file, tmp_path):
    path = write_file("p.tsv", "one\teins\ntwo\tzwei\n")
    controller_fd, terminal_fd = pty.openpty()
    command = [
        *COMMAND,
        "train",
        path,
        "--out",
        tmp_path / "m",
        "--steps",
        "3",
        "--width",
        "64",
        "--model",
        "transformer",
    ]
    with subprocess.Popen(command, stderr=terminal_fd, env=os.environ | {"TERM": "xterm", "COLUMNS": "100"}):
        os.close(terminal_fd)  # so that reading fails, instead of blocking, if the process exits early
        output = b""
        while b"Saved" not in output:
            block = os.read(controller_fd, 4096)
            assert block, output
            output += block
    os.close(controller_fd)
    assert re.search(r"━.*100%.*loss.*dev chrF.*left", output.decode())


def test_output_to_dev_stdout_appends_to_a_redirected_log(write_file):
    log_path = write_file("log", "earlier\n")
    with log_path.open("ab") as stream:
        command = [*COMMAND, "translate", RULES_MODEL, "-o", "/dev/stdout"]
        subprocess.run(command, input=b"The dog.", stdout=stream, check=True)
    assert log_path.read_text() == "earlier\nEl perro.\n"


def test_each_line_is_flushed_and_a_closed_pipe_is_silent(numbers_directory):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "translate", numbers_directory], bufsize=0, **pipes) as process:
        for source, target in [(b"One.\n", b"Eins.\n"), (b"Two.\n", b"Zwei.\n")]:
            process.stdin.write(source)
            assert process.stdout.readline() == target
        process.stdout.close()
        process.stdin.write(b"Six.\n")
        process.stdin.close()
        assert process.stderr.read() == b""


def test_translation_needs_no_torch_pydantic_recompilation_or_telemetry(numbers_model, numbers_directory):
    for precision in ("int8", "float32"):  # fills the kernel cache
        numbers_model.translate("One two three four.", precision=precision)
    program = f"""
import os, sys, boustro, boustro.cli.app
from numba.core import event
with event.install_recorder("numba:compile") as compilations:
    for precision in ("int8", "float32"):
        boustro.load({str(numbers_directory)!r}, precision=precision).translate("One two three four.")
heavy_modules = sorted({{"torch", "pydantic"}} & sys.modules.keys())
print(heavy_modules, len(compilations.buffer), os.environ["ORT_DISABLE_TELEMETRY"])
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "[] 0 1\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs unnamed temporary files")
def test_sigkill_leaves_no_input_or_output_behind(write_file, tmp_path):
    output_path = write_file("out.html", "existing")
    command = [*COMMAND, "translate", RULES_MODEL, "--input-format", "html", "-o", output_path]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        process.stdin.write(b"<p>A secret.</p>" * 50_000)  # exceeds the pipe buffer, so the copy has begun
        process.stdin.flush()
        process.kill()
    assert list(tmp_path.iterdir()) == [output_path]
    assert output_path.read_text() == "existing"


def test_sigterm_removes_a_named_temporary_file(write_file):
    program = """
import pathlib, signal, sys
from boustro.system.temporary_files import remove_on_exit
with remove_on_exit(pathlib.Path(sys.argv[1])):
    signal.raise_signal(signal.SIGTERM)
"""
    path = write_file("staging", "A secret.")
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -signal.SIGTERM
    assert not path.exists()


@pytest.mark.parametrize(
    ("arguments", "is_unbuffered", "label"),
    [
        (["translate", RULES_MODEL], True, "<stdout>"),
        (["translate", RULES_MODEL, "-o", "out.gz"], False, "out.gz"),
        (["inspect", "pairs.tsv"], False, "<stdout>"),
    ],
)
def test_short_write_is_one_error(write_file, tmp_path, arguments, is_unbuffered, label):
    write_file("pairs.tsv", "one\teins\ntwo\tzwei\n")
    with (tmp_path / "stdout").open("wb") as stream:
        result = subprocess.run(
            [*COMMAND, *arguments],
            input=b"The dog.\n" * 20,
            stdout=stream,
            stderr=subprocess.PIPE,
            cwd=tmp_path,
            env=os.environ
            | {"PYTHONUNBUFFERED": "1" if is_unbuffered else "", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20)),  # like a disk that fills
        )
    assert (result.returncode, result.stderr.decode()) == (1, f"boustro: {label}: File too large.\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["pairs.tsv", "stdout"]


def test_sigint_during_imports_exits_without_a_traceback():
    program = """
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt_import(event, details):
    if event == "import" and details[0] == "typer":
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt_import)
runpy.run_module("boustro")
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True)
    assert (result.returncode, result.stderr) == (130, b"")
