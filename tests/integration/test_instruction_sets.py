"""The int8 GEMM, compiled in a subprocess for each older instruction set that this CPU can execute."""

import os
import subprocess
import sys

import llvmlite.binding
import pytest

from boustro.backends.cpu.kernels import x86
from support import int8_matmul

FEATURES_BY_INSTRUCTION_SET = {
    "AVX VNNI": ["avx2", "fma", "avxvnni"],
    "AVX2": ["avx2", "fma"],
    None: ["sse2"],
}


@pytest.mark.parametrize("instruction_set", FEATURES_BY_INSTRUCTION_SET, ids=str)
def test_int8_matmul_is_exact_on_older_instruction_sets(instruction_set):
    features = FEATURES_BY_INSTRUCTION_SET[instruction_set]
    if instruction_set == x86.INSTRUCTION_SET:
        pytest.skip("the unit tests cover this CPU's own instruction set")
    if not all(map(llvmlite.binding.get_host_cpu_features().get, features)):
        pytest.skip("this CPU lacks the instruction set")
    # The CPU features are part of Numba's cache key, so the subprocess can share the kernel cache.
    environment = os.environ | {
        "NUMBA_CPU_NAME": "x86-64",
        "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in features),
    }
    output = subprocess.check_output([sys.executable, "-P", int8_matmul.__file__], env=environment, text=True)
    assert output.strip() == str(instruction_set)
