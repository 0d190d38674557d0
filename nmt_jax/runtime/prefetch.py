"""Overlaps the production of an iterator's items with their consumption."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, thread_count: int = 2, lookahead: int = 2
) -> Generator[Result, None, None]:
    """Like `map`, on a thread pool that runs at most `lookahead` items ahead of the consumer.

    `Executor.map` would load every item into memory first. The default of two threads keeps up with one corpus reader.
    """
    pending = deque[Future[Result]]()
    with ThreadPoolExecutor(thread_count) as executor:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > lookahead:
                yield pending.popleft().result()
        yield from map(Future.result, pending)


def prefetch_items[Item](items: Iterable[Item], lookahead: int) -> Generator[Item, None, None]:
    """Yields `items` in order, while a background thread produces up to `lookahead` of them in advance."""
    iterator = iter(items)

    def take_next(_: None) -> list[Item]:
        return list(itertools.islice(iterator, 1))  # empty once the iterator is exhausted

    with closing(map_in_threads(take_next, itertools.repeat(None), thread_count=1, lookahead=lookahead)) as results:
        yield from itertools.chain.from_iterable(itertools.takewhile(bool, results))
