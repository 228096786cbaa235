"""A worker's live decoder, as a source of search spaces and of n-best lists."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hftune.arrays import Bools, Floats, offsets
from hftune.decoders.online import OnlineDecoder, nbest_lines
from hftune.decoders.protocol import Hypothesis
from hftune.decoders.settings import Decoder
from hftune.decoders.shards import Shard
from hftune.errors import InputError
from hftune.formats.weights.base import Values
from hftune.metrics.metric import Metric
from hftune.spaces.features import FeatureNames
from hftune.spaces.nbest import NBest
from hftune.spaces.pool import Pool
from hftune.spaces.space import SearchSpace
from hftune.spaces.sparse import SparseRows
from hftune.strings import Strings


class Model(NamedTuple):
    """What an epoch needs to make spaces. Features that aren't named here yet wait for the next one."""

    sources: Sequence[str]
    metric: Metric
    names: FeatureNames
    moves: Bools
    factor: float  # from the learner's weights to the decoder's
    start: Floats  # for the features that don't move


@dataclass(eq=False)
class LiveDecoder:
    """The decoder starts on first use, wherever this object has travelled to."""

    settings: Decoder
    weights: Path
    start: Values
    log: Path

    def __post_init__(self) -> None:
        self._decoder: OnlineDecoder | None = None
        self._lock, self._is_closed = threading.Lock(), False

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return LiveDecoder, (self.settings, self.weights, self.start, self.log)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._decoder:
                self._decoder.close()

    def nbest(self, job: tuple[Values, Shard]) -> str:
        values, shard = job
        if not shard.lines:
            return ""
        decoder = self._started()
        decoder.assign(values)
        sources = ((s, source) for s, source in enumerate(shard.lines, shard.first) if source.strip())
        return "".join(line for s, source in sources for line in nbest_lines(s, decoder.translate(s, source)))

    def spaces(self, order: list[int], w: Floats, model: Model) -> Iterator[SearchSpace]:
        """Each sentence's list, decoded under w as it is by then."""
        decoder, groups, sent = self._started(), model.names.groups, np.full(len(w), np.nan)
        positions, owners = dict(groups), np.repeat(np.arange(len(groups)), [len(at) for _, at in groups])
        decoder.assign(self.start)
        for sentence in (s for s in order if model.sources[s].strip()):
            changed = np.flatnonzero(w != sent)
            sent[changed] = w[changed]
            given = np.where(model.moves, model.factor * w, model.start)
            changed_groups = (groups[g] for g in np.unique(owners[changed]).tolist())
            decoder.change({name: given[at.start : at.stop].tolist() for name, at in changed_groups})
            hypotheses = decoder.translate(sentence, model.sources[sentence])
            try:
                features = _rows(hypotheses, positions)
            except ValueError as error:
                raise decoder.failure(f"{error}, for line {sentence + 1}; give it the same number always") from None
            yield _space(sentence, Strings.of(one.text for one in hypotheses), features, model)

    def _started(self) -> OnlineDecoder:
        with self._lock:
            if self._is_closed:
                raise InputError("decoder", "it was stopped")
            self._decoder = self._decoder or OnlineDecoder(self.settings, self.weights, self.start, self.log)
            return self._decoder


def _space(sentence: int, texts: Strings, features: SparseRows, model: Model) -> SearchSpace:
    table = NBest("the decoder", model.names, np.zeros(len(texts), np.int64), texts, features)
    measured = model.metric.measure(texts, np.full(len(texts), sentence))
    return Pool(table, measured, model.metric.gain("sentence")(measured.stats)).spaces[0]


def _rows(hypotheses: Sequence[Hypothesis], positions: dict[str, range]) -> SparseRows:
    ids: list[int] = []
    values: list[float] = []
    ends = []
    for one in hypotheses:
        for name, value in one.features.items():
            if at := positions.get(name):
                ids += at
                values += value if isinstance(value, list) else (value,)
                if len(ids) != len(values):
                    raise ValueError(f"its feature {name} no longer has {len(at)} values")
        ends.append(len(ids))
    lengths = np.diff(ends, prepend=0)
    columns = np.array(ids, np.int32)
    order = np.lexsort((columns, np.repeat(np.arange(len(ends)), lengths)))
    return SparseRows(offsets(lengths), columns[order], np.array(values, np.float64)[order])
