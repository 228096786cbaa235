"""Batch k-best MIRA (Cherry and Foster 2012), the algorithm of Moses' kbmira."""

from typing import ClassVar, Literal

from hftune.core.views import kernel_view
from hftune.learners.learner import Decay, Positive, Task
from hftune.learners.online import OnlineLearner, State
from hftune.metrics.metric import Gain, Metric
from hftune.spaces.space import FEAR, HOPE, ONE_BEST, Space

_C = 0.03


@kernel_view("step_size", "observes_model")
class BatchMira(OnlineLearner, frozen=True, kw_only=True):
    default_epochs: ClassVar[int] = 20

    c: Positive | None = None
    decay: Decay = 0.999
    background: Literal["hope", "model"] = "hope"

    @property
    def step_size(self) -> float:
        return self.c or _C

    @property
    def observes_model(self) -> bool:
        return self.background == "model"

    @property
    def needs_only_argmax(self) -> bool:
        return True

    def begin(self, task: Task) -> State:
        """The first state. Only early stopping prevents overfitting, so by default more epochs take smaller steps."""
        state = super().begin(task)
        if not self.c and task.epochs and task.epochs > self.default_epochs:
            state.gamma = state.gamma * self.default_epochs / task.epochs
        return state

    def new_gain(self, metric: Metric) -> Gain:
        return metric.gain("background", self.decay)

    def visit(self, space: Space, state: State) -> None:
        """w ← w + min(C, v/‖Δ‖²)·Δ, where Δ = h(hope) − h(fear) and v = G(hope) − G(fear) − w·Δ"""
        weights = state.weights
        hope, fear = space.search(weights.w, state.gain, HOPE, FEAR)
        if hope.gain <= fear.gain:
            return
        observed = space.search(weights.w, state.gain, ONE_BEST)[0] if self.observes_model else hope
        delta = hope.features.minus(fear.features)
        violation = hope.gain - fear.gain - delta.dot(weights.w)
        norm = delta.inner(delta, state.gamma)
        if violation > 0 and norm > 0:
            weights.add(min(self.step_size, violation / norm), state.gamma, delta)
            state.end_step()  # the mean is over updates, not visits
        state.gain.observe(observed.stats)  # o ← decay·o + b
