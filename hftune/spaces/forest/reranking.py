"""Hope and fear by forest reranking (Huang 2008; Chiang 2012), with BLEU's statistics made to add over edges.

Matches are not clipped, and the reference length is the mean one, shared out by how much of the source a node covers.
Each node keeps one derivation, with its first and last three words, from which the edges above count their k-grams.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hftune.core.arrays import Floats, Ids, Ints
from hftune.core.kernel import kernel, kernel_class
from hftune.metrics.gains import Formula, gain_of
from hftune.metrics.ngrams import LENGTH, ORDER, REFERENCE_LENGTH, WIDTH
from hftune.metrics.tokens import Tokens
from hftune.spaces.forest.graph import Graph, inside

# A token is numbered among those of the references, or is 0. A k-gram packs into one integer, its last token lowest.
_BITS = 15
_TOKEN, _HISTORY = (1 << _BITS) - 1, (1 << _BITS * ORDER) - 1

_Value = tuple[float, int, int, int]  # the model score, the length, and the first and the last tokens


class MatchTables(NamedTuple):
    """A forest's tokens and its references' k-grams, in the form in which `Reranking` matches them."""

    first_token: Ints  # like Graph.first_word
    tokens: Ids
    kgrams: Ints  # a hash set of the references' k-grams
    rho: Floats  # by node, its share of the reference length


def match_tables(graph: Graph, of_word: Tokens, references: Tokens, share: Floats) -> MatchTables:
    """Build the tables from each word's tokens, `of_word`, and the `share` of the source under each node."""
    numbers = {token: i for i, token in enumerate(dict.fromkeys(references.ids.tolist()), 1) if i <= _TOKEN}
    ids, reference_ids = (
        np.array([numbers.get(t, 0) for t in x.ids.tolist()], np.int32) for x in (of_word, references)
    )
    first, tokens = Tokens(of_word.first, ids).take(graph.words)
    mean_length = len(references.ids) / (len(references.first) - 1)
    kgrams = np.zeros(2 << (2 * ORDER * len(reference_ids)).bit_length(), np.int64)
    _add_kgrams(references.first, reference_ids, kgrams)
    return MatchTables(first[graph.first_word], tokens, kgrams, mean_length * share)


@kernel_class
class Reranking(NamedTuple):
    """Keeps each node's derivation of the highest φ = score − μ·B(b). As B doesn't add, this is no true semiring."""

    first_token: Ints
    tokens: Ids
    kgrams: Ints
    rho: Floats
    edge_score: Floats
    mu: float
    gain: Formula
    b: Floats  # by edge, the statistics of its derivation
    choice: Ints  # by node, like the rest
    phi: Floats
    score: Floats
    ends: Ints  # (nodes, 2)

    def weight(self, e: int) -> _Value:
        zero = int(np.int64(0))  # for a literal, numba would compile the kernel again
        return _add_words(self, (self.edge_score[e], zero, zero, zero), e, zero)

    def times(self, value: _Value, e: int, i: int, tail: int) -> _Value:
        score, length, first, last = value
        winner = self.choice[tail]
        tail_length, tail_first, tail_last = int(self.b[winner, LENGTH]), self.ends[tail, 0], self.ends[tail, 1]
        for k in range(ORDER):
            self.b[e, k] += self.b[winner, k]
        for j in range(min(tail_length, ORDER - 1)):
            last = (last << _BITS | tail_first >> _BITS * j & _TOKEN) & _HISTORY
            _match(self.kgrams, self.b, e, last, j + 1)  # only the k-grams that begin before the tail
        first |= tail_first << _BITS * min(length, ORDER - 1) & _HISTORY
        last = last if tail_length < ORDER else tail_last
        return _add_words(self, (score + self.score[tail], length + tail_length, first, last), e, i + 1)

    def plus(self, node: int, e: int, value: _Value) -> None:
        score, length, first, last = value
        for k in range(ORDER):
            self.b[e, ORDER + k] = max(0, length - k)
        self.b[e, REFERENCE_LENGTH] = self.rho[node]
        phi = score - self.mu * gain_of(self.gain, self.b, e)
        if phi > self.phi[node]:
            self.choice[node], self.phi[node], self.score[node] = e, phi, score
            self.ends[node, 0], self.ends[node, 1] = first, last

    def finish(self, node: int) -> None:
        pass


@kernel
def _add_words(found: Reranking, value: _Value, e: int, run: int) -> _Value:
    score, length, first, last = value
    for p in range(found.first_token[3 * e + run], found.first_token[3 * e + run + 1]):
        first |= found.tokens[p] << _BITS * min(length, ORDER - 1)
        last = (last << _BITS | found.tokens[p]) & _HISTORY
        length += 1
        _match(found.kgrams, found.b, e, last, int(np.int64(0)))
    return score, length, first, last


@kernel
def _match(kgrams: Ints, b: Floats, e: int, history: int, shortest: int) -> None:
    """Count the matching k-grams that end the history and have more than `shortest` tokens."""
    for k in range(shortest, ORDER):
        kgram = history & (1 << _BITS * (k + 1)) - 1
        if kgram >> _BITS * k == 0 or (k > 0 and kgrams[_slot(kgrams, kgram)] == 0):
            break
        b[e, k] += 1


def rerank(graph: Graph, tables: MatchTables, edge_score: Floats, gain: Formula, mu: float) -> Reranking:
    n = graph.n_nodes
    by_node = graph.first_edge[:-1].copy(), np.full(n, -np.inf), np.zeros(n), np.zeros((n, 2), np.int64)
    found = Reranking(*tables, edge_score, float(mu), gain, np.zeros((len(edge_score), WIDTH)), *by_node)
    inside(graph, found)
    return found


def edge_stats(graph: Graph, found: Reranking) -> NDArray[np.float32]:
    """b(e): what each edge adds to the derivations that its tails kept."""
    of_node = np.vstack([found.b[found.choice], np.zeros(WIDTH)])  # the last row is for NO_TAIL
    return np.asarray(found.b - of_node[graph.tails[:, 0]] - of_node[graph.tails[:, 1]], np.float32)


@kernel
def _slot(kgrams: Ints, kgram: int) -> int:
    """The slot where the k-gram is or would go."""
    mask = len(kgrams) - 1
    slot = kgram * 0x2545F4914F6CDD1D >> 40 & mask
    while (kgrams[slot] != kgram) & (kgrams[slot] != 0):
        slot = (slot + 1) & mask
    return slot


@kernel
def _add_kgrams(first: Ints, tokens: Ids, kgrams: Ints) -> None:
    for r in range(len(first) - 1):
        for i in range(first[r], first[r + 1]):
            kgram = 0
            for j in range(i, min(i + ORDER, first[r + 1])):
                kgram = kgram << _BITS | tokens[j]
                kgrams[_slot(kgrams, kgram)] = kgram
