"""N-best lists with their metric statistics, laid out for searching."""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hftune.arrays import Bools, Floats, Ids, Ints
from hftune.kernel import kernel
from hftune.metrics.metric import Gain, Measured
from hftune.spaces.envelope import sum_envelopes, upper_envelope
from hftune.spaces.nbest import NBest
from hftune.spaces.space import Candidate, Envelope, Listed
from hftune.spaces.sparse import SparseRows, SparseVector, add_products
from hftune.spaces.spread import score_spread, spreads


class _Layout(NamedTuple):
    first_row: Ints  # (sentences + 1,)
    dense_ids: Ints
    # A (dense features, candidates) block for each sentence, one after another, so that scoring is vectorised.
    dense: Floats
    first: Ints  # the remaining features, as CSR
    ids: Ids
    values: Floats
    quality: Floats  # (candidates,) a sentence-level score, which settles ties against the model


class Pool:
    """A `TuningSet` of lists. The table must be in order of id, with a candidate for every sentence."""

    def __init__(self, nbest: NBest, measured: Measured, quality: Floats) -> None:
        self.features = nbest.features
        self.stats, self.is_reference = measured
        self.first_row = nbest.first_rows()
        self.is_dense = 2 * _occurrences(nbest.features.ids, nbest.names.size) > len(nbest)
        self.sparse = nbest.features.select(~self.is_dense)
        self.layout = _lay_out(nbest.features, self.first_row, self.is_dense, self.sparse, quality)
        self.spaces = [NBestList(self, s, *span) for s, span in enumerate(pairwise(self.first_row.tolist()))]

    def rank(self, w: Floats) -> "PoolRanking":
        return PoolRanking(self, _all_scores(self.layout, w))

    def listed(self, w: Floats) -> Listed:
        return Listed(self.features, self.stats, self.first_row)

    def beats_chance(self, w: Floats) -> bool:
        quality = self.layout.quality
        means = np.add.reduceat(quality, self.first_row[:-1]) / np.diff(self.first_row)
        return bool(quality[_best_rows(self.layout, self.rank(w).scores)].sum() > means.sum())

    def feature_spreads(self) -> Floats:
        return spreads(self.features, self.first_row, len(self.is_dense))

    def score_spread(self, w: Floats) -> float:
        return score_spread(self.features.dot(w), self.first_row)


class PoolRanking(NamedTuple):
    """A `Ranking`. It keeps the model scores, which all line searches from w share."""

    pool: Pool
    scores: Floats

    def best_stats(self) -> Floats:
        return self.pool.stats[_best_rows(self.pool.layout, self.scores)]

    def envelope(self, u: Floats) -> Envelope:
        return sum_envelopes(self.pool.stats, *_envelopes(self.pool.layout, self.scores, u))


class NBestList:
    """A `SearchSpace`: one sentence of a pool. It refers to its own share alone, so that it can travel to a worker."""

    def __init__(self, pool: Pool, sentence: int, start: int, end: int) -> None:
        self._features = pool.features.slice(start, end)
        dense_ids, dense, *_ = _features_of(pool.layout, sentence)
        self._features_of_sentence = dense_ids, dense, *pool.sparse.slice(start, end)
        self._stats = pool.stats[start:end]
        self._quality = pool.layout.quality[start:end]
        self._is_reference = pool.is_reference[start:end]

    def search(self, w: Floats, gain: Gain, *mus: float) -> list[Candidate]:
        scores, gains = self._scores(w), gain(self._stats)
        return [self._candidate(_argmax(scores, gains, mu, self._quality), gains) for mu in mus]

    def local_oracle(self, w: Floats, gain: Gain, k: int) -> Candidate:
        gains = gain(self._stats)
        k_best = np.lexsort((self._quality, -self._scores(w)))[:k]
        return self._candidate(k_best[gains[k_best].argmax()], gains)

    def reference(self, w: Floats, gain: Gain) -> Candidate | None:
        rows = np.flatnonzero(self._is_reference)
        return self._candidate(rows[self._scores(w)[rows].argmax()], gain(self._stats)) if len(rows) else None

    def covariance(self, w: Floats, gain: Gain, temperature: float, tau: float) -> SparseVector:
        sigma = self._scores(w) / temperature
        sigma -= sigma.max()
        p = np.exp(sigma)
        p /= p.sum()
        gains = gain(self._stats) - tau * sigma
        ids, rows = self._renumbered
        return SparseVector(ids, rows.weighted_sum(p * (gains - p @ gains), len(ids)))

    @cached_property
    def _renumbered(self) -> tuple[Ids, SparseRows]:
        """The sentence's features, and its rows in terms of those alone."""
        ids, local = np.unique(self._features.ids, return_inverse=True)
        return ids, self._features._replace(ids=local.astype(np.int32))

    def _scores(self, w: Floats) -> Floats:
        scores = np.zeros(len(self._quality))
        _add_scores(*self._features_of_sentence, w, scores)
        return scores

    def _candidate(self, i: int, gains: Floats) -> Candidate:
        return Candidate(self._features.row(i), self._stats[i], gains.item(i))


