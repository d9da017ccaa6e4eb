"""The training hardware: precision selection, a speed benchmark, and the pool of worker threads."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from time import perf_counter

import torch

from boustro.backends.cpu.kernels import x86
from boustro.backends.pytorch.cuda import has_bfloat16
from boustro.backends.pytorch.int8_training import matmul_int8
from boustro.backends.selection import resolve_device
from boustro.errors import BoustroError, format_parameter
from boustro.system.resources import retain_freed_memory
from boustro.training.config import TrainingOptions
from boustro.training.neural.distributed.process_group import ProcessGroup

# More worker threads would contend for the GIL, so additional cores go to intra-op parallelism.
_MAX_WORKER_COUNT = 4
_BENCHMARK_REPEAT_COUNT = 20


@dataclass(frozen=True)
class TrainingHardware:
    """The hardware of all ranks. `thread_count` is per rank."""

    precision: str
    matmul_flops: float  # per second, for all ranks at the speed of the slowest
    device: str = "cpu"
    thread_count: int = 1
    world_size: int = 1

    @property
    def worker_count(self) -> int:
        """The number of threads that each run a forward and backward pass on a micro-batch."""
        return _count_workers(self.device, self.thread_count)

    def __str__(self) -> str:
        per_rank = f"{self.thread_count} thread(s)" if self.device == "cpu" else torch.cuda.get_device_name()
        return per_rank if self.world_size == 1 else f"{self.world_size} workers with {per_rank} each"


def measure_hardware(
    options: TrainingOptions, thread_count: int, process_group: ProcessGroup
) -> TrainingHardware:
    """Select the device and the precision, and benchmark them. Every rank must call this."""
    device = resolve_device(options.device)
    precision = _choose_precision(options, device, thread_count, process_group)
    with open_worker_pool(device, thread_count):
        rank_flops = _count_workers(device, thread_count) * _measure_matmul_flops(precision, device)
    total_flops = process_group.size * process_group.all_reduce_min(rank_flops)
    return TrainingHardware(precision, total_flops, device, thread_count, process_group.size)


def can_train_in_int8(device: str) -> bool:
    return device == "cpu" and x86.INSTRUCTION_SET is not None


def get_activation_dtype(precision: str) -> torch.dtype:
    """Return the dtype of the activations. int8 is used only inside a matmul."""
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


@contextmanager
def open_worker_pool(device: str, thread_count: int) -> Iterator[Executor | None]:
    """Divide `thread_count` among the workers for the block. Yield their pool, or `None` for one worker."""
    worker_count = _count_workers(device, thread_count)
    threads_per_worker = thread_count // worker_count if device == "cpu" else 1
    previous_thread_count = torch.get_num_threads()
    torch.set_num_threads(threads_per_worker)
    try:
        with (
            retain_freed_memory(),
            ThreadPoolExecutor(
                worker_count, initializer=torch.set_num_threads, initargs=(threads_per_worker,)
            ) as pool,
        ):
            yield pool if worker_count > 1 else None
    finally:
        torch.set_num_threads(previous_thread_count)


def _choose_precision(
    options: TrainingOptions, device: str, thread_count: int, process_group: ProcessGroup
) -> str:
    """Return the requested precision, or the fastest that all ranks support."""
    all_have_bfloat16 = process_group.all_reduce_min(
        has_bfloat16() if device == "cuda" else _has_cpu_bfloat16()
    )
    if options.precision == "int8" and not process_group.all_reduce_min(can_train_in_int8(device)):
        raise BoustroError(
            f"Training in int8 requires {format_parameter('device', 'cpu')} with AVX2. "
            f"Omit {format_parameter('precision')}."
        )
    # An int8 matmul is single-threaded, so it loses once a worker has two threads. A pretrained model may
    # have outlier features, which quantize badly.
    all_prefer_int8 = process_group.all_reduce_min(
        can_train_in_int8(device) and thread_count < 2 * _MAX_WORKER_COUNT and not options.from_model
    )
    if options.precision:
        return options.precision
    if all_have_bfloat16:
        return "bfloat16"
    return "int8" if all_prefer_int8 else "float32"


def _count_workers(device: str, thread_count: int) -> int:
    return min(thread_count, _MAX_WORKER_COUNT) if device == "cpu" else 1


def _has_cpu_bfloat16() -> bool:
    capabilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def _measure_matmul_flops(precision: str, device: str) -> float:
    """Return one worker's FLOP/s in a matmul of typical size. The minimum time varies least between runs."""
    row_count, inner_size, column_count = (512, 192, 512) if device == "cpu" else (16384, 512, 1536)
    dtype = get_activation_dtype(precision)
    left = torch.ones((row_count, inner_size), dtype=dtype, device=device)
    right = torch.ones((inner_size, column_count), dtype=dtype, device=device)
    matmul = matmul_int8 if precision == "int8" else torch.mm
    min_seconds = inf
    for _ in range(_BENCHMARK_REPEAT_COUNT):
        start_time = perf_counter()
        matmul(left, right)[0, 0].item()  # `item` synchronizes with a GPU
        min_seconds = min(min_seconds, perf_counter() - start_time)
    return 2 * row_count * inner_size * column_count / min_seconds
