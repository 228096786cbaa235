"""Lining up lists, forests or outputs with their references, and measuring them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hftune.api.inputs import Candidates, Forests, Lists, load_parts, missing_sentences
from hftune.arrays import Floats, Ints
from hftune.config import Config
from hftune.errors import InputError
from hftune.formats.extractor import read_extracted
from hftune.formats.segments import Segments
from hftune.metrics.bleu import Bleu, CountedBleu
from hftune.metrics.choice import choose_metric
from hftune.metrics.metric import Measured, Metric
from hftune.metrics.oracle import oracle_rows
from hftune.spaces.features import FeatureNames
from hftune.spaces.forest.derivations import unfold
from hftune.spaces.forest.forest import Forest, union
from hftune.spaces.forest.kbest import kbest
from hftune.spaces.forest.pool import ForestPool
from hftune.spaces.forest.space import Search
from hftune.spaces.nbest import NBest, merge, with_empty_outputs
from hftune.spaces.pool import Pool
from hftune.spaces.sparse import SparseRows
from hftune.strings import Strings
from hftune.tuning.progress import progress_bar


def make_metric(config: Config, references: list[Segments], count: int, source: str, hint: str = "") -> Metric:
    """The metric for the `count` sentences of `source`."""
    lines = [reference.aligned(count, "reference", source, hint) for reference in references]
    return choose_metric(config.metric, lines, config.tokenize, config.lowercase)


def metric_for_ids(config: Config, references: list[Segments], ids: Ints, source: str) -> Metric:
    last = int(ids.max())
    hint = "number the sentences from 0, not 1" if ids.min() == 1 else f"give one line for each id from 0 to {last}"
    return make_metric(config, references, last + 1, source, hint)


@dataclass(frozen=True, eq=False)
class MeasuredLists:
    """The merged lists, with an empty output for each sentence that has no candidate."""

    source: str
    names: FeatureNames
    metric: Metric
    table: NBest
    measured: Measured

    @staticmethod
    def load(nbest: Lists, references: list[Segments], config: Config, progress: bool = False) -> "MeasuredLists":
        table = merge(_counted(load_parts(nbest), progress))
        return MeasuredLists.of(table, metric_for_ids(config, references, table.sentence, table.source))

    @staticmethod
    def extracted(features: Sequence[str], scores: Sequence[str]) -> "MeasuredLists":
        """From the files of Moses' extractor, which have statistics in place of texts."""
        table = merge(read_extracted(features, scores))
        return MeasuredLists.of(table, CountedBleu(table.texts.take(table.best_rows(np.zeros(len(table))))))

    @staticmethod
    def of(table: NBest, metric: Metric, count: int = 0) -> "MeasuredLists":
        """The table is merged. There are at least `count` sentences, even if the last have no candidates."""
        table = with_empty_outputs(table, missing_sentences(table.sentence, table.source, count))
        return MeasuredLists(table.source, table.names, metric, table, metric.measure(table.texts, table.sentence))

    @property
    def size(self) -> int:
        return len(self.table)

    def with_metric(self, metric: Metric) -> "MeasuredLists":
        return MeasuredLists.of(self.table, metric)

    def pool(self, start: Floats) -> Pool:
        if (self.table.texts.starts == self.table.texts.ends).all():
            message = f"all {len(self.table)} candidates are empty; check the program that wrote them"
            raise InputError(self.source, message)
        return Pool(self.table, self.measured, quality=self.metric.gain("sentence")(self.measured.stats))

    def reranked(self, w: Floats) -> Floats:
        """The statistics of the texts that `rerank` prints, by the same sums and the same rule for ties."""
        return self.measured.stats[self.table.best_rows(self.table.features.dot(w))]

    def oracle(self, w: Floats) -> Floats:
        return self.measured.stats[oracle_rows(self.metric, self.measured.stats, self.table.first_rows())]


@dataclass(frozen=True, eq=False)
class MeasuredForests:
    """A forest for each sentence: the union of those given for it."""

    source: str
    names: FeatureNames
    metric: Metric
    forests: list[Forest]
    search: Search

    @staticmethod
    def load(
        given: Forests, references: list[Segments], config: Config, progress: bool = False, count: int = 0
    ) -> "MeasuredForests":
        reader, found = given.reader(), defaultdict[int, list[Forest]](list, {count - 1: []} if count else {})
        for sentence, forest in progress_bar(progress, iterable=reader, desc="reading", unit=" forests"):
            found[sentence] += [forest] if forest else []
        metric = metric_for_ids(config, references, np.fromiter(found, np.int64), reader.source)
        missing_sentences(np.array([s for s in found if found[s]], np.int64), reader.source, max(found) + 1)
        forests = [union(found[sentence]) for sentence in range(max(found) + 1)]
        search = Search(config.search, config.search_k)
        return MeasuredForests(reader.source, reader.names, metric, forests, search)

    @property
    def size(self) -> int:
        return sum(len(forest.graph.tails) for forest in self.forests)

    def with_metric(self, metric: Metric) -> "MeasuredForests":
        return replace(self, metric=metric)

    @property
    def k_best(self) -> int | None:
        """If the metric can't be searched for in a forest, the length of the lists that stand in."""
        return None if isinstance(self.metric, Bleu) else self.search.k

    def pool(self, start: Floats) -> ForestPool | Pool:
        if not any(len(forest.graph.words) for forest in self.forests):
            raise InputError(self.source, "the forests have no words; check the program that wrote them")
        return self._pool(self.metric, start) if isinstance(self.metric, Bleu) else self._lists(start).pool(start)

    def reranked(self, w: Floats) -> Floats:
        texts = Strings.of(forest.best(w)[0] for forest in self.forests)
        return self.metric.measure(texts, np.arange(len(texts))).stats

    def oracle(self, w: Floats) -> Floats:
        """The search starts from the 1-best outputs under w."""
        if isinstance(self.metric, Bleu):
            return self._pool(self.metric, w).oracle(self.reranked(w))
        return self._lists(w).oracle(w)

    def _pool(self, bleu: Bleu, start: Floats) -> ForestPool:
        # An edge can't count the k-grams of words whose pieces lie on other edges.
        has_pieces = bleu.joiner.markers(Strings.concatenate([forest.vocabulary for forest in self.forests]))
        return ForestPool(
            self.forests, bleu, start, self.search._replace(method="kbest") if has_pieces else self.search
        )

    def _lists(self, w: Floats) -> MeasuredLists:
        texts, features = [], []
        for forest in self.forests:
            found = unfold(forest.graph, kbest(forest.graph, forest.edge_scores(w), self.search.k, unique=True)[0])
            texts.append(forest.texts(found))
            features.append(forest.features_of(found))
        sentence = np.repeat(np.arange(len(texts)), list(map(len, texts)))
        table = NBest(self.source, self.names, sentence, Strings.concatenate(texts), SparseRows.concatenate(features))
        return MeasuredLists.of(table, self.metric)


def measure(
    candidates: Candidates, references: list[Segments], config: Config, progress: bool = False
) -> MeasuredLists | MeasuredForests:
    if isinstance(candidates, Forests):
        return MeasuredForests.load(candidates, references, config, progress)
    return MeasuredLists.load(candidates, references, config, progress)


def _counted(parts: Iterable[NBest], progress: bool) -> Iterator[NBest]:
    with progress_bar(progress, desc="reading", unit=" lines", unit_scale=True) as bar:
        for part in parts:
            bar.update(len(part))
            yield part
