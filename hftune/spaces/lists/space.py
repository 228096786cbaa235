"""The search space of one n-best list. Its methods run in Python, or as part of a compiled epoch."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hftune.core.arrays import Bools, Floats
from hftune.core.kernel import kernel, kernel_class
from hftune.core.views import kernel_view
from hftune.metrics.metric import Gain
from hftune.spaces.lists.layout import Layout, add_scores, argmax, by_distinct_row, sparse_offsets
from hftune.spaces.lists.passes import dot
from hftune.spaces.space import Candidate
from hftune.spaces.sparse import SparseRows, SparseVector


@partial(kernel_class, inline=False)
class NBestList(NamedTuple):
    """Sentence s of a layout, as a `Space`."""

    layout: Layout
    features: SparseRows
    is_reference: Bools
    s: int

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only its own rows, so that it is cheap to send to a worker."""
        pool, (start, end) = self.layout, self.layout.first_row[self.s : self.s + 2]
        stats, width = self._stats(), len(pool.dense_ids)
        sparse = pool.sparse.slice(*pool.first_sparse[self.s : self.s + 2])
        own = Layout(
            np.arange(1),
            np.array([0, end - start]),
            pool.dense_ids,
            pool.dense[start * width : end * width],
            np.array([0, len(sparse.first) - 1]),
            sparse,
            pool.sparse_row[start:end],
            pool.quality[start:end],
            np.array([0, len(stats)]),
            stats,
            pool.stats_row[start:end],
        )
        return NBestList, (own, self.features.slice(start, end), self.is_reference[start:end], 0)

    def search(self, w: Floats, gain: Gain, *mus: float) -> list[Candidate]:
        (scores, gains), quality = self._scores_and_gains(w, gain), self._own(self.layout.quality)
        return [self._candidate(argmax(scores, gains, mu, quality), gains) for mu in mus]

    def local_oracle(self, w: Floats, gain: Gain, k: int) -> Candidate:
        scores, gains = self._scores_and_gains(w, gain)
        k_best = np.lexsort((self._own(self.layout.quality), -scores))[:k]
        return self._candidate(k_best[gains[k_best].argmax()], gains)

    def reference(self, w: Floats, gain: Gain) -> Candidate | None:
        if not len(rows := np.flatnonzero(self._own(self.is_reference))):
            return None
        scores, gains = self._scores_and_gains(w, gain)
        return self._candidate(rows[scores[rows].argmax()], gains)

    def covariance(self, w: Floats, gain: Gain, temperature: float, tau: float) -> SparseVector:
        scores, gains = self._scores_and_gains(w, gain)
        return _weighted_sum(self.layout, self.s, _deviations(scores, gains, temperature, tau))

    def _own(self, by_candidate: Any) -> Any:
        return by_candidate[self.layout.first_row[self.s] : self.layout.first_row[self.s + 1]]

    def _stats(self) -> Floats:
        return self.layout.stats[self.layout.first_stats[self.s] : self.layout.first_stats[self.s + 1]]

    def _scores_and_gains(self, w: Floats, gain: Gain) -> tuple[Floats, Floats]:
        distinct = gain.__call__(self._stats())  # numba can call a method, but not an object
        return _by_candidate(self.layout, self.s, w, distinct)

    def _candidate(self, i: int, gains: Floats) -> Candidate:
        pool, row = self.layout, self.layout.first_row[self.s] + i
        return Candidate(self.features.row(row), pool.stats[pool.first_stats[self.s] + pool.stats_row[row]], gains[i])


@kernel_view("layout", "features", "is_reference")
class ListSpaces(Sequence[NBestList]):
    """The spaces of a layout's sentences, each made when it is asked for."""

    def __init__(self, layout: Layout, features: SparseRows, is_reference: Bools) -> None:
        self.layout, self.features, self.is_reference = layout, features, is_reference

    def __len__(self) -> int:
        return len(self.layout.sentences)

    def __getitem__(self, k: int) -> NBestList:  # type: ignore[override]
        return NBestList(self.layout, self.features, self.is_reference, self.layout.sentences[k])


@kernel
def _by_candidate(pool: Layout, s: int, w: Floats, distinct_gains: Floats) -> tuple[Floats, Floats]:
    """The model score and the gain of each candidate."""
    stats_row = pool.stats_row[pool.first_row[s] : pool.first_row[s + 1]]
    scores, gains = np.zeros(len(stats_row)), np.empty(len(stats_row))
    add_scores(pool, s, w, scores)
    for i in range(len(gains)):
        gains[i] = distinct_gains[np.uint32(stats_row[i])]
    return scores, gains


@kernel
def _deviations(scores: Floats, gains: Floats, temperature: float, tau: float) -> Floats:
    """P(d)·(f(d) − E[f]) for f = B − τσ, where σ = score / temperature and P ∝ exp σ."""
    p, f, highest, z = np.empty(len(scores)), np.empty(len(scores)), max(scores), 0.0
    for d in range(len(p)):
        sigma = (scores[d] - highest) / temperature
        p[d], f[d] = np.exp(sigma), gains[d] - tau * sigma
        z += p[d]
    mean = dot(p, f) / z
    for d in range(len(p)):
        p[d] *= (f[d] - mean) / z
    return p


@kernel
def _weighted_sum(pool: Layout, s: int, c: Floats) -> SparseVector:
    """Σ c(d)·h(d) for factors that sum to 0. Its ids are in no order, and those that repeat add up."""
    start, n, width, first = pool.first_row[s], len(c), len(pool.dense_ids), sparse_offsets(pool, s)
    shift, factors = width - first[0], by_distinct_row(c, pool.sparse_row[start:], len(first) - 1)
    ids = np.empty(shift + first[-1], np.int32)
    values = np.empty(len(ids))
    for j in range(width):
        ids[j], values[j] = pool.dense_ids[j], dot(c, pool.dense[start * width + j * n : start * width + (j + 1) * n])
    for row in range(len(factors)):
        for k in range(first[row], first[row + 1]):
            ids[shift + k], values[shift + k] = pool.sparse.ids[k], factors[row] * pool.sparse.values[k]
    return SparseVector(ids, values)
