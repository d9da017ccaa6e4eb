"""Fixtures and process settings that all tests share."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

if "PYTEST_XDIST_WORKER" in os.environ:
    # Each worker has one core. An OpenMP pool would spin while it waits for the other worker's core.
    os.environ["OMP_NUM_THREADS"] = "1"

# Most tests expect the CPU engine's exact results. `make test-gpu` runs the CUDA tests.
if not os.environ.get("BOUSTRO_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""

import boustro
from support.factories import make_number_pairs
from support.training_runs import train_neural_model

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")


def pytest_configure():
    """Reset the signals that `nohup` and `&` ignore. Tests and their subprocesses would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name in ("SIGHUP", "SIGQUIT", "SIGTERM"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def isolate_checkpoint_cache(tmp_path_factory):
    """Keep converted checkpoints out of the developer's Hugging Face cache."""
    import huggingface_hub.constants

    huggingface_hub.constants.HF_ASSETS_CACHE = str(tmp_path_factory.mktemp("converted"))
    os.environ["HF_ASSETS_CACHE"] = huggingface_hub.constants.HF_ASSETS_CACHE


@pytest.fixture(scope="session")
def shared_data():
    directory = Path(__file__).parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the real corpora in ../shared/data are absent")
    return directory


@pytest.fixture(scope="session")
def build_once(tmp_path_factory):
    """Return `build(name, create)`, which calls `create(path)` once per test run, across all workers."""
    root = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = root.parent

    def build(name, create):
        path, marker = root / name, root / f"{name}.complete"
        with FileLock(root / f"{name}.lock"):
            if not marker.exists():
                create(path)
                marker.touch()
        return path

    return build


@pytest.fixture(scope="session")
def numbers_directory(build_once):
    """A bidirectional Transformer that translates English number words into German. Do not modify it."""

    def train_model(path):
        pairs = make_number_pairs(3000, seed=0)
        train_neural_model(pairs, out=path, steps=700, width=64, threads=2, quiet=True, clean=False)

    return build_once("numbers", train_model)


@pytest.fixture(scope="session")
def numbers_model(numbers_directory):
    return boustro.load(numbers_directory)


@pytest.fixture(scope="module")  # the thread can run no other event loop while Playwright is open
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def clock(monkeypatch):
    """Replace `monotonic` in neural training. The time is `clock[0]`, which only the test advances."""
    now = [100.0]
    for module in (
        "api",
        "neural.run_config",
        "neural.loop",
        "neural.callbacks",
        "neural.validation",
        "phrase_stage",
    ):
        monkeypatch.setattr(f"boustro.training.{module}.monotonic", lambda: now[0])
    return now


@pytest.fixture
def write_file(tmp_path):
    """Return `write(name, content)`, which creates a file in `tmp_path` and returns its path."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def check_cli_result(result, expect_success):
    assert "Traceback" not in result.stderr
    assert (result.returncode == 0) == expect_success, result.stderr
    return result


@pytest.fixture
def run_cli(tmp_path, monkeypatch):
    """Run a command in this process, in `tmp_path`. The exit status must match `expect_success`."""
    from typer.testing import CliRunner

    from boustro.cli.app import app

    def run_command(*args, stdin="", expect_success=True):
        monkeypatch.chdir(tmp_path)
        result = CliRunner().invoke(
            app, list(map(str, args)), stdin, catch_exceptions=False, prog_name="boustro"
        )
        return check_cli_result(
            subprocess.CompletedProcess(args, result.exit_code, result.stdout, result.stderr), expect_success
        )

    return run_command


@pytest.fixture
def run_cli_process(tmp_path):
    """Like `run_cli`, in a subprocess: for tests of signals, file descriptors, imports and start-up."""

    def run_command(*args, stdin="", expect_success=True):
        command = [sys.executable, "-m", "boustro", *map(str, args)]
        result = subprocess.run(command, input=stdin.encode(), capture_output=True, cwd=tmp_path, timeout=300)
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        return check_cli_result(result, expect_success)

    return run_command
