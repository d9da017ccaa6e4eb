"""Device and precision selection: the CPU engine, or PyTorch on a GPU."""

import ctypes
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from boustro.arrays import FloatArray
from boustro.backends.cpu.ops import CpuOps
from boustro.backends.devices import DEVICES, PRECISIONS
from boustro.backends.interface import Ops
from boustro.errors import BoustroError, format_parameter, require_choice
from boustro.system.parallel import map_in_batches

_GPU_BATCH_COST_FACTOR = 24  # relative to the batch of one CPU core
_MAX_GPU_THREADS = 2  # one batch's search runs on the host while the GPU works on the other batch


@dataclass(frozen=True)
class ComputeBackend:
    """A resolved device and precision. `create_ops` takes a model's weights by name."""

    create_ops: Callable[[Mapping[str, FloatArray]], Ops]
    on_gpu: bool


@cache
def _has_gpu() -> bool:
    """Query the CUDA driver before PyTorch, which takes seconds to import."""
    try:
        if ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0):
            return False
    except OSError:
        return False
    from boustro.backends.pytorch import cuda

    return cuda.is_available()


def resolve_device(device: str) -> str:
    """Return "cpu" or "cuda" for one of `DEVICES`."""
    require_choice(format_parameter("device"), device, DEVICES)
    if device == "cuda" and not _has_gpu():
        raise BoustroError(
            "There is no GPU that PyTorch can use. Install its CUDA build and the NVIDIA driver, "
            f"or omit {format_parameter('device')}."
        )
    return "cuda" if device != "cpu" and _has_gpu() else "cpu"


def create_backend(device: str, precision: str | None) -> ComputeBackend:
    """Select the inference backend. If `precision` is `None`, use the fastest one of the device."""
    require_choice(format_parameter("precision"), precision, PRECISIONS)
    if precision == "int8" and device == "cuda":
        raise BoustroError(
            f"int8 requires the CPU. Omit {format_parameter('precision')} or {format_parameter('device')}."
        )
    if precision != "int8" and resolve_device(device) == "cuda":
        from boustro.backends.pytorch import cuda

        precision = precision or ("bfloat16" if cuda.has_bfloat16() else "float32")
        return ComputeBackend(partial(cuda.CudaOps.from_weights, precision=precision), on_gpu=True)
    if precision == "bfloat16":
        raise BoustroError(
            f"bfloat16 requires a GPU. On a CPU, set {format_parameter('precision')} to int8 or float32."
        )
    return ComputeBackend(partial(CpuOps, precision=precision or "int8"), on_gpu=False)


def map_in_gpu_batches[Item, Result](
    run_batch: Callable[[list[Item]], Sequence[Result]],
    items: Sequence[Item],
    costs: Sequence[int],
    max_cost_per_core: int,
    thread_count: int,
) -> list[Result]:
    """Apply `map_in_batches` with batches sized for a GPU. A batch that runs out of memory is split."""
    from boustro.backends.pytorch import cuda

    max_cost = _GPU_BATCH_COST_FACTOR * max_cost_per_core
    thread_count = min(thread_count, _MAX_GPU_THREADS) if sum(costs) > max_cost else 1
    return map_in_batches(partial(cuda.run_with_splitting, run_batch), items, costs, max_cost, thread_count)
