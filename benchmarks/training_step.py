"""Measure training throughput in each precision, and its fraction of the machine's GEMM peak.

python benchmarks/training_step.py DATA [WIDTH]
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median
from timeit import repeat

import torch
from torch.profiler import ProfilerActivity, profile

import boustro
from boustro.backends.pytorch.int8_training import matmul_int8
from boustro.training.neural.hardware import get_activation_dtype

STEPS, ROUND_COUNT, BATCH_TOKENS = 60, 3, 3600


def measure_peak(precision: str) -> float:
    """Return the best operations per second on one core, over sizes and repeats."""
    torch.set_num_threads(1)
    multiply = matmul_int8 if precision == "int8" else torch.mm
    squares = [torch.ones(size, size, dtype=get_activation_dtype(precision)) for size in (256, 512, 1024)]
    return max(
        2 * len(a) ** 3 / min(repeat(lambda a=a: multiply(a, a), number=1, repeat=30)) for a in squares
    )


def main(data: str, width: str = "192") -> None:
    files = [Path(data, f"multi30k/train.{language}.gz") for language in ("en", "de")]
    size_options = {"width": int(width), "encoder_layers": 3, "decoder_layers": 2, "direction": "forward"}
    size_options |= {"model": "transformer", "memory": False}
    options = size_options | {"dropout": 0.1, "batch_tokens": BATCH_TOKENS, "quiet": True, "device": "cpu"}

    def run_training(steps: int, **extra_options: object) -> tuple[str, float]:
        """Train, and return the precision and the tokens per second."""
        with tempfile.TemporaryDirectory() as directory:
            model = boustro.train(files, out=directory, steps=steps, **options, **extra_options)
            rows = map(json.loads, Path(directory, "metrics.jsonl").read_text().splitlines())
            return model.bundle.training_record["precision"], median(row["tokens_per_second"] for row in rows)

    def count_operations(steps: int) -> int:
        """Count matmul operations, including the optimizer's. Only float32 on one thread is profiled."""
        with profile(activities=[ProfilerActivity.CPU], with_flops=True) as profiler:
            run_training(steps, threads=1, precision="float32")
        return sum(event.flops for event in profiler.key_averages() if "mm" in event.key)

    rounds = [
        dict(run_training(STEPS, threads=2, precision=requested) for requested in (None, "float32"))
        for _ in range(ROUND_COUNT)
    ]
    per_token = (count_operations(14) - count_operations(7)) / 7 / BATCH_TOKENS
    for precision in rounds[0]:
        rate, peak_rate = median(rates[precision] for rates in rounds), 2 * measure_peak(precision)
        ratio = median(rates[precision] / rates["float32"] for rates in rounds)
        print(
            f"{precision}: {rate:,.0f} tokens/s on two cores, {ratio:.2f} times float32. "
            f"{rate * per_token / 1e9:.0f} of {peak_rate / 1e9:.0f} billion operations a second: "
            f"{rate * per_token / peak_rate:.0%}."
        )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
