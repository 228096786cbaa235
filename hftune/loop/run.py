"""The decoder loop: decode, merge into the pool, tune, and again."""

import contextlib
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Floats
from hftune.core.errors import InputError, each_warning_once, log
from hftune.core.memory import release_freed_memory
from hftune.core.progress import heartbeat, print_progress
from hftune.dataset.dataset import Dataset
from hftune.formats.files import expand, read_text
from hftune.formats.segments import Segments
from hftune.formats.weights import no_weights, recognise
from hftune.formats.weights.base import Values, Weights
from hftune.formats.weights.vector import REST, as_entries
from hftune.loop import convergence
from hftune.loop.checks import check_weights_used, decoder_change
from hftune.loop.decoders import moses, presets
from hftune.loop.decoding_set import Decode, Decoded, DecodingSet
from hftune.loop.forest_set import ForestSet
from hftune.loop.list_set import ListSet
from hftune.loop.resume import digest, input_digests
from hftune.loop.run_folder import RunFolder, iteration_folder, read_run
from hftune.loop.runner import Runner, read_input
from hftune.loop.settings import LoopSettings
from hftune.loop.step import limited
from hftune.models.linear import DecodedModel
from hftune.parallel.group import WorkerGroup
from hftune.spaces.space import TuningSet
from hftune.tuning.auto import Selection, select
from hftune.tuning.constraints import Limits
from hftune.tuning.outcome import Iteration, LoopHistory, Tuned
from hftune.tuning.stored import start_vector
from hftune.tuning.task import ScaledTask, build_task
from hftune.tuning.train import train
from hftune.tuning.validation import make_folds

_LEARNERS = "learners.npz"


class _Proposal(NamedTuple):
    """The weights to decode with next, and how they were found."""

    values: dict[str, list[float]]
    radius: float
    pool_size: int = 0
    was_limited: bool = False
    selection: Selection | None = None


