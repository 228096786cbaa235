"""Tuning weights on n-best lists or forests, or in a loop with a decoder."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import structs

from hftune.api.inputs import (
    AnyWeights,
    Candidates,
    Forests,
    Lists,
    References,
    list_reader,
    load_references,
    load_weights,
)
from hftune.api.result import TuneResult, tune_result
from hftune.api.scoring import MeasuredForests, MeasuredLists
from hftune.api.start import named, start_vector, weight_limits, within
from hftune.config import Config
from hftune.errors import InputError, log
from hftune.formats.files import FilePath, check_output, expand
from hftune.formats.weights.base import Weights
from hftune.metrics.metric import corpus_score
from hftune.settings import keyword_settings, make_config, read_settings
from hftune.tuning.train import train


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
    stored = list(read_settings(config)) if config else []
    if isinstance(nbest, Lists):
        stored, nbest = [*stored, *nbest.settings()], nbest.files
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
    if nbest and config.decoder.is_given:
        raise InputError(
            "settings", "there are both candidates and a decoder; give earlier lists as `nbest` in a config"
        )
    references = load_references(ref or config.ref, required=config.decoder.is_given or bool(config.forests))
    initial = load_weights(init) if (init := init or config.init) else None
    inputs = [config_file or "", *(one.source for one in references)]
    if initial:  # it may be tuned in place, but not written over a file that it refers to
        inputs += {entry.source for entry in initial.entries.values()} - {initial.source}
    if config.decoder.is_given:
        from hftune.api.loop import run_loop  # which stored lists needn't wait for

        return run_loop(config, references, initial, [*inputs, *expand(config.nbest)], progress)

    def check(files: Iterable[FilePath]) -> None:
        if config.output:
            check_output(Path(config.output), [*inputs, *files])

    data: MeasuredLists | MeasuredForests
    nbest = nbest or (Forests(config.forests, config.words) if config.forests else config.nbest)
    if isinstance(nbest, Forests):
        structs.replace(config, forests=("given",)).check()
        check(nbest.reader().inputs())
        data = MeasuredForests.load(nbest, references, config, progress)
    elif config.features or config.scores:
        check(expand([*config.features, *config.scores]))
        data = MeasuredLists.extracted(expand(config.features), expand(config.scores))
    else:
        check((reader := list_reader(nbest, initial, config)).inputs())
        (data,) = MeasuredLists.load(reader, references, [config], initial, progress, tuning=True)
    result = _tune_once(config, data, initial, progress)
    if config.output:
        result.save(config.output)
    return result


def _tune_once(
    config: Config, data: MeasuredLists | MeasuredForests, init: Weights | None, progress: bool
) -> TuneResult:
    start, limits, metric = start_vector(data, init), weight_limits(config, data.names, init), data.metric
    if config.fixed and not init:
        log.warning("without --init, the fixed weights are 0")
    start = within(limits, start, data.names)
    pool, schedule = data.pool(start), config.schedule(progress)
    before = after = corpus_score(metric, data.reranked(start))
    w = kernel = None
    if (
        config.has_kernel
        and init
        and config.output
        and os.path.realpath(config.output) == os.path.realpath(init.source)
    ):
        raise InputError(config.output, "a kernel model can't go into the starting weights' file; choose another name")
    if config.has_kernel and isinstance(data, MeasuredLists):
        if kernel := config.ranksvm.kernel_model(schedule.task(pool, metric, schedule.units(pool, start)), data.names):
            after = corpus_score(metric, data.chosen(kernel.scores(data.table)))
    elif (w := train(config.learner, pool, metric, start, schedule, limits)) is not None:
        after = corpus_score(metric, data.reranked(w))
    improved = w is not None or kernel is not None
    if after < before and not pool.score_spread(start):
        log.warning("the score before tuning is the first candidates', which weights on these features didn't reach")
    elif not improved or after < before:
        log.warning("tuning did not beat the starting weights on the tuning data, so they are kept")
        w, kernel, after, improved = None, None, before, False
    chosen = start if w is None else w
    values = named(chosen, data.names, init)
    return tune_result(config, data, init, chosen, values, before=before, after=after, improved=improved, kernel=kernel)
