"""Weights with their running mean, at the cost of the features touched."""

import numpy as np

from hftune.core.arrays import Floats, Ids
from hftune.core.kernel import kernel
from hftune.core.views import kernel_view
from hftune.spaces.sparse import SparseVector


@kernel_view("w", "u", "steps")
class AveragedWeights:
    """A change δ during step t adds (t − 1)·δ to u; the mean of w after each of t steps is then w − u/t."""

    def __init__(self, start: Floats) -> None:
        self.w = start.copy()
        self.u = np.zeros(len(start))
        self.steps = np.zeros(1, np.int64)  # an array, so that a compiled epoch can count them

    def add(self, step: float, gamma: Floats, x: SparseVector) -> None:
        """w ← w + step·Γx, for a diagonal Γ."""
        _add(self.w, self.u, self.steps[0], step, gamma, x.ids, x.values)

    def move_to(self, w: Floats) -> None:
        self.u += self.steps * (w - self.w)
        self.w[:] = w

    def end_step(self, gamma: Floats) -> None:
        self.steps[0] += 1

    def mean(self) -> Floats:
        return self.w - self.u / max(self.steps.item(), 1)


@kernel
def _add(w: Floats, u: Floats, earlier_steps: int, step: float, gamma: Floats, ids: Ids, values: Floats) -> None:
    for k in range(len(ids)):
        change = step * gamma[ids[k]] * values[k]
        w[ids[k]] += change
        u[ids[k]] += earlier_steps * change