def _lay_out(features: SparseRows, first_row: Ints, is_dense: Bools, sparse: SparseRows, quality: Floats) -> _Layout:
    dense_ids = np.flatnonzero(is_dense)
    column = np.where(is_dense, np.cumsum(is_dense) - 1, -1)
    dense = np.zeros(len(quality) * len(dense_ids))
    _fill_blocks(*features, first_row, column, len(dense_ids), dense)
    return _Layout(first_row, dense_ids, dense, *sparse, quality)


def _occurrences(ids: Ids, size: int) -> Ints:
    counts = np.zeros(size, np.int64)
    np.add.at(counts, ids, 1)  # bincount would first copy the ids to 64 bits
    return counts


@kernel
def _fill_blocks(
    first: Ints, ids: Ids, values: Floats, first_row: Ints, column: Ints, width: int, dense: Floats
) -> None:
    for s in range(len(first_row) - 1):
        start, n = first_row[s], first_row[s + 1] - first_row[s]
        for i in range(n):
            for k in range(first[start + i], first[start + i + 1]):
                if column[ids[k]] >= 0:
                    dense[start * width + column[ids[k]] * n + i] = values[k]


@kernel
def _features_of(pool: _Layout, s: int) -> tuple[Ints, Floats, Ints, Ids, Floats]:
    """One sentence's arguments for `_add_scores`. From Python, plain arrays are cheaper to pass than a tuple."""
    start, end, width = pool.first_row[s], pool.first_row[s + 1], len(pool.dense_ids)
    return pool.dense_ids, pool.dense[start * width : end * width], pool.first[start : end + 1], pool.ids, pool.values


@kernel
def _add_scores(
    dense_ids: Ints, dense: Floats, first: Ints, ids: Ids, values: Floats, w: Floats, scores: Floats
) -> None:
    for j in range(len(dense_ids)):
        weight = w[dense_ids[j]]
        if weight != 0:  # an axis of MERT has a single weight
            column = dense[j * len(scores) :]
            for i in range(len(scores)):
                scores[i] += weight * column[i]
    if first[-1] > first[0]:
        add_products(first, ids, values, w, scores)


@kernel
def _argmax(scores: Floats, gains: Floats, mu: float, quality: Floats) -> int:
    best, highest = 0, -np.inf
    for i in range(len(scores)):
        value = scores[i] - mu * gains[i]
        if value >= highest and (value > highest or quality[i] < quality[best]):
            best, highest = i, value
    return best


@kernel
def _all_scores(pool: _Layout, w: Floats) -> Floats:
    scores = np.zeros(len(pool.quality))
    for s in range(len(pool.first_row) - 1):
        _add_scores(*_features_of(pool, s), w, scores[pool.first_row[s] : pool.first_row[s + 1]])
    return scores


@kernel
def _best_rows(pool: _Layout, scores: Floats) -> Ints:
    rows = np.empty(len(pool.first_row) - 1, np.int64)
    for s in range(len(rows)):
        start, end = pool.first_row[s], pool.first_row[s + 1]
        rows[s] = start + _argmax(scores[start:end], scores[start:end], 0.0, pool.quality[start:end])
    return rows


@kernel
def _envelopes(pool: _Layout, scores: Floats, u: Floats) -> tuple[Ints, Floats]:
    """Every sentence's winning rows, and the γ at which each starts to win."""
    winners, starts = np.empty(len(scores), np.int64), np.empty(len(scores))
    n = 0
    for s in range(len(pool.first_row) - 1):
        start, end = pool.first_row[s], pool.first_row[s + 1]
        slopes = np.zeros(end - start)
        _add_scores(*_features_of(pool, s), u, slopes)
        count = upper_envelope(scores[start:end], slopes, pool.quality[start:end], winners[n:], starts[n:])
        for k in range(n, n + count):
            winners[k] += start
        n += count
    return winners[:n], starts[:n]