class DecoderLoop:
    def __init__(self, settings: LoopSettings, references: list[Segments], held_out: list[Segments]) -> None:
        decoder = settings.decoding.decoder
        presets.check(decoder, settings.init)
        kind, source = ForestSet if decoder.forests else ListSet, read_input(decoder, settings.input, "decoder.input")
        self._sets: list[DecodingSet] = [kind("tune", source, references, settings)]
        if settings.held_out_input is not None:
            if settings.input is None:
                raise InputError("held_out.input", "the decoder is given no input; set decoder.input too")
            other = read_input(decoder, settings.held_out_input, "held_out.input")
            self._sets.append(kind("held-out", other, held_out, settings))
        self._group = settings.online_group and settings.online_group.at_most(source.size)
        self._decoding = settings.decoding._replace(jobs=self._group.size) if self._group else settings.decoding
        self._settings, self._init, self._progress = settings, settings.init, settings.training.progress
        self._start = settings.limits.clipped_entries(self._init) if self._init else {}  # for the first decode
        self._older: list[Decode] = []  # of the run that this one goes on from
        self._pool: Dataset | None = None

    def inputs(self) -> list[str]:
        """The files that it reads, besides the starting weights."""
        references = [file.source for one in self._sets for file in one.files]
        return [*references, *(one.source.source for one in self._sets), *expand(self._settings.earlier_lists)]

    def run(self) -> Tuned:
        """Go on from the run folder's last finished iteration, until there is a reason to stop."""
        settings = self._settings
        digests = input_digests(self._sets, self._init, settings.earlier_lists)
        older = self._go_on_from(settings.from_run, digests) if settings.from_run else None
        digests["from_run"] = digest([older.digest, older.weights] if older else [])
        try:
            with contextlib.ExitStack() as stack, each_warning_once():
                self._folder = RunFolder(settings.work_dir, settings.recorded, digests, settings.restart)
                stack.callback(self._folder.close)
                self._resume(older)
                self._runner = Runner(self._decoding, self._init, self._folder.of(1))
                stack.callback(self._runner.close)
                while not (reason := settings.stopping.reason(self._history) or self._iterate()):
                    print_progress(self._progress, _describe(self._history[-1], self._metric_name))
                return self._outcome(reason)
        except OSError as error:
            cause = f"can't write: {error.strerror or error}; make room or choose another --work-dir, and run again"
            raise InputError(error.filename or settings.work_dir, cause) from None

    @property
    def _history(self) -> list[Iteration]:
        return self._folder.iterations

    def _go_on_from(self, path: Path, digests: dict[str, str]) -> Iteration:
        """Take in another run's decodes, and start from its best iteration, which is returned."""
        if path.resolve() == self._settings.work_dir.resolve():
            raise InputError(path, "a run can't go on from itself; give the new one another --work-dir")
        inputs, iterations = read_run(path)
        if inputs["decoder.input"] != digests["decoder.input"]:
            raise InputError(path, "that run decoded another input; give the same, or leave out --from-run")
        file = min(iteration_folder(path, 1).glob("weights*"), default=path / "weights", key=lambda one: len(one.name))
        first = recognise(str(file), read_text(file), {}).values()
        for one in iterations:
            self._older.append(Decode(iteration_folder(path, one.number), self._weights(first | one.weights), False))
        best = convergence.best(iterations)
        start = self._older[best.number - 1].weights
        self._start = {name: [*v] for name, v in start.values().items()} | self._settings.limits.clipped_entries(start)
        return best

    def _resume(self, older: Iteration | None) -> None:
        """Reuse earlier decodes only if the decoder still gives the same output, and that still gets the same score."""
        if not self._history:
            if older and (change := self._decoder_change(self._older[older.number - 1], older)):
                found = f"the decoder has changed since that run ({change})"
                raise InputError(
                    self._settings.from_run, f"{found}; leave out --from-run, and give its weights as --init"
                )
            return
        print_progress(self._progress, f"checking that the decoder hasn't changed since the run in {self._folder.path}")
        best, decodes = convergence.best(self._history), self._decodes()
        decodes = decodes[: len(self._older) + best.number]
        if change := self._decoder_change(decodes[-1], best):
            found = f"the decoder's output has changed ({change}), so tuning starts afresh"
            remedy = "if its output always varies, set decoder.deterministic=false"
            log.warning(f"{found}. The earlier run is now in {self._folder.set_aside()}; {remedy}")
            return self._resume(older)
        for one in self._sets:
            one.pair(decodes[len(self._older)])
        decoded = self._sets[0].score(decodes)
        if abs(decoded.score - best.score) > 1e-6 * decoded.metric.scale:
            found = f"iteration {best.number} scored {best.score:.2f}, and the same output now {decoded.score:.2f}"
            raise InputError(self._folder.path, f"{found}; say --restart to start afresh")
        print_progress(self._progress, f"resuming the run in {self._folder.path}")
        for iteration in self._history:
            print_progress(self._progress, _describe(iteration, decoded.metric.name))

    def _decoder_change(self, stored: Decode, iteration: Iteration) -> str | None:
        if not self._decoding.decoder.deterministic:
            return None
        file, seconds = self._file(self._sets[0], stored), iteration.decoding_seconds
        with heartbeat(self._progress, "checking the decoder"):
            return decoder_change(self._decoding, self._sets, file, stored, seconds, self._folder.path / "check")

    def _outcome(self, stopped_by: str) -> Tuned:
        best, data = convergence.best(self._history), self._dataset()
        if best.number == 1:
            log.warning("no decode beat that of the starting weights, so they are kept")
        weights, names = self._weights(best.weights), replace(data.names, left_out=data.names.left_out | {REST})
        start, w = self._vector(data, self._weights(self._start)), self._vector(data, weights)
        model = DecodedModel(self._init, names, w, best.weights)
        before, after = best.sign * self._history[0].score, best.sign * best.score
        selection = Selection(best.choice, [*best.trials], None)
        loop = LoopHistory(self._folder.path, tuple(self._history), best, stopped_by)
        return Tuned(data, data.pool(w), start, w, model, before, after, best.number > 1, selection, loop)

    def _iterate(self) -> str | None:
        """Finish one more iteration, or say why there is none."""
        started, folder, number = time.perf_counter(), self._folder.begin(), len(self._history) + 1
        proposal = _Proposal(self._start, self._settings.step)
        if self._history:
            with heartbeat(self._progress, f"tuning for iteration {number}"):
                tuned = self._train_online(self._group, folder) if self._group else self._tune()
            if isinstance(tuned, str):
                folder.rmdir()
                return tuned
            proposal = tuned
        decoding = time.perf_counter()
        with heartbeat(self._progress, f"decoding iteration {number}, in {folder}"):
            decoded, *held_out = self._decode(proposal.values, folder)
        self._metric_name = decoded.metric.name
        iteration = Iteration(
            number=number,
            score=decoded.score,
            held_out_score=held_out[0].score if held_out else None,
            tuning_seconds=round(decoding - started, 3),
            decoding_seconds=round(time.perf_counter() - decoding, 3),
            pool_size=proposal.pool_size,
            radius=proposal.radius,
            was_limited=proposal.was_limited,
            digest=decoded.digest,
            outscored=decoded.outscored,
            weights=proposal.values,
            sign=decoded.metric.sign,
            choice=proposal.selection.settings if proposal.selection else {},
            trials=tuple(proposal.selection.trials) if proposal.selection else (),
        )
        self._folder.finish(iteration)
        (self._folder.of(iteration.number - 1) / _LEARNERS).unlink(missing_ok=True)
        return None

    def _tune(self) -> _Proposal | str:
        """New weights from the pool, or the reason why there are none."""
        (algo, learner, *_), last, data = self._settings.plan, self._history[-1], self._dataset()
        centre, radius = convergence.trust_region(self._history, self._settings.step)
        if data.size == last.pool_size and not last.was_limited and not self._sets[0].has_new_rest(self._decodes()):
            return "no new candidates"
        weights, limits = self._weights(centre.weights), self._limits(data)
        old, start = (limits.clip(self._vector(data, one)) for one in (weights, self._init))
        pool = data.pool(old)
        # Sparse weights start afresh. Going on from tuned ones would add up the epochs of all iterations, and overfit.
        # For auto all do, as weights that were tuned on these very sentences would sway its cross-validation.
        task = self._task(pool, data, np.where(pool.is_dense & (algo != "auto"), old, start), limits)
        folds = make_folds(data.sentences.size)
        chosen, selection = select(algo, learner, task, folds, data.best_stats) if algo == "auto" else (learner, None)
        if not chosen or (new := train(chosen, task, incumbent=old)) is None:
            return "no better weights on the pool"
        step = limited(pool, old, new, radius, bool(task.anchors.any()))
        values = centre.weights | as_entries(step, data.names, weights)
        values.pop(REST, None)
        return _Proposal(values, radius, data.size, step is not new, selection)

    def _train_online(self, group: WorkerGroup, folder: Path) -> _Proposal:
        """One epoch on fresh decodes. The lists so far only give the features their positions and their scale."""
        last, data = self._history[-1], self._dataset()
        limits = self._limits(data)
        start = limits.clip(start_vector(data, self._init))
        task = self._task(data.pool(start), data, start, limits)
        saved = self._folder.of(last.number) / _LEARNERS if last.number > 1 else None
        w = self._runner.live.epoch(group, task, self._sets[0].source.items, data.names, saved, folder / _LEARNERS)
        return _Proposal(as_entries(w, data.names, self._init), self._settings.step, data.size)

    def _task(self, pool: TuningSet, data: Dataset, start: Floats, limits: Limits) -> ScaledTask:
        training = self._settings.training
        training = training._replace(seed=(*training.seed, len(self._history)))
        return build_task(pool, data.metric, start, limits, training)

    def _decode(self, values: dict[str, list[float]], folder: Path) -> list[Decoded]:
        decode, results = Decode(folder, self._weights(values)), []
        file = self._init or no_weights(self._dataset().names.weights_notation if self._history else "moses")
        self._pool = None  # it is about to be outdated, and the decoder may need the memory
        release_freed_memory()
        for one in self._sets:
            decoder_log = self._runner.decode(file, values, one.source, folder / one.name)
            if not self._group:  # online decoders give no totals
                one.complete(decode)
            if not self._history:
                one.pair(decode)
            results.append(one.score([*self._decodes(), decode]))
            if one is self._sets[0]:
                same = [old for old in self._history if old.digest == results[0].digest]
                same = [old for old in same if not one.has_other_totals(self._decode_of(old), decode)]
                check_weights_used(results[0], same, self._decoding, one.source.size, decoder_log)
        if not self._history:
            self._decoding.output.reading.finish()
        return results

    def _file(self, tune: DecodingSet, stored: Decode) -> Weights:
        """The weights file that the decoder was given changes to."""
        return self._init or no_weights(tune.lists(stored).table.names.weights_notation)

    def _weights(self, values: Values) -> Weights:
        return (self._init or no_weights("moses")).updated(values)

    def _vector(self, data: Dataset, weights: Weights | None) -> Floats:
        has_rest = bool(data.names.groups) and data.names.groups[-1][0] == REST
        return start_vector(data, (weights or no_weights("moses")).updated({REST: [1.0]}) if has_rest else weights)

    def _decode_of(self, iteration: Iteration) -> Decode:
        return Decode(self._folder.of(iteration.number), self._weights(iteration.weights))

    def _decodes(self) -> list[Decode]:
        return [*self._older, *map(self._decode_of, self._history)]

    def _dataset(self) -> Dataset:
        """The pool so far. It depends on the folder's files alone, since a resumed run has nothing else."""
        if not self._pool:
            release_freed_memory()
            self._pool = self._sets[0].dataset(self._decodes())
        return self._pool

    def _limits(self, data: Dataset) -> Limits:
        named = self._settings.limits
        fixed = [*named.fixed, *self._untuneable, f"{REST}*"]  # a glob needn't match anything
        return named._replace(fixed=fixed).on(data.names, self._init)

    @cached_property
    def _untuneable(self) -> list[str]:
        if self._decoding.decoder.preset != "moses" or not self._init:
            return []
        first = self._folder.of(1)
        path = presets.write_weights(self._decoding.decoder, self._init, {}, first)
        names = moses.untuneable(self._decoding.decoder, path, first / "show-weights.log")
        return [name for name in names if name in self._init.entries or name.rpartition("_")[0] in self._init.entries]


def _describe(iteration: Iteration, metric: str) -> str:
    held_out = "" if iteration.held_out_score is None else f", held-out {iteration.held_out_score:.2f}"
    tuned = f"tuned in {iteration.tuning_seconds:.1f} s, " if iteration.number > 1 else ""
    notes = f"{tuned}{'step limited, ' if iteration.was_limited else ''}decoded in {iteration.decoding_seconds:.1f} s"
    return f"iteration {iteration.number}: {metric} {iteration.score:.2f}{held_out} ({notes})"
