"""The epoch loop that the learners of Chiang (2012) share, and their choice of target."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from hftune.arrays import Floats
from hftune.learners.averaging import AveragedWeights
from hftune.learners.learner import Decay, Task
from hftune.metrics.metric import Gain
from hftune.spaces.space import FEAR, HOPE, ONE_BEST, Candidate, SearchSpace

_MIN_VISITS = 2000


def count_epochs(task: Task, default: int) -> int:
    """By default a tiny corpus gets more epochs, as a few dozen small steps would hardly leave the start."""
    return task.epochs or max(default, math.ceil(_MIN_VISITS / len(task.corpus.spaces)))


def shuffled(task: Task) -> list[SearchSpace]:
    spaces = task.corpus.spaces
    return [spaces[s] for s in task.rng.permutation(len(spaces)).tolist()]


class Visit(NamedTuple):
    """A sentence, and what was found in it before the weights moved."""

    space: SearchSpace
    gain: Gain
    target: Candidate  # d*
    fear: Candidate  # d⁺
    one_best: Candidate


Update = Callable[[Visit, AveragedWeights], None]


class OnlineLearner(Struct, frozen=True, kw_only=True):
    hope: Literal["mu", "bold", "local"] = "mu"
    mu: Annotated[float, Meta(ge=-1e9, lt=0)] = HOPE
    local_k: Annotated[int, Meta(ge=1)] = 1000
    gain: Literal["document", "sentence"] = "document"
    decay: Decay = 0.999

    @abstractmethod
    def update_rule(self, task: Task) -> Update:
        """What to do at each visit of one training run."""

    def rounds(self, task: Task) -> int:
        return count_epochs(task, default=10)

    def train(self, task: Task) -> Iterator[Floats]:
        weights, update = AveragedWeights(task.start), self.update_rule(task)
        gain = task.metric.gain(self.gain, self.decay)
        for _ in range(self.rounds(task)):
            for space in shuffled(task):
                hope, fear, one_best = space.search(weights.w, gain, self.mu, FEAR, ONE_BEST)
                if target := self._target(space, weights.w, gain, hope):
                    update(Visit(space, gain, target, fear, one_best), weights)
                weights.end_step()
                gain.observe(one_best.stats)
            yield weights.mean()

    def _target(self, space: SearchSpace, w: Floats, gain: Gain, hope: Candidate) -> Candidate | None:
        if self.hope == "bold":
            return space.reference(w, gain)
        return space.local_oracle(w, gain, self.local_k) if self.hope == "local" else hope
