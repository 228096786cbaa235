"""Scaling the starting weights, so that the model score and the gain are in balance."""

import numpy as np

from hftune.core.arrays import Floats, Ints
from hftune.core.kernel import kernel
from hftune.spaces.lists.spread import score_spread
from hftune.spaces.space import Listed

_OCTAVES, _HALVINGS = 12, 12  # powers of 2 to search each way from equal spreads, and the steps of that search


def balancing_factor(lists: Listed, w: Floats) -> float:
    """The c at which the hope and the fear of c·w are half as far apart in gain as they can be.

    They are argmax c·w·h ± B. At c = 0 they are the best and the worst candidate, and as c grows, both become the
    1-best, unless several tie for that. Then nothing is learned, so half is counted from there.
    """
    scores, gains = lists.table.features.dot(w), lists.quality
    spread, gain_spread = (score_spread(one, lists.first_row) for one in (scores, gains))
    if not spread or not gain_spread:
        return 1 / spread if spread else 1.0

    def distance(octaves: float) -> float:
        return _distance(2**octaves * gain_spread / spread, scores, gains, lists.first_row, lists.sentences)

    low, high = -float(_OCTAVES), float(_OCTAVES)
    widest, narrowest = distance(low), distance(high)
    if widest == narrowest:
        return gain_spread / spread
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_short = distance(middle) > (narrowest + widest) / 2
        low, high = (middle, high) if is_short else (low, middle)
    return float(2**low * gain_spread / spread)


@kernel
def _distance(c: float, scores: Floats, gains: Floats, first_row: Ints, sentences: Ints) -> float:
    """Σ B(hope) − B(fear) over the sentences."""
    total = 0.0
    for s in sentences:
        hope, fear, of_hope, of_fear = -np.inf, -np.inf, 0.0, 0.0
        for d in range(np.uint64(first_row[s]), np.uint64(first_row[s + 1])):
            if c * scores[d] + gains[d] > hope:
                hope, of_hope = c * scores[d] + gains[d], gains[d]
            if c * scores[d] - gains[d] > fear:
                fear, of_fear = c * scores[d] - gains[d], gains[d]
        total += of_hope - of_fear
    return total
