"""The best distinct translations in a search graph."""

import heapq
from itertools import count
from typing import NamedTuple

from .features import Vector, Words, add, dot
from .graph import Arc, Hypothesis


class Translation(NamedTuple):
    words: Words
    features: Vector  # of the best path with these words
    total: float


def kbest(goal: Hypothesis, weights: Vector, k: int) -> list[Translation]:
    """A* from the goal backwards. Each hypothesis knows its best prefix, so paths finish in order of score.

    A path's priority is its regret, how far its best completion falls short of the best translation.
    """
    found: list[Translation] = []
    seen: set[tuple[Hypothesis, Words]] = set()
    # Among ties the newest goes first; breadth-first order would take exponential time when all weights are 0.
    order = count(-1, -1)
    queue: list[tuple[float, int, Hypothesis, Words, tuple[Arc, ...]]] = [(0.0, 0, goal, (), ())]
    while queue and len(found) < k:
        regret, _, hypothesis, words, path = heapq.heappop(queue)
        if (hypothesis, words) in seen:  # a better path spells the same words from here on
            continue
        seen.add((hypothesis, words))
        if not hypothesis.arcs:
            features = add(arc.features() for arc in path)
            found.append(Translation(words, features, dot(weights, features)))
        for arc in hypothesis.arcs:
            loss = hypothesis.loss(arc)
            heapq.heappush(queue, (regret + loss, next(order), arc.tail, arc.phrase.target + words, (arc, *path)))
    # Rounding can make regrets and totals disagree on near ties.
    return sorted(found, key=lambda translation: -translation.total)
