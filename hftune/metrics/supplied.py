"""A score that came with each candidate, such as COMET, a reward or pass/fail."""

import numpy as np

from hftune.core.arrays import Floats, Ints, offsets
from hftune.core.kernel import kernel
from hftune.core.strings import Strings
from hftune.core.views import kernel_view
from hftune.metrics.metric import Measured, Metric


@kernel_view("sign")
class Supplied(Metric):
    """The mean score over sentences, for one table: `values` has a score for each row, or NaN for an empty output.

    Gains are the values divided by `spread`, how much they differ within a sentence, so their units don't matter.
    """

    width, decimals = 2, 4
    mean_reference_length = 10.0  # sentence BLEU spreads over about a tenth of its scale

    def __init__(self, name: str, sign: int, values: Floats, spread: float) -> None:
        self.name, self.sign, self._values = name, sign, values
        self.signature = f"mean:{'higher' if sign > 0 else 'lower'}-is-better"
        self.scale = self.mean_reference_length * (spread or 1.0)

    def measure(self, texts: Strings, sentence: Ints) -> Measured:
        """The given values as statistics. The best of a sentence's candidates count as its references."""
        stats = np.column_stack([np.nan_to_num(self._values), ~np.isnan(self._values)])
        scores, best = self.scores(stats), np.full(sentence.max() + 1, -np.inf)
        np.maximum.at(best, sentence, scores)
        return Measured(stats, scores == best[sentence])

    def scores(self, totals: Floats) -> Floats:
        return mean_scores(totals, self.sign)


@kernel
def mean_scores(totals: Floats, factor: int) -> Floats:
    """factor · sum / count, for each row [sum, count]. A count of 0 is taken as 1."""
    scores = np.empty(len(totals))
    for i in range(len(totals)):
        scores[i] = factor * totals[i, 0] / (totals[i, 1] if totals[i, 1] > 0 else 1.0)
    return scores


def list_spread(values: Floats, sentence: Ints) -> float:
    """How much scores, of which higher is better, differ within a typical list where they do. It is 0 if they never do.

    That is Σd² / Σ|d| over the deviations d from the list's mean, or if less, the best one's lead over the median,
    which a very bad score doesn't inflate.
    """
    _, number, sizes = np.unique(sentence, return_inverse=True, return_counts=True)
    first, ordered = offsets(sizes), values[np.lexsort((values, number))]
    low, middle, high = ordered[first[:-1]], ordered[(first[:-1] + first[1:] - 1) // 2], ordered[first[1:] - 1]
    rounding = 1e-12 * abs(high)
    if not (varies := high - low > rounding).any():
        return 0.0
    d = values - (np.bincount(number, values) / sizes)[number]
    spreads = np.bincount(number, d * d)[varies] / np.bincount(number, abs(d))[varies]
    leads = (high - middle)[high - middle > rounding]
    return float(min(np.median(spreads), np.median(leads) if len(leads) else np.inf))
