"""Choosing the learner, its regularisation and its epochs on held-out sentences.

A default holds the title, and settings are tried an axis at a time. A challenger takes over only if it is better by
more than one standard error, since the best of many noisy scores is mostly luck.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct, structs

from hftune.learners.expected import Expected
from hftune.learners.learner import Learner, Task
from hftune.learners.mert import MAX_FEATURES, Mert
from hftune.learners.sgd import Sgd
from hftune.metrics.metric import as_reported, corpus_score
from hftune.metrics.oracle import oracle_rows
from hftune.tuning.train import best_so_far
from hftune.tuning.validation import Estimate, Fold, Outcome, Reranked, Validator

Settings = dict[str, Any]  # by the keys of a config

_VISITS = 8000  # that an online learner is given, as a large set needs few epochs
_RUNGS = 6  # of a ladder of penalties, each √10 from the last


class Trial(Struct, frozen=True):
    """Scores as they are reported, after each round of the learner."""

    settings: Settings  # none for the starting weights
    tuning: list[float]
    held_out: list[float]
    smoothed: list[float]


@dataclass(frozen=True)
class Selection:
    settings: Settings  # none if the starting weights did best
    trials: list[Trial]
    estimate: Estimate | None  # None if there are too few sentences


class Choice(NamedTuple):
    algo: str
    learner: Expected | Sgd | Mert
    epochs: int | None = None

    def settings(self) -> Settings:
        ours, usual = (msgspec.to_builtins(one) for one in (self.learner, type(self.learner)()))
        changed = {f"{self.algo}.{key}": value for key, value in ours.items() if value != usual[key]}
        return {"algo": self.algo} | changed | ({"epochs": self.epochs} if self.epochs else {})


class Auto(NamedTuple):
    """The learners' own settings are where the search begins."""

    expected: Expected
    sgd: Sgd
    mert: Mert

    def choose(
        self,
        task: Task,
        folds: Sequence[Fold],
        reranked: Reranked,
        earlier: Mapping[str, Any],
        tick: Callable[[], object],
    ) -> tuple[Choice | None, Selection]:
        """`earlier` are the settings of the last choice, if there was one. They then hold the title."""
        if not folds:
            choice = self._unvalidated(task)
            return choice, Selection(choice.settings(), [], None)
        lists = task.corpus.listed(task.start)
        lists = lists if lists is task.corpus else self.expected.lists_and_weights(task)[0]
        kept = {key.partition(".")[2]: value for key, value in earlier.items() if key.startswith("expected.")}
        contest = _Contest(Validator(task, lists, folds), tick)
        first = msgspec.convert(msgspec.to_builtins(self.expected) | kept, Expected)
        contest.challenge([Choice("expected", first)])

        moves = task.rates > 0
        if (moves & lists.is_dense).any():
            contest.climb("dense_l2")
        if task.start.any():
            contest.vary(trust=0.0 if first.trust else self.expected.trust)
        if (moves & ~lists.is_dense).any():
            contest.climb("sparse_l2")
            contest.vary(rare=0.0 if first.rare else 0.5)
        if len(structs.replace(first, screen=True).screened(task, lists)):
            contest.vary(screen=not first.screen)
        epochs = task.epochs or min(self.sgd.default_epochs, math.ceil(_VISITS / len(lists.spaces)))
        contest.challenge([Choice("sgd", self.sgd, epochs)], is_favoured=earlier.get("algo") == "sgd")

        winner, outcome = contest.holder
        start = contest.record({}, [contest.validator.of_start()])[0]
        estimate = contest.validator.estimate(outcome, reranked)
        if task.start.any() and contest.validator.beats(start, outcome):
            return None, Selection({}, contest.trials, estimate)
        return winner, Selection(winner.settings(), contest.trials, estimate)

    def _unvalidated(self, task: Task) -> Choice:
        """The default, unless a closer fit gets every sentence right, which noise would hardly allow."""
        lists = task.corpus.listed(task.start)
        oracle = corpus_score(task.metric, lists.stats[oracle_rows(task.metric, lists.stats, lists.first_row)])
        choices = [Choice("expected", self.expected)]
        choices.append(Choice("expected", structs.replace(self.expected, dense_l2=0.03, sparse_l2=0.03)))
        if np.count_nonzero(task.rates) <= MAX_FEATURES and not any(task.penalty):
            choices.append(Choice("mert", self.mert))
        for choice in choices:
            trial = replace(task, corpus=lists, rng=np.random.default_rng(0))
            if any(score >= oracle - 1e-9 * task.metric.scale for score, _ in best_so_far(choice.learner, trial)):
                return choice
        return choices[0]


