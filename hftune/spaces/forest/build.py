"""Building a `Forest` from edges in any order, with any number of tails."""

from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Bools, Floats, Ids, Ints, offsets
from hftune.core.kernel import kernel
from hftune.core.strings import Strings
from hftune.spaces.forest.forest import Forest
from hftune.spaces.forest.graph import NO_TAIL, Graph
from hftune.spaces.sparse import SparseRows

# Repeated tails can double a derivation's size at each node.
MAX_DERIVATION = 10_000_000  # edges and words

_NEW, _OPEN, _DONE = range(3)


class Edges(NamedTuple):
    """A forest's edges in any order. Nodes are numbered from 0, and one that heads no edge has no derivation."""

    heads: Ints
    first_item: Ints  # (edges + 1,) offsets into items
    items: Ints  # what each edge yields: a tail, or ~i for word i
    goal: int


class MalformedForest(Exception):
    def __init__(self, message: str, edge: int | None = None) -> None:
        super().__init__(message)
        self.edge = edge


def build(edges: Edges, vocabulary: Strings, features: SparseRows, feature_ids: Ids, source: Floats) -> Forest:
    """Sort the nodes, drop what is in no derivation of the goal, and split edges with more than two tails."""
    heads, first_item, items, goal = edges
    n_nodes = 1 + max(goal, heads.max(initial=0), items.max(initial=0))
    first, incoming = offsets(np.bincount(heads, minlength=n_nodes)), np.argsort(heads, kind="stable")
    order, stack = np.empty(n_nodes, np.int64), np.empty((n_nodes, 3), np.int64)
    n, closing_edge = _sort_nodes(first, incoming, first_item, items, goal, np.full(n_nodes, _NEW), stack, order)
    if closing_edge >= 0:
        raise MalformedForest("this edge closes a cycle; remove it, as no node may derive itself", closing_edge)
    order, is_useful, is_reached = order[:n], np.zeros(len(heads), np.bool_), np.arange(n_nodes) == goal
    size = _trim(first, incoming, first_item, items, order, np.zeros(n_nodes, np.int64), is_reached, is_useful)
    if not size:
        raise MalformedForest("no derivation reaches the goal; check which node that is, and that the file is whole")
    if size > MAX_DERIVATION:
        raise MalformedForest(f"a derivation has more than {MAX_DERIVATION:,} edges and words; check the edges' tails")
    graph, origin = _laid_out(first, incoming, edges, order, is_useful)
    rows = SparseRows(np.zeros(len(origin) + 1, np.int64), np.empty_like(features.ids), np.empty_like(features.values))
    n = _take_rows(*features, origin, *rows)
    rows = SparseRows(rows.first, rows.ids[:n].copy(), rows.values[:n].copy())
    return Forest(graph, vocabulary, rows, feature_ids, np.where(origin < 0, 0.0, source[origin]))


@kernel
def _sort_nodes(
    first: Ints, incoming: Ints, first_item: Ints, items: Ints, goal: int, state: Ints, stack: Ints, order: Ints
) -> tuple[int, int]:
    """Write the nodes under the goal, tails first. Returns their number, and an edge that closes a cycle, or -1."""
    # A depth-first search. A row of the stack is a node, and how far its edges and their items have been followed.
    stack[0, 0], stack[0, 1], stack[0, 2], state[goal] = goal, first[goal], 0, _OPEN
    n = top = 0
    while top >= 0:
        node, k, i = stack[top, 0], stack[top, 1], stack[top, 2]
        tail = -1
        while tail < 0 and k < first[node + 1]:
            p = first_item[incoming[k]] + i
            if p == first_item[incoming[k] + 1]:
                k, i = k + 1, 0
            elif items[p] >= 0 and state[items[p]] != _DONE:
                tail = items[p]
            else:
                i += 1
        if tail < 0:
            state[node], order[n] = _DONE, node
            n, top = n + 1, top - 1
        elif state[tail] == _OPEN:
            return n, incoming[k]
        else:
            stack[top, 1], stack[top, 2], state[tail] = k, i, _OPEN
            top += 1
            stack[top, 0], stack[top, 1], stack[top, 2] = tail, first[tail], 0
    return n, -1


