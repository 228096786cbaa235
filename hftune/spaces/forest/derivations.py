"""Turning the back-pointers that a search leaves into the edges and words of its derivations."""

from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Ids, Ints
from hftune.core.kernel import kernel
from hftune.spaces.forest.graph import NO_TAIL, Graph


class Trees(NamedTuple):
    """Derivations that share their parts. A row of `back` holds an edge, and the row that each of its tails takes."""

    back: Ints  # (rows, 3)
    roots: Ints  # a row for each derivation


class Derivations(NamedTuple):
    """The edges and the words of each derivation, as ragged rows."""

    first_edge: Ints
    edges: Ids
    first_word: Ints
    words: Ids


def chosen(graph: Graph, choices: Ints) -> Trees:
    """A derivation for each row of `choices`, which names an edge into every node."""
    trees = Trees(np.empty((choices.size, 3), np.int64), np.empty(len(choices), np.int64))
    _chosen(graph.tails, choices, *trees)
    return trees


@kernel
def _chosen(tails: Ids, choices: Ints, back: Ints, roots: Ints) -> None:
    count, n = choices.shape
    for d in range(count):
        for node in range(n):
            row, e = d * n + node, choices[d, node]
            back[row, 0], back[row, 1], back[row, 2] = e, d * n + tails[e, 0], d * n + tails[e, 1]
        roots[d] = d * n + n - 1


def unfold(graph: Graph, trees: Trees) -> Derivations:
    return Derivations(*_unfold(*graph[1:], *trees))


@kernel
def _unfold(tails: Ids, first: Ints, words: Ids, back: Ints, roots: Ints) -> tuple[Ints, Ids, Ints, Ids]:
    first_edge, first_word = np.zeros(len(roots) + 1, np.int64), np.zeros(len(roots) + 1, np.int64)
    edges, text = [words[0] for _ in range(0)], [words[0] for _ in range(0)]
    stack = [(0, 0) for _ in range(0)]  # a row, and which of its edge's three runs of words comes next
    for d in range(len(roots)):
        stack.append((roots[d], 0))
        while len(stack):
            row, run = stack.pop()
            e = back[row, 0]
            if run == 0:
                edges.append(np.int32(e))
            for k in range(first[3 * e + run], first[3 * e + run + 1]):
                text.append(words[k])
            if run < 2 and tails[e, run] != NO_TAIL:
                stack.append((row, run + 1))
                stack.append((back[row, 1 + run], 0))
        first_edge[d + 1], first_word[d + 1] = len(edges), len(text)
    return first_edge, np.array(edges), first_word, np.array(text)
