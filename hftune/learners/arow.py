"""Diagonal AROW (Chiang 2012, Algorithm 3): MIRA, with a rate Γⱼⱼ for each feature that shrinks as it is used."""

from collections.abc import Sequence

import numpy as np

from hftune.core.arrays import Floats
from hftune.core.kernel import kernel
from hftune.core.views import kernel_view
from hftune.learners.hope_fear import Visit
from hftune.learners.learner import NonNegative
from hftune.learners.mira import Mira
from hftune.learners.online import State
from hftune.spaces.sparse import SparseVector


@kernel_view("mu", "other_target", "epsilon", "constraints", "lambda_")
class Arow(Mira, frozen=True, rename={"lambda_": "lambda"}):
    """Here η is the initial variance."""

    lambda_: NonNegative = 0.1

    def update(self, visit: Visit, state: State) -> None:
        """MIRA's update, and then that of Γ."""
        sets = self.solve(visit, state)
        for s in range(sets.size()):
            _shrink(state.gamma, sets.x(s), self.lambda_)

    def mix(self, states: Sequence[State]) -> Floats:
        """(Σ Γᵢ⁻¹)⁻¹ Σ Γᵢ⁻¹wᵢ: the more a learner has seen of a feature, the more its weight counts."""
        variances = np.array([state.gamma for state in states])
        precisions = np.divide(variances.min(axis=0), variances, out=np.ones_like(variances), where=variances > 0)
        return np.asarray(np.average([state.weights.w for state in states], axis=0, weights=precisions))


@kernel
def _shrink(gamma: Floats, x: SparseVector, lambda_: float) -> None:
    """1/Γⱼⱼ ← 1/Γⱼⱼ + λ·xⱼ², in a form that leaves Γⱼⱼ = 0 alone."""
    for k, j in enumerate(x.ids):
        gamma[j] /= 1 + lambda_ * gamma[j] * x.values[k] ** 2
