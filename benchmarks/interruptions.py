"""Kill a training run repeatedly, and compare its weights with those of an uninterrupted run.

python benchmarks/interruptions.py DATA WORK [KILLS] [SMALL_DISK]

SMALL_DISK is a directory on a separate file system of about 100 MB, which this script fills.
"""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

STEPS = 1000


def start_training(data: Path, out: Path) -> subprocess.Popen[str]:
    files = [data / f"multi30k/train.{language}.gz" for language in ("en", "de")]
    options = f"--steps {STEPS} --width 64 --batch-tokens 800 --dropout 0.1 --direction both".split()
    command = [sys.executable, "-m", "boustro", "train", *files, "--out", out, *options]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def wait_for_weights(process: subprocess.Popen[str], out: Path) -> bytes:
    stderr = process.communicate()[1]
    assert process.returncode == 0, stderr
    return (out / json.loads((out / "boustro.json").read_bytes())["files"]["weights"]).read_bytes()


def kill_repeatedly(data: Path, work: Path, kill_count: int, expected_weights: bytes) -> None:
    """Kill and resume runs. When one finishes, check its weights and start another."""
    rng, kill_phases, run_count = random.Random(0), Counter[str](), 0
    while True:
        out, start_time = work / f"killed-{run_count}", time.monotonic()
        checkpoint, process = out / "unfinished-run/state.safetensors", start_training(data, out)
        had_checkpoint, kill_during_save, delay = checkpoint.exists(), rng.random() < 0.3, rng.uniform(0.5, 7)
        stale = set(out.rglob("*.partial"))
        while process.poll() is None and kill_phases.total() < kill_count:
            staging_files = set(out.rglob("*.partial")) - stale if out.exists() else set()
            if staging_files if kill_during_save else time.monotonic() > start_time + delay:
                process.kill()
                stderr = process.communicate()[1]
                assert not had_checkpoint or "Vocabulary" not in stderr, "the run restarted"
                was_saving = any(path.exists() for path in staging_files)
                kill_phases[
                    "in a save" if was_saving else "training" if "%  step" in stderr else "starting up"
                ] += 1
                break
            time.sleep(0.001)
        else:
            assert wait_for_weights(process, out) == expected_weights
            run_count += 1
            if kill_phases.total() == kill_count:
                print(f"{kill_count} kills {dict(kill_phases)} in {run_count} run(s): same weights.")
                return


def fill_disk(data: Path, out: Path, expected_weights: bytes) -> None:
    process, filler = start_training(data, out), out.with_name("filler")
    while not (out / "unfinished-run/state.safetensors").exists():
        time.sleep(0.01)
    with suppress(OSError), filler.open("wb", buffering=0) as stream:
        for _ in range(1000):
            stream.write(os.urandom(1 << 20))
    print("On a full disk:", process.communicate()[1].splitlines()[-1])
    filler.unlink()
    assert process.returncode == 1 and wait_for_weights(start_training(data, out), out) == expected_weights
    print("The resumed run ended with the expected weights.")


def main(data: str, work: str, kill_count: str = "50", small_disk: str = "") -> None:
    expected_weights = wait_for_weights(
        start_training(Path(data), Path(work, "uninterrupted")), Path(work, "uninterrupted")
    )
    if small_disk:
        fill_disk(Path(data), Path(small_disk, "full"), expected_weights)
    kill_repeatedly(Path(data), Path(work), int(kill_count), expected_weights)


if __name__ == "__main__":
    main(*sys.argv[1:]) if 3 <= len(sys.argv) <= 5 else sys.exit(__doc__)
