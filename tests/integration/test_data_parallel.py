"""Several processes that train one model. The oracle is one process with their batches combined."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import boustro
from support.factories import make_number_pairs
from support.training_runs import (
    build_pausing_command,
    build_train_arguments,
    format_tsv,
    read_manifest,
    train_neural_model,
    wait_until_paused,
)

OPTIONS = {"dropout": 0.0, "threads": 1, "direction": "both", "precision": "float32", "device": "cpu"}


@pytest.fixture
def data(write_file):
    return write_file("pairs.tsv", format_tsv(make_number_pairs(300, seed=0)))


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def read_flat_weights(directory):
    weights = boustro.load(directory).bundle.weights
    return np.concatenate([weights[name].ravel() for name in sorted(weights)])


def read_loss_curve(directory):
    return [point["loss"] for point in read_manifest(directory)["training"]["curve"]]


def test_two_ranks_match_one_process_with_a_doubled_batch(data, tmp_path):
    options = OPTIONS | {"steps": 15}
    command = [
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"),
        *("--master-addr=127.0.0.1", f"--master-port={find_free_port()}"),
        *("-m", "boustro", *build_train_arguments(data, tmp_path / "parallel", batch_tokens=150, **options)),
    ]
    result = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("2 workers with 1 thread(s) each") == 1, result.stderr

    train_neural_model(data, out=tmp_path / "doubled-batch", batch_tokens=300, **options)
    train_neural_model(data, out=tmp_path / "same-batch", batch_tokens=150, **options)
    weights = read_flat_weights(tmp_path / "parallel")
    assert np.abs(weights - read_flat_weights(tmp_path / "doubled-batch")).max() < 1e-3
    assert np.abs(weights - read_flat_weights(tmp_path / "same-batch")).max() > 0.03


def test_killed_rank_stops_the_other_and_the_run_resumes_without_a_shared_disk(data, tmp_path):
    options = OPTIONS | {"steps": 110, "dropout": 0.1, "width": 32}  # includes a periodic weight broadcast
    directory = tmp_path / "model"

    def start_ranks(pause_step=None):
        # Rank 1 behaves as on another machine: it can read neither the data nor rank 0's directory.
        isolation_code = (
            "from boustro.training.neural.distributed import data_parallel\n"
            "data_parallel._PROBE_FILE = 'absent'"
        )
        commands = (
            build_pausing_command(build_train_arguments(data, directory, batch_tokens=32, **options)),
            build_pausing_command(
                build_train_arguments("absent.tsv", "absent", **options), pause_step, isolation_code
            ),
        )
        environment = os.environ | {
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": str(find_free_port()),
            "WORLD_SIZE": "2",
        }
        return [
            subprocess.Popen(
                command,
                env=environment | {"RANK": str(rank)},
                cwd=tmp_path,
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            for rank, command in enumerate(commands)
        ]

    rank_0, rank_1 = start_ranks(pause_step=20)
    wait_until_paused(rank_1)
    rank_1.kill()
    rank_1.communicate()
    _, stderr = rank_0.communicate(timeout=60)
    assert rank_0.returncode == 1
    assert "Restart all workers" in stderr
    assert "Traceback" not in stderr

    rank_0, rank_1 = start_ranks()
    assert "Resuming" in rank_0.communicate(timeout=200)[1]
    assert rank_1.communicate(timeout=60)[1] == ""
    assert (rank_0.returncode, rank_1.returncode) == (0, 0)
    assert not (tmp_path / "absent").exists()

    # Two threads divide a batch, and seed their dropout, as two ranks do.
    train_neural_model(data, out=tmp_path / "expected", batch_tokens=64, **options | {"threads": 2})
    losses = read_loss_curve(directory)
    expected_losses = read_loss_curve(tmp_path / "expected")
    assert losses[:24] == pytest.approx(expected_losses[:24], rel=0.01)
    assert losses == pytest.approx(expected_losses, rel=0.15)
