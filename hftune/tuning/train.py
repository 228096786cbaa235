"""One run of a learner on a pool."""

import math
from typing import NamedTuple

import numpy as np

from hftune.arrays import Bools, Floats
from hftune.learners.learner import Learner, Task
from hftune.metrics.metric import Metric, corpus_score
from hftune.spaces.nbest import MAX_VALUE
from hftune.spaces.space import TuningSet
from hftune.tuning.progress import progress_bar
from hftune.tuning.units import Units


class Schedule(NamedTuple):
    epochs: int | None
    seed: int | tuple[int, int]
    jobs: int
    scale: bool  # whether to learn on features divided by their spread
    sparse_rate: float
    progress: bool

    def units(self, pool: TuningSet, start: Floats, fixed: Bools | None = None) -> Units:
        return Units(pool, start, self.scale, self.sparse_rate, np.zeros(len(start), bool) if fixed is None else fixed)

    def task(self, pool: TuningSet, metric: Metric, units: Units) -> Task:
        rng = np.random.default_rng(self.seed)
        return Task(pool, metric, units.start(), units.rates, pool.is_dense, self.epochs, rng, self.jobs)


def train(
    learner: Learner,
    pool: TuningSet,
    metric: Metric,
    start: Floats,
    schedule: Schedule,
    fixed: Bools | None = None,
    rival: Floats | None = None,
) -> Floats | None:
    """The learner's best weights, or None if none beats `rival`, by default `start`. Ties count against both."""
    units = schedule.units(pool, start, fixed)
    task = schedule.task(pool, metric, units)
    best, best_score = None, -math.inf
    with progress_bar(schedule.progress, desc="tuning", total=learner.rounds(task), unit="round") as bar:
        for w in learner.train(task):
            if (score := corpus_score(metric, pool.rank(w).best_stats())) >= best_score:
                best, best_score = w, score
                bar.set_postfix_str(f"{metric.name} {metric.sign * score:.2f}", refresh=False)
            bar.update()
    if best is None or best_score <= corpus_score(metric, pool.rank(start if rival is None else rival).best_stats()):
        return None
    best = units.for_decoder(best)
    # A learner may diverge on a feature that spans hundreds of orders of magnitude.
    return best if (abs(best) <= MAX_VALUE).all() else None
