"""True online training: every visit decodes its sentence afresh, with the weights as they are then."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from hftune.config.decoder import Decoder
from hftune.core.arrays import Floats
from hftune.formats.weights.base import Values
from hftune.formats.writing import write_files
from hftune.learners.online import State
from hftune.loop.decoders.input import Shard
from hftune.loop.live import EpochData, LiveDecoder
from hftune.parallel.group import WorkerGroup, mean, start_workers
from hftune.spaces.features import FeatureNames
from hftune.tuning.task import ScaledTask


class LiveDecoders:
    """A decoder for each worker, alive until `close`. They start from the file `weights`, which holds `start`."""

    def __init__(self, decoder: Decoder, weights: Path, start: Values, count: int, scheduler: str | None) -> None:
        decoder = replace(decoder, folder=os.path.abspath(decoder.folder or "."))  # a cluster's workers run elsewhere
        self.logs = [weights.with_name(f"decoder.{i + 1}.log") for i in range(count)]
        self._workers = start_workers(
            [LiveDecoder(decoder, weights, start, log) for log in self.logs], count, scheduler
        )
        self.close = self._workers.close

    def decode(self, values: Values, shards: Sequence[Shard], output: Path) -> None:
        jobs = [(values, shard) for shard in shards]
        write_files({output: "".join(self._workers.map(LiveDecoder.nbest, jobs))})

    def epoch(
        self,
        group: WorkerGroup,
        task: ScaledTask,
        sources: Sequence[str],
        names: FeatureNames,
        before: Path | None,
        after: Path,
    ) -> Floats:
        """The decoder's weights after one more epoch. The learners' states come from `before`, and go to `after`."""
        states = [group.learner.begin(task) for _ in self.logs]
        scale_factor = _restore(states, before, task.scale_factor) if before else task.scale_factor
        epoch = EpochData(sources, task.metric, names, task.is_tuned, task.decoder_factor(mean(states)), task.given)
        orders = group.shares(len(sources), task.rng)
        states = group.epoch(self._workers, partial(LiveDecoder.spaces, epoch=epoch), orders, states)
        _save(states, scale_factor, after)
        return task.for_decoder(mean(states))


def _save(states: Sequence[State], scale_factor: float, path: Path) -> None:
    np.savez(
        path,
        stretch=scale_factor,  # its name in run folders of version 1
        w=[state.weights.w for state in states],
        u=[state.weights.u for state in states],
        gamma=[state.gamma for state in states],
        o=[state.gain.o for state in states],
        counts=[(*state.weights.steps, *state.gain.observed, state.epoch) for state in states],
    )


def _restore(states: Sequence[State], path: Path, scale_factor: float) -> float:
    """Load the saved states over fresh ones, except for features that never varied. Returns their scale factor."""
    with np.load(path) as file:
        saved = dict(file)
    for i, state in enumerate(states):
        known = np.flatnonzero(saved["gamma"][i])
        state.weights.w *= saved["stretch"] / scale_factor
        state.gamma = state.gamma.copy()
        state.weights.w[known], state.weights.u[known] = saved["w"][i, known], saved["u"][i, known]
        state.gamma[known], state.gain.o = saved["gamma"][i, known], saved["o"][i]
        state.weights.steps[0], state.gain.observed[0], state.epoch = saved["counts"][i].tolist()
    return float(saved["stretch"])
