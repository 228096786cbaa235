"""Minimum risk (Chiang 2012): stochastic gradient ascent on E[B] + τ·H, under P(d) ∝ exp(w·h(d) / T).

The entropy H is Smith and Eisner's (2006). With σ = w·h / T, the gradient is Cov(B − τσ, h) / T.
"""

from typing import Annotated, Literal

from msgspec import Meta

from hftune.core.views import kernel_view
from hftune.learners.learner import Decay, NonNegative, Positive
from hftune.learners.online import OnlineLearner, State
from hftune.metrics.metric import Gain, Metric
from hftune.spaces.space import ONE_BEST, Space

_COLDEST = 1e-6


@kernel_view("eta", "temperature", "entropy", "cooling")
class Risk(OnlineLearner, frozen=True, kw_only=True):
    eta: Positive = 0.1
    temperature: Annotated[float, Meta(ge=_COLDEST, le=1e9)] = 1.0  # T
    entropy: NonNegative = 0.0  # τ
    cooling: Decay = 1.0  # multiplies both after each epoch
    gain: Literal["document", "sentence"] = "document"
    decay: Decay = 0.999

    @property
    def step_size(self) -> float:
        return self.eta

    def new_gain(self, metric: Metric) -> Gain:
        return metric.gain(self.gain, self.decay)

    def visit(self, space: Space, state: State) -> None:
        """w ← w + η·Cov(B − τσ, h) / T"""
        weights, gain, cooled = state.weights, state.gain, self.cooling ** float(state.epoch)
        temperature, tau = max(cooled * self.temperature, _COLDEST), cooled * self.entropy
        (one_best,) = space.search(weights.w, gain, ONE_BEST)
        weights.add(self.eta / temperature, state.gamma, space.covariance(weights.w, gain, temperature, tau))
        state.end_step()
        gain.observe(one_best.stats)
