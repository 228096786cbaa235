"""What all learners that visit a sentence at a time share: their state, and the epoch loop."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hftune.core.arrays import Bools, Floats, Ints
from hftune.core.intrinsics import borrowed
from hftune.core.kernel import kernel
from hftune.core.views import call, kernel_view
from hftune.learners.averaging import AveragedWeights
from hftune.learners.learner import Learner, Task
from hftune.learners.limits import Bounds, Penalty, ProximalWeights
from hftune.learners.working_set import Mailbox
from hftune.metrics.metric import Gain, Metric
from hftune.spaces.space import Space

_MIN_VISITS = 2000


@kernel_view("weights", "gamma", "gain", "epoch", "mailbox")
@dataclass(eq=False)
class State:
    """All that a learner carries from one visit to the next."""

    weights: AveragedWeights
    gamma: Floats  # Γ, the diagonal that multiplies each step
    gain: Gain
    epoch: int = 0  # how many are complete
    mailbox: Mailbox | None = None

    def end_step(self) -> None:
        self.weights.end_step(self.gamma)

    def mean(self) -> Floats:
        return self.weights.mean()


class OnlineLearner(Learner, frozen=True, kw_only=True):
    """It visits the sentences in a random order, and returns the mean of its weights after each visit."""

    takes_penalty: ClassVar[bool] = True
    has_epochs: ClassVar[bool] = True
    default_epochs: ClassVar[int] = 10

    @abstractmethod
    def new_gain(self, metric: Metric) -> Gain: ...

    @abstractmethod
    def visit(self, space: Space, state: State) -> None: ...

    @property
    def needs_only_argmax(self) -> bool:
        """Whether it asks a space for nothing but argmax w·h − μB and the reference, as `hftune.learn` requires."""
        return False

    def initial_gamma(self, rates: Floats) -> Floats:
        return rates

    @property
    def step_size(self) -> float:
        """The largest factor of Γ in an update, which also scales the penalties."""
        return 1.0

    def begin(self, task: Task) -> State:
        return self.new_state(task.start, task.rates, task.metric, task.bounds, task.penalty, task.penalised)

    def new_state(
        self, start: Floats, rates: Floats, metric: Metric, bounds: Bounds | None, penalty: Penalty, penalised: Bools
    ) -> State:
        """The state before the first visit. A learner with more to keep returns a subclass of `State`."""
        weights = AveragedWeights(start)
        if bounds or any(penalty):
            weights = ProximalWeights(start, bounds, penalty, rates * penalised, self.step_size)
        return State(weights, self.initial_gamma(rates), self.new_gain(metric))

    def mix(self, states: Sequence[State]) -> Floats:
        """The weights from which parallel learners all start their next epoch."""
        return np.asarray(np.mean([state.weights.w for state in states], axis=0))

    def rounds(self, task: Task) -> int:
        """The epochs. By default a tiny corpus gets more, as a few dozen small steps would hardly leave the start."""
        return task.epochs or max(self.default_epochs, math.ceil(_MIN_VISITS / len(task.corpus.spaces)))

    def train(self, task: Task) -> Iterator[Floats]:
        state = self.begin(task)
        for _ in range(self.rounds(task)):
            self.epoch(task.corpus.spaces, state, task.rng)
            yield state.mean()

    def epoch(self, spaces: Sequence[Space], state: State, rng: np.random.Generator) -> None:
        """Visit each space once. That may run compiled, if the learner, the spaces and the state all have views."""
        call(_visit_all, len(spaces), self, spaces, state, rng.permutation(len(spaces)))
        state.epoch += 1


@kernel
def _visit_all(learner: OnlineLearner, spaces: Sequence[Space], state: State, order: Ints) -> None:
    spaces, state = borrowed((spaces, state))
    for s in order:
        learner.visit(spaces.__getitem__(s), state)  # numba's `[]` would index the view's fields
