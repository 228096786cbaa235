"""Bounds on weights, and penalties on their size."""

import math
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Bools, Floats, Ids
from hftune.learners.averaging import AveragedWeights
from hftune.spaces.sparse import SparseVector

_FEATURES_A_STEP = 1000  # how many weights the penalty may touch for each step, on average


class Bounds(NamedTuple):
    lower: Floats
    upper: Floats

    @property
    def limit_the_size(self) -> Bools:
        """By feature, whether a bound is neither 0 nor ±∞, and so fails for some positive multiple of w."""
        return np.asarray((np.isfinite(self) & (np.array(self) != 0)).any(axis=0))

    @property
    def set_the_scale(self) -> bool:
        return bool(self.limit_the_size.any())

    def clip(self, w: Floats) -> Floats:
        return np.clip(w, self.lower, self.upper)

    def along(self, w: Floats, u: Floats) -> tuple[float, float]:
        """The range of γ in which w + γu stays within them."""
        ends = np.sort([(side - w)[u != 0] / u[u != 0] for side in self], axis=0)
        return ends[0].max(initial=-np.inf), ends[1].min(initial=np.inf)


class Penalty(NamedTuple):
    """l1·‖v‖₁ + l2·‖v‖²/2 beside the mean loss, where v = w / √rates are the weights of the scaled features."""

    l1: float = 0.0
    l2: float = 0.0


class ProximalWeights(AveragedWeights):
    """Weights that follow the bounds and the penalty after each step of an online learner whose rate is η·Γ.

    The penalty concerns every feature, so a large model applies it K-fold every K steps (Langford et al. 2009).
    """

    def __init__(self, start: Floats, bounds: Bounds | None, penalty: Penalty, rates: Floats, eta: float) -> None:
        """`rates` are 0 for the features that pay no penalty."""
        super().__init__(start)
        self._bounds, self._penalty, self._eta = bounds, penalty, eta
        self._period = math.ceil(len(rates) / _FEATURES_A_STEP)
        self._inverse_rates = np.divide(1, rates, out=np.zeros_like(rates), where=rates > 0)
        self._changed: list[Ids] = []  # during this step

    def add(self, step: float, gamma: Floats, x: SparseVector) -> None:
        super().add(step, gamma, x)
        self._changed.append(x.ids)

    def end_step(self, gamma: Floats) -> None:
        if any(self._penalty) and (self.steps.item() + 1) % self._period == 0:
            step, (l1, l2) = self._period * self._eta * gamma, self._penalty
            size = np.maximum(0, abs(self.w) - step * l1 * np.sqrt(self._inverse_rates))
            shrunk = np.sign(self.w) * size / (1 + step * l2 * self._inverse_rates)
            self.move_to(self._bounds.clip(shrunk) if self._bounds else shrunk)
        elif self._bounds:
            for ids in self._changed:
                clipped = np.clip(self.w[ids], self._bounds.lower[ids], self._bounds.upper[ids])
                self.u[ids] += self.steps * (clipped - self.w[ids])
                self.w[ids] = clipped
        self._changed = []
        super().end_step(gamma)

    def mean(self) -> Floats:
        """The mean, but under L1 with 0 wherever the last weights are 0, or no feature would ever be dropped."""
        mean = super().mean()
        return np.where((self.w == 0) & (self._inverse_rates > 0), 0, mean) if self._penalty.l1 else mean
