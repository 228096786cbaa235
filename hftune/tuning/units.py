"""Between the decoder's weights and those that a learner works on."""

from typing import NamedTuple

import numpy as np

from hftune.arrays import Bools, Floats
from hftune.learners.limits import Bounds
from hftune.spaces.nbest import MAX_VALUE
from hftune.spaces.space import TuningSet

# Hope and fear add the gain to the model score, so the length of the starting weights matters, though a decoder's is
# arbitrary. They are rescaled until the scores of a sentence's candidates have this spread. Long weights hold the
# learner near the start, which helps on held-out data unless the start is worse than a random choice.
GOOD_START_SPREAD, POOR_START_SPREAD = 4.0, 0.5


def start_stretch(pool: TuningSet, start: Floats) -> float:
    spread = pool.score_spread(start)
    return (GOOD_START_SPREAD if pool.beats_chance(start) else POOR_START_SPREAD) / spread if spread else 1.0


class Limits(NamedTuple):
    """In the decoder's units."""

    fixed: Bools  # these keep their starting weights
    bounds: Bounds | None = None

    def clip(self, w: Floats) -> Floats:
        return self.bounds.clip(w) if self.bounds else w


class Units:
    """With `scale`, learners see each feature divided by its spread. `start` is within the limits."""

    def __init__(self, pool: TuningSet, start: Floats, scale: bool, sparse_rate: float, limits: Limits) -> None:
        spreads, (fixed, bounds) = pool.feature_spreads(), limits
        self._pool, self.given, self._varies, self._limits = pool, start, spreads > 1 / MAX_VALUE, limits
        self.moves = moves = self._varies & ~fixed
        self._anchors = np.flatnonzero(self._varies & fixed & (start != 0))
        self.rates, self.stretch, self._spread = moves.astype(np.float64), 1.0, 0.0
        if scale:
            self.rates[moves] = np.where(pool.is_dense, 1, sparse_rate)[moves] / spreads[moves] ** 2
            self.stretch, self._spread = start_stretch(pool, start), pool.score_spread(start)
            if bounds and not self._spread:  # then only the bounds say how long the weights are meant to be
                spread = pool.score_spread(np.nan_to_num(np.abs(bounds), posinf=0).max(axis=0))
                self.stretch = GOOD_START_SPREAD / spread if spread else 1.0
        self.bounds = bounds and Bounds(
            np.where(self.rates > 0, self.stretch * bounds.lower, -np.inf),
            np.where(self.rates > 0, self.stretch * bounds.upper, np.inf),
        )

    def start(self) -> Floats:
        return self.stretch * self.given * self._varies

    def factor(self, w: Floats) -> float:
        """What brings w back to the size of the start, for which the decoder's beam and fixed weights were set."""
        if self.bounds and self.bounds.set_the_scale:
            return 1 / self.stretch
        if len(self._anchors):
            return float(self.given[self._anchors[0]] / w[self._anchors[0]])
        spread = self._pool.score_spread(w) if self._spread else 0.0
        return self._spread / spread if spread else 1.0

    def for_decoder(self, w: Floats) -> Floats:
        return self._limits.clip(np.where(self.moves, w * self.factor(w), self.given))
