"""One run of a learner on a task."""

import math
from collections.abc import Iterator

import numpy as np

from hftune.core.arrays import Floats
from hftune.core.errors import log
from hftune.core.progress import progress_bar
from hftune.core.threads import map_ahead
from hftune.learners.learner import Learner, Task
from hftune.metrics.metric import corpus_score
from hftune.spaces.lists.nbest import MAX_VALUE
from hftune.tuning.recovery import corrected, out_of_stall
from hftune.tuning.task import ScaledTask


def best_so_far(learner: Learner, task: Task) -> Iterator[tuple[float, Floats]]:
    """After each round, the highest tuning score yet and its weights. Of equal ones, the latest count."""

    def scored(w: Floats) -> tuple[float, Floats]:
        return corpus_score(task.metric, task.corpus.rank(w).best_stats()), w

    best = -math.inf, task.start
    rounds = (task.bounds.clip(w) if task.bounds else w.copy() for w in learner.train(task))  # it may change its own
    for score, w in map_ahead(scored, rounds, min(1, task.jobs - 1)):
        best = (score, w) if score >= best[0] else best
        yield best


def train(learner: Learner, task: ScaledTask, incumbent: Floats | None = None) -> Floats | None:
    """The learner's best weights for the decoder, or None unless they beat `incumbent`, by default the start."""
    best, metric = task.start, task.metric
    with progress_bar(task.settings.progress, desc="tuning", total=learner.rounds(task), unit="round") as bar:
        for score, best in best_so_far(learner, task):  # noqa: B007
            bar.set_postfix_str(f"{metric.name} {metric.sign * score:.{metric.decimals}f}", refresh=False)
            bar.update()
    # A learner may diverge on a feature that spans hundreds of orders of magnitude.
    learned = corrected(task, best) if np.isfinite(best).all() else task.start
    if (best := out_of_stall(task, learned)) is not learned:
        log.warning("the learner hardly improved on the start, so the weights were moved on by line searches")
    incumbent = task.given if incumbent is None else incumbent
    ours, theirs = (corpus_score(metric, task.corpus.with_hopeless.rank(w).best_stats()) for w in (best, incumbent))
    if ours <= theirs:
        return None
    best = task.for_decoder(best)
    return best if (abs(best) <= MAX_VALUE).all() else None
