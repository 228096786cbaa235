"""AROW with a diagonal covariance Γ (Chiang 2012): MIRA, with a rate for each feature that shrinks as it is used."""

from hftune.arrays import Floats
from hftune.learners.averaging import AveragedWeights
from hftune.learners.learner import NonNegative, Positive, Task
from hftune.learners.mira import CuttingPlaneLearner
from hftune.learners.online import Update, Visit
from hftune.spaces.sparse import SparseVector


class Arow(CuttingPlaneLearner, frozen=True, rename={"lambda_": "lambda"}):
    eta: Positive = 0.05  # η₀, the initial variance
    lambda_: NonNegative = 0.1

    def update_rule(self, task: Task) -> Update:
        gamma = self.eta * task.rates

        def update(visit: Visit, weights: AveragedWeights) -> None:
            self.shrink(gamma, self.solve(visit, weights, gamma).x())

        return update

    def shrink(self, gamma: Floats, x: SparseVector) -> None:
        """1/Γⱼⱼ ← 1/Γⱼⱼ + λ·xⱼ², in a form that leaves Γⱼⱼ = 0 alone."""
        variance = gamma[x.ids]
        gamma[x.ids] = variance / (1 + self.lambda_ * variance * x.values**2)
