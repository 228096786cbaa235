"""N-best lists with their metric statistics, laid out for searching."""

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hftune.core.arrays import Floats, Ids, Ints
from hftune.core.kernel import kernel
from hftune.metrics.metric import Measured, Metric
from hftune.spaces.envelope import Envelope, sum_envelopes
from hftune.spaces.lists.layout import lay_out
from hftune.spaces.lists.nbest import NBest, take_in_blocks
from hftune.spaces.lists.passes import covariances, envelopes, expected_stats, log_odds, rank
from hftune.spaces.lists.relations import Relations, relations
from hftune.spaces.lists.space import ListSpaces
from hftune.spaces.lists.spread import score_spread, variation
from hftune.spaces.outliers import hopeless_rows
from hftune.spaces.space import Listed


class Pool:
    """The n-best lists of a corpus, as `Listed`. The table must be in order of id, and have every sentence."""

    def __init__(self, nbest: NBest, measured: Measured, quality: Floats, with_hopeless: Self | None = None) -> None:
        self.table, self.features, self._with_hopeless = nbest, nbest.features, with_hopeless
        self.stats, self.is_reference = measured
        self.first_row, self.quality = nbest.first_rows(), quality
        occurrences = _occurrences(nbest.features.ids, nbest.names.size)
        self.is_dense = 2 * occurrences > len(nbest)
        n_sparse = int(occurrences[~self.is_dense].sum())
        self.layout = lay_out(nbest.features, self.first_row, self.is_dense, n_sparse, quality, self.stats)

    @property
    def spaces(self) -> ListSpaces:
        return ListSpaces(self.layout, self.features, self.is_reference)

    @property
    def with_hopeless(self) -> Self:
        return self._with_hopeless or self

    def rank(self, w: Floats) -> "PoolRanking":
        return PoolRanking(self, scores := np.zeros(len(self.stats)), rank(self.layout, w, scores))

    def subset(self, sentences: Ints) -> Self:
        part = copy.copy(self)
        part._variation = self._variation
        vars(part).pop("relations", None)  # to be computed for its own sentences
        part._with_hopeless = self._with_hopeless and self._with_hopeless.subset(sentences)
        part.layout = self.layout._replace(sentences=self.layout.sentences[sentences])
        return part

    def expectation(self, w: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
        p = log_odds(self.layout, w)
        expected = expected_stats(self.layout, np.exp(p, out=p))  # NumPy's exp is vectorised, and numba's isn't

        def gradient(slopes: Floats) -> Floats:
            covariances(self.layout, p, expected, slopes, total := np.zeros(len(w)))
            return total

        return expected, gradient

    def listed(self, w: Floats, known: Listed | None = None) -> Listed:
        return self

    def with_best(self, known: Listed, weights: Sequence[Floats]) -> Listed:
        return self

    @property
    def sentences(self) -> Ints:
        return self.layout.sentences

    @cached_property
    def relations(self) -> Relations:
        return relations(self.layout, self.feature_spreads(), score_spread(self.quality, self.first_row))

    @property
    def varying_sentences(self) -> Ints:
        return self._variation[1]

    @property
    def commonness(self) -> Floats:
        return np.where(self.is_dense, 1, self.varying_sentences / (len(self.first_row) - 1))

    def beats_chance(self, w: Floats) -> bool:
        means = np.add.reduceat(self.quality, self.first_row[:-1]) / np.diff(self.first_row)
        return bool(self.quality[self.rank(w).best_rows].sum() > means[self.sentences].sum())

    def feature_spreads(self) -> Floats:
        return self._variation[0]

    def score_spread(self, w: Floats) -> float:
        return score_spread(self.features.dot(w), self.first_row)

    @cached_property
    def _variation(self) -> tuple[Floats, Ints]:
        return variation(self.features, self.first_row, len(self.is_dense))


def measured_pool(table: NBest, metric: Metric, measured: Measured) -> Pool:
    return Pool(table, measured, metric.gain("sentence")(measured.stats))


def without_hopeless(pool: Pool, start: Floats) -> Pool:
    """The pool without its hopeless candidates, or `pool` if it has none. A list that has no others keeps them."""
    is_hopeless = hopeless_rows(pool.features, pool.first_row, np.flatnonzero(pool.is_dense), pool.quality, start)
    is_hopeless &= ~np.logical_and.reduceat(is_hopeless, pool.first_row[:-1])[pool.table.sentence]
    if not is_hopeless.any():
        return pool
    kept = np.flatnonzero(~is_hopeless)
    measured = Measured(pool.stats[kept], pool.is_reference[kept])
    return Pool(take_in_blocks(pool.table, kept), measured, pool.quality[kept], with_hopeless=pool)


class PoolRanking(NamedTuple):
    """A `Ranking`. It keeps the model scores, which all line searches from w share."""

    pool: Pool
    scores: Floats
    best_rows: Ints

    def best_stats(self) -> Floats:
        return self.pool.stats[self.best_rows]

    def moved(self, change: Floats) -> "PoolRanking":
        return PoolRanking(self.pool, scores := self.scores.copy(), rank(self.pool.layout, change, scores))

    def envelope(self, u: Floats) -> Envelope:
        return sum_envelopes(self.pool.layout.stats, *envelopes(self.pool.layout, self.scores, u))


@kernel
def _occurrences(ids: Ids, size: int) -> Ints:
    counts = np.zeros(size, np.int64)
    for j in ids:  # bincount would first copy them to 64 bits
        counts[j] += 1
    return counts
