"""The forests of a corpus with their references."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple, Self

import numpy as np

from hftune.core.arrays import Bools, Floats, Ints, offsets
from hftune.core.memory import release_freed_memory
from hftune.core.strings import Strings
from hftune.metrics.oracle import oracle_rows
from hftune.metrics.subwords import MARKERS, Pieces
from hftune.spaces.envelope import Envelope, sum_envelopes
from hftune.spaces.features import FeatureNames
from hftune.spaces.forest.derivations import Derivations, Trees, chosen, unfold
from hftune.spaces.forest.envelope import envelope
from hftune.spaces.forest.forest import Forest
from hftune.spaces.forest.kbest import kbest
from hftune.spaces.forest.outliers import without_outliers
from hftune.spaces.forest.space import ForestSpace, Searchable, SearchSettings
from hftune.spaces.forest.viterbi import viterbi
from hftune.spaces.lists.nbest import NBest, concatenate, merge
from hftune.spaces.lists.pool import Pool, measured_pool
from hftune.spaces.lists.relations import Relations
from hftune.spaces.space import Listed

_SAMPLE = 30  # random derivations of each forest, from which the features' spreads and relations are estimated
_ORACLE_K = 20


class ForestPool:
    """A `TuningSet` with a forest for each sentence. Approximations are made around the weights `start`."""

    def __init__(self, forests: Sequence[Forest], metric: Searchable, start: Floats, search: SearchSettings) -> None:
        self.spaces = [ForestSpace(forest, s, metric, start, search) for s, forest in enumerate(forests)]
        self._forests, self._metric, self._start, self._search = forests, metric, start, search
        self._with_hopeless: Self | None = None
        self._sentences, self._names = np.arange(len(forests)), FeatureNames(size=len(start))

    @property
    def with_hopeless(self) -> Self:
        return self._with_hopeless or self

    def without_outliers(self) -> "ForestPool":
        """The pool without its outlying edges, or `self` if it has none."""
        if (forests := without_outliers(self._forests)) is self._forests:
            return self
        pool = ForestPool(forests, self._metric, self._start, self._search)
        pool._with_hopeless = self
        return pool

    def subset(self, sentences: Ints) -> Self:
        part = copy.copy(self)
        part._sample, part._spreads, part._sentences = self._sample, self._spreads, self._sentences[sentences]
        part._with_hopeless = self._with_hopeless and self._with_hopeless.subset(sentences)
        part.spaces = [self.spaces[s] for s in sentences.tolist()]
        part._forests = [space.forest for space in part.spaces]
        return part

    def rank(self, w: Floats) -> "ForestRanking":
        return ForestRanking(self, [forest.edge_scores(w) for forest in self._forests])

    def listed(self, w: Floats, known: Listed | None = None) -> Listed:
        table = self._table(_k_best(self._forests, w, self._search.k), known)
        return known if known and len(table) == len(known.table) else self._pool(table)

    def with_best(self, known: Listed, weights: Sequence[Floats]) -> Listed:
        """The `known` lists together with the 1-best under each of these weights."""
        trees = (_one_best(space, map(space.forest.edge_scores, weights)) for space in self.spaces)
        return self._pool(self._table(trees, known))

    def measure(self, found: Iterable[Derivations]) -> tuple[Floats, list[int]]:
        """The statistics of each forest's derivations in turn, and how many each has."""
        texts = [forest.texts(derivations) for forest, derivations in zip(self._forests, found, strict=True)]
        counts = list(map(len, texts))
        return self._metric.measure(Strings.concatenate(texts), np.repeat(self._sentences, counts)).stats, counts

    def oracle(self, one_best: Floats) -> Floats:
        """The statistics of the best outputs that a greedy search finds, starting from `one_best`."""
        gain = self._metric.gain("document")
        gain.observe(one_best.sum(axis=0))
        stats, counts = self.measure(space.oracle_candidates(gain, _ORACLE_K) for space in self.spaces)
        stats = np.insert(stats, offsets(np.array(counts))[:-1], one_best, axis=0)
        return stats[oracle_rows(self._metric, stats, offsets(np.array(counts) + 1))]

    @property
    def is_dense(self) -> Bools:
        return self._sample.is_dense

    @property
    def commonness(self) -> Floats:
        return self._sample.commonness

    @property
    def relations(self) -> Relations:
        return self._sample.relations

    def beats_chance(self, w: Floats) -> bool:
        quality = self._metric.gain("sentence")
        return bool(quality(self.rank(w).best_stats()).mean() > quality(self._sample.stats).mean())

    def feature_spreads(self) -> Floats:
        return self._spreads

    @cached_property
    def _spreads(self) -> Floats:
        """The features' spreads in the sample. Dense features that vary in the start's k-best lists use those."""
        features, size = self._sample.features, self._names.size
        # A feature that the sample missed is a rare one, whose spread is half of its value.
        rare, is_missed = np.zeros(size), np.bincount(features.ids, minlength=size) == 0
        for forest in self._forests:
            entries = np.flatnonzero(is_missed[forest.feature_ids][forest.features.ids])
            ids, values = forest.feature_ids[forest.features.ids[entries]], forest.features.values[entries]
            np.maximum.at(rare, ids, abs(values) / 2)
        listed = self.listed(self._start).feature_spreads() if self.score_spread(self._start) else rare
        return np.where(self.is_dense & (listed > 0), listed, self._sample.feature_spreads() + rare)

    def score_spread(self, w: Floats) -> float:
        return self._sample.score_spread(w)

    @cached_property
    def _sample(self) -> Pool:
        return self._pool(self._table(_at_random(self._forests)))

    def _table(self, trees: Iterable[Trees], known: Listed | None = None) -> NBest:
        """These derivations of each forest, after the `known` ones and without repeating those."""
        lists = _lists(self._forests, trees, "forests", self._names)
        if not known:
            return concatenate(lists)
        release_freed_memory()
        # Taken a sentence at a time, the rows are in order, and sorting would need a second copy.
        old = (known.table.take(np.arange(*rows)) for rows in pairwise(known.first_row))
        return merge(chain.from_iterable(zip(old, lists, strict=True)))

    def _pool(self, table: NBest) -> Pool:
        return measured_pool(table, self._metric, self._metric.measure(table.texts, self._sentences[table.sentence]))