def validate(learner: Learner, settings: Settings, task: Task, folds: Sequence[Fold], reranked: Reranked) -> Selection:
    """The same figures for a learner that the user chose."""
    if not folds:
        return Selection(settings, [], None)
    contest = _Contest(Validator(task, task.corpus.listed(task.start), folds), lambda: None)
    last = contest.record(settings, contest.validator.run(learner, learner.rounds(task)))[-1]
    contest.record({}, [contest.validator.of_start()])
    return Selection(settings, contest.trials, contest.validator.estimate(last, reranked))


class _Contest:
    def __init__(self, validator: Validator, tick: Callable[[], object]) -> None:
        self.validator, self._tick = validator, tick
        self.trials: list[Trial] = []
        self._results: dict[Choice, tuple[Choice, Outcome]] = {}
        self._holders: list[tuple[Choice, Outcome]] = []

    @property
    def holder(self) -> tuple[Choice, Outcome]:
        return self._holders[-1]

    def challenge(self, choices: Iterable[Choice], is_favoured: bool = False) -> None:
        """The best of those that beat the holder takes over. One that is favoured does so unless it is beaten."""
        beats, results = self.validator.beats, list(map(self._result, choices))
        if self._holders:
            held = self.holder[1]
            results = [one for one in results if (not beats(held, one[1]) if is_favoured else beats(one[1], held))]
        self._holders += sorted(results, key=lambda one: self._score(one[1]))[-1:]

    def vary(self, **changes: object) -> None:
        self.challenge([self._varied(**changes)])

    def climb(self, penalty: str) -> None:
        """Go down the ladder, or else up, for as long as the score rises."""
        value, rungs = getattr(self.holder[0].learner, penalty), []
        for direction in (-1, 1):
            last = self._score(self.holder[1])
            for step in itertools.islice(itertools.count(direction, direction), _RUNGS):
                rung = self._varied(**{penalty: min(1e9, float(f"{value * 10 ** (step / 2):.1g}"))})
                if last >= (last := self._score(self._result(rung)[1])):
                    break
                rungs.append(rung)
            if rungs:
                break
        self.challenge(rungs)

    def record(self, settings: Settings, outcomes: list[Outcome]) -> list[Outcome]:
        metric = self.validator.task.metric
        scores = [(one.tuning, corpus_score(metric, one.stats), self._score(one)) for one in outcomes]
        self.trials.append(Trial(settings, *as_reported(metric, np.array(scores)).T.tolist()))
        self._tick()
        return outcomes

    def _varied(self, **changes: object) -> Choice:
        return self.holder[0]._replace(learner=structs.replace(self.holder[0].learner, **changes))

    def _result(self, choice: Choice) -> tuple[Choice, Outcome]:
        """At its best epoch, if it has any."""
        if choice not in self._results:
            outcomes = self.record(choice.settings(), self.validator.run(choice.learner, choice.epochs))
            best = int(np.argmax(list(map(self._score, outcomes))))
            self._results[choice] = choice._replace(epochs=choice.epochs and best + 1), outcomes[best]
        return self._results[choice]

    def _score(self, outcome: Outcome) -> float:
        return corpus_score(self.validator.task.metric, outcome.smoothed)
