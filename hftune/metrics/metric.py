"""What learners and commands need from a metric. Statistics are rows of floats that add over sentences."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol, TypeVar

import numpy as np

from hftune.core.arrays import Bools, Floats, Ints
from hftune.core.errors import InputError
from hftune.core.kernel import kernel
from hftune.core.strings import Strings
from hftune.core.views import kernel_view
from hftune.metrics.lines import one_line
from hftune.metrics.preparer import Preparer

# Whole translations, each with a line per sentence, or None where a sentence has fewer references.
References = Sequence[Sequence[str | None]]
GainKind = Literal["document", "background", "sentence"]
Scores = TypeVar("Scores", float, Floats)


class Measured(NamedTuple):
    stats: Floats  # (candidates, width)
    is_reference: Bools  # (candidates,) whether the text is one of its sentence's references


class Gain(Protocol):
    """B(d): how good a candidate is on its own, as online learners need to know."""

    o: Floats  # the statistics that it keeps of the outputs so far
    observed: Ints  # (1,) the number of those outputs

    def __call__(self, stats: Floats) -> Floats:
        """The gain of each row."""

    def observe(self, stats: Floats) -> None:
        """Take note of the output chosen for the sentence just visited."""


class Metric(ABC):
    """A metric bound to the references of a corpus. Higher scores are better, so error rates are negated."""

    name: str  # as it is printed
    signature: str  # its settings, as sacrebleu writes them
    width: int  # the number of statistics
    mean_reference_length: float  # in words; a perfect sentence gains this much
    references: References = ()
    preparer = Preparer(())
    sign = 1  # -1 if the score is reported negated, as an error rate is
    scale = 100.0  # the usual range of scores, which sets the size of gains and tolerances
    decimals = 2  # that are worth printing
    chance_score = -math.inf  # about what unrelated sentences get from `scores`

    @abstractmethod
    def measure(self, texts: Strings, sentence: Ints) -> Measured:
        """Compare each text with the references of its sentence."""

    @abstractmethod
    def scores(self, totals: Floats) -> Floats:
        """The corpus score of each row of summed statistics. It must be finite, also for a row of zeros."""

    def calibrate(self, stats: Floats, sentence: Ints) -> None:  # noqa: B027
        """Set `scale` from these candidates' statistics, if the metric's units aren't known beforehand."""

    def details(self, total: Floats) -> str:
        """The parts of one corpus score, for people to read."""
        return ""

    def gain(self, kind: GainKind, decay: float = 1.0) -> Gain:
        """A new gain. One that keeps statistics of past outputs multiplies them by `decay` after each sentence."""
        return ScoreGain(self, 0.0 if kind == "sentence" else decay)


@kernel_view("metric", "decay", "mean_reference_length", "scale", "o", "observed")
class ScoreGain:
    """Chiang's B(d) for any metric: the sentence's effect on a decaying document's score, times the words in both.

    That puts it in units of words, as BLEU's gain is, so a learning rate means about the same. With a decay of 0, it is
    the sentence's own score.
    """

    def __init__(self, metric: Metric, decay: float) -> None:
        self.metric, self.decay, self.observed = metric, float(decay), np.zeros(1, np.int64)
        self.mean_reference_length, self.scale = float(metric.mean_reference_length), float(metric.scale)
        self.o = np.zeros(metric.width + 1)  # the document's statistics, and then its sentences
        if math.isnan(metric.scores(np.zeros((1, metric.width)))[0]):
            raise InputError("metric", f"{metric.name} is NaN for an empty text; have it give a number")

    def __call__(self, stats: Floats) -> Floats:
        words = (self.o[-1] + 1) * self.mean_reference_length
        return _effects(self.metric.scores(_with_document(stats, self.o)), words / self.scale)

    def observe(self, stats: Floats) -> None:
        self.observed[0] += 1
        _add_to_document(self.o, stats, self.decay)


@kernel
def _with_document(b: Floats, o: Floats) -> Floats:
    """o + b for each row, and last o alone."""
    totals = np.empty((len(b) + 1, b.shape[1]))
    for d in range(len(totals)):
        for k in range(b.shape[1]):
            totals[d, k] = o[k] + (b[d, k] if d < len(b) else 0.0)
    return totals


@kernel
def _effects(scores: Floats, factor: float) -> Floats:
    gains = np.empty(len(scores) - 1)
    for d in range(len(gains)):
        gains[d] = factor * (scores[d] - scores[-1])
    return gains


@kernel
def _add_to_document(o: Floats, b: Floats, decay: float) -> None:
    for k in range(len(o)):
        o[k] = decay * (o[k] + (b[k] if k < len(b) else 1.0))


def by_sentence(references: References, keep_breaks: bool = False) -> list[list[str]]:
    """The references that each sentence has."""
    sentences = [
        [line if keep_breaks else one_line(line) for line in lines if line is not None]
        for lines in zip(*references, strict=True)
    ]
    if not all(sentences):
        raise InputError("ref", f"sentence {sentences.index([]) + 1} has no reference; give each at least one")
    return sentences


def corpus_score(metric: Metric, stats: Floats) -> float:
    """The score of one output per sentence."""
    return float(metric.scores(stats.sum(axis=0, keepdims=True))[0])


def slopes(metric: Metric, totals: Floats) -> tuple[Floats, Floats]:
    """The score of each row, and its gradient by finite differences."""
    width, steps = totals.shape[1], 1e-5 * np.maximum(1e-9, abs(totals).max(axis=0))
    nearby = totals[:, None] + np.vstack([np.diag(steps), np.zeros(width)])
    scores = metric.scores(nearby.reshape(-1, width)).reshape(len(totals), -1)
    # A step may make statistics that no text has, such as 4-grams without 3-grams.
    return scores[:, -1], np.nan_to_num((scores[:, :-1] - scores[:, -1:]) / steps, posinf=0, neginf=0)


def sentence_parts(metric: Metric, stats: Floats) -> tuple[Floats, Floats]:
    """Each system's score, and each sentence's first-order part in it. `stats` is (systems, sentences, width)."""
    totals = stats.sum(axis=1)
    return metric.scores(totals), stats @ slopes(metric, totals.mean(axis=0, keepdims=True))[1][0]


def reported_score(metric: Metric, stats: Floats) -> float:
    return as_reported(metric, corpus_score(metric, stats))


def as_reported(metric: Metric, score: Scores) -> Scores:
    """The score with its usual sign, so that error rates are positive. Adding zero turns -0 into 0."""
    return metric.sign * score + 0.0
