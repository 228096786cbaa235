"""Minimum risk (Chiang 2012): stochastic gradient ascent on E[B] + τ·H, under P(d) ∝ exp(w·h(d) / T).

The entropy H is Smith and Eisner's (2006). With σ = w·h / T, the gradient is Cov(B − τσ, h) / T.
"""

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

from hftune.arrays import Floats
from hftune.learners.averaging import AveragedWeights
from hftune.learners.learner import Decay, NonNegative, Positive, Task
from hftune.learners.online import count_epochs, shuffled
from hftune.spaces.space import ONE_BEST

_COLDEST = 1e-6


class Risk(Struct, frozen=True, kw_only=True):
    eta: Positive = 0.1
    temperature: Annotated[float, Meta(ge=_COLDEST, le=1e9)] = 1.0  # T
    entropy: NonNegative = 0.0  # τ
    cooling: Decay = 1.0  # multiplies both after each epoch
    gain: Literal["document", "sentence"] = "document"
    decay: Decay = 0.999

    def rounds(self, task: Task) -> int:
        return count_epochs(task, default=10)

    def train(self, task: Task) -> Iterator[Floats]:
        weights, gain = AveragedWeights(task.start), task.metric.gain(self.gain, self.decay)
        temperature, tau = self.temperature, self.entropy
        for _ in range(self.rounds(task)):
            for space in shuffled(task):
                (one_best,) = space.search(weights.w, gain, ONE_BEST)
                weights.add(self.eta / temperature, task.rates, space.covariance(weights.w, gain, temperature, tau))
                weights.end_step()
                gain.observe(one_best.stats)
            yield weights.mean()
            temperature, tau = max(self.cooling * temperature, _COLDEST), self.cooling * tau
