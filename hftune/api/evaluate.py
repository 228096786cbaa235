"""Scoring outputs or lists against references."""

from dataclasses import dataclass

import numpy as np

from hftune.api.inputs import AnyWeights, Lists, References, Text, load_references, load_text, load_weights
from hftune.api.rerank import choose, in_order
from hftune.api.scoring import MeasuredLists, make_metric, metric_for_ids
from hftune.arrays import Floats
from hftune.config import Config, keyword_settings, make_config
from hftune.formats.weights.vector import WeightVector
from hftune.metrics.metric import Metric, corpus_score
from hftune.strings import Strings


@dataclass(frozen=True)
class Score:
    name: str
    score: float  # from 0 to 100
    signature: str
    verbose_score: str
    system: str

    def __str__(self) -> str:
        return f"{self.name}|{self.signature} = {self.score:.2f} {self.verbose_score}"


def evaluate(
    *systems: Text, ref: References, metric: str = "bleu", tokenize: str = "13a", lowercase: bool = False
) -> list[Score]:
    """The score of each system's output."""
    config, references = _config(metric, tokenize, lowercase), load_references(ref)
    scores = []
    for system in systems:
        output = load_text(system, "output")
        # Blank lines at the end are sentences as far as both sides have them.
        count = max(output.without_padding(), min(len(one.lines) for one in (output, *references)))
        scorer = make_metric(config, references, count, output.source)
        scores.append(_score_texts(scorer, output.lines[:count], output.source))
    return scores


def evaluate_nbest(
    nbest: Lists,
    weights: AnyWeights | None = None,
    *,
    ref: References,
    oracle: bool = False,
    metric: str = "bleu",
    tokenize: str = "13a",
    lowercase: bool = False,
) -> list[Score]:
    """The score of the weights' choices and then the oracle's, as asked. With neither, of the first candidates."""
    config, references = _config(metric, tokenize, lowercase), load_references(ref)
    model = None if weights is None else load_weights(weights)
    if not oracle:
        choice = choose(nbest, model)
        scorer = metric_for_ids(config, references, np.fromiter(choice.texts, np.int64), choice.source)
        return [_score_texts(scorer, in_order(choice), model.source if model else "first candidates")]
    lists = MeasuredLists.load(nbest, references, config)
    scores = [_score(lists.metric, lists.oracle(), "oracle")]
    if model:
        w = WeightVector(model, lists.table.names, lists.table.source).checked()
        scores.insert(0, _score(lists.metric, lists.reranked(w), model.source))
    return scores


def _config(metric: str, tokenize: str, lowercase: bool) -> Config:
    return make_config(keyword_settings({"metric": metric, "tokenize": tokenize, "lowercase": lowercase}, "options"))


def _score_texts(metric: Metric, texts: list[str], system: str) -> Score:
    return _score(metric, metric.measure(Strings.of(texts), np.arange(len(texts))).stats, system)


def _score(metric: Metric, stats: Floats, system: str) -> Score:
    return Score(metric.name, corpus_score(metric, stats), metric.signature, metric.details(stats.sum(axis=0)), system)
