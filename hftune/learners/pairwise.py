"""What PRO and the Ranking SVM share: pairs (p, q) with p the better, and a classifier of h(p) − h(q) without bias.

min  ½‖v‖² + C·Σ loss(v·(x(p) − x(q)))      where x = h·√rates, and then w = v·√rates
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from hftune.core.arrays import Floats, Ints
from hftune.learners.lbfgs import minimise
from hftune.learners.learner import Learner, NonNegative, Positive, Task
from hftune.learners.limits import Bounds
from hftune.spaces.space import Listed

Loss = Callable[[Floats], tuple[Floats, Floats]]  # of each margin, its loss and slope

_Count = Annotated[int, Meta(ge=1, le=1_000_000)]
_REPEATS = 4  # room for pairs that are drawn more than once
_BLOCK = 1 << 16  # pairs, whose differences are copied several times
_LARGEST = 1e6  # spreads; beside a larger difference, the others would be lost to rounding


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
        from scipy import sparse  # only these learners wait for scipy

        lists = task.corpus.listed(task.start)
        better, worse = self.choose_pairs(task, lists)
        moving, unit = np.flatnonzero(task.rates), np.sqrt(task.rates[task.rates > 0])
        if not len(better) or not len(moving):
            return
        first, ids, values = lists.table.features
        first = first.astype(np.int32 if first[-1] < 2**31 else np.int64)  # or SciPy would copy the ids to 64 bits
        h = sparse.csr_array((values, ids, first), shape=(len(first) - 1, len(task.rates)))
        w, scaling = np.where(task.rates > 0, 0, task.start), sparse.diags_array(unit, format="csr")
        blocks = (h[better[i : i + _BLOCK]] - h[worse[i : i + _BLOCK]] for i in range(0, len(better), _BLOCK))
        x, offsets = zip(*((block[:, moving] @ scaling, block @ w) for block in blocks), strict=True)
        x = sparse.vstack(x, format="csr")
        np.clip(x.data, -_LARGEST, _LARGEST, out=x.data)
        bounds = task.bounds and Bounds(*(side[moving] / unit for side in task.bounds))
        l1, l2 = np.outer(task.penalty, task.penalised[moving])
        w[moving] = unit * self.classify(x, np.concatenate(offsets), l1, l2 + self.own_l2(len(better)), bounds)
        yield w

    def choose_pairs(self, task: Task, lists: Listed) -> tuple[Ints, Ints]:
        """Of each sentence's `samples` random pairs, the distinct ones that differ most (Hopkins and May 2011)."""
        gain, least = task.metric.gain("sentence"), self.min_difference * task.metric.mean_reference_length / 100
        # Sorting by gain, and then by a random mix of the features, makes the order of the lists irrelevant.
        gains, mix = (
            gain(lists.stats),
            lists.table.features.dot(task.rng.normal(size=len(task.rates)) * np.sqrt(task.rates)),
        )
        chosen, most = [], _REPEATS * self.pairs
        for start, end in lists.first_row[np.add.outer(lists.sentences, [0, 1])].tolist():
            rows, n = start + np.lexsort((mix[start:end], gains[start:end])), end - start
            if are_all := n * n <= 2 * self.samples:
                drawn = _all_pairs(n).take(task.rng.permutation(n * (n - 1) // 2), axis=1)
            else:
                drawn = task.rng.integers(n, size=(2, self.samples))
            key = -abs(np.subtract(*gains[rows].take(drawn)))  # the largest difference comes first
            near = np.sort(key.argpartition(most)[:most]) if len(key) > most else np.arange(len(key))
            drawn = drawn.take(near[key[near].argsort(kind="stable")], axis=1)
            if not are_all:
                distinct = np.unique(drawn.max(axis=0) * n + drawn.min(axis=0), return_index=True)[1]
                drawn = drawn.take(np.sort(distinct), axis=1)
            chosen.append(rows[drawn[:, : self.pairs]])
        pairs = np.hstack(chosen)
        difference = np.subtract(*gains[pairs])
        better, worse = np.where(difference > 0, pairs, pairs[::-1])[:, (difference != 0) & (abs(difference) >= least)]
        return better, worse

    def classify(self, x: Any, offsets: Floats, l1: Floats, l2: Floats, bounds: Bounds | None = None) -> Floats:
        """v for the margins x·v + offsets, by L-BFGS. `x` is any matrix or linear operator."""
        (count, size), transposed = x.shape, x.T

        def objective(loss: Loss, v: Floats) -> tuple[float, Floats]:
            losses, slopes = loss(x @ v + offsets)
            return losses.mean() + l2 @ v**2 / 2, transposed @ slopes / count + l2 * v

        v = np.zeros(size)
        for loss in self.losses():
            v = minimise(partial(objective, loss), v, l1, bounds, steps=500, tolerance=1e-13)
        return v


@lru_cache(maxsize=16)
def _all_pairs(n: int) -> Ints:
    """A column for each pair of distinct numbers below n."""
    return np.array(np.triu_indices(n, 1))
