"""Answers together the items that arrive together."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

_PATIENCE = 0.01  # Seconds without an arrival, after which a batch starts as it is.


class Batcher[Item, Result]:
    """Runs `work` on one thread, over the items that arrived since its last run. A lone item never waits."""

    def __init__(self, work: Callable[[list[Item]], list[Result]], size: int) -> None:
        self._work, self._size = work, size
        self._waiting = deque[tuple[Item, Future[Result]]]()
        self._thread = ThreadPoolExecutor(1, "batch")
        self._arrival = threading.Event()

    def submit(self, items: list[Item]) -> list[Future[Result]]:
        jobs = [(item, Future[Result]()) for item in items]
        self._waiting.extend(jobs)
        self._arrival.set()
        self._thread.submit(self._drain)
        return [future for _, future in jobs]

    def _drain(self) -> None:
        while self._waiting:
            jobs = [self._waiting.popleft() for _ in range(min(self._size, len(self._waiting)))]
            start = time.monotonic()
            self._run([job for job in jobs if job[1].set_running_or_notify_cancel()])
            self._gather(min(self._size, len(jobs) + len(self._waiting)), (time.monotonic() - start) / 2)

    def _gather(self, count: int, seconds: float) -> None:
        """Let the clients that were just answered join the next batch, for as long as they keep arriving.

        Otherwise their requests are parsed and decoded during that batch, which stalls the model's threads.
        """
        deadline = time.monotonic() + seconds
        while count > 1 and len(self._waiting) < count:
            if not self._arrival.wait(min(_PATIENCE, deadline - time.monotonic())):
                return
            self._arrival.clear()

    def _run(self, jobs: list[tuple[Item, Future[Result]]]) -> None:
        try:
            results = self._work([item for item, _ in jobs]) if jobs else []
        except Exception as error:
            if len(jobs) == 1:
                jobs[0][1].set_exception(error)
                return
            for job in jobs:  # One item's error must not fail the others.
                self._run([job])
        else:
            for (_, future), result in zip(jobs, results, strict=True):
                future.set_result(result)
