"""A `map` that computes the next results on other threads."""

import collections
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")

_AHEAD = 2


def map_ahead(function: Callable[[A], B], items: Iterable[A], threads: int = _AHEAD) -> Generator[B]:
    """Like `map`, but the next few results are worked out on other threads, if any, while this one is used."""
    if not threads:
        yield from map(function, items)
        return
    waiting: collections.deque[Future[B]] = collections.deque()
    with ThreadPoolExecutor(threads) as workers:
        for item in items:
            waiting.append(workers.submit(function, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
