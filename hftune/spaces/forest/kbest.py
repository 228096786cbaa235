"""Lazy k-best derivations (Huang and Chiang 2005, algorithm 3), with a stack in place of recursion.

For unique strings, each node keeps only the best derivation of each of its yields (Huang, Knight and Joshi 2006). No
node then needs more than k of them, so the work is polynomial however many derivations spell the same string.
"""

from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Floats, Ids, Ints
from hftune.core.intrinsics import borrowed
from hftune.core.kernel import kernel
from hftune.core.strings import mix
from hftune.spaces.forest.derivations import Trees
from hftune.spaces.forest.graph import NO_TAIL, Graph
from hftune.spaces.forest.viterbi import viterbi

MAX_K = 1_000_000

_NONE, _UNKNOWN = NO_TAIL, -2  # in place of a row
_PRIME, _BASE = 2**61 - 1, 0x1B873593_5BD1E995

# The columns of the tables. Candidates and derivations both begin with an edge and the rows that its tails take.
_EDGE, _LEFT, _RIGHT = range(3)
_CHILD, _OTHER_CHILD = 3, 4  # of a candidate, in its node's heap
# Of a derivation: its node, that node's next, a polynomial hash of its words, and _BASE to the power of their number.
_NODE, _FOLLOWING, _HASH, _POWER = range(3, 7)
_HEAP, _POPPED, _LAST = range(3)  # of a node: its best candidate, the one taken last, and its last derivation


class _Tables(NamedTuple):
    """Row x of the candidates, and of the derivations, is the best of node x."""

    candidates: Ints
    candidate_score: Floats
    derivations: Ints
    score: Floats
    nodes: Ints
    stack: Ints
    seen: Ids  # a hash set of derivations, by their node and hash
    roots: Ints


def kbest(graph: Graph, edge_score: Floats, k: int, unique: bool) -> tuple[Trees, Floats]:
    """Up to k derivations and their scores, best first. A tie goes to the earlier edge, as in `viterbi`."""
    best, n = viterbi(graph, edge_score), graph.n_nodes
    size = 1 << (n + len(edge_score) + 16 * min(k, 1000)).bit_length()
    while True:
        candidates, derivations = np.empty((size, 5), np.int64), np.empty((size, 7), np.int64)
        candidate_score, score = np.empty((2, size))
        nodes, stack, roots = np.empty((n, 3), np.int64), np.empty(n, np.int64), np.empty(k, np.int64)
        candidates[:n, _EDGE], candidates[:n, _LEFT : _RIGHT + 1] = best.choice, graph.tails[best.choice]
        candidate_score[:n], seen = best.score, np.full(2 * size if unique else 0, _NONE, np.int32)
        tables = _Tables(candidates, candidate_score, derivations, score, nodes, stack, seen, roots)
        count, rows = _kbest(graph, edge_score, tables)
        if count:
            return Trees(derivations[:rows, :3].copy(), roots[:count]), score[roots[:count]]
        size *= 4


