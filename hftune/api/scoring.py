"""Lining up lists or outputs with their references, and measuring them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hftune.api.inputs import Lists, load_parts, missing_sentences
from hftune.arrays import Floats, Ints
from hftune.config import Config
from hftune.formats.segments import Segments
from hftune.metrics.bleu import Bleu
from hftune.metrics.metric import Measured, Metric
from hftune.metrics.oracle import oracle_rows
from hftune.spaces.nbest import NBest, merge, with_empty_outputs
from hftune.tuning.progress import progress_bar


def make_metric(config: Config, references: list[Segments], count: int, source: str, hint: str = "") -> Metric:
    """The metric for the `count` sentences of `source`."""
    lines = [reference.aligned(count, "reference", source, hint) for reference in references]
    return Bleu(lines, config.tokenize, config.lowercase)


def metric_for_ids(config: Config, references: list[Segments], ids: Ints, source: str) -> Metric:
    last = int(ids.max())
    hint = "number the sentences from 0, not 1" if ids.min() == 1 else f"give one line for each id from 0 to {last}"
    return make_metric(config, references, last + 1, source, hint)


@dataclass(frozen=True, eq=False)
class MeasuredLists:
    """The merged lists, with an empty output for each sentence that has no candidate."""

    table: NBest
    metric: Metric
    measured: Measured

    @staticmethod
    def load(nbest: Lists, references: list[Segments], config: Config, progress: bool = False) -> "MeasuredLists":
        table = merge(_counted(load_parts(nbest), progress))
        metric = metric_for_ids(config, references, table.sentence, table.source)
        table = with_empty_outputs(table, missing_sentences(table.sentence, table.source))
        return MeasuredLists(table, metric, metric.measure(table.texts, table.sentence))

    def reranked(self, w: Floats) -> Floats:
        """The statistics of the texts that `rerank` prints, by the same sums and the same rule for ties."""
        return self.measured.stats[self.table.best_rows(self.table.features.dot(w))]

    def oracle(self) -> Floats:
        return self.measured.stats[oracle_rows(self.metric, self.measured.stats, self.table.first_rows())]


def _counted(parts: Iterable[NBest], progress: bool) -> Iterator[NBest]:
    with progress_bar(progress, desc="reading", unit=" lines", unit_scale=True) as bar:
        for part in parts:
            bar.update(len(part))
            yield part
