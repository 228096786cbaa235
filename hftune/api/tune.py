"""Tuning weights on n-best lists or forests, or in a loop with a decoder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import structs

from hftune.api.inputs import (
    AnyModel,
    AnyWeights,
    Candidates,
    Forests,
    References,
    load_references,
    load_weights,
    open_source,
    own_settings,
)
from hftune.api.outputs import Outputs
from hftune.api.result import TuneResult
from hftune.config.schema import Config
from hftune.config.settings import Setting, keyword_settings, make_config, read_settings
from hftune.core.errors import InputError
from hftune.core.progress import heartbeat
from hftune.dataset.dataset import Dataset
from hftune.dataset.list_loading import extracted_lists
from hftune.dataset.rows import TunedReading
from hftune.dataset.source import TuningRequest
from hftune.formats.arguments import as_paths, is_given
from hftune.formats.files import FilePath, expand
from hftune.formats.reading import Reading
from hftune.formats.segments import Segments
from hftune.formats.writing import write_files
from hftune.metrics.choice import needs_references
from hftune.models.linear import LinearModel
from hftune.report.summary import summarise
from hftune.tuning.outcome import Tuned
from hftune.tuning.stored import start_and_limits, tune_stored
from hftune.tuning.task import build_task


def tune(
    nbest: Candidates | None = None,
    ref: References | None = None,
    init: AnyWeights | None = None,
    *,
    config: FilePath | None = None,
    inputs: object = None,
    progress: bool = False,
    **settings: object,
) -> TuneResult:
    """Tune weights. `settings` are a config's keys, such as `algo="mira", mira={"eta": 0.1}`, and override it.

    `decoder` may be a function of the weights, and of the `inputs` if there are any.
    """
    if callable(settings.get("decoder")):
        settings["decoder.command"] = settings.pop("decoder")
    given = [
        *keyword_settings(settings, "settings"),
        *([] if inputs is None else [Setting("decoder.input", inputs, "inputs")]),
    ]
    objects = {one.key: one.value for one in given if _is_object(one)}
    given = [one._replace(value="(from Python)") if one.key in objects else one for one in given]
    stored = list(read_settings(config)) if config else []
    loaded = make_config([*stored, *own_settings(nbest), *given])
    return run(loaded, nbest, ref, init, config_file=config, objects=objects, progress=progress)


def _is_object(setting: Setting) -> bool:
    """Whether it is a decoder's function, or data, which a config can't hold."""
    key, value, *_ = setting
    if key in ("held_out.nbest", "held_out.ref") and isinstance(value, list | tuple):
        return not all(type(one) is str or isinstance(one, os.PathLike) for one in value)
    is_data = key in ("decoder.input", "held_out.input", "held_out.nbest", "held_out.ref")
    return (is_data and not isinstance(value, str | os.PathLike)) or (key == "decoder.command" and callable(value))


def run(
    config: Config,
    nbest: Candidates | None = None,
    ref: References | None = None,
    init: AnyModel | None = None,
    *,
    config_file: FilePath | None = None,
    objects: Mapping[str, Any] = {},
    progress: bool,
) -> TuneResult:
    """Tune as configured, on the inputs given here or else on the config's, and write the output if it names one."""
    needs_files = config.forests or (config.decoder.is_given and needs_references(config.metric))
    references = load_references(ref or config.ref, required=bool(needs_files))
    nbest, init = nbest if is_given(nbest) else None, init if is_given(init) else config.init or None
    initial = None if init is None else load_weights(init, "init")
    inputs = [config_file or "", *(one.source for one in references)]
    outputs = Outputs(config.output, config.report, config.algorithm.is_linear, initial, inputs)

    if config.decoder.is_given:
        tuned, roles = _run_loop(config, nbest, references, objects, outputs, progress), dict[str, str]()
    else:
        reading = config.reading()
        data, with_held_out, roles = _load(config, nbest, references, objects, reading, outputs, progress)
        start, limits = start_and_limits(data, initial, config.limits, config.missing)
        outputs.check_names(data.names, start)
        pool = with_held_out.pool(start)
        reading.finish()  # refuses options that had no effect
        task = build_task(pool, data.metric, start, limits, config.training(progress))
        with heartbeat(progress, "tuning"):
            tuned = tune_stored(config.plan, task, data, with_held_out, initial)

    read = TunedReading(config.reading(), roles)
    result = TuneResult(**vars(summarise(tuned, config.plan)), _model=tuned.model, _read=read)
    if config.output:
        result.save(config.output)
    if report := config.report or (tuned.loop and tuned.loop.work_dir / "report.html"):
        from hftune.report.sections import html_report  # other runs needn't wait for jinja2

        write_files({Path(report): html_report(result, tuned)})
    return result


def _load(
    config: Config,
    nbest: Candidates | None,
    references: list[Segments],
    objects: Mapping[str, Any],
    reading: Reading,
    outputs: Outputs,
    progress: bool,
) -> tuple[Dataset, Dataset, dict[str, str]]:
    """The tuning sentences, those followed by any held-out ones, and the roles of a table's fields."""
    if (config.features or config.scores) and nbest is None:
        outputs.check_paths(expand([*config.features, *config.scores]))
        data = extracted_lists(expand(config.features), expand(config.scores))
        return data, data, {}
    nbest = (Forests(config.forests) if config.forests else config.nbest) if nbest is None else nbest
    source = open_source(nbest, LinearModel(outputs.init), reading, config.forest_search)
    # Candidates that came as an argument must suit the other settings, just as if the config had named them.
    structs.replace(config, **{"nbest": (), "forests": (), source.key: ("an argument",)}).check()
    held_out = expand(as_paths(objects.get("held_out.nbest", config.held_out.nbest), "held_out.nbest"))
    held_out_references = load_references(objects.get("held_out.ref", config.held_out.ref), required=False)
    outputs.check_paths(source.inputs())
    named = [*config.fixed, *config.nonnegative, *config.bounds]
    loaded = source.for_tuning(
        TuningRequest(references, config.scoring, named, held_out, held_out_references, progress)
    )
    if held_out:
        outputs.check_paths([*source.inputs(), *(one.source for one in held_out_references)])
    return *loaded, getattr(source, "roles", {})


def _run_loop(
    config: Config,
    nbest: Candidates | None,
    references: list[Segments],
    objects: Mapping[str, Any],
    outputs: Outputs,
    progress: bool,
) -> Tuned:
    from hftune.loop.run import DecoderLoop  # stored lists needn't wait for it
    from hftune.loop.settings import loop_settings

    if nbest is not None:
        raise InputError(
            "settings", "there are both candidates and a decoder; give earlier lists as `nbest` in a config"
        )
    if "decoder.command" not in objects and objects.keys() & {"decoder.input", "held_out.input"}:
        raise InputError("inputs", "only a function can be given objects; give a command the path of a file")
    if "decoder.command" in objects and (config.decoder.online or config.decoder.forests or config.decoder.preset):
        raise InputError("decoder", "a function returns whole lists; leave out online, forests and preset")
    settings = loop_settings(config, outputs.init, objects, progress)
    held_out = load_references(objects.get("held_out.ref", config.held_out.ref), required=False)
    loop = DecoderLoop(settings, references, held_out)
    outputs.check_paths(loop.inputs(), settings.work_dir)
    return loop.run()
