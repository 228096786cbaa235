"""Fitting on forests by way of lists of their derivations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from hftune.core.arrays import Floats
from hftune.learners.learner import Task
from hftune.metrics.metric import corpus_score
from hftune.spaces.space import Listed

_ROUNDS = 10
_TOLERANCE = 0.002  # of the metric's scale


class Peak(NamedTuple):
    """The end of a local search."""

    score: float
    w: Floats


def fit_on_lists(task: Task, lists: Listed, fit: Callable[[Listed], Floats]) -> tuple[Listed, Floats]:
    """Fit, and on forests add k-best lists and fit again until their 1-best scores as the forests' does."""
    w = fit(lists)
    for done in range(1, _ROUNDS if lists is not task.corpus else 0):
        listed, real = (corpus_score(task.metric, one.rank(w).best_stats()) for one in (lists, task.corpus))
        agrees = done > 1 and listed - real < _TOLERANCE * task.metric.scale
        if agrees or (grown := task.corpus.listed(w, lists)) is lists:
            break
        lists, w = grown, fit(grown)
    return lists, w


class GrowingLists:
    """Och's outer loop with the forests as the decoder. The lists gain the 1-best wherever a search on them ends."""

    def __init__(self, task: Task, tolerance: float) -> None:
        self._task, self._tolerance = task, tolerance
        self.lists = task.corpus.listed(task.start)
        self.are_complete = self.lists is task.corpus

    def peaks(self, search: Callable[[dict[int, Floats]], Iterable[Peak]], points: Sequence[Floats]) -> Iterator[Peak]:
        """The best result from each point, with its true score. `search` runs on `lists`, from numbered points.

        A search is resumed for as long as the lists overrate its result.
        """
        unfinished = dict(enumerate(points))
        if self.are_complete:
            yield from search(unfinished)
            return
        visited: list[list[Peak]] = [[] for _ in points]
        while found := dict(zip(unfinished, search(unfinished), strict=True)):
            self.lists = self._task.corpus.with_best(self.lists, [w for _, w in found.values()])
            unfinished = {}
            for i, (listed, w) in found.items():
                real = corpus_score(self._task.metric, self.lists.rank(w).best_stats())
                visited[i].append(Peak(real, w))
                if listed - real > self._tolerance and len(visited[i]) < _ROUNDS:
                    unfinished[i] = w
        yield from (max(own, key=lambda peak: peak.score) for own in visited)