def best_texts(forests: Sequence[Forest], w: Floats, k: int, source: str, names: FeatureNames) -> NBest:
    """The best derivations of each forest's k best texts."""
    return concatenate(_lists(forests, _k_best(forests, w, k), source, names))


def has_subwords(forests: Sequence[Forest], metric: Searchable) -> bool:
    """Whether the metric joins these forests' words as subwords. If undecided, random derivations decide it."""
    if metric.preparer.marker is None and any(forest.vocabulary.may_hold(*MARKERS) for forest in forests):
        pieces = Pieces()
        for forest, trees in zip(forests, _at_random(forests), strict=True):
            pieces.add(forest.texts(unfold(forest.graph, trees)))
        metric.preparer.decide(pieces)
    return bool(metric.preparer.marker)


def _k_best(forests: Sequence[Forest], w: Floats, k: int) -> Iterator[Trees]:
    return (kbest(one.graph, one.edge_scores(w), k, unique=True)[0] for one in forests)


def _one_best(space: ForestSpace, edge_scores: Iterable[Floats]) -> Trees:
    graph = space.forest.graph
    return chosen(graph, np.array([viterbi(graph, scores, space.quality).choice for scores in edge_scores]))


def _at_random(forests: Sequence[Forest]) -> Iterator[Trees]:
    rng = np.random.default_rng(0)
    for forest in forests:
        first = forest.graph.first_edge
        steps = np.diff(first) * rng.random((_SAMPLE, len(first) - 1))
        yield chosen(forest.graph, first[:-1] + steps.astype(np.int64))


def _lists(forests: Sequence[Forest], trees: Iterable[Trees], source: str, names: FeatureNames) -> Iterator[NBest]:
    for s, (forest, own) in enumerate(zip(forests, trees, strict=True)):
        found, rows = unfold(forest.graph, own), np.arange(len(own.roots))
        texts = forest.texts(found).take(rows)  # taking packs them
        yield NBest(source, names, np.full(len(rows), s), texts, forest.features_of(found))


class ForestRanking(NamedTuple):
    """A `Ranking`. It keeps the edges' scores, which all line searches from w share."""

    pool: ForestPool
    scores: list[Floats]

    def best_stats(self) -> Floats:
        pairs = zip(self.pool.spaces, self.scores, strict=True)
        return self.pool.measure(unfold(space.forest.graph, _one_best(space, [scores])) for space, scores in pairs)[0]

    def moved(self, change: Floats) -> "ForestRanking":
        pairs = zip(self.pool.spaces, self.scores, strict=True)
        return ForestRanking(self.pool, [scores + space.forest.edge_scores(change) for space, scores in pairs])

    def envelope(self, u: Floats) -> Envelope:
        found, starts = [], []
        for space, scores in zip(self.pool.spaces, self.scores, strict=True):
            winners, gammas = envelope(space.forest.graph, scores, space.forest.edge_scores(u), space.quality)
            found.append(unfold(space.forest.graph, winners))
            starts.append(gammas)
        stats = self.pool.measure(found)[0]
        return sum_envelopes(stats, np.arange(len(stats)), np.concatenate(starts))
