"""Compare this checkout with another one: trained weights, translations, throughput and start-up time.

    python benchmarks/against_release.py DATA WORK CHECKOUT [outputs|speed]

CHECKOUT is another clone of the repository, which runs in this Python environment. `outputs` trains each kind
of model on Multi30k with both, and compares the model files and the translations of test_2016_flickr. It
exits with status 1 if any differ. `speed` times both, alternating, on the models in WORK. The default is
to run both parts.
"""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter

from tabulate import tabulate

NEURAL = "--steps 150 --width 64 --seed 1"
TRAIN_FLAGS = {
    "both": f"{NEURAL} --direction both --dropout 0.1",
    "middle-copy": f"{NEURAL} --direction middle --copy",
    "synchronous": f"{NEURAL} --streams synchronous",
    "gru": f"{NEURAL} --model gru --attention --regime scheduled-sampling",
    "lstm": f"{NEURAL} --model lstm --direction backward --precision float32",
    "t5": "--steps 2 --from google-t5/t5-small --prefix translate: --batch-tokens 500",
    "phrase": "--model phrase",
    "rules": "--model rules",
}
# Many short alternating rounds, because the speed of a shared machine changes within seconds.
ROUND_COUNT = 20

# Times one request per line of standard input, with the models and kernels already loaded.
TIMING_PROGRAM = """
import functools, json, sys, time, boustro
load_model, lines = functools.cache(boustro.load), open(sys.argv[1], encoding="utf-8").read().splitlines()
for request in sys.stdin:
    directory, options, one_at_a_time = json.loads(request)
    model, start = load_model(directory), time.perf_counter()
    for batch in lines[:30] if one_at_a_time else [lines[:150]]:
        model.candidates(batch, 1, **options)
    print(time.perf_counter() - start, flush=True)
"""
TIMED_SEARCHES = {
    "both directions": ("both", {}, False),
    "forward, beam 4": ("both", {"direction": "forward"}, False),
    "forward, greedy": ("both", {"direction": "forward", "beam": 1}, False),
    "forward, one line at a time": ("both", {"direction": "forward"}, True),
    "lstm": ("lstm", {}, False),
    "phrase": ("phrase", {}, False),
    "rules": ("rules", {}, False),
}


def build_environment(checkout: Path) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": str(checkout / "src")}


def run_python(checkout: Path, *arguments: object, stdin: bytes = b"") -> bytes:
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, env=build_environment(checkout), input=stdin, capture_output=True)
    if result.returncode:
        sys.exit(result.stderr.decode())
    return result.stdout


def train_model(checkout: Path, corpus: Path, model: Path, flags: str) -> None:
    shutil.rmtree(model, ignore_errors=True)
    data = corpus / "train.en.gz", corpus / "train.de.gz"
    if (checkout / "src/boustro/memory").is_dir():  # select what the first release trains by default
        flags = f"--no-memory {flags}" if "--from" in flags else f"--no-memory --model transformer {flags}"
    run_python(checkout, "-m", "boustro", "train", *data, "--out", model, "--threads", 2, *flags.split())


def read_model_files(model: Path) -> dict[str, bytes]:
    """Read all files except the two that record timings."""
    paths = (path for path in model.iterdir() if path.name not in ("boustro.json", "metrics.jsonl"))
    return {path.name: path.read_bytes() for path in paths}


def compare_outputs(checkouts: dict[str, Path], corpus: Path, work: Path) -> bool:
    """The other checkout's models are kept in `work`, and reused by later runs."""
    rows = []
    for kind, flags in TRAIN_FLAGS.items():
        files, outputs = [], []
        for name, checkout in checkouts.items():
            model = work / name / kind
            if name == "this" or not (model / "boustro.json").exists():
                train_model(checkout, corpus, model, flags)
            files.append(read_model_files(model))
            arguments = "translate", model, corpus / "test_2016_flickr.en", "--format", "jsonl"
            outputs.append(run_python(checkout, "-m", "boustro", *arguments).splitlines())
        identical_count = sum(line == other_line for line, other_line in zip(*outputs, strict=True))
        rows.append([kind, files[0] == files[1], identical_count, len(outputs[0])])
        print(*rows[-1], file=sys.stderr)
    print(tabulate(rows, ["model", "identical files", "identical lines", "lines"]))
    return all(same_files and identical == total for _, same_files, identical, total in rows)


def time_search(worker: subprocess.Popen[str], request: list[object]) -> float:
    print(json.dumps(request), file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def time_command(checkout: Path, *arguments: object) -> float:
    start = perf_counter()
    run_python(checkout, "-m", "boustro", *arguments, stdin=b"A dog runs.\n")
    return perf_counter() - start


def print_time_ratio(task: str, timers: list[Callable[[], float]]) -> None:
    """Alternate the timers of this checkout and the other one, after a warm-up round."""
    times, other_times = [], []
    for index in range(ROUND_COUNT + 1):
        sides = list(zip(timers, (times, other_times), strict=True))
        for timer, results in sides if index % 2 else reversed(sides):
            results.append(timer())
    ratios = [time / other_time for time, other_time in zip(times[1:], other_times[1:], strict=True)]
    low, middle, high = quantiles(ratios)
    print(f"{task}: {median(times):.3f} s, ratio {middle:.3f} (quartiles {low:.3f}, {high:.3f})", flush=True)


def compare_speed(checkouts: dict[str, Path], corpus: Path, work: Path) -> None:
    """Print this checkout's time as a ratio of the other's, for each search and for start-up."""
    with ExitStack() as stack:
        command = [sys.executable, "-c", TIMING_PROGRAM, corpus / "test_2016_flickr.en"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers = [
            stack.enter_context(subprocess.Popen(command, env=build_environment(checkout), **pipes))
            for checkout in checkouts.values()
        ]
        for task, (kind, *settings) in TIMED_SEARCHES.items():
            request = [str(work / "other" / kind), *settings]
            print_time_ratio(task, [partial(time_search, worker, request) for worker in workers])
    for task, arguments in {
        "start-up, --help": ["--help"],
        "start-up, translate one line": ["translate", work / "other" / "both"],
    }.items():
        print_time_ratio(task, [partial(time_command, path, *arguments) for path in checkouts.values()])


def main(data: str, work: str, other_checkout: str, part: str | None = None) -> None:
    checkouts = {"this": Path(__file__).resolve().parents[1], "other": Path(other_checkout).resolve()}
    arguments = checkouts, Path(data, "multi30k"), Path(work)
    if part != "speed" and not compare_outputs(*arguments):
        sys.exit(1)
    if part != "outputs":
        compare_speed(*arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
