"""Minimum error rate training (Och 2003): exact line searches on the corpus score, from several starting points."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Annotated

import numpy as np
from msgspec import Meta, structs

from hftune.core.arrays import Floats
from hftune.core.errors import log
from hftune.learners.learner import Learner, Positive, Task
from hftune.learners.listing import GrowingLists, Peak
from hftune.metrics.metric import corpus_score
from hftune.spaces.envelope import Envelope

MAX_FEATURES = 100  # with more, only the dense ones are tuned
_RANDOM_SHARE = 0.4  # of the restarts; the others start from the mean of the best results, a batch at a time
_BATCH = 4
_FEWEST, _MOST = 4, 100  # random directions in a pass, by default
_RESOLUTION = 1e-7  # a narrower interval is rounding between breakpoints that are really one, and so a tie


class Mert(Learner, frozen=True, kw_only=True):
    restarts: Annotated[int, Meta(ge=0, le=100_000)] = 20
    directions: Annotated[int, Meta(ge=0, le=100_000)] | None = None  # random ones in each pass, besides the axes
    tolerance: Positive = 0.01  # stop when a pass gains no more score than this

    def rounds(self, task: Task) -> int:
        return 1 + self.restarts

    def train(self, task: Task) -> Iterator[Floats]:
        unit, stop = _units(task), Event()
        if not unit.any():
            return
        growing = GrowingLists(task, self._tolerance(task))

        def climbs(rngs: list[np.random.Generator], starts: dict[int, Floats]) -> Iterator[Peak]:
            on_lists = replace(task, corpus=growing.lists)
            return threads.map(lambda i: self._climb(on_lists, starts[i], unit, rngs[i], stop), starts)

        peaks: list[Peak] = []
        points = [task.start]
        for _ in range(math.ceil(_RANDOM_SHARE * self.restarts)):
            points.append(np.where(unit > 0, _random_point(task, unit), task.start))
        with ThreadPoolExecutor(task.jobs) as threads:
            try:
                while points:
                    # Each climb has its own random numbers, so the result doesn't depend on the threads.
                    for peak in growing.peaks(partial(climbs, task.rng.spawn(len(points))), points):
                        peaks.append(peak)
                        if len(peaks) == self.rounds(task) and not growing.are_complete:
                            # The last search is exact: it sees all derivations, and so each direction costs much.
                            exact = structs.replace(self, directions=_FEWEST) if self.directions is None else self
                            peak = exact._climb(task, max(peaks, key=lambda peak: peak.score).w, unit, task.rng, stop)
                        yield peak.w
                    # The noise that each optimum has fitted cancels in their mean. Searches from there end higher,
                    # on tuning and on held-out data.
                    better_half = [w for _, w in sorted(peaks, key=lambda peak: peak.score)[len(peaks) // 2 :]]
                    points = [np.mean(better_half, axis=0)] * min(_BATCH, self.rounds(task) - len(peaks))
            finally:
                stop.set()

    def _tolerance(self, task: Task) -> float:
        return self.tolerance * task.metric.scale / 100

    def _climb(self, task: Task, w: Floats, unit: Floats, rng: np.random.Generator, stop: Event) -> Peak:
        """Och's line search w ← w + γu along each direction in turn, until a pass gains too little."""
        bounds, tolerance = task.bounds, self._tolerance(task)

        def rescaled(w: Floats) -> Floats:
            w = w if bounds and bounds.set_the_scale else _normalised(w, unit)
            return bounds.clip(w) if bounds else w

        w = rescaled(w)
        ranking = task.corpus.rank(w)
        score, previous = corpus_score(task.metric, ranking.best_stats()), -math.inf
        searched, searched_at = set[int](), score  # the lines that needn't be searched again until the score rises
        while score - previous > tolerance:
            previous = score
            for u in self._directions(task, unit, rng):
                if stop.is_set() or (line := hash(u.tobytes())) in searched:
                    continue
                envelope, allowed = ranking.envelope(u), bounds.along(w, u) if bounds else ()
                gamma, predicted = best_step(envelope, task.metric.scores(envelope.totals), *allowed)
                if predicted > score:
                    moved = w + gamma * u
                    is_short = not bounds and 0.5 < _length(moved, unit) < 2  # or else w is rescaled
                    moved_ranking = ranking.moved(gamma * u) if is_short else task.corpus.rank(moved := rescaled(moved))
                    reached = corpus_score(task.metric, moved_ranking.best_stats())
                    if reached > score:  # with rounding, it may fall short of the envelope's
                        w, ranking, score = moved, moved_ranking, reached
                if score - searched_at > tolerance:
                    searched, searched_at = set(), score
                searched.add(line)
        return Peak(score, rescaled(w))

    def _directions(self, task: Task, unit: Floats, rng: np.random.Generator) -> Iterator[Floats]:
        tuned = np.flatnonzero(unit)
        # With few sentences the score has wide steps that hide the way up, and a search on lists costs next to nothing.
        default = min(_MOST, max(_FEWEST, 1000 // len(task.corpus.spaces)))
        for i in rng.permutation(len(tuned) + (default if self.directions is None else self.directions)):
            scaled = np.arange(len(tuned)) == i if i < len(tuned) else rng.normal(size=len(tuned))
            u = np.zeros(len(unit))
            u[tuned] = scaled * unit[tuned]
            yield _normalised(u, unit)


def best_step(
    envelope: Envelope, scores: Floats, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    """The middle of the best interval within range, the nearest to γ = 0 of equally good ones, and its score."""
    points = envelope.breakpoints
    if not len(points):
        return 0.0, float(scores[0])
    # The unbounded intervals are entered by a step of 1, or as far again as they are from 0.
    ends = np.concatenate([[points[0] - 2 * max(1, -points[0])], points, [points[-1] + 2 * max(1, points[-1])]])
    ends = np.clip(ends, low, high)
    middles = (ends[:-1] + ends[1:]) / 2
    scores = np.where(np.diff(ends) > _RESOLUTION * np.maximum(1, abs(middles)), scores, -np.inf)
    best = np.flatnonzero(scores == scores.max())
    return float(middles[best[abs(middles[best]).argmin()]]), float(scores[best[0]])


def _random_point(task: Task, unit: Floats) -> Floats:
    share = task.rng.uniform(-1, 1, len(unit))
    if not task.bounds:
        return share * unit
    lower, upper = task.bounds
    low = np.where(np.isfinite(lower), lower, np.minimum(upper, 0) - unit)
    high = np.where(np.isfinite(upper), upper, np.maximum(lower, 0) + unit)
    return np.asarray(low + (share + 1) / 2 * (high - low))


def _normalised(w: Floats, unit: Floats) -> Floats:
    """w with length 1, so that a step's size means the same in every search."""
    return w / (_length(w, unit) or 1.0)


def _length(w: Floats, unit: Floats) -> float:
    return math.hypot(*(w[unit > 0] / unit[unit > 0]))


def _units(task: Task) -> Floats:
    """The weight that gives each feature a spread of 1, or 0 if MERT leaves it alone."""
    unit = np.sqrt(task.rates)
    if np.count_nonzero(unit) > MAX_FEATURES and (left := np.count_nonzero(unit[~task.is_dense])):
        log.warning(f"mert tunes only the dense features, not the {left:,} sparse ones; mira and arow tune all")
        unit[~task.is_dense] = 0
    return unit
