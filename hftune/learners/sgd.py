"""Stochastic gradient descent on the generalised hinge loss (Chiang 2012)."""

from hftune.learners.averaging import AveragedWeights
from hftune.learners.learner import Positive, Task
from hftune.learners.online import OnlineLearner, Update, Visit


class Sgd(OnlineLearner, frozen=True):
    eta: Positive = 0.03

    def update_rule(self, task: Task) -> Update:
        def update(visit: Visit, weights: AveragedWeights) -> None:
            """w ← w + η·Δ(d⁺), where Δ(d) = h(d*) − h(d)"""
            weights.add(self.eta, task.rates, visit.target.features.minus(visit.fear.features))

        return update
