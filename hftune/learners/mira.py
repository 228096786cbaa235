"""Cutting-plane MIRA (Chiang 2012, Algorithm 2).

Each visit solves min ‖w − w₀‖²/(2η) + L(w) for one sentence's hinge loss L.
"""

from typing import Annotated, ClassVar

from msgspec import Meta

from hftune.core.arrays import Floats
from hftune.core.views import kernel_view
from hftune.learners.hope_fear import HopeFearLearner, Visit
from hftune.learners.learner import Positive
from hftune.learners.online import State
from hftune.learners.working_set import WorkingSets, open_sets, send_own_set
from hftune.spaces.space import FEAR


@kernel_view("mu", "other_target", "epsilon", "constraints")
class Mira(HopeFearLearner, frozen=True):
    has_working_sets: ClassVar[bool] = True

    eta: Positive = 0.05
    epsilon: Positive = 0.01
    constraints: Annotated[int, Meta(ge=1, le=1000)] = 50  # the most fears in a visit; 1 gives single-best MIRA

    def initial_gamma(self, rates: Floats) -> Floats:
        return self.eta * rates

    def update(self, visit: Visit, state: State) -> None:
        self.solve(visit, state)

    def solve(self, visit: Visit, state: State) -> WorkingSets:
        """Add the most violated constraint and optimise, until none is violated by ε more than those in the set."""
        weights, target, fear = state.weights, visit.target, visit.fear
        sets = open_sets(state.mailbox, weights.w, state.gamma)
        for added in range(self.constraints):
            if added:
                (fear,) = visit.space.search(weights.w, state.gain, FEAR)
            delta, loss = target.features.minus(fear.features), target.gain - fear.gain  # Δ(d) and ℓ(d)
            violation = loss - delta.dot(weights.w)  # v(d)
            if violation > sets.worst_violation() + self.epsilon:
                sets = sets.with_member(delta, loss, violation)
            elif added or sets.size() == 1:  # the paper would drop received sets if the own one stays empty
                break
            sets.optimise(weights, self.epsilon)
        send_own_set(state.mailbox, sets)
        return sets
