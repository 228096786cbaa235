"""Stochastic gradient descent on the generalised hinge loss (Chiang 2012)."""

from hftune.core.views import kernel_view
from hftune.learners.hope_fear import HopeFearLearner, Visit
from hftune.learners.learner import Positive
from hftune.learners.online import State


@kernel_view("mu", "other_target", "eta")
class Sgd(HopeFearLearner, frozen=True):
    eta: Positive = 0.03

    @property
    def step_size(self) -> float:
        return self.eta

    def update(self, visit: Visit, state: State) -> None:
        """w ← w + η·Δ(d⁺), where Δ(d) = h(d*) − h(d)"""
        state.weights.add(self.eta, state.gamma, visit.target.features.minus(visit.fear.features))
