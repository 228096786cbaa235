"""Batch k-best MIRA (Cherry and Foster 2012), the algorithm of Moses' kbmira."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from hftune.arrays import Floats
from hftune.learners.averaging import AveragedWeights
from hftune.learners.learner import Decay, Positive, Task
from hftune.learners.online import count_epochs, shuffled
from hftune.spaces.space import FEAR, HOPE, ONE_BEST


class BatchMira(Struct, frozen=True, kw_only=True):
    c: Positive = 0.03
    decay: Decay = 0.999
    background: Literal["hope", "model"] = "hope"

    def rounds(self, task: Task) -> int:
        return count_epochs(task, default=20)

    def train(self, task: Task) -> Iterator[Floats]:
        weights, gain = AveragedWeights(task.start), task.metric.gain("background", self.decay)
        mus = (HOPE, FEAR, ONE_BEST) if self.background == "model" else (HOPE, FEAR)
        for _ in range(self.rounds(task)):
            for space in shuffled(task):
                hope, fear, *one_best = space.search(weights.w, gain, *mus)
                if hope.gain <= fear.gain:
                    continue
                delta = hope.features.minus(fear.features)
                violation = hope.gain - fear.gain - delta.dot(weights.w)
                norm = delta.inner(delta, task.rates)
                if violation > 0 and norm > 0:
                    weights.add(min(self.c, violation / norm), task.rates, delta)
                    weights.end_step()  # the mean is over updates, not visits
                gain.observe((one_best[0] if one_best else hope).stats)
            yield weights.mean()
