"""Time and memory as the input grows tenfold.

python benchmarks/scale.py train DATA WORK
python benchmarks/scale.py translate DATA MODEL

Each synthetic pair concatenates two Hansard pairs, so that there are almost no duplicates.
"""

import os
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

from boustro.data.corpus import Pair, read_corpus


def generate_pairs(data: str, count: int) -> Iterator[Pair]:
    real_pairs = sorted(
        set(
            read_corpus(
                [Path(data, f"hansards_fr_en/train.{side}.gz") for side in ("en", "fr")]
            ).get_usable_pairs()
        )
    )
    rng = random.Random(0)
    for _ in range(count):
        first, second = rng.choices(real_pairs, k=2)
        yield f"{first[0]} {second[0]}", f"{first[1]} {second[1]}"


def start_boustro(*arguments: object, **streams: object) -> subprocess.Popen[str]:
    return subprocess.Popen([sys.executable, "-m", "boustro", *map(str, arguments)], text=True, **streams)


def wait_for_peak_megabytes(process: subprocess.Popen[str]) -> int:
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss >> 10


def benchmark_training(data: str, work: str) -> None:
    for count in (250_000, 2_500_000):
        files = [Path(work, f"{count}.{side}") for side in ("en", "fr")]
        with files[0].open("w") as sources, files[1].open("w") as targets:
            for source, target in generate_pairs(data, count):
                print(source, file=sources)
                print(target, file=targets)
        start = perf_counter()
        process = start_boustro(
            "train",
            *files,
            "--out",
            Path(work, str(count)),
            "--steps",
            200,
            "--overwrite",
            stderr=subprocess.PIPE,
        )
        next(line for line in process.stderr if "%  step" in line)
        seconds = perf_counter() - start
        process.stderr.read()
        print(
            f"{count:,} pairs: {seconds:.0f} s to the first step, "
            f"{wait_for_peak_megabytes(process):,} MB peak.",
            flush=True,
        )


def benchmark_translation(data: str, model: str) -> None:
    for count in (100_000, 1_000_000):
        start = perf_counter()
        counter = subprocess.Popen(["wc", "-l"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process = start_boustro(
            "translate",
            model,
            "--beam",
            1,
            stdin=subprocess.PIPE,
            stdout=counter.stdin,
            stderr=subprocess.DEVNULL,
        )
        with process.stdin:
            for source, _ in generate_pairs(data, count):
                print(" ".join(source.split()[::2][:8]), file=process.stdin)
            # `wait4` would report at least this parent process's peak, which is larger.
            peak = (
                int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) >> 10
            )
        assert process.wait() == 0 and int(counter.communicate()[0]) == count
        print(f"{count:,} lines: {perf_counter() - start:.0f} s, {peak:,} MB peak.", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in ("train", "translate"):
        sys.exit(__doc__)
    {"train": benchmark_training, "translate": benchmark_translation}[sys.argv[1]](*sys.argv[2:])
