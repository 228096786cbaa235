"""A weighted sum of metrics, in which error rates are subtracted."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hftune.arrays import Floats, Ints, offsets
from hftune.metrics.metric import Measured, Metric, as_reported
from hftune.metrics.text_metric import References, TextMetric
from hftune.strings import Strings


class Mixture(TextMetric):
    """The statistics are those of the parts, side by side."""

    def __init__(self, references: References, parts: Sequence[Metric], weights: Sequence[float]) -> None:
        super().__init__(references, lowercase=False)
        self._parts, self._weights, self.scale = parts, weights, 100 * sum(weights)
        terms = [f"{part.sign * weight:+g}*{part.name}" for part, weight in zip(parts, weights, strict=True)]
        self.name = "".join(terms).removeprefix("+")
        self.signature = "|".join(f"{part.name}({part.signature})" for part in parts)
        bounds = offsets(np.array([part.width for part in parts])).tolist()
        self.width, self._columns = bounds[-1], [slice(*span) for span in pairwise(bounds)]

    def measure_joined(self, texts: Strings, sentence: Ints) -> Measured:
        stats, exact = zip(*(part.measure(texts, sentence) for part in self._parts), strict=True)
        return Measured(np.hstack(stats), np.all(exact, axis=0))

    def scores(self, totals: Floats) -> Floats:
        terms = [weight * scores for weight, scores in zip(self._weights, self._part_scores(totals), strict=True)]
        return np.asarray(np.sum(terms, axis=0))

    def details(self, total: Floats) -> str:
        scores = zip(self._parts, self._part_scores(total[None]), strict=True)
        return f"({' '.join(f'{part.name} = {as_reported(part, score)[0]:.2f}' for part, score in scores)})"

    def _part_scores(self, totals: Floats) -> list[Floats]:
        return [part.scores(totals[:, at].copy()) for part, at in zip(self._parts, self._columns, strict=True)]
