"""Scoring outputs, lists or forests against references."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from hftune.api.inputs import (
    AnyModel,
    Candidates,
    Forests,
    Model,
    References,
    Text,
    list_reader,
    load_model,
    load_references,
    load_text,
    source_of,
)
from hftune.api.references import make_metric, output_sentences
from hftune.api.rerank import choose
from hftune.api.scoring import MeasuredForests, MeasuredLists
from hftune.arrays import Floats
from hftune.config import Config
from hftune.errors import InputError, log
from hftune.formats.segments import Segments
from hftune.formats.weights.base import Weights
from hftune.formats.weights.vector import WeightVector
from hftune.metrics.choice import parse_metric, supplied_parts
from hftune.metrics.metric import Metric, reported_score
from hftune.settings import Setting, keyword_settings, make_config
from hftune.spaces.kernel_model import KernelModel
from hftune.strings import Strings

Metrics = str | Sequence[str]


@dataclass(frozen=True)
class Score:
    name: str
    score: float
    signature: str
    verbose_score: str
    system: str
    decimals: int = 2

    def __str__(self) -> str:
        return f"{self.name}|{self.signature} = {self.score:.{self.decimals}f} {self.verbose_score}".rstrip()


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
    sentences, texts = output_sentences(output, references)
    metric = make_metric(config, references, sentences)
    return metric, metric.measure(Strings.of(texts), np.arange(len(texts))).stats


def evaluate_nbest(
    nbest: Candidates,
    weights: AnyModel | None = None,
    *,
    ref: References = (),
    oracle: bool = False,
    metric: Metrics = "bleu",
    tokenize: str = "13a",
    lowercase: bool = False,
) -> list[Score]:
    """The score of the weights' choices and then the oracle's, as asked. With neither, of the first candidates."""
    configs, references = scoring_configs(metric, tokenize, lowercase), load_references(ref, isinstance(nbest, Forests))
    model, system = (None, "first candidates") if weights is None else (load_model(weights, nbest), source_of(weights))
    if isinstance(nbest, Forests) and not (model or oracle):
        raise InputError("weights", "a forest has no first candidate; give weights, or ask for the oracle")
    if references and not oracle and not any(supplied_parts(config.metric) for config in configs):
        choice = choose(nbest, model)
        metrics, texts = [make_metric(config, references, choice.sentences) for config in configs], choice.in_order()
        return [_score(one, one.measure(Strings.of(texts), np.arange(len(texts))).stats, system) for one in metrics]
    every = _measured(nbest, references, configs, model)
    data = every[0]
    w = (
        WeightVector(model, data.names, data.source).checked()
        if isinstance(model, Weights)
        else np.zeros(data.names.size)
    )
    if isinstance(model, KernelModel) and isinstance(data, MeasuredLists):
        model.check(data.names, data.source)
        scores = model.scores(data.table)
        chosen = [one.chosen(scores) for one in every if isinstance(one, MeasuredLists)]
    else:
        chosen = [one.reranked(w) for one in every] if model or not oracle else []
    oracles = [_score(one.metric, one.oracle(w), "oracle") for one in every] if oracle else []
    return [*(_score(one.metric, stats, system) for one, stats in zip(every, chosen, strict=False)), *oracles]


def _measured(
    nbest: Candidates, references: list[Segments], configs: list[Config], model: Model | None
) -> Sequence[MeasuredLists | MeasuredForests]:
    if not isinstance(nbest, Forests):
        return MeasuredLists.load(list_reader(nbest, model), references, configs, model)
    data = MeasuredForests.load(nbest, references, configs[0])
    return [
        data,
        *(dataclasses.replace(data, metric=make_metric(one, references, data.sentences)) for one in configs[1:]),
    ]


def scoring_configs(metric: Metrics, tokenize: str, lowercase: bool) -> list[Config]:
    options = make_config(keyword_settings({"tokenize": tokenize, "lowercase": lowercase}, "options"))
    names = [metric] if isinstance(metric, str) else metric or [options.metric]
    configs = [replace(options, metric=make_config([Setting("metric", name, "options")]).metric) for name in names]
    if options.tokenize != Config().tokenize and not any("bleu" in parse_metric(one.metric) for one in configs):
        log.warning("tokenize has no effect, as it is BLEU's")
    return configs


def _score(metric: Metric, stats: Floats, system: str) -> Score:
    details = metric.details(stats.sum(axis=0))
    return Score(metric.name, reported_score(metric, stats), metric.signature, details, system, metric.decimals)
