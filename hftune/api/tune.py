"""Tuning weights on n-best lists or forests."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hftune.api.inputs import AnyWeights, Candidates, Forests, References, load_references, load_weights, paths
from hftune.api.scoring import MeasuredForests, MeasuredLists, measure
from hftune.arrays import Floats
from hftune.config import Config, keyword_settings, make_config, read_settings
from hftune.errors import InputError, log
from hftune.formats.files import FilePath, check_output, write_files
from hftune.formats.weights import no_weights
from hftune.formats.weights.base import Weights
from hftune.formats.weights.vector import WeightVector
from hftune.metrics.metric import corpus_score
from hftune.spaces.features import FeatureNames
from hftune.spaces.nbest import NBest
from hftune.tuning.train import train

_HOPELESS = 5.0  # about what unrelated sentences score


@dataclass(frozen=True, eq=False)
class TuneResult:
    """Scores are on the tuning data, from 0 to 100, and are those of the texts that `rerank` prints."""

    algo: str
    metric: str
    signature: str
    before: float
    after: float
    oracle: float
    improved: bool  # if not, the weights are the starting ones
    n_sentences: int
    n_candidates: int | None  # of lists
    n_edges: int | None  # of forests
    n_features: int
    _w: Floats = field(repr=False)
    _names: FeatureNames = field(repr=False)
    _init: Weights | None = field(repr=False)

    @property
    def weights(self) -> dict[str, float | list[float]]:
        """The weight of each feature of the lists, by name."""
        w = self._w.tolist()
        groups = ((name, w[at.start : at.stop]) for name, at in self._names.kept())
        return {name: values[0] if len(values) == 1 else values for name, values in groups}

    def text(self) -> str:
        """The weights in the format of `init`, or else in the lists' own notation."""
        file, values = self._file(None)
        return file.render(values)

    def save(self, path: FilePath) -> None:
        """Write `text()` atomically. Without `init`, a name that ends in .json or .yaml chooses that format."""
        file, values = self._file(Path(path))
        write_files(file.files(values, Path(path)))

    def _file(self, path: Path | None) -> tuple[Weights, dict[str, list[float]]]:
        file = self._init or no_weights(self._names.notation, path)
        return file, WeightVector(file, self._names, "the lists").named(self._w)


def tune(
    nbest: Candidates | None = None,
    ref: References | None = None,
    init: AnyWeights | None = None,
    *,
    config: FilePath | None = None,
    progress: bool = False,
    **settings: object,
) -> TuneResult:
    """Tune weights. `settings` are a config's keys, such as `algo="mira", mira={"eta": 0.1}`, and override it."""
    stored = read_settings(config) if config else ()
    return run(
        make_config([*stored, *keyword_settings(settings, "settings")]),
        nbest,
        ref,
        init,
        config_file=config,
        progress=progress,
    )


def run(
    config: Config,
    nbest: Candidates | None = None,
    ref: References | None = None,
    init: AnyWeights | None = None,
    *,
    config_file: FilePath | None = None,
    progress: bool,
) -> TuneResult:
    """Tune as configured, on the inputs given here or else on the config's, and write the output if it names one."""
    nbest = nbest or (Forests(config.forests, config.words) if config.forests else config.nbest)
    files = _files(nbest)
    ref, init = ref or config.ref, init or config.init
    references, initial = load_references(ref), load_weights(init) if init else None
    if config.output:
        inputs = [config_file or "", *(one.source for one in references), *files]
        if initial:  # it may be tuned in place, but not written over a file that it refers to
            inputs += {entry.source for entry in initial.entries.values()} - {initial.source}
        check_output(Path(config.output), inputs)
    data = measure(nbest, references, config, progress)
    names, metric = data.names, data.metric
    if not names.kept():
        example = ", as in `id ||| text ||| LM= -3`" if isinstance(data, MeasuredLists) else " on their edges"
        raise InputError(data.source, f"the candidates have no features; give them some{example}")
    start = WeightVector(initial, names, data.source).checked() if initial else np.zeros(names.size)

    pool = data.pool(start)
    w = train(config.learner, pool, metric, start, config.schedule(progress))

    before = corpus_score(metric, data.reranked(start))
    after = before if w is None else corpus_score(metric, data.reranked(w))
    if after < before and not pool.score_spread(start):
        log.warning("the score before tuning is the first candidates', which weights on these features didn't reach")
    elif w is None or after < before:
        log.warning("tuning did not beat the starting weights on the tuning data, so they are kept")
        w, after = None, before
    result = TuneResult(
        algo=config.algo,
        metric=metric.name,
        signature=metric.signature,
        before=before,
        after=after,
        oracle=max(before, after, corpus_score(metric, data.oracle(start if w is None else w))),
        improved=w is not None,
        n_sentences=len(pool.spaces),
        n_candidates=len(data.table) if isinstance(data, MeasuredLists) else None,
        n_edges=sum(len(one.graph.tails) for one in data.forests) if isinstance(data, MeasuredForests) else None,
        n_features=sum(len(at) for _, at in names.kept()),
        _w=start if w is None else w,
        _names=names,
        _init=initial,
    )
    if result.oracle < _HOPELESS:
        log.warning(f"even the oracle scores only {result.oracle:.2f}; check that the references go with these lists")
    if config.output:
        result.save(config.output)
    return result


def _files(candidates: Candidates) -> list[FilePath]:
    if isinstance(candidates, Forests):
        return candidates.reader().inputs()
    return [] if isinstance(candidates, NBest) else [*paths(candidates)]
