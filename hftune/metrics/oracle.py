"""The best corpus score that a choice among the candidates reaches."""

import numpy as np

from hftune.core.arrays import Floats, Ints
from hftune.core.kernel import kernel
from hftune.core.views import call
from hftune.metrics.metric import Metric


def oracle_rows(metric: Metric, stats: Floats, first: Ints) -> Ints:
    """The row of `stats` to choose for each sentence, for the highest corpus score.

    A corpus score doesn't decompose, so this starts from the best sentence scores and changes one choice at a time
    until none helps. The true oracle may be slightly higher.
    """
    gains = metric.gain("sentence")(stats)
    is_best = ~(gains < np.repeat(np.maximum.reduceat(gains, first[:-1]), np.diff(first)))
    best = np.flatnonzero(is_best)
    rows = best[np.searchsorted(best, first[:-1])]
    return call(_improved, len(rows), metric, stats, first, rows, stats[rows].sum(axis=0))


@kernel
def _improved(metric: Metric, stats: Floats, first: Ints, rows: Ints, total: Floats) -> Ints:
    improved = True
    while improved:
        improved = False
        for s in range(len(rows)):
            totals = _with_each(stats[first[s] : first[s + 1]], total, stats[rows[s]])
            scores = metric.scores(totals)
            best = scores.argmax()
            if scores[best] > scores[rows[s] - first[s]]:
                rows[s], total, improved = first[s] + best, totals[best], True
    return rows


@kernel
def _with_each(stats: Floats, total: Floats, chosen: Floats) -> Floats:
    """The total with each row in place of the chosen one."""
    totals = np.empty(stats.shape)
    for i in range(len(stats)):
        for j in range(len(total)):
            totals[i, j] = stats[i, j] + (total[j] - chosen[j])
    return totals
