"""Tuning once, on stored candidates."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Floats
from hftune.core.errors import InputError, log
from hftune.core.memory import release_freed_memory
from hftune.dataset.dataset import Dataset
from hftune.formats.weights.base import Weights
from hftune.formats.weights.vector import as_entries, as_vector
from hftune.learners.learner import Learner
from hftune.metrics.metric import Metric, as_reported, corpus_score
from hftune.models.linear import LinearModel
from hftune.models.missing import check_gaps
from hftune.models.model import Model
from hftune.tuning.auto import Selection, select
from hftune.tuning.baselines import baselines
from hftune.tuning.constraints import Limits, NamedLimits
from hftune.tuning.outcome import Tuned
from hftune.tuning.own_order import moved_to_reach
from hftune.tuning.task import ScaledTask, build_task
from hftune.tuning.train import train
from hftune.tuning.validation import Fold, make_folds


class Plan(NamedTuple):
    """The learner, and how it is validated."""

    algo: str
    learner: Learner
    cross_validates: bool  # if no lists are held out
    refits: bool  # whether held-out lists join the tuning lists in the end


def start_vector(data: Dataset, weights: Weights | None) -> Floats:
    if not data.names.kept():
        raise InputError(data.source, f"the candidates have no features; give them some {data.how_to_add_features}")
    return as_vector(weights, data.names, data.source)


def start_and_limits(
    data: Dataset, init: Weights | None, named: NamedLimits, missing: str | None
) -> tuple[Floats, Limits]:
    """The starting weights within their limits. Every feature that may get a weight must have its values."""
    start, limits = start_vector(data, init), named.on(data.names, init)
    if named.fixed and not init:
        log.warning("without --init, the fixed weights are 0")
    start = limits.clip_start(start, data.names)
    check_gaps(data.names, ~limits.fixed | (start != 0), missing)
    return start, limits


def tune_stored(plan: Plan, task: ScaledTask, data: Dataset, everything: Dataset, init: Weights | None) -> Tuned:
    """The tuned model, or the start unless that is beaten. The task is on `everything`: `data` and any held out."""
    start, metric = task.given, task.metric
    release_freed_memory()

    def linear(w: Floats) -> LinearModel:
        return LinearModel(init, data.names, w, as_entries(w, data.names, init))

    model: Model | None
    if plan.learner.is_linear:
        w, selection = _train(plan, task, data, everything)
        model = None if w is None else linear(w)
    else:
        w, selection, model = None, None, plan.learner.nonlinear_model(task, data.names)
    release_freed_memory()
    pool = task.corpus if everything is data else data.pool(start)
    before = corpus_score(metric, data.best_stats(start))
    after = corpus_score(metric, data.model_stats(model) if model else pool.with_hopeless.rank(start).best_stats())
    starts_from_list_order = data.has_order and not pool.score_spread(start)
    if w is not None and after < before and starts_from_list_order:
        w, short = moved_to_reach(before, w, pool.listed(w), task, data.best_stats), after
        model, after = linear(w), corpus_score(metric, data.best_stats(w))
        if after >= before:
            found = f"the learner's weights ({_shown(metric, short)}) lost to the lists' own order"
            log.warning(f"{found}, and were moved towards those of mert until they reached it")
    untuned, held_out = None, selection.held_out if selection else None
    if data.has_order:
        untuned = baselines(task.corpus.listed(start).with_hopeless, metric, data.sentences.size, held_out)
    if model and after >= before:
        return Tuned(data, pool, start, start if w is None else w, model, before, after, True, selection, None, untuned)
    if starts_from_list_order and not init and after < before:  # zeros would win only as ties go to the first
        found = f"the lists' own order ({metric.name} {_shown(metric, before)}) beats any weights found"
        remedy = "keep that order, or add the score that made it with --column NAME=FILE"
        raise InputError(data.source, f"{found} for their features ({_shown(metric, after)}); {remedy}")
    where = "held-out sentences" if selection and not selection.settings else "the tuning data"
    log.warning(f"tuning did not beat the starting weights on {where}, so they are kept")
    return Tuned(data, pool, start, start, linear(start), before, before, False, selection, None, untuned)


def _train(plan: Plan, task: ScaledTask, data: Dataset, everything: Dataset) -> tuple[Floats | None, Selection | None]:
    count, has_held_out = data.sentences.size, everything is not data
    if not has_held_out and not plan.cross_validates:
        return train(plan.learner, task), None
    folds = [Fold(np.arange(count), np.arange(count, len(task.corpus.spaces)))] if has_held_out else make_folds(count)
    learner, selection = select(plan.algo, plan.learner, task, folds, everything.best_stats)
    if not learner:
        return None, selection
    if has_held_out and not plan.refits:
        task = build_task(task.corpus.subset(folds[0].seen), task.metric, task.given, task.limits, task.settings)
    elif has_held_out and plan.algo == "auto":  # the learner that it names wouldn't refit by default
        selection = replace(selection, settings=selection.settings | {"held_out.refit": True})
    return train(learner, task), selection


def _shown(metric: Metric, score: float) -> str:
    return f"{as_reported(metric, score):.{metric.decimals}f}"
