"""Turning the back-pointers that a search leaves into the edges and words of its derivations."""

from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Ids, Ints
from hftune.core.kernel import kernel
from hftune.spaces.forest.graph import NO_TAIL, Graph

_USUAL_SIZE = 128  # edges or words; larger derivations take a second pass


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
    n_edges = n_words = _USUAL_SIZE * len(trees.roots)
    first_edge, first_word = np.zeros((2, len(trees.roots) + 1), np.int64)
    while True:
        found = Derivations(first_edge, np.empty(n_edges, np.int32), first_word, np.empty(n_words, np.int32))
        n_edges, n_words = _unfold(*graph[1:], *trees, np.empty((graph.n_nodes, 2), np.int64), *found)
        if n_edges <= len(found.edges) and n_words <= len(found.words):
            return Derivations(first_edge, found.edges[:n_edges].copy(), first_word, found.words[:n_words].copy())


@kernel
def _unfold(
    tails: Ids,
    first: Ints,
    words: Ids,
    back: Ints,
    roots: Ints,
    stack: Ints,
    first_edge: Ints,
    edges: Ids,
    first_word: Ints,
    text: Ids,
) -> tuple[int, int]:
    """Write as many edges and words as there is room for, and return how many there are."""
    n_edges = n_words = 0
    for d in range(len(roots)):
        row, run, depth = roots[d], 0, 0  # `run` is which of the edge's three runs of words comes next
        while True:
            e = back[row, 0]
            if run == 0 and n_edges < len(edges):
                edges[n_edges] = e
            n_edges += run == 0
            for k in range(first[3 * e + run], first[3 * e + run + 1]):
                if n_words < len(text):
                    text[n_words] = words[k]
                n_words += 1
            if run < 2 and tails[e, run] != NO_TAIL:
                stack[depth, 0], stack[depth, 1] = row, run + 1
                row, run, depth = back[row, 1 + run], 0, depth + 1
            elif depth:
                depth -= 1
                row, run = stack[depth, 0], stack[depth, 1]
            else:
                break
        first_edge[d + 1], first_word[d + 1] = n_edges, n_words
    return n_edges, n_words
