"""An acyclic hypergraph in flat arrays, and the one bottom-up pass that every semiring shares."""

from typing import NamedTuple, Protocol, TypeVar

from hftune.core.arrays import Ids, Ints
from hftune.core.intrinsics import borrowed
from hftune.core.kernel import kernel

NO_TAIL = -1

Value = TypeVar("Value")


class Graph(NamedTuple):
    """Tails precede heads, the goal is last, and every edge is part of some derivation of the goal.

    An edge has at most two tails, so it yields: words, first tail, words, second tail, words.
    """

    first_edge: Ints  # (nodes + 1,) offsets into the edges, which are in order of their heads
    tails: Ids  # (edges, 2) padded with NO_TAIL
    first_word: Ints  # (3 · edges + 1,) offsets into words
    words: Ids

    @property
    def n_nodes(self) -> int:
        return len(self.first_edge) - 1


class Semiring(Protocol[Value]):
    """A `kernel_class` that holds the edges' weights, and receives the nodes' values."""

    def weight(self, e: int) -> Value:
        """The value of the edge alone."""

    def times(self, value: Value, e: int, i: int, tail: int) -> Value:
        """value ⊗ inside(tail), for the edge's i-th tail."""

    def plus(self, node: int, e: int, value: Value) -> None:
        """inside(node) ⊕= value"""

    def finish(self, node: int) -> None:
        """All of the node's edges have been added."""


@kernel
def inside(graph: Graph, semiring: Semiring[Value]) -> None:
    """inside(x) = ⊕ over the edges e into x, of weight(e) ⊗ the insides of e's tails"""
    first_edge, tails, semiring = borrowed((graph.first_edge, graph.tails, semiring))
    for node in range(len(first_edge) - 1):
        for e in range(first_edge[node], first_edge[node + 1]):
            value = semiring.weight(e)
            for i in range(2):
                if tails[e, i] != NO_TAIL:
                    value = semiring.times(value, e, i, tails[e, i])
            semiring.plus(node, e, value)
        semiring.finish(node)
