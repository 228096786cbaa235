"""Bootstrap intervals and significance tests over the sentences of a test set.

A system is one or more runs, as statistics of the shape (runs, sentences, width), and its score is their mean score.
Scores keep the sign that they have in `Metric.scores`.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from hftune.core.arrays import Floats, Ints
from hftune.core.errors import InputError, counted
from hftune.core.kernel import kernel
from hftune.metrics.metric import Metric, as_reported

_BLOCK = 1 << 21  # samples times sentences drawn at once
_ROUNDING = 1e-11  # of the metric's scale; a sample as extreme as the observation counts, so equal systems get p = 1
_SAMPLES = range(100, 1_000_001)

Test = Literal["bootstrap", "randomisation"]


class Testing(NamedTuple):
    """The settings of a comparison. Each `runs` outputs in turn are a system, and a `test` is against the first."""

    runs: int
    test: Test | None
    samples: int
    seed: int

    def check(self, count: int, noun: str) -> None:
        """Refuse settings that don't suit so many outputs, or files of weights."""
        if self.runs < 1 or not count or count % self.runs:
            found = f"{counted(count, noun)} can't be systems of {self.runs} each"
            raise InputError("runs", f"{found}; give all their runs")
        if self.test and self.test not in get_args(Test):
            raise InputError("test", f"can't be {self.test!r}; choose from {', '.join(get_args(Test))}")
        if self.test and count == self.runs:
            raise InputError("test", "a paired test needs more than one system; name the baseline, and then the others")
        if self.samples not in _SAMPLES or self.seed < 0:
            raise InputError("samples", f"give from {_SAMPLES[0]} to {_SAMPLES[-1]:,} of them, and a seed of 0 or more")

    def __call__(
        self, metric: Metric, outputs: Sequence[Floats]
    ) -> Iterator[tuple[Floats, tuple[float, float], float | None]]:
        """Yield each system's scores by run and its 95% interval, with their usual signs, and its p-value."""
        # Outputs may differ in their blank lines at the end, where the references are blank too.
        count = max(map(len, outputs))
        padded = [np.pad(stats, [(0, count - len(stats)), (0, 0)]) for stats in outputs]
        systems = np.reshape(padded, (-1, self.runs, count, metric.width))
        resampled = bootstrap(metric, systems, self.samples, self.seed)
        p_values: list[float | None] = [None] * len(systems)
        if self.test == "bootstrap":
            others = zip(systems[1:], resampled[1:] - resampled[0], strict=True)
            p_values[1:] = [paired_bootstrap(metric, systems[0], *other) for other in others]
        elif self.test:
            p_values[1:] = approximate_randomisation(metric, systems[0], systems[1:], self.samples, self.seed)
        for system, scores, p in zip(systems, resampled, p_values, strict=True):
            low, high = np.percentile(as_reported(metric, scores), [2.5, 97.5]).tolist()
            yield as_reported(metric, run_scores(metric, system)), (low, high), p


def run_scores(metric: Metric, system: Floats) -> Floats:
    return metric.scores(system.sum(axis=1))


def bootstrap(metric: Metric, systems: Floats, samples: int, seed: int) -> Floats:
    """The score on each resample of the sentences, of one system or of each in a stack. The seed sets the resamples."""
    rng, n = np.random.default_rng(seed), systems.shape[-2]
    counts = (_counts(rng.integers(n, size=(size, n))) for size in _blocks(samples, n))
    return np.hstack([_mean_scores(metric, block @ systems) for block in counts])


@kernel
def _counts(drawn: Ints) -> Floats:
    """How often each resample has each sentence."""
    counts = np.zeros(drawn.shape)
    for i in range(len(drawn)):
        for sentence in drawn[i]:
            counts[i, sentence] += 1
    return counts


def paired_bootstrap(metric: Metric, baseline: Floats, system: Floats, differences: Floats) -> float:
    """The two-sided p-value, from the differences of their `bootstrap` scores shifted to a mean of 0.

    Resampling a handful of sentences is overconfident, so p is at least the chance that all the sentences on which the
    systems differ favour the same one.
    """
    differing = int(np.count_nonzero((system != baseline).any(axis=(0, 2))))
    p = _p_value(metric, differences - differences.mean(), _difference(metric, baseline, system))
    return max(p, min(1.0, 2.0 ** (1 - differing)))


def approximate_randomisation(
    metric: Metric, baseline: Floats, systems: Floats, samples: int, seed: int
) -> list[float]:
    """Each system's two-sided p-value, from swapping outputs with the baseline for a random half of the sentences.

    A sentence is swapped in all runs or in none, since the runs' outputs for it are far from independent.
    """
    rng, n, change = np.random.default_rng(seed), baseline.shape[1], systems - baseline
    ours, theirs = systems.sum(axis=2, keepdims=True), baseline.sum(axis=1, keepdims=True)
    differences = []
    for size in _blocks(samples, n):
        swapped = rng.integers(2, size=(size, n)).astype(np.float64) @ change
        differences.append(_mean_scores(metric, ours - swapped) - _mean_scores(metric, theirs + swapped))
    by_system = zip(np.hstack(differences), systems, strict=True)
    return [_p_value(metric, by_chance, _difference(metric, baseline, system)) for by_chance, system in by_system]


def _blocks(samples: int, sentences: int) -> Iterator[int]:
    size = max(1, _BLOCK // max(sentences, 128))  # with few sentences, the samples' totals take the memory
    return (min(size, samples - start) for start in range(0, samples, size))


def _mean_scores(metric: Metric, totals: Floats) -> Floats:
    """The mean over the runs, where `totals` is (..., runs, samples, width)."""
    return np.asarray(metric.scores(totals.reshape(-1, metric.width)).reshape(totals.shape[:-1]).mean(axis=-2))


def _difference(metric: Metric, baseline: Floats, system: Floats) -> float:
    return float(run_scores(metric, system).mean() - run_scores(metric, baseline).mean())


def _p_value(metric: Metric, by_chance: Floats, observed: float) -> float:
    as_extreme = abs(by_chance) >= abs(observed) - _ROUNDING * metric.scale
    return (1 + int(np.count_nonzero(as_extreme))) / (1 + len(by_chance))
