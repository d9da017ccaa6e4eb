"""Dynamic batching of small requests, and a separate thread pool for large ones.

A batch starts as soon as a worker is idle, with the requests that have arrived, so a single request never
waits. Everything but the translation itself runs on the event loop, and needs no lock.
"""

import asyncio
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import ceil
from threading import Event
from typing import Any

from boustro.decoding.options import TranslationOptions
from boustro.server.error_responses import create_overload_error
from boustro.server.metrics import ServerMetrics
from boustro.server.model_registry import ServedModel
from boustro.server.workers import NbestLists, WorkerPool
from boustro.system.parallel import run_cancellable
from boustro.translation.translator import SourceText

# The unit of cost is one character, searched with the default beam size.
_MAX_BATCHED_REQUEST_COST = 2000
_TARGET_BATCH_COST = 4000
_EXPLANATION_COST_FACTOR = 3  # for each output that is explained
_LARGE_JOB_THREAD_COUNT = 2
_MAX_LARGE_JOB_COUNT = 32  # running or waiting


@dataclass(frozen=True)
class _QueuedRequest:
    batch_key: Hashable  # equal for requests that can share a batch
    model: ServedModel
    texts: Sequence[SourceText]
    nbest: int
    options: Mapping[str, Any]
    cost: float
    future: asyncio.Future[NbestLists]


class BatchScheduler:
    """Runs the work of requests off the event loop. Call its methods on the event loop only."""

    def __init__(self, workers: WorkerPool, metrics: ServerMetrics) -> None:
        self._workers = workers
        self._metrics = metrics
        self._idle_worker_count = workers.worker_count
        self._queue: list[_QueuedRequest] = []
        self._running_request_count = 0
        self._batch_tasks: set[asyncio.Task[None]] = set()  # the event loop keeps only weak references
        self._large_job_executor = ThreadPoolExecutor(_LARGE_JOB_THREAD_COUNT)
        self._cancel_events: set[Event] = set()  # one for each large job

    async def translate(
        self, model: ServedModel, texts: Sequence[SourceText], nbest: int, options: Mapping[str, Any]
    ) -> NbestLists:
        """Return `model.translator.candidates(texts, nbest, **options)`. Cancellation drops the work."""
        options = {**model.options, **options}
        character_count = sum(map(len, texts))
        cost = _estimate_cost(character_count, nbest, options)
        if cost > _MAX_BATCHED_REQUEST_COST:
            results = await self.run_large_job(
                lambda: model.translator.candidates(list(texts), nbest, **options)
            )
        else:
            loop = asyncio.get_running_loop()
            batch_key = (model.name, nbest, repr(options))
            request = _QueuedRequest(batch_key, model, texts, nbest, options, cost, loop.create_future())
            self._queue.append(request)
            loop.call_soon(
                self._dispatch_batches
            )  # after the other requests of this loop iteration are queued
            results = await request.future
        self._metrics.character_count.labels(model.name).inc(character_count)
        return results

    async def run_large_job[T](self, job: Callable[[], T]) -> T:
        """Run `job` in a thread. Cancellation stops it after the batches that it is decoding."""
        if len(self._cancel_events) >= _MAX_LARGE_JOB_COUNT:
            raise create_overload_error(f"{_MAX_LARGE_JOB_COUNT} long texts or files are waiting")
        cancel_event = Event()
        self._cancel_events.add(cancel_event)
        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._large_job_executor, run_cancellable, cancel_event, job)
        finally:
            self._cancel_events.remove(cancel_event)
            cancel_event.set()

    async def run_parsing_job[T](self, job: Callable[[], T], character_count: int) -> T:
        """Run `job` on the event loop if its text is too short to be worth a thread."""
        return await self.run_large_job(job) if character_count > _MAX_BATCHED_REQUEST_COST else job()

    def close(self) -> None:
        for cancel_event in self._cancel_events:
            cancel_event.set()
        self._large_job_executor.shutdown(cancel_futures=True)
        self._workers.close()

    def _dispatch_batches(self) -> None:
        while self._idle_worker_count and (batch := self._pop_batch()):
            is_only_request = (
                len(batch) == 1 and not self._queue and self._idle_worker_count == self._workers.worker_count
            )
            self._idle_worker_count -= 1
            self._running_request_count += len(batch)
            self._metrics.batch_size.observe(len(batch))
            task = asyncio.create_task(self._run_batch(batch, is_only_request))
            self._batch_tasks.add(task)
            task.add_done_callback(self._batch_tasks.discard)

    def _pop_batch(self) -> list[_QueuedRequest]:
        """Dequeue the oldest request and others with its batch key.

        A batch gets at most one worker's fraction of all requests, so that the workers finish together.
        """
        max_batch_size = ceil((len(self._queue) + self._running_request_count) / self._workers.worker_count)
        batch: list[_QueuedRequest] = []
        remaining: list[_QueuedRequest] = []
        batch_cost = 0.0
        for request in self._queue:
            if request.future.cancelled():
                continue
            has_capacity = batch_cost < _TARGET_BATCH_COST and len(batch) < max_batch_size
            if not batch or (has_capacity and request.batch_key == batch[0].batch_key):
                batch.append(request)
                batch_cost += request.cost
            else:
                remaining.append(request)
        self._queue = remaining
        return batch

    async def _run_batch(self, batch: list[_QueuedRequest], is_only_request: bool) -> None:
        first = batch[0]
        outcomes: Sequence[NbestLists | Exception]
        try:
            outcomes = await self._workers.run_batch(
                first.model.name,
                [request.texts for request in batch],
                first.nbest,
                first.options,
                is_only_request,
            )
        except Exception as error:
            outcomes = [error] * len(batch)
        for request, outcome in zip(batch, outcomes, strict=True):
            if request.future.cancelled():
                continue
            if isinstance(outcome, Exception):
                request.future.set_exception(outcome)
            else:
                request.future.set_result(outcome)
        self._idle_worker_count += 1
        self._running_request_count -= len(batch)
        self._dispatch_batches()


def _estimate_cost(character_count: int, nbest: int, options: Mapping[str, Any]) -> float:
    default_beam = TranslationOptions.beam
    row_count = max(options.get("beam") or 0, nbest, default_beam)
    if options.get("pairing") == "mean":
        row_count *= row_count
    cost = character_count * row_count / default_beam
    return cost * (1 + _EXPLANATION_COST_FACTOR * nbest) if options.get("explain") else cost
