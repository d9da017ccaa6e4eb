"""Processes that share the disk cache of Numba kernels."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

KERNELS = """
from boustro.system.simd import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def quadruple(x):
    return double(double(x))
"""

# The processes wait for each other, so that their cache misses coincide.
PROGRAM = """
import json, pathlib, sys, time
import kernels

rank, process_count, calls = json.loads(sys.argv[1])
pathlib.Path(f"{rank}.ready").touch()
while len(list(pathlib.Path().glob("*.ready"))) < process_count:
    time.sleep(0.01)
print(json.dumps({
    "results": [repr(getattr(kernels, name)(x)) for name, x in calls],
    "compile_count": sum(k.stats.cache_misses.total() for k in (kernels.double, kernels.quadruple)),
    "imports_filelock": "filelock" in sys.modules,
}))
"""


def run_calls(directory, calls, rank=0, process_count=1):
    command = [sys.executable, "-c", PROGRAM, json.dumps([rank, process_count, calls])]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache")}
    return json.loads(subprocess.check_output(command, cwd=directory, env=environment, timeout=100))


def test_concurrent_processes_compile_each_signature_once(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    calls = [("quadruple", 1), ("double", 1), ("quadruple", 1.5), ("double", 1.5)]
    expected = ["4", "2", "6.0", "3.0"]
    with ThreadPoolExecutor() as pool:
        outer_first = pool.submit(run_calls, tmp_path, calls, 0, 2)
        inner_first = pool.submit(run_calls, tmp_path, calls[::-1], 1, 2)
    assert outer_first.result()["results"] == expected
    assert inner_first.result()["results"] == expected[::-1]
    assert outer_first.result()["compile_count"] + inner_first.result()["compile_count"] == len(calls)
    assert run_calls(tmp_path, calls) == {"results": expected, "compile_count": 0, "imports_filelock": False}
