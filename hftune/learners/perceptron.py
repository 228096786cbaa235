"""The averaged structured perceptron (Collins 2002): SGD's update, with the 1-best in place of the fear."""

from hftune.core.views import kernel_view
from hftune.learners.hope_fear import HopeFearLearner, Visit
from hftune.learners.learner import Positive
from hftune.learners.online import State


@kernel_view("mu", "other_target", "eta")
class Perceptron(HopeFearLearner, frozen=True):
    eta: Positive = 0.01

    @property
    def step_size(self) -> float:
        return self.eta

    def update(self, visit: Visit, state: State) -> None:
        """w ← w + η·(h(d*) − h(1-best))"""
        state.weights.add(self.eta, state.gamma, visit.target.features.minus(visit.one_best.features))
