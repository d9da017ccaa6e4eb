"""Batching by cost, and running the batches on a thread pool."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar
from math import ceil
from threading import Event

# Below this cost, a second thread loses more to GIL contention than it gains.
_MIN_BATCH_COST = 1000
_cancel_event: ContextVar[Event | None] = ContextVar("cancel_event", default=None)


def run_cancellable[T](cancel_event: Event, function: Callable[[], T]) -> T:
    """Call `function`. Once `cancel_event` is set, `map_in_batches` raises `CancelledError` inside it."""
    token = _cancel_event.set(cancel_event)
    try:
        return function()
    finally:
        _cancel_event.reset(token)


def map_in_batches[Item, Result](
    run: Callable[[list[Item]], Sequence[Result]],
    items: Sequence[Item],
    costs: Sequence[int],
    budget: int,
    threads: int,
) -> list[Result]:
    """Apply `run` to batches of similar-cost items, up to about `budget` each. Results are in input order."""
    total_cost = sum(costs)
    round_count = max(1, ceil(total_cost / (budget * threads)))
    batch_cost = max(
        _MIN_BATCH_COST, total_cost / (round_count * threads)
    )  # equal, so that threads finish together
    indices_by_batch: dict[int, list[int]] = {}
    cumulative_cost = 0
    for index in sorted(range(len(items)), key=lambda i: -costs[i]):
        indices_by_batch.setdefault(int(cumulative_cost / batch_cost), []).append(index)
        cumulative_cost += costs[index]
    batches, cancel_event = list(indices_by_batch.values()), _cancel_event.get()

    def run_batch(batch: list[int]) -> Sequence[Result]:
        if cancel_event and cancel_event.is_set():
            raise CancelledError
        return run([items[index] for index in batch])

    if len(batches) > 1 and threads > 1:
        with ThreadPoolExecutor(threads) as pool:
            outputs = list(pool.map(run_batch, batches))
    else:
        outputs = [run_batch(batch) for batch in batches]
    results: dict[int, Result] = {}
    for batch, output in zip(batches, outputs, strict=True):
        results.update(zip(batch, output, strict=True))
    return [results[index] for index in range(len(items))]
