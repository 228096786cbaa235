"""The upper envelope of all derivations' lines a + γ·s (Macherey et al. 2008; Kumar et al. 2009)."""

from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Floats, Ints
from hftune.core.kernel import kernel_class
from hftune.spaces.envelope import upper_envelope
from hftune.spaces.forest.derivations import Trees
from hftune.spaces.forest.graph import Graph, inside

_Rows = tuple[int, int]


@kernel_class
class _Envelopes(NamedTuple):
    """The semiring of envelopes. Each is a run of rows, a line to a row, from left to right.

    The finished nodes' rows come first, and then those of the edges into the current node.
    """

    edge_a: Floats
    edge_s: Floats
    edge_quality: Floats
    a: Floats
    s: Floats
    quality: Floats
    start: Floats  # the γ from which the line wins
    back: Ints
    first_row: Ints  # (nodes + 1,)
    winners: Ints  # twice the room for those of one node
    room: Floats
    used: Ints  # (2,) the rows in use, and whether they ever ran out

    def weight(self, e: int) -> _Rows:
        row = min(self.used[0], len(self.a) - 1)
        self.used[1] |= row < self.used[0]
        self.a[row], self.s[row], self.quality[row] = self.edge_a[e], self.edge_s[e], self.edge_quality[e]
        self.start[row], self.back[row, 0] = -np.inf, e
        return row, row + 1

    def times(self, value: _Rows, e: int, i: int, tail: int) -> _Rows:
        """Merge the breakpoints and add the lines, from right to left so that it works in place."""
        begin, p, q = value[0], value[1] - 1, self.first_row[tail + 1] - 1
        end = value[1] + q - self.first_row[tail]
        if end > len(self.a):
            self.used[1], end = 1, begin
        for row in range(end - 1, begin - 1, -1):
            own_is_later = (p > begin) & ((self.start[p] > self.start[q]) | (q == self.first_row[tail]))
            self.a[row], self.s[row] = self.a[p] + self.a[q], self.s[p] + self.s[q]
            self.quality[row] = self.quality[p] + self.quality[q]
            self.start[row] = max(self.start[p], self.start[q])
            self.back[row, 0], self.back[row, 1] = e, self.back[p, 1]
            self.back[row, 1 + i] = q
            p, q = p - own_is_later, q - (not own_is_later)
        return begin, max(end, value[1])

    def plus(self, node: int, e: int, value: _Rows) -> None:
        self.used[0] = value[1]

    def finish(self, node: int) -> None:
        begin, end = self.first_row[node], self.used[0]
        if self.used[1]:  # the pass will be repeated with more rows, so just get to its end
            self.used[0] = self.first_row[node + 1] = self.first_row[node] = 0
            return
        # The lines of a single edge are an envelope already, though some may win at just one point.
        if self.back[begin, 0] == self.back[end - 1, 0] and node + 2 < len(self.first_row):
            self.first_row[node + 1] = end
            return
        a, s, quality, winners = self.a[begin:end], self.s[begin:end], self.quality[begin:end], self.winners
        n = upper_envelope(a, s, quality, winners, self.start[begin:], self.room)
        for k in range(n):
            source = winners[k]
            while source < k:  # it has been swapped away
                source = winners[source]
            winners[k] = source
            p, q = begin + k, begin + source
            self.a[p], self.a[q] = self.a[q], self.a[p]
            self.s[p], self.s[q] = self.s[q], self.s[p]
            self.quality[p], self.quality[q] = self.quality[q], self.quality[p]
            for j in range(3):
                self.back[p, j], self.back[q, j] = self.back[q, j], self.back[p, j]
        self.used[0] = self.first_row[node + 1] = begin + n


def envelope(graph: Graph, a: Floats, s: Floats, quality: Floats) -> tuple[Trees, Floats]:
    """The winning derivations from left to right, and the γ at which each takes over. The arguments are by edge."""
    size = 4 * len(a)
    while True:
        first_row, used = np.zeros(graph.n_nodes + 1, np.int64), np.zeros(2, np.int64)
        row_a, row_s, row_quality, start, room = np.empty((5, size))
        back, winners = np.empty((size, 3), np.int64), np.empty(2 * size, np.int64)
        rows = _Envelopes(a, s, quality, row_a, row_s, row_quality, start, back, first_row, winners, room, used)
        inside(graph, rows)
        if not used[1]:
            roots = np.arange(first_row[-2], first_row[-1])
            return Trees(rows.back, roots), rows.start[roots]
        size *= 4
