"""MIRA's dual problem, solved by SMO. The constraints of one sentence, its working set, share one slack.

    max  Σ α_d v₀(d) − ½ xᵀΓx    where x = Σ α_d Δ(d),  α ≥ 0,  Σ α_d = 1 in each set,  and then w = w₀ + Γx

α is kept as a set grows. The paper's pseudocode resets it while leaving w moved, which oversteps.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from hftune.core.arrays import Floats, Ints, extended, offsets
from hftune.core.kernel import kernel, kernel_class, kernel_part
from hftune.learners.averaging import AveragedWeights
from hftune.spaces.sparse import SparseRows, SparseVector

_MAX_SWEEPS = 100_000  # the paper's 1000 can stop short of a small ε
_TIE = 1e-10  # a step leaves its pair equally violated, and rounding must not choose between them


class Constraints(NamedTuple):
    """A working set as it is sent to other learners. The first member is its target."""

    deltas: SparseRows  # Δ(d)
    losses: Floats  # ℓ(d)


class Mailbox(Protocol):
    """A learner's link to the others, in asynchronous training."""

    def collect(self) -> Sequence[Constraints]: ...

    def send(self, constraints: Constraints) -> None: ...


@partial(kernel_class, inline=False)
class WorkingSets(NamedTuple):
    """The sets from other learners, and last this one's, which alone grows. Each starts with α = 1 on its target."""

    first: Ints  # (sets + 1,) offsets into the members
    deltas: SparseRows
    losses: Floats
    v: Floats  # under the current w
    alpha: Floats
    gamma: Floats
    gram: Floats  # Δ(p)ᵀ Γ Δ(q)

    def size(self) -> int:
        return len(self.first) - 1

    def worst_violation(self) -> float:
        return float(max(self.v[self.first[-2] :]))

    def with_member(self, delta: SparseVector, loss: float, violation: float) -> "WorkingSets":
        return _with_member(self, delta, loss, violation)

    def optimise(self, weights: AveragedWeights, epsilon: float) -> None:
        before = self.alpha.copy()
        _smo(self.gram, self.v, self.alpha, self.first, epsilon)
        for s in range(self.size()):
            for d in range(self.first[s] + 1, self.first[s + 1]):
                if self.alpha[d] != before[d]:
                    weights.add(self.alpha[d] - before[d], self.gamma, self.deltas.row(d))

    def x(self, s: int) -> SparseVector:
        """Σ α_d Δ(d) over set s."""
        x = self.deltas.row(self.first[s])
        for d in range(self.first[s] + 1, self.first[s + 1]):
            x = x.plus(self.deltas.row(d), self.alpha[d]) if self.alpha[d] else x
        return x


@kernel_part
def open_sets(mailbox: Mailbox | None, w: Floats, gamma: Floats) -> WorkingSets:
    """A set with only its target, for which Δ = 0 and ℓ = 0, after any that other learners have sent."""
    target = SparseRows(np.zeros(2, np.int64), np.empty(0, np.int32), np.empty(0))
    own = WorkingSets(np.arange(2), target, np.zeros(1), np.zeros(1), np.ones(1), gamma, np.zeros((1, 1)))
    if mailbox is None:
        return own
    return _joined([*mailbox.collect(), Constraints(own.deltas, own.losses)], w, gamma)


@kernel_part
def send_own_set(mailbox: Mailbox | None, sets: WorkingSets) -> None:
    """Send the last set to the other learners, unless it has only its target."""
    if mailbox is not None:
        start, end = sets.first[-2:]
        if end > start + 1:
            mailbox.send(Constraints(sets.deltas.slice(start, end), sets.losses[start:]))


def _joined(sets: Sequence[Constraints], w: Floats, gamma: Floats) -> WorkingSets:
    deltas, losses = SparseRows.concatenate([one.deltas for one in sets]), np.concatenate([one.losses for one in sets])
    first, alpha = offsets(np.array([len(one.losses) for one in sets])), np.zeros(len(losses))
    alpha[first[:-1]] = 1
    return WorkingSets(
        first, deltas, losses, losses - deltas.dot(w), alpha, gamma, deltas.gram(gamma, np.zeros((0, 0)))
    )


@kernel
def _with_member(sets: WorkingSets, delta: SparseVector, loss: float, violation: float) -> WorkingSets:
    first, deltas = sets.first.copy(), sets.deltas.appended(delta)
    first[-1] += 1
    losses, v = extended(sets.losses, np.full(1, loss)), extended(sets.v, np.full(1, violation))
    alpha = extended(sets.alpha, np.zeros(1))
    return WorkingSets(first, deltas, losses, v, alpha, sets.gamma, deltas.gram(sets.gamma, sets.gram))


@kernel
def _smo(gram: Floats, v: Floats, alpha: Floats, first: Ints, epsilon: float) -> None:
    for _ in range(_MAX_SWEEPS):
        moved = False
        for s in range(len(first) - 1):
            moved |= _pair_step(gram, v, alpha, first[s], first[s + 1], epsilon)
        if not moved:
            return


@kernel
def _pair_step(gram: Floats, v: Floats, alpha: Floats, start: int, end: int, epsilon: float) -> bool:
    """Move mass to p, the set's most violated member, from q, the least violated of those that have any."""
    p, q = start, -1
    for d in range(start, end):
        if v[d] > v[p] + _TIE:
            p = d
        if alpha[d] > 0 and (q < 0 or v[d] < v[q] - _TIE):
            q = d
    if v[p] - v[q] <= epsilon:
        return False
    curvature = gram[p, p] - 2 * gram[p, q] + gram[q, q]  # gᵀΓg, for g = h(p) − h(q)
    step = min((v[p] - v[q]) / curvature, alpha[q]) if curvature > 0 else alpha[q]
    alpha[p] += step
    alpha[q] -= step
    for d in range(len(v)):
        v[d] -= step * (gram[d, p] - gram[d, q])
    return True
