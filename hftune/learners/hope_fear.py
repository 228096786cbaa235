"""The visit that the learners of Chiang (2012) share: find a target and a fear, then update."""

from abc import abstractmethod
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from hftune.arrays import Floats
from hftune.learners.learner import Decay
from hftune.learners.online import OnlineLearner, State
from hftune.metrics.metric import Gain, Metric
from hftune.spaces.space import FEAR, HOPE, ONE_BEST, Candidate, SearchSpace


class Visit(NamedTuple):
    """A sentence, and what was found in it before the weights moved."""

    space: SearchSpace
    target: Candidate  # d*
    fear: Candidate  # d⁺
    one_best: Candidate


class HopeFearLearner(OnlineLearner, frozen=True, kw_only=True):
    hope: Literal["mu", "bold", "local"] = "mu"
    mu: Annotated[float, Meta(ge=-1e9, lt=0)] = HOPE
    local_k: Annotated[int, Meta(ge=1)] = 1000
    gain: Literal["document", "sentence"] = "document"
    decay: Decay = 0.999

    @abstractmethod
    def update(self, visit: Visit, state: State) -> None: ...

    def new_gain(self, metric: Metric) -> Gain:
        return metric.gain(self.gain, self.decay)

    def visit(self, space: SearchSpace, state: State) -> None:
        hope, fear, one_best = space.search(state.weights.w, state.gain, self.mu, FEAR, ONE_BEST)
        if target := self._target(space, state.weights.w, state.gain, hope):
            self.update(Visit(space, target, fear, one_best), state)
        state.end_step()
        state.gain.observe(one_best.stats)

    def _target(self, space: SearchSpace, w: Floats, gain: Gain, hope: Candidate) -> Candidate | None:
        if self.hope == "bold":
            return space.reference(w, gain)
        return space.local_oracle(w, gain, self.local_k) if self.hope == "local" else hope
