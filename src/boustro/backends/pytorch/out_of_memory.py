"""Recovery from GPU out-of-memory errors, for inference and training."""

from collections.abc import Callable

import torch

from boustro.errors import BoustroError, format_parameter


def retry_on_oom[Result](run: Callable[[], Result], retry: Callable[[], Result] | None) -> Result:
    """Return `run()`, or `retry()` if that runs out of memory.

    `retry` does the same work in smaller batches. Pass `None` if the batch cannot be split further: running
    out of memory then raises `BoustroError`.
    """
    try:
        return run()
    except torch.OutOfMemoryError:
        if retry is None:
            raise create_oom_error() from None
    # Inside the handler, the traceback would keep the tensors of the failed attempt alive.
    return retry()


def create_oom_error() -> BoustroError:
    return BoustroError(
        "The GPU has too little free memory for this model. "
        f"Free GPU memory, or pass {format_parameter('device', 'cpu')}."
    )
