"""The forests of a corpus with their references."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hftune.arrays import Bools, Floats, Ints, offsets
from hftune.metrics.oracle import oracle_rows
from hftune.spaces.envelope import sum_envelopes
from hftune.spaces.forest.derivations import Derivations, chosen, unfold
from hftune.spaces.forest.envelope import envelope
from hftune.spaces.forest.forest import Forest
from hftune.spaces.forest.kbest import kbest
from hftune.spaces.forest.space import ForestSpace, Search, Searchable
from hftune.spaces.forest.viterbi import viterbi
from hftune.spaces.space import Envelope, Listed
from hftune.spaces.sparse import SparseRows
from hftune.spaces.spread import score_spread, spreads
from hftune.strings import Strings

_SAMPLE = 30  # random derivations of each forest, which stand for all in matters of scale
_ORACLE_K = 20


class ForestPool:
    """A `TuningSet` with a forest for each sentence. `start` is a weight vector, which settles approximations."""

    def __init__(self, forests: Sequence[Forest], metric: Searchable, start: Floats, search: Search) -> None:
        self.spaces = [ForestSpace(forest, s, metric, start, search) for s, forest in enumerate(forests)]
        self._forests, self._metric, self._size, self._k = forests, metric, len(start), search.k

    def rank(self, w: Floats) -> "ForestRanking":
        return ForestRanking(self, [forest.edge_scores(w) for forest in self._forests])

    def listed(self, w: Floats) -> Listed:
        sentence, texts, features = best_texts(self._forests, w, self._k)
        return Listed(features, self._metric.measure(texts, sentence).stats, offsets(np.bincount(sentence)))

    def measure(self, found: Iterable[Derivations]) -> tuple[Floats, list[int]]:
        """The statistics of each forest's derivations in turn, and how many each has."""
        texts = [forest.texts(derivations) for forest, derivations in zip(self._forests, found, strict=True)]
        counts = list(map(len, texts))
        return self._metric.measure(Strings.concatenate(texts), np.repeat(np.arange(len(texts)), counts)).stats, counts

    def oracle(self, one_best: Floats) -> Floats:
        """The statistics of the best choice that a greedy search finds, starting from these."""
        gain = self._metric.gain("document")
        gain.observe(one_best.sum(axis=0))
        stats, counts = self.measure(space.promising(gain, _ORACLE_K) for space in self.spaces)
        stats = np.insert(stats, offsets(np.array(counts))[:-1], one_best, axis=0)
        return stats[oracle_rows(self._metric, stats, offsets(np.array(counts) + 1))]

    @cached_property
    def is_dense(self) -> Bools:
        return 2 * np.bincount(self._sample.features.ids, minlength=self._size) > _SAMPLE * len(self.spaces)

    def beats_chance(self, w: Floats) -> bool:
        quality = self._metric.gain("sentence")
        return bool(quality(self.rank(w).best_stats()).mean() > quality(self._sample.stats).mean())

    def feature_spreads(self) -> Floats:
        features = self._sample.features
        # A feature that the sample missed is a rare one, whose spread is half of its value.
        rare, is_missed = np.zeros(self._size), np.bincount(features.ids, minlength=self._size) == 0
        for forest in self._forests:
            entries = np.flatnonzero(is_missed[forest.feature_ids][forest.features.ids])
            np.maximum.at(
                rare, forest.feature_ids[forest.features.ids[entries]], abs(forest.features.values[entries]) / 2
            )
        return spreads(features, _SAMPLE * np.arange(len(self.spaces) + 1), self._size) + rare

    def score_spread(self, w: Floats) -> float:
        return score_spread(self._sample.features.dot(w), _SAMPLE * np.arange(len(self.spaces) + 1))

    @cached_property
    def _sample(self) -> "_Sample":
        rng, found = np.random.default_rng(0), []
        for forest in self._forests:
            first = forest.graph.first_edge
            choices = first[:-1] + (np.diff(first) * rng.random((_SAMPLE, len(first) - 1))).astype(np.int64)
            found.append(unfold(forest.graph, chosen(forest.graph, choices)))
        features = [forest.features_of(derivations) for forest, derivations in zip(self._forests, found, strict=True)]
        return _Sample(SparseRows.concatenate(features), self.measure(found)[0])


def best_texts(forests: Sequence[Forest], w: Floats, k: int) -> tuple[Ints, Strings, SparseRows]:
    """The sentence, the text and the features of the best derivations of each forest's k best texts."""
    texts, features = [], []
    for forest in forests:
        found = unfold(forest.graph, kbest(forest.graph, forest.edge_scores(w), k, unique=True)[0])
        texts.append(forest.texts(found))
        features.append(forest.features_of(found))
    sentence = np.repeat(np.arange(len(texts)), list(map(len, texts)))
    return sentence, Strings.concatenate(texts), SparseRows.concatenate(features)


class _Sample(NamedTuple):
    features: SparseRows
    stats: Floats


class ForestRanking(NamedTuple):
    """A `Ranking`. It keeps the edges' scores, which all line searches from w share."""

    pool: ForestPool
    scores: list[Floats]

    def best_stats(self) -> Floats:
        def one_best(space: ForestSpace, scores: Floats) -> Derivations:
            graph = space.forest.graph
            return unfold(graph, chosen(graph, viterbi(graph, scores, space.quality).choice[None]))

        return self.pool.measure(map(one_best, self.pool.spaces, self.scores))[0]

    def envelope(self, u: Floats) -> Envelope:
        found, starts = [], []
        for space, scores in zip(self.pool.spaces, self.scores, strict=True):
            winners, gammas = envelope(space.forest.graph, scores, space.forest.edge_scores(u), space.quality)
            found.append(unfold(space.forest.graph, winners))
            starts.append(gammas)
        stats = self.pool.measure(found)[0]
        return sum_envelopes(stats, np.arange(len(stats)), np.concatenate(starts))
