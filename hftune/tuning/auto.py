"""Weighing several learners on held-out sentences.

Each gets as its share the chance that it would be the best on new ones. A clear winner takes all, and learners that
can't be told apart are averaged, since the best of several noisy scores is mostly luck.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from msgspec import structs

from hftune.core.arrays import Floats, Ints
from hftune.core.progress import progress_bar
from hftune.learners.learner import Learner, Task
from hftune.learners.mert import MAX_FEATURES
from hftune.metrics.metric import Metric, corpus_score, sentence_parts
from hftune.metrics.oracle import oracle_rows
from hftune.spaces.space import Listed
from hftune.tuning.average import Average, Shares, averaged
from hftune.tuning.recovery import corrected, out_of_stall
from hftune.tuning.task import ScaledTask
from hftune.tuning.train import best_so_far
from hftune.tuning.validation import BestStats, Fold, HeldOutStats, Outcome, Trial, Validator

Settings = dict[str, Any]  # by the keys of a config

_DRAWS = 4000
_LEAST_SHARE = 0.05  # a smaller one isn't worth training for
_PIECES = 5


@dataclass(frozen=True)
class Selection:
    """What was compared on held-out sentences, and what was chosen."""

    settings: Settings  # none if the starting weights did best
    trials: list[Trial]
    held_out: HeldOutStats | None  # None if there are too few sentences


def select(
    algo: str, learner: Learner, task: ScaledTask, folds: Sequence[Fold], best_stats: BestStats
) -> tuple[Learner | None, Selection]:
    """The learner to train, and its figures on the folds. For `auto`, it is None if the start did best."""
    if algo != "auto":
        return learner, _validate(learner, {"algo": algo}, task, folds, best_stats)
    assert isinstance(learner, Average)
    with progress_bar(task.settings.progress, desc="comparing", unit=" runs") as bar:
        return _weigh(learner, task, folds, best_stats, bar.update)


def _weigh(
    average: Average, task: Task, folds: Sequence[Fold], best_stats: BestStats, tick: Callable[[], object]
) -> tuple[Learner | None, Selection]:
    if not folds:
        return _unvalidated(average, task)
    names, validator = average.suitable(task), Validator(task, average.lists(task), folds)

    def trainer(name: str) -> Callable[[Listed, int], Floats]:
        return lambda lists, _: average.weights_of(name, task, lists)

    by_member = validator.by_fold(list(map(trainer, names)), tick)
    validator.add_candidates(by_fold[0] for by_fold in by_member)
    outcomes = validator.outcomes(by_member)
    trials = [validator.trial(_settings({name: 1}), [one]) for name, one in zip(names, outcomes, strict=True)]
    smoothed = np.array([one.smoothed for one in outcomes])
    shares = dict(zip(names, _shares(task.metric, smoothed).tolist(), strict=True))
    held_out = validator.held_out(_nested(task.metric, folds, outcomes, smoothed), best_stats)
    if shares.get("start", 0) > 0.5:
        return None, Selection({}, trials, held_out)
    chosen = structs.replace(average, shares=msgspec.convert(shares, Shares))
    return chosen, Selection(_settings(shares), trials, held_out)


def _settings(shares: dict[str, float]) -> Settings:
    return {"algo": "average"} | {f"average.{name}": share for name, share in shares.items() if share}


def _shares(metric: Metric, stats: Floats) -> Floats:
    """From the members' statistics by sentence, each one's chance of being the best on as many new sentences.

    The scores are taken as normal. Both these sentences and the new ones are samples, so the covariance counts twice.
    """
    scores, parts = sentence_parts(metric, stats)
    parts -= parts.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(2 * parts @ parts.T)
    root = vectors * np.sqrt(values.clip(0)) @ vectors.T
    draws = scores + np.random.default_rng(0).normal(size=(_DRAWS, len(scores))) @ root
    # Members that choose alike differ by rounding, and then the earlier one counts.
    winners = (draws >= draws.max(axis=1, keepdims=True) - 1e-6 * metric.scale).argmax(axis=1)
    chances = np.bincount(winners, minlength=len(scores)) / _DRAWS
    chances[chances < _LEAST_SHARE] = 0
    return np.asarray(np.round(chances / chances.sum(), 2))


def _nested(
    metric: Metric, folds: Sequence[Fold], outcomes: list[Outcome], smoothed: Floats
) -> list[tuple[Ints, Floats]]:
    """Pieces of the held-out sentences, each with an average in whose members and shares it had no part."""
    unseen, found = np.concatenate([fold.unseen for fold in folds]), []
    for k, fold in enumerate(folds):
        members = [(one.weights[k], one.spreads[k]) for one in outcomes]
        for piece in filter(len, np.array_split(fold.unseen, math.ceil(_PIECES / len(folds)))):
            others = ~np.isin(unseen, piece)
            shares = _shares(metric, smoothed[:, others]) if others.any() else np.ones(len(members))
            found.append((piece, averaged(members, shares)))
    return found


def _unvalidated(average: Average, task: Task) -> tuple[Learner, Selection]:
    """The learner for too few sentences: `expected`, unless a closer fit reaches the oracle, as noise hardly could."""
    lists, close = task.corpus.listed(task.start), {"dense_l2": 0.03, "sparse_l2": 0.03}
    oracle = corpus_score(task.metric, lists.stats[oracle_rows(task.metric, lists.stats, lists.first_row)])
    choices: list[tuple[Learner, Settings]] = [
        (average.expected, {"algo": "expected"}),
        (
            structs.replace(average.expected, **close),
            {"algo": "expected"} | {f"expected.{key}": value for key, value in close.items()},
        ),
    ]
    if np.count_nonzero(task.rates) <= MAX_FEATURES and not any(task.penalty):
        choices.append((average.mert, {"algo": "mert"}))

    def reaches_oracle(learner: Learner) -> bool:
        trial = replace(task, corpus=lists, rng=np.random.default_rng(0))
        return any(score >= oracle - 1e-9 * task.metric.scale for score, _ in best_so_far(learner, trial))

    learner, settings = next((one for one in choices if reaches_oracle(one[0])), choices[0])
    return learner, Selection(settings, [], None)


def _validate(
    learner: Learner, settings: Settings, task: Task, folds: Sequence[Fold], best_stats: BestStats
) -> Selection:
    """The held-out figures of a learner that the user chose, after each of its rounds."""
    if not folds:
        return Selection(settings, [], None)
    validator = Validator(task, task.corpus.listed(task.start), folds)

    def rounds(lists: Listed, k: int) -> list[Floats]:
        own = replace(task, corpus=lists, rng=np.random.default_rng(k), jobs=1)
        return [w for _, w in best_so_far(learner, own)] or [task.start]

    (by_fold,) = validator.by_fold([rounds])
    by_round = list(zip(*by_fold, strict=False))

    def recovered(lists: Listed, k: int) -> Floats:
        own = replace(task, corpus=lists)
        return out_of_stall(own, corrected(own, by_round[-1][k]))

    start, *outcomes = validator.outcomes([[task.start] * len(folds), *by_round[:-1], *validator.by_fold([recovered])])
    trials = [validator.trial(settings, outcomes), validator.trial({}, [start])]
    pieces = [(fold.unseen, w) for fold, w in zip(folds, outcomes[-1].weights, strict=True)]
    return Selection(settings, trials, validator.held_out(pieces, best_stats))
