"""Dynamic batching: one thread runs the model, on short requests merged and on long requests in chunks."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from itertools import islice
from typing import Any, NamedTuple

type BatchFunction = Callable[[list[Any]], list[Any]]
"""Returns one result per item, which does not depend on the other items."""

BATCH_TIMEOUT_SECONDS = 0.0003  # per expected request


class RequestCancelledError(Exception):
    """The client has disconnected."""


class _Job(NamedTuple):
    batch_key: Hashable
    function: BatchFunction
    items: list[Any]
    size: int
    future: Future[list[Any]]


class Batcher:
    """A batch is the jobs that arrived during the previous one, up to `max_characters`. A lone job starts at once.

    Jobs with equal `batch_key` are merged, so their functions must be interchangeable.
    """

    def __init__(self, max_characters: int) -> None:
        self.max_characters = max_characters
        self._short_jobs: deque[_Job] = deque()
        self._chunk_jobs: deque[_Job] = deque()
        self._condition = threading.Condition()
        self._expected_count = 0  # of short jobs, while `_wait_for_requests` waits
        threading.Thread(target=self._process_jobs, name="batcher", daemon=True).start()

    def submit(self, batch_key: Hashable, function: BatchFunction, texts: list[str]) -> Future[list[Any]]:
        """Schedules `function(texts)` as one job, without blocking."""
        return self._enqueue(self._short_jobs, _Job(batch_key, function, texts, sum(map(len, texts)), Future()))

    def run_in_chunks[Item: Hashable](
        self,
        batch_key: Hashable,
        function: BatchFunction,
        items: list[Item],
        get_size: Callable[[Item], int],
        cancel_event: threading.Event,
    ) -> list[Any]:
        """Returns `function(items)`, computed one chunk at a time until `cancel_event` is set."""
        chunks = list(self._split_chunks(items, get_size))
        queue = self._short_jobs if len(chunks) == 1 else self._chunk_jobs
        results: dict[Item, Any] = {}
        for chunk, size in chunks:
            if cancel_event.is_set():
                raise RequestCancelledError
            future = self._enqueue(queue, _Job(batch_key, function, chunk, size, Future()))
            results.update(zip(chunk, future.result(), strict=True))
        return [results[item] for item in items]

    def _enqueue(self, queue: deque[_Job], job: _Job) -> Future[list[Any]]:
        job.future.set_running_or_notify_cancel()  # setting the result of a cancelled future would raise
        with self._condition:
            queue.append(job)
            if len(self._short_jobs) >= self._expected_count:  # each wake-up costs two thread switches
                self._condition.notify()
        return job.future

    def _split_chunks[Item](
        self, items: list[Item], get_size: Callable[[Item], int]
    ) -> Iterator[tuple[list[Item], int]]:
        chunk, size = list[Item](), 0
        for item in sorted(items, key=get_size):  # sentences of equal length finish decoding together
            if size >= self.max_characters:
                yield chunk, size
                chunk, size = [], 0
            chunk.append(item)
            size += get_size(item)
        if chunk:
            yield chunk, size

    def _process_jobs(self) -> None:
        while True:
            with self._condition:
                self._condition.wait_for(lambda: self._short_jobs or self._chunk_jobs)
            # Round robin: a short request waits for at most one batch of chunks, and neither queue starves.
            for queue in self._short_jobs, self._chunk_jobs:
                if jobs := self._pop_batch(queue):
                    _run_batch(jobs)
                    if len(jobs) > 1:
                        self._wait_for_requests(len(jobs))

    def _wait_for_requests(self, answered_count: int) -> None:
        """Concurrent clients send their next requests at once, and one batch is faster than two of half the size."""
        with self._condition:
            self._expected_count = len(self._short_jobs) + answered_count
            timeout = answered_count * BATCH_TIMEOUT_SECONDS
            self._condition.wait_for(lambda: len(self._short_jobs) >= self._expected_count, timeout)
            self._expected_count = 0

    def _pop_batch(self, queue: deque[_Job]) -> list[_Job]:
        """The oldest job, and as many with its `batch_key` as fit in `max_characters`."""
        jobs, size = list[_Job](), 0
        with self._condition:
            for job in [job for job in queue if job.batch_key == queue[0].batch_key]:
                size += job.size
                if jobs and size > self.max_characters:
                    break
                jobs.append(job)
                queue.remove(job)
        return jobs


def _run_batch(jobs: list[_Job]) -> None:
    try:
        results = iter(jobs[0].function([item for job in jobs for item in job.items]))
    except Exception as error:
        if len(jobs) == 1:
            jobs[0].future.set_exception(error)
            return
        for job in jobs:  # so that one request's error, which may quote its text, reaches no other client
            _run_batch([job])
    else:
        for job in jobs:
            job.future.set_result(list(islice(results, len(job.items))))
