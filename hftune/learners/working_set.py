"""MIRA's dual problem over a set of constraints that share one slack, solved by SMO.

    max  Σ α_d v₀(d) − ½ xᵀΓx    where x = Σ α_d Δ(d),  α ≥ 0,  Σ α_d = 1,  and then w = w₀ + Γx

α is kept as the set grows. The paper's pseudocode resets it while leaving w moved, which oversteps.
"""

import numpy as np

from hftune.arrays import Floats
from hftune.kernel import kernel
from hftune.learners.averaging import AveragedWeights
from hftune.spaces.sparse import ZERO, SparseVector

_MAX_PAIR_STEPS = 100_000  # the paper's 1000 can stop short of a small ε
_LEVEL = 1e-10  # a step leaves its pair level, and rounding, which changes with the units, must not choose between them


class WorkingSet:
    """Starts with the target d* alone, which has Δ = 0, v = 0 and α = 1."""

    def __init__(self, gamma: Floats) -> None:
        self._gamma = gamma
        self._deltas = [ZERO]
        self._gram = np.zeros((1, 1))  # Δ(p)ᵀ Γ Δ(q)
        self._v = [0.0]  # under the current w
        self.alpha = [1.0]

    def worst_violation(self) -> float:
        return max(self._v)

    def add(self, delta: SparseVector, violation: float) -> None:
        n = len(self._deltas)
        self._deltas.append(delta)
        self._v.append(violation)
        self.alpha.append(0.0)
        gram = np.zeros((n + 1, n + 1))
        gram[:n, :n] = self._gram
        for d in range(1, n + 1):
            gram[n, d] = gram[d, n] = delta.inner(self._deltas[d], self._gamma)
        self._gram = gram

    def optimise(self, weights: AveragedWeights, epsilon: float) -> None:
        alpha, v = np.array(self.alpha), np.array(self._v)
        _smo(self._gram, v, alpha, epsilon)
        before, self.alpha, self._v = self.alpha, alpha.tolist(), v.tolist()
        for delta, old, new in zip(self._deltas[1:], before[1:], self.alpha[1:], strict=True):
            weights.add(new - old, self._gamma, delta)

    def x(self) -> SparseVector:
        """Σ α_d Δ(d)"""
        x = ZERO
        for alpha, delta in zip(self.alpha[1:], self._deltas[1:], strict=True):
            x = x.plus(delta, alpha)
        return x


@kernel
def _smo(gram: Floats, v: Floats, alpha: Floats, epsilon: float) -> None:
    for _ in range(_MAX_PAIR_STEPS):
        # Move mass to p, the most violated member, from q, the least violated of those that have any.
        p, q = 0, -1
        for d in range(len(v)):
            if v[d] > v[p] + _LEVEL:
                p = d
            if alpha[d] > 0 and (q < 0 or v[d] < v[q] - _LEVEL):
                q = d
        if v[p] - v[q] <= epsilon:
            return
        curvature = gram[p, p] - 2 * gram[p, q] + gram[q, q]  # gᵀΓg, for g = h(p) − h(q)
        step = min((v[p] - v[q]) / curvature, alpha[q]) if curvature > 0 else alpha[q]
        alpha[p] += step
        alpha[q] -= step
        for d in range(len(v)):
            v[d] -= step * (gram[d, p] - gram[d, q])
