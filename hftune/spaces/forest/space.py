"""A forest with its references: a `SearchSpace` over all its derivations."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hftune.arrays import Floats
from hftune.metrics.bleu import Bleu
from hftune.metrics.gains import BleuGain
from hftune.metrics.metric import Gain
from hftune.spaces.forest.derivations import Derivations, Trees, chosen, unfold
from hftune.spaces.forest.expectation import expectations
from hftune.spaces.forest.forest import Forest
from hftune.spaces.forest.kbest import kbest
from hftune.spaces.forest.references import Intersection, intersect
from hftune.spaces.forest.reranking import compare, edge_stats, rerank
from hftune.spaces.forest.viterbi import viterbi
from hftune.spaces.space import ONE_BEST, Candidate
from hftune.spaces.sparse import SparseVector

Method = Literal["rerank", "linear", "kbest"]


class Search(NamedTuple):
    """How hope and fear are looked for."""

    method: Method
    k: int  # the distinct strings that `kbest` compares


class _Found(NamedTuple):
    derivations: Derivations
    stats: Floats  # exact, from their texts
    gains: Floats


class ForestSpace:
    """BLEU doesn't add over edges, so a search under a gain is approximate; what it returns is measured exactly.

    Where an edge needs fixed k-gram counts, the words around it are those of its tails' best derivations under `start`.
    """

    def __init__(self, forest: Forest, sentence: int, metric: Bleu, start: Floats, search: Search) -> None:
        self.forest, self._graph = forest, forest.graph
        self._sentence, self._metric, self._start, self._search = sentence, metric, start, search
        # Without source positions, the output's own length shares out the reference's.
        extent = forest.source if forest.source.any() else np.diff(self._graph.first_word[::3]).astype(np.float64)
        covered = viterbi(self._graph, forest.edge_scores(start), extent).quality
        share = covered / covered[-1] if covered[-1] > 0 else np.ones(len(covered))
        self._comparison = compare(self._graph, metric.tokens(forest.vocabulary), metric.references(sentence), share)
        self.quality = self.edge_gains(metric.gain("sentence"))  # by edge; it settles ties against the model

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Token ids belong to one process's metric, so a worker finds its own."""
        return ForestSpace, (self.forest, self._sentence, self._metric, self._start, self._search)

    def search(self, w: Floats, gain: Gain, *mus: float) -> list[Candidate]:
        scores = self.forest.edge_scores(w)
        if self._search.method == "kbest" and mus != (ONE_BEST,):
            trees = kbest(self._graph, scores, self._search.k, unique=True)[0]
        else:
            trees = chosen(self._graph, np.array([self._choice(scores, gain, mu) for mu in mus]))
        found = self._measure(trees, gain)
        features = self.forest.features_of(found.derivations)
        # Once measured, what was found for one μ may be the best for another.
        rows = list(enumerate(zip(features.dot(w).tolist(), found.gains.tolist(), strict=True)))
        winners = [max(rows, key=lambda row: (row[1][0] - mu * row[1][1], -row[1][1]))[0] for mu in mus]
        return [Candidate(features.row(d), found.stats[d], found.gains.item(d)) for d in winners]

    def local_oracle(self, w: Floats, gain: Gain, k: int) -> Candidate:
        return self._highest_gain(kbest(self._graph, self.forest.edge_scores(w), k, unique=True)[0], gain)

    def reference(self, w: Floats, gain: Gain) -> Candidate | None:
        return self._highest_gain(self._references.best(self.forest.edge_scores(w)), gain) if self._references else None

    def covariance(self, w: Floats, gain: Gain, temperature: float, tau: float) -> SparseVector:
        """With linear BLEU for B."""
        sigma = self.forest.edge_scores(w) / temperature
        c = expectations(self._graph, sigma, self.edge_gains(gain) - tau * sigma).c
        return SparseVector(self.forest.feature_ids, self.forest.features.weighted_sum(c, len(self.forest.feature_ids)))

    def promising(self, gain: Gain, k: int) -> Derivations:
        """Derivations that may have the highest gain: the k best by linear BLEU, and the one that reranking finds."""
        linear = kbest(self._graph, self.edge_gains(gain), k, unique=True)[0]
        choice = rerank(
            self._graph, self._comparison, np.zeros(len(self.quality)), _of_bleu(gain).formula(), -1.0
        ).choice
        reranked = chosen(self._graph, choice[None])
        back = np.vstack([reranked.back, linear.back + np.array([0, 1, 1]) * len(reranked.back)])
        return unfold(self._graph, Trees(back, np.append(reranked.roots, linear.roots + len(reranked.back))))

    def edge_gains(self, gain: Gain) -> Floats:
        """B_lin(b(e))"""
        return np.asarray(np.einsum("ej,j->e", self._edge_stats, _of_bleu(gain).slope()))

    @cached_property
    def _edge_stats(self) -> NDArray[np.float32]:
        scores, formula = self.forest.edge_scores(self._start), self._metric.gain("sentence").formula()
        return edge_stats(self._graph, rerank(self._graph, self._comparison, scores, formula, ONE_BEST))

    @cached_property
    def _references(self) -> Intersection | None:
        tokens, references = self._metric.tokens(self.forest.vocabulary), self._metric.references(self._sentence)
        return intersect(self._graph, tokens, references)

    def _choice(self, scores: Floats, gain: Gain, mu: float) -> NDArray[np.int64]:
        """An edge into each node."""
        if mu == ONE_BEST:
            return viterbi(self._graph, scores, self.quality).choice
        if self._search.method == "linear":
            return viterbi(self._graph, scores - mu * self.edge_gains(gain), self.quality).choice
        return rerank(self._graph, self._comparison, scores, _of_bleu(gain).formula(), mu).choice

    def _measure(self, trees: Trees, gain: Gain) -> _Found:
        derivations = unfold(self._graph, trees)
        stats = self._metric.measure(self.forest.texts(derivations), np.full(len(trees.roots), self._sentence)).stats
        return _Found(derivations, stats, gain(stats))

    def _highest_gain(self, trees: Trees, gain: Gain) -> Candidate:
        found = self._measure(trees, gain)
        d = int(found.gains.argmax())
        return Candidate(self.forest.features_of(found.derivations).row(d), found.stats[d], found.gains.item(d))


def _of_bleu(gain: Gain) -> BleuGain:
    assert isinstance(gain, BleuGain)  # as it came from our metric
    return gain
