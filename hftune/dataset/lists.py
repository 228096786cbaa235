"""Lists with their references and their metric's statistics."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from hftune.core.arrays import Floats, Ints
from hftune.core.errors import InputError
from hftune.core.memory import release_freed_memory
from hftune.core.strings import Strings
from hftune.dataset.sentences import Sentences
from hftune.metrics.metric import Measured, Metric
from hftune.metrics.oracle import oracle_rows
from hftune.metrics.supplied import Supplied
from hftune.models.linear import LinearModel
from hftune.models.missing import likely_signs, ranked_last
from hftune.models.model import Model
from hftune.spaces.features import FeatureNames
from hftune.spaces.lists.nbest import NBest, with_empty_outputs
from hftune.spaces.lists.pool import Pool, measured_pool, without_hopeless


@dataclass(eq=False)
class ListDataset:
    """A `Dataset` of merged lists, with an empty output for each sentence that has no candidate."""

    unit: ClassVar[str] = "candidates"
    has_order: ClassVar[bool] = True
    how_to_add_features: ClassVar[str] = (
        "as numbers in a table, as in `id ||| text ||| LM= -3`, or with --column or --derive"
    )

    source: str
    names: FeatureNames
    metric: Metric
    table: NBest
    measured: Measured
    sentences: Sentences
    missing: str | None = None  # the setting
    left_out: frozenset[str] = frozenset()  # numbers in the lists that are no features

    @staticmethod
    def of(table: NBest, metric: Metric, count: int = 0, measured: Measured | None = None) -> "ListDataset":
        """From a merged table, with at least `count` sentences even if the last have no candidates."""
        sentences = Sentences(table.source, max(count, int(table.sentence[-1]) + 1))
        sentences.warn_of(missing := sentences.missing(table.sentence))
        table = with_empty_outputs(table, missing)
        if measured is None:
            measured = metric.measure(table.texts, table.sentence)
        elif len(missing):
            places = table.first_rows()[missing] - np.arange(len(missing))
            empty = metric.measure(Strings.of([""] * len(missing)), missing)
            measured = Measured(*(np.insert(known, places, new, 0) for known, new in zip(measured, empty, strict=True)))
        return ListDataset(table.source, table.names, metric, table, measured, sentences)

    def without(self, names: Collection[str]) -> "ListDataset":
        table = self.table.without(names) if names else self.table
        return replace(self, names=table.names, table=table, left_out=self.left_out.union(names))

    @property
    def size(self) -> int:
        return len(self.table)

    def pool(self, start: Floats) -> Pool:
        self.metric.calibrate(self.measured.stats, self.table.sentence)
        if (self.table.texts.starts == self.table.texts.ends).all() and not isinstance(self.metric, Supplied):
            message = f"all {len(self.table)} candidates are empty; check the program that wrote them"
            raise InputError(self.source, message)
        table = self.table
        if self.missing == "last" and self.names.gaps:
            start = likely_signs(table, self.metric.gain("sentence")(self.measured.stats), start)
            table = ranked_last(table, start)
        release_freed_memory()
        return without_hopeless(measured_pool(table, self.metric, self.measured), start)

    def best_texts(self, w: Floats) -> Strings:
        return self.table.texts.take(self._best_rows(w))

    def best_stats(self, w: Floats) -> Floats:
        return self.measured.stats[self._best_rows(w)]

    def model_stats(self, model: Model) -> Floats:
        return self.measured.stats[self.table.best_rows(model.scores(self.table, self.missing))]

    def oracle(self, w: Floats) -> Floats:
        return self.measured.stats[oracle_rows(self.metric, self.measured.stats, self.table.first_rows())]

    def k_best(self, learner_uses_lists: bool) -> None:
        return None

    def _best_rows(self, w: Floats) -> Ints:
        """By the same sums and the same rule for ties as `rerank`, so that rounding can't make the two differ."""
        return self.table.best_rows(LinearModel(names=self.table.names, w=w).scores(self.table, self.missing))
