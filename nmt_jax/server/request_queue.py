"""Admission control for requests in flight, and the worker threads of those that block."""

import asyncio
import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from starlette.exceptions import HTTPException
from starlette.types import Receive

LONG_REQUEST_BYTES = 20_000


class RequestQueue:
    """Admits up to `limit` requests. At most an eighth of them may be long, so long ones never block short ones."""

    def __init__(self, limit: int) -> None:
        self._limit, self._executor = limit, ThreadPoolExecutor(limit)
        self._in_flight_counts: Counter[bool] = Counter()  # by whether the request is long

    @contextlib.contextmanager
    def admit_request(self, is_long: bool) -> Iterator[None]:
        counts = self._in_flight_counts
        if counts.total() >= self._limit or (is_long and counts[is_long] >= self._limit / 8):
            raise HTTPException(429, "Slowdown: too many requests are waiting", {"Retry-After": "1"})
        counts[is_long] += 1
        try:
            yield
        finally:
            counts[is_long] -= 1

    async def run_in_thread[Result](self, function: Callable[[threading.Event], Result], receive: Receive) -> Result:
        """Calls `function` with an event that is set when the client disconnects."""
        cancel_event = threading.Event()
        disconnect = asyncio.ensure_future(receive())  # after the body, the only ASGI message is http.disconnect
        disconnect.add_done_callback(lambda _: cancel_event.set())
        try:
            return await asyncio.wrap_future(self._executor.submit(function, cancel_event))
        finally:
            disconnect.cancel()
