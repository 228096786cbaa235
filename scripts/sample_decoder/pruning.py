"""The arcs of a search graph that lie on its best paths."""

import heapq
from itertools import count

from .graph import Arc, Hypothesis

Graph = dict[Hypothesis, list[Arc]]  # the arcs kept into each hypothesis


def prune(goal: Hypothesis, size: int) -> Graph:
    """At most `size` arcs, by the score of the best path through each; the best path stays whatever its length.

    An arc enters together with the rest of that path, so ties and rounding cannot leave a dead end.
    """
    kept: Graph = {}
    order = count()
    # An arc's priority is its regret, how far the best path through it falls short of the best translation.
    queue: list[tuple[float, int, Hypothesis, Arc]] = []
    regret, path = 0.0, _best_prefix(goal, kept)
    while True:
        size -= len(path)
        for head, chosen in path:
            if head not in kept:
                for arc in head.arcs:
                    if arc is not chosen:
                        heapq.heappush(queue, (regret + head.loss(arc), next(order), head, arc))
            kept.setdefault(head, []).append(chosen)
        if not queue:
            return kept
        regret, _, head, arc = heapq.heappop(queue)
        path = [(head, arc), *_best_prefix(arc.tail, kept)]
        if len(path) > size:
            return kept


def _best_prefix(head: Hypothesis, kept: Graph) -> list[tuple[Hypothesis, Arc]]:
    """The best path to `head`, backwards until it joins what is kept."""
    path = []
    while head.arcs and head not in kept:
        arc = min(reversed(head.arcs), key=head.loss)  # the last of equals, as in the n-best list
        path.append((head, arc))
        head = arc.tail
    return path
