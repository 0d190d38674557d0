"""Coroutines that let a safeguard be written for one text, while the model gets all texts in one batch."""

from collections.abc import Callable, Generator, Iterable
from itertools import chain, islice
from typing import NamedTuple


class TermMatch(NamedTuple):
    """The offsets of a glossary's source term in a text, and its target term."""

    start: int
    end: int
    target: str


class Query(NamedTuple):
    """One sentence for the model."""

    text: str
    terms: tuple[TermMatch, ...] = ()  # lexical constraints
    n_best: bool = False  # whether the runner-up hypotheses are needed too


class Candidate(NamedTuple):
    text: str
    score: float  # log_probability / length ** length_penalty; under MBR, the mean chrF against the samples


type Search = Callable[[list[Query]], list[list[Candidate]]]
"""The model without safeguards: at least one candidate for each query, best first."""

type Step[T] = Generator[list[Query], list[list[Candidate]], T]
"""Yields queries, is sent their candidates, and returns its result."""

type TranslateStep = Callable[[str], Step[str]]


def gather_steps[T](steps: Iterable[Step[T]]) -> Step[list[T]]:
    """Advances `steps` in lockstep, so that their queries share batches."""
    running = dict(enumerate(steps))
    results: dict[int, T] = {}
    replies: dict[int, list[list[Candidate]]] = {}
    while running:
        requests = {}
        for index, step in running.items():
            try:
                requests[index] = step.send(replies[index]) if replies else next(step)
            except StopIteration as stop:
                results[index] = stop.value
        running = {index: running[index] for index in requests}
        if requests:
            candidates = iter((yield list(chain.from_iterable(requests.values()))))
            replies = {index: list(islice(candidates, len(queries))) for index, queries in requests.items()}
    return [results[index] for index in range(len(results))]


def run_steps[T](steps: Iterable[Step[T]], search: Search) -> list[T]:
    """Runs `steps` to completion. Each distinct query is searched once."""
    cache: dict[Query, list[Candidate]] = {}

    def read_through_cache(step: Step[T]) -> Step[T]:
        try:
            queries = next(step)
            while True:
                if missing := [query for query in queries if query not in cache]:
                    yield missing
                queries = step.send([cache[query] for query in queries])
        except StopIteration as stop:
            return stop.value

    combined = gather_steps(map(read_through_cache, steps))
    try:
        queries = next(combined)
        while True:
            distinct = list(dict.fromkeys(queries))
            cache.update(zip(distinct, search(distinct), strict=True))
            queries = combined.send([])  # the steps read the cache
    except StopIteration as stop:
        return stop.value
