"""The Numba kernels of the CPU engine, and their backward passes for training."""
