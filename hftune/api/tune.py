"""Tuning weights on n-best lists or forests, or in a loop with a decoder."""

from pathlib import Path

from hftune.api.inputs import AnyWeights, Candidates, Forests, References, load_references, load_weights, paths
from hftune.api.result import TuneResult, tune_result
from hftune.api.scoring import MeasuredForests, MeasuredLists, measure
from hftune.api.start import fixed_features, named, start_vector
from hftune.config import Config
from hftune.errors import InputError, log
from hftune.formats.files import FilePath, check_output, expand
from hftune.formats.weights.base import Weights
from hftune.metrics.metric import corpus_score
from hftune.settings import keyword_settings, make_config, read_settings
from hftune.spaces.nbest import NBest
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
    if nbest and config.decoder.is_given:
        raise InputError(
            "settings", "there are both candidates and a decoder; give earlier lists as `nbest` in a config"
        )
    nbest = nbest or (Forests(config.forests, config.words) if config.forests else config.nbest)
    extracted = expand(config.features), expand(config.scores)
    files = (
        _files(nbest) if nbest or not (config.decoder.is_given or any(extracted)) else [*extracted[0], *extracted[1]]
    )
    ref, init = ref or config.ref, init or config.init
    references, initial = [] if any(extracted) else load_references(ref), load_weights(init) if init else None
    inputs = [config_file or "", *(one.source for one in references), *files]
    if initial:  # it may be tuned in place, but not written over a file that it refers to
        inputs += {entry.source for entry in initial.entries.values()} - {initial.source}
    if config.decoder.is_given:
        from hftune.api.loop import run_loop  # which stored lists needn't wait for

        return run_loop(config, references, initial, inputs, progress)
    if config.output:
        check_output(Path(config.output), inputs)
    data = MeasuredLists.extracted(*extracted) if any(extracted) else measure(nbest, references, config, progress)
    result = _tune_once(config, data, initial, progress)
    if config.output:
        result.save(config.output)
    return result


def _tune_once(
    config: Config, data: MeasuredLists | MeasuredForests, init: Weights | None, progress: bool
) -> TuneResult:
    start, metric = start_vector(data, init), data.metric
    pool, fixed = data.pool(start), fixed_features(config.fixed, data.names, init)
    w = train(config.learner, pool, metric, start, config.schedule(progress), fixed)

    before = corpus_score(metric, data.reranked(start))
    after = before if w is None else corpus_score(metric, data.reranked(w))
    if after < before and not pool.score_spread(start):
        log.warning("the score before tuning is the first candidates', which weights on these features didn't reach")
    elif w is None or after < before:
        log.warning("tuning did not beat the starting weights on the tuning data, so they are kept")
        w, after = None, before
    chosen = start if w is None else w
    values = named(chosen, data.names, init)
    return tune_result(config.algo, data, init, chosen, values, before=before, after=after, improved=w is not None)


def _files(candidates: Candidates) -> list[FilePath]:
    if isinstance(candidates, Forests):
        return candidates.reader().inputs()
    return [] if isinstance(candidates, NBest) else [*paths(candidates)]
