"""How the dense features correlate with each other, and with quality, among the candidates of a sentence."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Floats, Ints
from hftune.core.kernel import kernel
from hftune.spaces.lists.layout import Layout

MAX_FEATURES = 2000  # with more, none are looked at
_FARTHEST = 10.0  # in spreads; larger deviations are clipped
_ROUNDING = 1e-9
_FEW_SENTENCES = 30
_CELLS = 1 << 16  # that are looked at together


class Relations(NamedTuple):
    ids: Ints  # the dense features that vary
    covariance: Floats  # in units of their spreads
    evidence: Floats  # by feature, and last for quality: the sentences' covariances as a t statistic
    sentences: int

    def duplicates(self) -> list[list[int]]:
        """Groups of features that rank alike, or exactly the other way round."""
        if not len(self.ids):
            return []
        deviations = np.sqrt(self.covariance.diagonal())
        first = (abs(self.covariance) >= (1 - _ROUNDING) * np.outer(deviations, deviations)).argmax(axis=0)
        return [self.ids[first == i].tolist() for i in np.flatnonzero(np.bincount(first) > 1)]

    def noise(self) -> Ints:
        """The features that correlate neither with quality nor with another feature, beyond chance among so many."""
        if self.sentences < _FEW_SENTENCES or (count := len(self.ids)) < 2:
            return self.ids[:0]
        others, quality = (-NormalDist().inv_cdf(p / 2) for p in (0.05 / count**2, 0.2 / count))
        related = abs(self.evidence[:, :-1]) * (1 - np.eye(count)) > others
        return self.ids[~related.any(axis=1) & (abs(self.evidence[:, -1]) < quality)]


def relations(pool: Layout, spreads: Floats, quality_spread: float) -> Relations:
    columns = np.flatnonzero(spreads[pool.dense_ids] > 0)
    columns = columns if len(columns) <= MAX_FEATURES else columns[:0]
    ids, sizes = pool.dense_ids[columns], np.diff(pool.first_row)
    units = np.append(spreads[ids], quality_spread or 1.0)
    total, squares = np.zeros((2, len(ids), len(ids) + 1))
    # Lists of about the same length are multiplied together, the longest first.
    waiting = pool.sentences[np.argsort(-sizes[pool.sentences], kind="stable")]
    while len(waiting):
        longest = sizes[waiting[0]]
        batch, waiting = np.split(waiting, [max(1, _CELLS // (len(units) * max(longest, len(units))))])
        _fill_deviations(pool, batch, columns, units, x := np.zeros((len(batch), len(units), longest)))
        covariances = x[:, :-1] @ x.mT
        total += covariances.sum(axis=0)
        squares += np.einsum("sij,sij->ij", covariances, covariances)
    evidence = np.divide(total, np.sqrt(squares), out=np.zeros_like(total), where=squares > 0)
    return Relations(ids, total[:, :-1] / len(pool.sentences), evidence, len(pool.sentences))


@kernel
def _fill_deviations(pool: Layout, sentences: Ints, columns: Ints, units: Floats, x: Floats) -> None:
    """For each list and column, and last for quality, the deviations from the mean in its unit, over √candidates."""
    for k, s in enumerate(sentences):
        start, n = pool.first_row[s], pool.first_row[s + 1] - pool.first_row[s]
        for j in range(len(units)):
            values = (
                pool.dense[start * len(pool.dense_ids) + columns[j] * n :] if j < len(columns) else pool.quality[start:]
            )
            mean, per_unit, root = 0.0, 1 / units[j], n**-0.5
            for i in range(n):
                mean += values[i]
            mean /= n
            for i in range(n):
                x[k, j, i] = min(max((values[i] - mean) * per_unit, -_FARTHEST), _FARTHEST) * root
