"""Helpers for tests of training runs, in this process and in subprocesses."""

import errno
import itertools
import json
import signal
import sys

import boustro

PAUSE_MESSAGE = "paused by the test"

# Checkpoints start with the first step. Before the update at `pause_step`, the process waits for its stdin
# to close, so that a test can signal it at a known step.
_PROGRAM = """
import sys
from boustro.cli import main
from boustro.training.neural import callbacks
from boustro.training.neural.train_step import TrainStep

def update_weights(self, batch, step, *args, original=TrainStep.update_weights):
    if step == {pause_step}:
        print({pause_message!r}, file=sys.stderr, flush=True)
        sys.stdin.read()
    return original(self, batch, step, *args)

callbacks._MIN_CHECKPOINT_INTERVAL_SECONDS = 0
TrainStep.update_weights = update_weights
{setup_code}
main()
"""


def format_tsv(pairs):
    return "".join(f"{source}\t{target}\n" for source, target in pairs)


def train_neural_model(*args, model="transformer", memory=False, **options):
    """Train a neural model alone, so that no phrase model and no memory contributes to its output."""
    return boustro.train(*args, model=model, memory=memory, **options)


def build_train_arguments(data, output_directory, **options):
    """Return the command-line equivalent of `train_neural_model`."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    return ["train", data, "--out", output_directory, "--model=transformer", "--no-memory", *flags]


def build_pausing_command(arguments, pause_step=None, setup_code=""):
    """Return a command line that runs the CLI with `arguments`, and pauses at `pause_step`."""
    program = _PROGRAM.format(pause_step=pause_step, pause_message=PAUSE_MESSAGE, setup_code=setup_code)
    return [sys.executable, "-c", program, *arguments]


def wait_until_paused(process):
    """Return the stderr of `process` up to its pause."""
    output = ""
    for line in process.stderr:
        if PAUSE_MESSAGE in line:
            return output
        output += line
    raise AssertionError(f"The process ended before its pause:\n{output}")


def read_manifest(model_directory):
    return json.loads((model_directory / "boustro.json").read_bytes())


def read_metrics(model_directory):
    return [json.loads(line) for line in (model_directory / "metrics.jsonl").read_text().splitlines()]


def read_all_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def fail_fsync_after(monkeypatch, successful_call_count):
    """Simulate a disk that is full after `successful_call_count` files have been written."""
    call_numbers = itertools.count(1)

    def fsync(_descriptor):
        if next(call_numbers) > successful_call_count:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", fsync)


def simulate_slow_steps(monkeypatch, clock):
    """Replace each update by 0.1 s on the `clock` fixture. Return the list of learning-rate scales."""
    lr_scales = []

    def update_weights(self, batch, step, lr_scale, progress):
        clock[0] += 0.1
        lr_scales.append(lr_scale)
        return 1.0

    monkeypatch.setattr("boustro.training.neural.train_step.TrainStep.update_weights", update_weights)
    return lr_scales


def interrupt_after_steps(monkeypatch, *steps):
    """Raise SIGINT after each of `steps`. The loop notices it one step later."""
    from boustro.training.neural import callbacks  # imports torch

    on_step_end = callbacks.TrainingCallback.on_step_end

    def end_step_and_interrupt(self):
        on_step_end(self)
        if self._state.step in steps:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(callbacks.TrainingCallback, "on_step_end", end_step_and_interrupt)
