"""What a learner's weights are worth on sentences that it hasn't seen."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hftune.arrays import Floats, Ints
from hftune.learners.learner import Learner, Task
from hftune.learners.online import OnlineLearner
from hftune.metrics import significance
from hftune.metrics.metric import Metric, corpus_score, slopes
from hftune.spaces.space import Listed
from hftune.spaces.spread import score_spread
from hftune.tuning.train import best_so_far

FEWEST_SENTENCES = 20
_FOLDS = 5
_RUN = 20  # neighbours stay in one fold, as they tend to share a document or a speaker
_ENOUGH = 3000  # held-out sentences
_SHARPNESS = 12.0  # the spread of model scores in a smoothed score
_SAMPLES = 1000

Reranked = Callable[[Floats], Floats]  # from weights to the statistics of what `rerank` prints
_Judged = tuple[Floats, float, Floats, Floats]  # one fold's part of an `Outcome`


class Fold(NamedTuple):
    seen: Ints
    unseen: Ints


def make_folds(count: int) -> list[Fold]:
    """Empty if there are too few sentences."""
    if count < FEWEST_SENTENCES:
        return []
    fold = np.arange(count) // min(_RUN, max(1, count // (10 * _FOLDS))) % _FOLDS
    used = min(_FOLDS, math.ceil(_ENOUGH * _FOLDS / count))
    return [Fold(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(used)]


class Outcome(NamedTuple):
    """Of one set of weights for each fold. The statistics are those of the folds' unseen sentences in turn."""

    weights: list[Floats]
    tuning: float  # the mean over the folds
    stats: Floats
    smoothed: Floats  # expected under a sharp softmax. Near ties count in part, which takes out much of the noise


@dataclass(frozen=True)
class Estimate:
    """The gain over the starting weights on unseen sentences. For error rates too, more is better."""

    gain: float
    interval: tuple[float, float]  # at 95%, for another set of as many sentences
    sentences: int
    folds: int

    @property
    def is_clear(self) -> bool:
        """Whether the interval for an endless supply of new sentences leaves out 0."""
        return self.sentences >= FEWEST_SENTENCES and abs(self.gain) > (self.interval[1] - self.gain) / 2**0.5


class Validator:
    """Learners are trained and compared on `lists`, which may stand in for the task's forests."""

    def __init__(self, task: Task, lists: Listed, folds: Sequence[Fold]) -> None:
        self.task, self._lists, self._folds = task, lists, folds
        self._parts = [(lists.subset(fold.seen), lists.subset(fold.unseen)) for fold in folds]

    def run(self, learner: Learner, epochs: int | None = None) -> list[Outcome]:
        """After each round, the outcome of stopping there. The seed has no say, so that it can't sway a choice."""

        def rounds(k: int) -> list[_Judged]:
            task = replace(self.task, corpus=self._parts[k][0], epochs=epochs, rng=np.random.default_rng(k), jobs=1)
            return [self._judge(k, w) for _, w in best_so_far(learner, task)] or [self._judge(k, task.start)]

        # Online learners spend their time in the interpreter, where threads only hinder each other.
        with ThreadPoolExecutor(1 if isinstance(learner, OnlineLearner) else self.task.jobs) as threads:
            by_fold = list(threads.map(rounds, range(len(self._folds))))
        return list(map(_outcome, zip(*by_fold, strict=False)))

    def of_start(self) -> Outcome:
        return _outcome([self._judge(k, self.task.start) for k in range(len(self._folds))])

    def beats(self, challenger: Outcome, holder: Outcome) -> bool:
        """By more than one standard error of the difference."""
        both = np.array([challenger.smoothed, holder.smoothed])
        scores, gradients = slopes(self.task.metric, both.sum(axis=1))
        differences = (both[0] - both[1]) @ gradients.mean(axis=0)
        return bool(
            scores[0] - scores[1] > max(1e-9 * self.task.metric.scale, differences.std() * len(differences) ** 0.5)
        )

    def estimate(self, outcome: Outcome, reranked: Reranked) -> Estimate:
        """On the task's own lists or forests, and with ties settled as they will be in use."""
        pairs = zip(self._folds, outcome.weights, strict=True)
        stats = np.vstack([reranked(w)[fold.unseen] for fold, w in pairs])
        unseen = np.concatenate([fold.unseen for fold in self._folds])
        return _estimate(self.task.metric, stats, reranked(self.task.start)[unseen], len(self._folds))

    def _judge(self, k: int, w: Floats) -> _Judged:
        lists, (seen, unseen) = self._lists, self._folds[k]
        scores = lists.table.features.dot(w)
        stats, spread = lists.stats[lists.table.best_rows(scores)], score_spread(scores, lists.first_row)
        smoothed = self._parts[k][1].expectation(w * (_SHARPNESS / spread if spread else 0))[0]
        return w, corpus_score(self.task.metric, stats[seen]), stats[unseen], smoothed


def _outcome(folds: Sequence[_Judged]) -> Outcome:
    weights, tuning, stats, smoothed = zip(*folds, strict=True)
    return Outcome(list(weights), float(np.mean(tuning)), np.vstack(stats), np.vstack(smoothed))


def _estimate(metric: Metric, stats: Floats, baseline: Floats, folds: int) -> Estimate:
    """Both the sentences at hand and the new ones are samples, so the variance counts twice."""
    ours, theirs = (significance.bootstrap(metric, one[None], _SAMPLES, seed=0) for one in (stats, baseline))
    gain, margin = (
        corpus_score(metric, stats) - corpus_score(metric, baseline),
        1.96 * float(np.std(ours - theirs)) * 2**0.5,
    )
    return Estimate(gain, (gain - margin, gain + margin), len(stats), folds)
