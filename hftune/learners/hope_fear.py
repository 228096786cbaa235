"""The visit that the learners of Chiang (2012) share: find a target and a fear, then update."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from hftune.core.arrays import Floats
from hftune.core.views import kernel_view
from hftune.learners.learner import Decay
from hftune.learners.online import OnlineLearner, State
from hftune.metrics.metric import Gain, Metric
from hftune.spaces.space import FEAR, HOPE, ONE_BEST, Candidate, Space

Target = Callable[[Space, Floats, Gain], Candidate | None]


class Visit(NamedTuple):
    """A sentence, and what was found in it before the weights moved."""

    space: Space
    target: Candidate  # d*, usually the hope
    fear: Candidate  # d⁺
    one_best: Candidate


@kernel_view("mu", "other_target")
class HopeFearLearner(OnlineLearner, frozen=True, kw_only=True):
    hope: Literal["mu", "bold", "local"] = "mu"
    mu: Annotated[float, Meta(ge=-1e9, lt=0)] = HOPE
    local_k: Annotated[int, Meta(ge=1)] = 1000
    gain: Literal["document", "sentence"] = "document"
    decay: Decay = 0.999

    @abstractmethod
    def update(self, visit: Visit, state: State) -> None:
        """Move the weights, only through `state.weights.add` or `move_to`, which keep their mean too."""

    @property
    def needs_only_argmax(self) -> bool:
        return self.hope != "local"

    def new_gain(self, metric: Metric) -> Gain:
        return metric.gain(self.gain, self.decay)

    @property
    def other_target(self) -> Target | None:
        """The search for d*, if that isn't the hope."""
        if self.hope == "bold":
            return lambda space, w, gain: space.reference(w, gain)
        return None if self.hope == "mu" else lambda space, w, gain: space.local_oracle(w, gain, self.local_k)

    def visit(self, space: Space, state: State) -> None:
        self._visit(space, state, self.other_target)  # as an argument, None keeps its branch from being compiled

    def _visit(self, space: Space, state: State, other_target: Target | None) -> None:
        """Find the hope d* = argmax w·h − μB and the fear d⁺ = argmax w·h − B, and update."""
        w, gain = state.weights.w, state.gain
        if other_target is None:
            hope, fear, one_best = space.search(w, gain, self.mu, FEAR, ONE_BEST)
            self.update(Visit(space, hope, fear, one_best), state)
        else:
            fear, one_best = space.search(w, gain, FEAR, ONE_BEST)
            if target := other_target(space, w, gain):
                self.update(Visit(space, target, fear, one_best), state)
        state.end_step()
        gain.observe(one_best.stats)
