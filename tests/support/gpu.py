"""The device for tests of the CUDA backend, which use the CPU if there is no GPU."""

import pytest
import torch

HAS_GPU = torch.cuda.is_available()
# Training compares the device name with "cpu", so "cpu:0" takes the GPU code path on the CPU.
DEVICE = "cuda" if HAS_GPU else "cpu:0"

requires_gpu = pytest.mark.skipif(not HAS_GPU, reason="requires a GPU and `make test-gpu`")
requires_no_gpu = pytest.mark.skipif(HAS_GPU, reason="requires a machine without a GPU")
