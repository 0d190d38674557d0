import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from nmt_jax.server.batching import Batcher, RequestCancelledError


class BlockedBatcher:
    """A batcher whose function records its batches, and blocks on the first until `release_event` is set."""

    def __init__(self):
        self.batcher, self.executor = Batcher(max_characters=4), ThreadPoolExecutor(8)
        self.batches, self.release_event, self.cancel_event = [], threading.Event(), threading.Event()

    def convert_to_upper(self, texts):
        self.batches.append("".join(texts))
        self.release_event.wait(30)
        if "!" in texts:
            raise ValueError(texts)
        return [text.upper() for text in texts]

    def send_request(self, texts, batch_key="plain"):
        """Returns a future once the request has reached the batcher."""
        previous_count = self._count_jobs()
        arguments = batch_key, self.convert_to_upper, list(texts), len, self.cancel_event
        future = self.executor.submit(self.batcher.run_in_chunks, *arguments)
        while self._count_jobs() <= previous_count or not self.batches:
            time.sleep(0.001)
        return future

    def _count_jobs(self):
        return len(self.batches) + len(self.batcher._short_jobs) + len(self.batcher._chunk_jobs)


@pytest.fixture
def blocked():
    return BlockedBatcher()


def test_batcher_merges_waiting_jobs_with_the_same_key(blocked):
    requests = ("a", "plain"), ("b", "plain"), ("c", "other"), ("de", "plain"), ("fg", "plain")
    futures = [blocked.send_request(*request) for request in requests]
    blocked.release_event.set()
    assert ["".join(future.result()) for future in futures] == ["A", "B", "C", "DE", "FG"]
    assert blocked.batches == ["a", "bde", "c", "fg"]


def test_batcher_runs_a_short_job_after_one_chunk_of_earlier_documents(blocked):
    first, second, short = map(blocked.send_request, ["abcdefghi", ["jjj", "k", "ll", "m"], "z"])
    blocked.release_event.set()
    assert (first.result(), second.result(), short.result()) == ([*"ABCDEFGHI"], ["JJJ", "K", "LL", "M"], ["Z"])
    assert blocked.batches[:3] == ["abcd", "z", "kmll"]


def test_batcher_stops_a_cancelled_document_after_its_current_chunk(blocked):
    document = blocked.send_request("abcdefghi")
    blocked.cancel_event.set()
    blocked.release_event.set()
    with pytest.raises(RequestCancelledError):
        document.result()
    assert blocked.batches == ["abcd"]


def test_batcher_reports_an_error_only_to_the_job_that_caused_it(blocked):
    blocked.send_request("a")
    failing, valid = (blocked.batcher.submit("plain", blocked.convert_to_upper, [text]) for text in "!z")
    blocked.release_event.set()
    assert valid.result() == ["Z"] and failing.exception().args == (["!"],)