@kernel
def _trim(
    first: Ints,
    incoming: Ints,
    first_item: Ints,
    items: Ints,
    order: Ints,
    size: Ints,
    is_reached: Bools,
    is_useful: Bools,
) -> int:
    """Mark the edges in some derivation of the goal. Returns the size of the largest, or 0 if there is none."""
    for node in order:
        for e in incoming[first[node] : first[node + 1]]:
            total, is_useful[e] = 1, True
            for p in range(first_item[e], first_item[e + 1]):
                total += 1 if items[p] < 0 else size[items[p]]
                is_useful[e] &= items[p] < 0 or size[items[p]] > 0
            if is_useful[e]:
                size[node] = max(size[node], min(total, MAX_DERIVATION + 1))
    for node in order[::-1]:
        for e in incoming[first[node] : first[node + 1]]:
            is_useful[e] &= is_reached[node]
            for p in range(first_item[e], first_item[e + 1]):
                if is_useful[e] and items[p] >= 0:
                    is_reached[items[p]] = True
    return int(size[order[-1]])


def _laid_out(first: Ints, incoming: Ints, edges: Edges, order: Ints, is_useful: Bools) -> tuple[Graph, Ints]:
    """The graph, and the edge that each new one stands for.

    A third tail makes a new node of all that comes before it, with an edge whose origin is -1.
    """
    _, first_item, items, _ = edges
    most = len(incoming) + len(items)
    first_edge, first_word = np.zeros(most + 1, np.int64), np.zeros(3 * most + 1, np.int64)
    tails, words, origin = np.empty((most, 2), np.int32), np.empty(len(items), np.int32), np.empty(most, np.int64)
    progress = np.empty(len(first) - 1, np.int64), first_item[:-1].copy(), np.full(len(incoming), NO_TAIL)
    room = Graph(first_edge, tails, first_word, words)
    n_nodes, n = _lay_out(first, incoming, first_item, items, order, is_useful, progress, room, origin)
    used = first_word[: 3 * n + 1].copy()
    return Graph(first_edge[: n_nodes + 1].copy(), tails[:n].copy(), used, words[: used[-1]].copy()), origin[:n]


@kernel
def _lay_out(
    first: Ints,
    incoming: Ints,
    first_item: Ints,
    items: Ints,
    order: Ints,
    is_useful: Bools,
    progress: tuple[Ints, Ints, Ints],
    graph: Graph,
    origin: Ints,
) -> tuple[int, int]:
    """Fill `graph` and `origin`. Returns the numbers of nodes and edges."""
    number, rest, before = progress  # each node's new number; and by edge, its items that are left, after this node
    first_edge, tails, first_word, words = graph
    n_nodes = n = int(np.int64(0))  # for a literal, numba would compile `_write_edge` twice
    for node in order:
        for is_last_part in (False, True):  # the new nodes must precede this one
            for e in incoming[first[node] : first[node + 1]]:
                while is_useful[e]:
                    end = _write_edge(
                        items[: first_item[e + 1]], rest[e], before[e], number, n, tails, first_word, words
                    )
                    if end == first_item[e + 1]:
                        origin[n] = e
                        n += is_last_part
                        break
                    origin[n], rest[e], before[e] = -1, end, n_nodes
                    n, n_nodes = n + 1, n_nodes + 1
                    first_edge[n_nodes] = n
        if n > first_edge[n_nodes]:
            number[node] = n_nodes
            n_nodes += 1
            first_edge[n_nodes] = n
    return n_nodes, n


@kernel
def _write_edge(
    items: Ints, p: int, before: int, number: Ints, e: int, tails: Ids, first_word: Ints, words: Ids
) -> int:
    """Make edge e of the node `before` and the items from p, up to a third tail. Returns where it stopped."""
    tails[e, 0], tails[e, 1] = before, NO_TAIL
    run, n = int(before != NO_TAIL), first_word[3 * e]
    first_word[3 * e + 1] = n
    while p < len(items) and (items[p] < 0 or run < 2):
        if items[p] < 0:
            words[n] = ~items[p]
            n += 1
        else:
            tails[e, run] = number[items[p]]
            run += 1
            first_word[3 * e + run] = n
        p += 1
    for later in range(run + 1, 4):
        first_word[3 * e + later] = n
    return p


@kernel
def _take_rows(first: Ints, ids: Ids, values: Floats, origin: Ints, out_first: Ints, out_ids: Ids, out: Floats) -> int:
    """Write the features of the new edges, without zeros, and return their number. The origin -1 has none."""
    n = 0
    for e, old in enumerate(origin):
        if old >= 0:
            for k in range(np.uint64(first[old]), np.uint64(first[old + 1])):
                out_ids[np.uint64(n)], out[np.uint64(n)] = ids[k], values[k]
                n += values[k] != 0
        out_first[e + 1] = n
    return n
