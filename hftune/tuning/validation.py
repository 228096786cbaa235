"""Cross-validation: scoring a learner's weights on sentences that it hasn't seen."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct

from hftune.core.arrays import Floats, Ints
from hftune.core.memory import release_freed_memory
from hftune.learners.learner import Task
from hftune.metrics import significance
from hftune.metrics.metric import Metric, as_reported, corpus_score
from hftune.spaces.lists.spread import model_spread
from hftune.spaces.space import Listed

FEWEST_SENTENCES = 20
_FOLDS = 5
_RUN = 20  # neighbours stay in one fold, as they tend to share a document or a speaker
_ENOUGH = 3000  # held-out sentences
_SHARPNESS = 12.0  # the spread of model scores in a smoothed score
_SAMPLES = 1000

BestStats = Callable[[Floats], Floats]  # from weights to the statistics of what `rerank` prints
T = TypeVar("T")


class Fold(NamedTuple):
    seen: Ints
    unseen: Ints


def make_folds(count: int) -> list[Fold]:
    """The folds for so many sentences, or none if they are too few."""
    if count < FEWEST_SENTENCES:
        return []
    fold = np.arange(count) // min(_RUN, max(1, count // (10 * _FOLDS))) % _FOLDS
    used = min(_FOLDS, math.ceil(_ENOUGH * _FOLDS / count))
    return [Fold(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(used)]


class Outcome(NamedTuple):
    """The results of one weight vector for each fold. The statistics are of the folds' unseen sentences in turn."""

    weights: list[Floats]
    spreads: list[float]  # of their model scores
    tuning: float  # the mean over the folds
    stats: Floats
    smoothed: Floats  # expected under a sharp softmax. Near ties count in part, which takes out much of the noise


class Trial(Struct, frozen=True):
    """Scores as they are reported, after each round of the learner."""

    settings: dict[str, Any]  # none for the starting weights
    tuning: list[float]
    held_out: list[float]
    smoothed: list[float]


@dataclass(frozen=True)
class Estimate:
    """The gain over a baseline on unseen sentences. For error rates too, more is better."""

    gain: float
    interval: tuple[float, float]  # at 95%, on a new test set of this size
    sentences: int
    folds: int

    @property
    def is_clear(self) -> bool:
        """Whether the interval for a test set of unlimited size excludes 0."""
        return self.sentences >= FEWEST_SENTENCES and abs(self.gain) > (self.interval[1] - self.gain) / 2**0.5


class HeldOutStats(NamedTuple):
    """The statistics of the folds' unseen sentences in turn, under tuned weights and under the starting ones."""

    folds: Sequence[Fold]
    tuned: Floats
    start: Floats

    def gain(self, metric: Metric, baseline: Floats) -> Estimate:
        """The gain with its interval. These sentences and the new ones are both samples: the variance counts twice."""
        ours, theirs = significance.bootstrap(metric, np.array([[self.tuned], [baseline]]), _SAMPLES, seed=0)
        gain = corpus_score(metric, self.tuned) - corpus_score(metric, baseline)
        # A sample in which few choices changed understates the variance, so one more is added, of two usual spreads.
        margin = 1.96 * 2**0.5 * math.hypot(np.std(ours - theirs), metric.scale / 5 / len(baseline))
        return Estimate(gain, (gain - margin, gain + margin), len(baseline), len(self.folds))


class Validator:
    """Trains on folds of `lists`, which may stand in for forests, and scores with the hopeless candidates included."""

    def __init__(self, task: Task, lists: Listed, folds: Sequence[Fold]) -> None:
        self._task, self._lists, self._folds = task, lists.with_hopeless, folds
        self._seen = [lists.subset(fold.seen) for fold in folds]

    def by_fold(
        self, trainers: Sequence[Callable[[Listed, int], T]], tick: Callable[[], object] = lambda: None
    ) -> list[list[T]]:
        """What each trainer gives for each fold's seen sentences and its number. `tick` is called after each result."""
        with ThreadPoolExecutor(self._task.jobs) as threads:
            try:
                # A fold at a time, so that the trainer that needs the most memory seldom runs twice at once.
                runs = [[threads.submit(train, seen, k) for train in trainers] for k, seen in enumerate(self._seen)]
                for run in itertools.chain.from_iterable(runs):
                    run.result()
                    release_freed_memory()
                    tick()
            finally:
                threads.shutdown(cancel_futures=True)
        return [[run.result() for run in own] for own in zip(*runs, strict=True)]

    def add_candidates(self, weights: Iterable[Floats]) -> None:
        """On forests, add the k best under these weights to the lists, which would otherwise hide their errors."""
        for w in weights:
            self._lists = self._task.corpus.with_hopeless.listed(w, self._lists)

    def outcomes(self, weights: Iterable[Sequence[Floats]]) -> list[Outcome]:
        """For each sequence with the weights of every fold."""
        with ThreadPoolExecutor(self._task.jobs) as threads:
            return list(threads.map(self._outcome, weights))

    def _outcome(self, weights: Sequence[Floats]) -> Outcome:
        spreads, tuning, stats, smoothed = zip(*map(self._judge, self._folds, weights), strict=True)
        return Outcome(list(weights), list(spreads), float(np.mean(tuning)), np.vstack(stats), np.vstack(smoothed))

    def trial(self, settings: dict[str, Any], outcomes: Sequence[Outcome]) -> Trial:
        metric = self._task.metric
        scores = [(one.tuning, corpus_score(metric, one.stats), corpus_score(metric, one.smoothed)) for one in outcomes]
        return Trial(settings, *as_reported(metric, np.array(scores)).T.tolist())

    def held_out(self, pieces: Sequence[tuple[Ints, Floats]], best_stats: BestStats) -> HeldOutStats:
        """Each piece's weights on its unseen sentences, as `rerank` would choose among the candidates."""
        stats = np.vstack([best_stats(w)[unseen] for unseen, w in pieces])
        unseen = np.concatenate([unseen for unseen, _ in pieces])
        return HeldOutStats(self._folds, stats, best_stats(self._task.start)[unseen])

    def _judge(self, fold: Fold, w: Floats) -> tuple[float, float, Floats, Floats]:
        lists = self._lists
        scores = lists.table.features.dot(w)
        stats, spread = lists.stats[lists.table.best_rows(scores)], model_spread(scores, lists.first_row)
        smoothed = lists.subset(fold.unseen).expectation(w * (_SHARPNESS / spread if spread else 0))[0]
        return spread, corpus_score(self._task.metric, stats[fold.seen]), stats[fold.unseen], smoothed