@kernel
def _kbest(graph: Graph, edge_score: Floats, tables: _Tables) -> tuple[int, int]:
    """Returns the numbers of roots and of derivations, or zeros if the tables are too small."""
    graph, edge_score, tables = borrowed((graph, edge_score, tables))
    candidates, candidate_score, derivations, score, nodes, stack, _, roots = tables
    first_edge, tails, n = graph.first_edge, graph.tails, len(nodes)
    for x in range(n):
        _derive(graph, tables, x, x, x)
        nodes[x, _HEAP], nodes[x, _POPPED], nodes[x, _LAST] = _NONE, x, x
    roots[0] = stack[0] = n - 1
    count, depth, rows, used = 1, 0, n, n
    while count < len(roots):
        x = stack[depth]
        popped = nodes[x, _POPPED]
        e, left, right = candidates[popped, _EDGE], candidates[popped, _LEFT], candidates[popped, _RIGHT]
        # The left tail advances only while the right is at its best, so that each pair is reached in just one way.
        next_left = derivations[left, _FOLLOWING] if left != _NONE and right < n else _NONE
        next_right = derivations[right, _FOLLOWING] if right != _NONE else _NONE
        if next_left == _UNKNOWN or next_right == _UNKNOWN:
            depth += 1
            stack[depth] = tails[e, 0 if next_left == _UNKNOWN else 1]
            continue
        others = first_edge[x + 1] - first_edge[x] if popped == x else 0  # they join the heap on the first visit
        if used + others + 2 > len(candidates):
            return 0, 0
        for i in range(-2, others):
            if i == -2 and next_left != _NONE:
                edge, a, b = e, next_left, right
            elif i == -1 and next_right != _NONE:
                edge, a, b = e, left, next_right
            elif i >= 0 and first_edge[x] + i != e:
                edge = first_edge[x] + i
                a, b = tails[edge, 0], tails[edge, 1]
            else:
                continue
            candidates[used, _EDGE], candidates[used, _LEFT], candidates[used, _RIGHT] = edge, a, b
            candidates[used, _CHILD] = candidates[used, _OTHER_CHILD] = _NONE
            candidate_score[used] = edge_score[edge] + (score[a] if a != _NONE else 0) + (score[b] if b != _NONE else 0)
            nodes[x, _HEAP] = _meld(candidates, candidate_score, nodes[x, _HEAP], used)
            used += 1

        row, top = _NONE, nodes[x, _HEAP]
        if top != _NONE:
            nodes[x, _POPPED] = top
            nodes[x, _HEAP] = _meld(candidates, candidate_score, candidates[top, _CHILD], candidates[top, _OTHER_CHILD])
            if not _derive(graph, tables, x, top, rows):
                continue
            row, rows = rows, rows + 1
        derivations[nodes[x, _LAST], _FOLLOWING], nodes[x, _LAST] = row, row
        if depth:
            depth -= 1
        elif row == _NONE:
            break
        else:
            roots[count] = row
            count += 1
    return count, rows


@kernel
def _meld(candidates: Ints, score: Floats, p: int, q: int) -> int:
    """Join two skew heaps (Sleator and Tarjan 1986). The top has the highest score, and then the lowest columns."""
    top = parent = _NONE
    while p != _NONE or q != _NONE:
        j = _EDGE
        if p != _NONE and q != _NONE:
            while j < _RIGHT and candidates[p, j] == candidates[q, j]:
                j += 1
        if p == _NONE or (
            q != _NONE and (score[q] > score[p] or (score[q] == score[p] and candidates[q, j] < candidates[p, j]))
        ):
            p, q = q, p
        if parent == _NONE:
            top = p
        else:
            candidates[parent, _CHILD] = p
        if q == _NONE:
            break
        parent, p = p, candidates[p, _OTHER_CHILD]
        candidates[parent, _OTHER_CHILD] = candidates[parent, _CHILD]
    return top


@kernel
def _derive(graph: Graph, tables: _Tables, x: int, candidate: int, row: int) -> bool:
    """Write the candidate to this row of the derivations. Returns whether it is to be kept, as no repeat."""
    derivations, seen = tables.derivations, tables.seen
    for j in range(3):
        derivations[row, j] = tables.candidates[candidate, j]
    derivations[row, _NODE], derivations[row, _FOLLOWING] = x, _UNKNOWN
    tables.score[row] = tables.candidate_score[candidate]
    if not len(seen):
        return True
    e = derivations[row, _EDGE]
    value, power = int(np.int64(0)), int(np.int64(1))  # literals would compile `_times` again
    for run in range(3):
        end, tail = graph.first_word[3 * e + run + 1], derivations[row, _LEFT + run] if run < 2 else _NONE
        for k in range(graph.first_word[3 * e + run], end + (tail != _NONE)):  # the words, and then the tail
            part = graph.words[k] + 1 if k < end else derivations[tail, _HASH]
            factor = _BASE if k < end else derivations[tail, _POWER]
            value, power = (_times(value, factor) + part) % _PRIME, _times(power, factor)
    derivations[row, _HASH], derivations[row, _POWER] = value, power
    slot = np.int64(mix(np.uint64(value + x * _BASE))) & len(seen) - 1
    while seen[slot] != _NONE:
        if derivations[seen[slot], _HASH] == value and derivations[seen[slot], _NODE] == x:
            return False
        slot = slot + 1 & len(seen) - 1
    seen[slot] = row
    return True


@kernel
def _times(a: int, b: int) -> int:
    """a·b mod 2⁶¹ − 1, in halves of 31 and 30 bits so that nothing overflows."""
    a_high, a_low, b_high, b_low = a >> 31, a & 2**31 - 1, b >> 31, b & 2**31 - 1
    middle = a_high * b_low + a_low * b_high
    return (2 * a_high * b_high + (middle >> 30) + ((middle & 2**30 - 1) << 31) + a_low * b_low % _PRIME) % _PRIME
