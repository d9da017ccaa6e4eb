"""The worker pool that translates batches.

A small batch makes hundreds of short kernel calls, so worker threads would spend a third of their time
contending for the GIL with each other and with the event loop. On Linux, the workers are therefore
processes, forked after the models are loaded so that they share the weights.
"""

import asyncio
import logging
import multiprocessing
import os
import sys
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Any

from boustro.translation.results import Candidate
from boustro.translation.translator import SourceText, Translator

logger = logging.getLogger(__name__)

type NbestLists = list[list[Candidate]]  # one list for each text

_worker_state = threading.local()


class WorkerPool:
    """Worker processes where forking is safe, and worker threads otherwise."""

    def __init__(self, translators: Mapping[str, Translator], worker_count: int, can_fork: bool) -> None:
        self.worker_count = worker_count
        self._thread_executor = ThreadPoolExecutor(
            worker_count, initializer=_initialize_worker, initargs=(translators,)
        )
        self._executor: Executor = self._thread_executor
        # Forking is unsafe on other platforms, and while other threads exist.
        if can_fork and sys.platform == "linux" and threading.active_count() == 1:
            context = multiprocessing.get_context("fork")
            self._executor = ProcessPoolExecutor(worker_count, context, _initialize_process, (translators,))
            self._executor.submit(int).result()  # the first task forks all workers

    async def run_batch(
        self,
        model_name: str,
        texts_by_request: Sequence[Sequence[SourceText]],
        nbest: int,
        options: Mapping[str, Any],
        is_only_request: bool,
    ) -> list[NbestLists | Exception]:
        """Return the result or the exception of each request.

        The only request in progress runs in this process on all cores, which avoids the IPC latency.
        """
        options = {**options, "threads": self.worker_count if is_only_request else 1}
        job = partial(_translate_batch, model_name, texts_by_request, nbest, options)
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(
                self._thread_executor if is_only_request else self._executor, job
            )
        except BrokenExecutor:
            if self._executor is not self._thread_executor:
                logger.error("A worker process was killed. Continuing with threads, which are slower.")
            self._executor = self._thread_executor
            return await loop.run_in_executor(self._executor, job)

    def close(self) -> None:
        for executor in (self._executor, self._thread_executor):
            executor.shutdown(cancel_futures=True)


def _initialize_worker(translators: Mapping[str, Translator]) -> None:
    _worker_state.translators = translators


def _initialize_process(translators: Mapping[str, Translator]) -> None:
    _initialize_worker(translators)
    os.setpgid(0, 0)  # Ctrl-C must reach only the server, which first finishes its requests
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _translate_batch(
    model_name: str, texts_by_request: Sequence[Sequence[SourceText]], nbest: int, options: Mapping[str, Any]
) -> list[NbestLists | Exception]:
    all_texts = [text for texts in texts_by_request for text in texts]
    try:
        results = iter(_worker_state.translators[model_name].candidates(all_texts, nbest, **options))
    except Exception as error:
        if len(texts_by_request) == 1:
            return [error]
        # Retry each request alone, so that only the faulty one fails.
        return [_translate_batch(model_name, [texts], nbest, options)[0] for texts in texts_by_request]
    return [list(islice(results, len(texts))) for texts in texts_by_request]
