"""Cutting-plane MIRA (Chiang 2012): each visit solves min ‖w − w₀‖²/(2η) + L(w) for one sentence's hinge loss L."""

from typing import Annotated

from msgspec import Meta

from hftune.arrays import Floats
from hftune.learners.averaging import AveragedWeights
from hftune.learners.learner import Positive, Task
from hftune.learners.online import OnlineLearner, Update, Visit
from hftune.learners.working_set import WorkingSet
from hftune.spaces.space import FEAR


class CuttingPlaneLearner(OnlineLearner, frozen=True):
    epsilon: Positive = 0.01
    constraints: Annotated[int, Meta(ge=1, le=1000)] = 50  # the most fears in a visit; 1 gives single-best MIRA

    def solve(self, visit: Visit, weights: AveragedWeights, gamma: Floats) -> WorkingSet:
        """Add the most violated constraint and optimise, until none is violated by ε more than those in the set."""
        working_set, target, fear = WorkingSet(gamma), visit.target, visit.fear
        for added in range(self.constraints):
            if added:
                (fear,) = visit.space.search(weights.w, visit.gain, FEAR)
            delta = target.features.minus(fear.features)  # Δ(d) = h(d*) − h(d)
            violation = target.gain - fear.gain - delta.dot(weights.w)  # v(d) = ℓ(d) − w·Δ(d)
            if violation <= working_set.worst_violation() + self.epsilon:
                break
            working_set.add(delta, violation)
            working_set.optimise(weights, self.epsilon)
        return working_set


class Mira(CuttingPlaneLearner, frozen=True):
    eta: Positive = 0.05

    def update_rule(self, task: Task) -> Update:
        gamma = self.eta * task.rates

        def update(visit: Visit, weights: AveragedWeights) -> None:
            self.solve(visit, weights, gamma)

        return update
