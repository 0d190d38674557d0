"""Turns SIGINT and SIGTERM into a request to stop after the current step."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def catch_stop_signals() -> Iterator[threading.Event]:
    """Yields an event that the first signal sets. A second signal goes to the original handler."""
    stop_event = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # only the main thread may set handlers
        yield stop_event
        return
    original_handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore_handlers() -> None:
        for number, handler in original_handlers.items():
            signal.signal(number, handler)

    def request_stop(*_: object) -> None:
        stop_event.set()
        restore_handlers()

    for number in original_handlers:
        signal.signal(number, request_stop)
    try:
        yield stop_event
    finally:
        restore_handlers()
