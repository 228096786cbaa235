"""One run of a learner on a pool."""

import math
from typing import NamedTuple

import numpy as np

from hftune.arrays import Floats
from hftune.learners.learner import Learner, Task
from hftune.metrics.metric import Metric, corpus_score
from hftune.spaces.nbest import MAX_VALUE
from hftune.spaces.space import TuningSet
from hftune.tuning.progress import progress_bar

# Hope and fear add the gain to the model score, so the length of the starting weights matters, though a decoder's is
# arbitrary. They are rescaled until the scores of a sentence's candidates have this spread. Long weights hold the
# learner near the start, which helps on held-out data unless the start is worse than a random choice.
GOOD_START_SPREAD, POOR_START_SPREAD = 4.0, 0.5


class Schedule(NamedTuple):
    epochs: int | None
    seed: int
    jobs: int
    scale: bool  # whether to learn on features divided by their spread
    sparse_rate: float
    progress: bool


def start_stretch(pool: TuningSet, start: Floats) -> float:
    spread = pool.score_spread(start)
    return (GOOD_START_SPREAD if pool.beats_chance(start) else POOR_START_SPREAD) / spread if spread else 1.0


def train(learner: Learner, pool: TuningSet, metric: Metric, start: Floats, schedule: Schedule) -> Floats | None:
    """The learner's best weights on the pool, or None if none beats `start`. Ties count against both."""
    spreads, start_spread = pool.feature_spreads(), pool.score_spread(start)
    varies = spreads > 1 / MAX_VALUE
    rates, stretch = varies.astype(np.float64), 1.0
    if schedule.scale:
        rates[varies] = np.where(pool.is_dense, 1, schedule.sparse_rate)[varies] / spreads[varies] ** 2
        stretch = start_stretch(pool, start)
    rng = np.random.default_rng(schedule.seed)
    task = Task(pool, metric, stretch * start * varies, rates, pool.is_dense, schedule.epochs, rng, schedule.jobs)

    best, best_score = None, -math.inf
    with progress_bar(schedule.progress, desc="tuning", total=learner.rounds(task), unit="round") as bar:
        for w in learner.train(task):
            if (score := corpus_score(metric, pool.rank(w).best_stats())) >= best_score:
                best, best_score = w, score
                bar.set_postfix_str(f"{metric.name} {score:.2f}", refresh=False)
            bar.update()
    if best is None or best_score <= corpus_score(metric, pool.rank(start).best_stats()):
        return None
    # The decoder's beam and its untuned weights were set for scores of the old size.
    if schedule.scale and start_spread and (spread := pool.score_spread(best)):
        best = best * (start_spread / spread)
    # A learner may diverge on a feature that spans hundreds of orders of magnitude.
    return np.where(varies, best, start) if (abs(best) <= MAX_VALUE).all() else None
