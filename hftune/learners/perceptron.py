"""The averaged structured perceptron."""

from hftune.learners.averaging import AveragedWeights
from hftune.learners.learner import Positive, Task
from hftune.learners.online import OnlineLearner, Update, Visit


class Perceptron(OnlineLearner, frozen=True):
    eta: Positive = 0.01

    def update_rule(self, task: Task) -> Update:
        def update(visit: Visit, weights: AveragedWeights) -> None:
            """w ← w + η·(h(d*) − h(1-best))"""
            weights.add(self.eta, task.rates, visit.target.features.minus(visit.one_best.features))

        return update
