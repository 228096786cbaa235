"""Scoring outputs, lists or forests against references."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from hftune.api.inputs import (
    AnyWeights,
    Candidates,
    Forests,
    References,
    Text,
    load_references,
    load_text,
    load_weights,
)
from hftune.api.rerank import choose, in_order
from hftune.api.scoring import make_metric, measure, metric_for_ids
from hftune.arrays import Floats
from hftune.config import Config
from hftune.errors import InputError, log
from hftune.formats.segments import Segments
from hftune.formats.weights.vector import WeightVector
from hftune.metrics.choice import parse_metric
from hftune.metrics.metric import Metric, reported_score
from hftune.settings import Setting, keyword_settings, make_config
from hftune.strings import Strings

Metrics = str | Sequence[str]


@dataclass(frozen=True)
class Score:
    name: str
    score: float  # from 0 to 100
    signature: str
    verbose_score: str
    system: str

    def __str__(self) -> str:
        return f"{self.name}|{self.signature} = {self.score:.2f} {self.verbose_score}".rstrip()


def evaluate(
    *systems: Text, ref: References, metric: Metrics = "bleu", tokenize: str = "13a", lowercase: bool = False
) -> list[Score]:
    """The score of each system's output, by each metric in turn."""
    configs, references = scoring_configs(metric, tokenize, lowercase), load_references(ref)
    outputs = (load_text(system, "output") for system in systems)
    return [
        _score(*measure_output(output, references, config), output.source) for output in outputs for config in configs
    ]


def measure_output(output: Segments, references: list[Segments], config: Config) -> tuple[Metric, Floats]:
    """Blank lines at the end are sentences as far as both sides have them."""
    count = max(output.without_padding(), min(len(one.lines) for one in (output, *references)))
    metric = make_metric(config, references, count, output.source)
    return metric, metric.measure(Strings.of(output.lines[:count]), np.arange(count)).stats


def evaluate_nbest(
    nbest: Candidates,
    weights: AnyWeights | None = None,
    *,
    ref: References,
    oracle: bool = False,
    metric: Metrics = "bleu",
    tokenize: str = "13a",
    lowercase: bool = False,
) -> list[Score]:
    """The score of the weights' choices and then the oracle's, as asked. With neither, of the first candidates."""
    configs, references = scoring_configs(metric, tokenize, lowercase), load_references(ref)
    model = None if weights is None else load_weights(weights)
    if isinstance(nbest, Forests) and not (model or oracle):
        raise InputError("weights", "a forest has no first candidate; give weights, or ask for the oracle")
    if not oracle:
        choice = choose(nbest, model)
        ids, texts = np.fromiter(choice.texts, np.int64), in_order(choice)
        scorers = (metric_for_ids(config, references, ids, choice.source) for config in configs)
        return [_score_texts(scorer, texts, model.source if model else "first candidates") for scorer in scorers]
    data = measure(nbest, references, configs[0])
    w = WeightVector(model, data.names, data.source).checked() if model else np.zeros(data.names.size)
    count = len(data.reranked(w)) if configs[1:] else 0
    every = [data, *(data.with_metric(make_metric(config, references, count, data.source)) for config in configs[1:])]
    scores = [_score(one.metric, one.reranked(w), model.source) for one in every] if model else []
    return [*scores, *(_score(one.metric, one.oracle(w), "oracle") for one in every)]


def scoring_configs(metric: Metrics, tokenize: str, lowercase: bool) -> list[Config]:
    options = make_config(keyword_settings({"tokenize": tokenize, "lowercase": lowercase}, "options"))
    names = [metric] if isinstance(metric, str) else metric or [options.metric]
    configs = [replace(options, metric=make_config([Setting("metric", name, "options")]).metric) for name in names]
    if options.tokenize != Config().tokenize and not any("bleu" in parse_metric(one.metric) for one in configs):
        log.warning("tokenize has no effect, as it is BLEU's")
    return configs


def _score_texts(metric: Metric, texts: list[str], system: str) -> Score:
    return _score(metric, metric.measure(Strings.of(texts), np.arange(len(texts))).stats, system)


def _score(metric: Metric, stats: Floats, system: str) -> Score:
    return Score(
        metric.name, reported_score(metric, stats), metric.signature, metric.details(stats.sum(axis=0)), system
    )
