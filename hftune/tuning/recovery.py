"""Exact line searches on all the candidates, for when a learner falls clearly short."""

import math

import numpy as np

from hftune.core.arrays import Floats
from hftune.learners.learner import Task
from hftune.learners.mert import MAX_FEATURES, best_step
from hftune.metrics.metric import Metric, corpus_score, sentence_parts
from hftune.spaces.lists.pool import Pool

_CLEAR = 4.0  # standard errors, which the best of many steps on noise doesn't reach
_FEW_CHANGES = 0.25  # of the sentences


def corrected(task: Task, w: Floats) -> Floats:
    """w corrected for what learners don't see: hopeless candidates, and its size beside weights that are held."""
    return _avoiding_hopeless(task, _rescaled(task, w))


def out_of_stall(task: Task, w: Floats) -> Floats:
    """w, or line searches from it if one step gains clearly, and more than w did.

    On lists, a clear gain rules out a stall. On forests of long derivations, even a tiny gain may be clear.
    """
    before, after = (task.corpus.with_hopeless.rank(one).best_stats() for one in (task.start, w))
    has_moved = _is_clear(task.metric, before, after) and (before != after).any(axis=1).mean() > _FEW_CHANGES
    if has_moved and isinstance(task.corpus, Pool):
        return w
    gain = corpus_score(task.metric, after) - corpus_score(task.metric, before)
    first = w if gain > 0 else task.start
    climbed = _climbed(task, first, least=max(0, gain))
    return w if climbed is first else climbed


def _avoiding_hopeless(task: Task, w: Floats) -> Floats:
    if (whole := task.corpus.with_hopeless) is task.corpus:
        return w
    seen, real = (corpus_score(task.metric, one.rank(w).best_stats()) for one in (task.corpus, whole))
    return _climbed(task, w, least=0) if real < seen else w


def _rescaled(task: Task, w: Floats) -> Floats:
    """w with its free weights scaled together, if that gains clearly beside weights that are fixed or bounded."""
    is_free = (task.rates > 0) & ~(task.penalised & any(task.penalty))
    is_held = (task.rates == 0) | (task.bounds.limit_the_size if task.bounds else False)
    if not w[is_held].any() or not (u := w * (is_free & ~is_held)).any():
        return w
    ranking = task.corpus.with_hopeless.rank(w)
    envelope = ranking.envelope(u)
    moved = w + best_step(envelope, task.metric.scores(envelope.totals), low=-1)[0] * u
    return (
        moved if _is_clear(task.metric, ranking.best_stats(), task.corpus.with_hopeless.rank(moved).best_stats()) else w
    )


def _climbed(task: Task, w: Floats, least: float) -> Floats:
    """Take the best step for as long as it gains clearly. The first must also gain more than `least`."""
    corpus, metric, unit = (
        task.corpus.with_hopeless,
        task.metric,
        np.sqrt(task.rates) * ~(task.penalised & any(task.penalty)),
    )
    axes = np.flatnonzero(unit if np.count_nonzero(unit) <= MAX_FEATURES else unit * task.is_dense)
    for _ in range(2 * len(axes)):
        ranking, length = corpus.rank(w), math.hypot(*(w[axes] / unit[axes])) or 1.0
        before, moved = ranking.best_stats(), w
        best = corpus_score(metric, before) + least
        for j in axes:
            u = length * unit * (np.arange(len(w)) == j)
            envelope, allowed = ranking.envelope(u), task.bounds.along(w, u) if task.bounds else ()
            gamma, score = best_step(envelope, metric.scores(envelope.totals), *allowed)
            if score > best:
                best, moved = score, w + gamma * u
        if not _is_clear(metric, before, corpus.rank(moved).best_stats()):
            break
        w, least = moved, 0
    return w


def _is_clear(metric: Metric, before: Floats, after: Floats) -> bool:
    """Whether the gain is beyond chance. n sentences can show √n standard errors, so on few, half of that will do."""
    scores, (was, now) = sentence_parts(metric, np.array([before, after]))
    error = np.linalg.norm(now - was)
    return bool(scores[1] - scores[0] > max(1e-9 * metric.scale, min(_CLEAR, len(before) ** 0.5 / 2) * error))
