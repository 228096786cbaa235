"""What PRO and the Ranking SVM share: pairs (p, q) with p the better, and a classifier of h(p) − h(q) without bias.

min  ½‖v‖² + C·Σ loss(v·(x(p) − x(q)))      where x = h·√rates, and then w = v·√rates
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta

from hftune.core.arrays import Floats, Ints
from hftune.core.kernel import kernel
from hftune.learners.lbfgs import minimise
from hftune.learners.learner import Learner, NonNegative, Positive, Task
from hftune.learners.limits import Bounds
from hftune.learners.pairs import widest_pairs
from hftune.spaces.space import Listed
from hftune.spaces.sparse import SparseRows

Loss = Callable[[Floats], tuple[Floats, Floats]]  # of each margin, its loss and slope

_Count = Annotated[int, Meta(ge=1, le=1_000_000)]
_LARGEST = 1e6  # spreads; beside a larger difference, the others would be lost to rounding


class Margins(NamedTuple):
    """The pairs' margins, as a linear function of v."""

    of: Callable[[Floats], Floats]
    gradient: Callable[[Floats], Floats]  # from a gradient by the margins to that by v


class PairwiseLearner(Learner, frozen=True, kw_only=True):
    takes_penalty: ClassVar[bool] = True
    uses_lists: ClassVar[bool] = True

    samples: _Count = 5000
    pairs: _Count = 50
    min_difference: NonNegative = 0.0
    c: Positive | None = None

    @property
    def default_l2(self) -> float:
        """The penalty 1 / (C·pairs) that applies unless `c` is set."""
        return 0.01

    def own_l2(self, count: int) -> float:
        """The penalty beside the mean loss of so many pairs."""
        return 1 / (self.c * count) if self.c else self.default_l2

    @abstractmethod
    def losses(self) -> Sequence[Loss]:
        """The losses to minimise in turn, each from the result of the last."""

    def train(self, task: Task) -> Iterator[Floats]:
        lists = task.corpus.listed(task.start)
        better, worse = self.choose_pairs(task, lists)
        moving, unit = np.flatnonzero(task.rates), np.sqrt(task.rates[task.rates > 0])
        if not len(better) or not len(moving):
            return
        w, x = np.where(task.rates > 0, 0, task.start), lists.table.features.differences(better, worse)
        offsets = x.dot(w)
        _scale(x, np.sqrt(task.rates), np.cumsum(task.rates > 0) - 1)
        margins = Margins(lambda v: x.dot(v) + offsets, lambda slopes: x.weighted_sum(slopes, len(moving)))
        bounds = task.bounds and Bounds(*(side[moving] / unit for side in task.bounds))
        l1, l2 = np.outer(task.penalty, task.penalised[moving])
        w[moving] = unit * self.classify(margins, l1, l2 + self.own_l2(len(better)), bounds)
        yield w

    def choose_pairs(self, task: Task, lists: Listed) -> tuple[Ints, Ints]:
        least = self.min_difference * task.metric.mean_reference_length / 100
        return widest_pairs(lists, self.samples, self.pairs, least, np.sqrt(task.rates), task.rng)

    def classify(self, margins: Margins, l1: Floats, l2: Floats, bounds: Bounds | None = None) -> Floats:
        """v, by L-BFGS."""

        def objective(loss: Loss, v: Floats) -> tuple[float, Floats]:
            losses, slopes = loss(margins.of(v))
            return losses.mean() + l2 @ v**2 / 2, margins.gradient(slopes) / len(slopes) + l2 * v

        v = np.zeros(len(l2))
        for loss in self.losses():
            v = minimise(partial(objective, loss), v, l1, bounds, steps=500, tolerance=1e-13)
        return v


@kernel
def _scale(x: SparseRows, unit: Floats, position: Ints) -> None:
    """In place, multiply each feature by its unit and move it to its position. Those with a unit of 0 are dropped."""
    k = n = 0
    for row in range(len(x.first) - 1):
        while k < x.first[row + 1]:
            if unit[x.ids[k]] > 0:
                x.values[n] = min(max(x.values[k] * unit[x.ids[k]], -_LARGEST), _LARGEST)
                x.ids[n], n = position[x.ids[k]], n + 1
            k += 1
        x.first[row + 1] = n
