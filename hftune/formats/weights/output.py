"""Choosing the format of tuned weights. Nothing is written unless it reads back to the same values."""

from collections.abc import Iterator
from pathlib import Path

from hftune.core.arrays import Floats
from hftune.core.errors import InputError, log, quoted, without_warnings
from hftune.formats.files import format_suffix
from hftune.formats.weights import no_weights, recognise
from hftune.formats.weights.base import Values, Weights
from hftune.formats.weights.mapping import JsonWeights, YamlWeights
from hftune.formats.weights.moses_ini import MosesIni
from hftune.formats.weights.unnamed import UNNAMED, UnnamedWeights
from hftune.formats.weights.vector import WeightVector
from hftune.spaces.features import FeatureNames
from hftune.spaces.lists.nbest import MAX_VALUE

STDOUT = Path("<stdout>")  # stands for text that goes to no named file

_JSON, _YAML = JsonWeights("JSON", []), YamlWeights("YAML", [])
_BY_SUFFIX = {".json": _JSON, ".yaml": _YAML, ".yml": _YAML, ".ini": MosesIni("moses.ini", "[weight]\n")}


def allows_json(path: Path) -> bool:
    return _BY_SUFFIX.get(format_suffix(path), _JSON) is _JSON


def weights_files(w: Floats, names: FeatureNames, init: Weights | None, values: Values, path: Path) -> dict[Path, str]:
    """What to write, in order, to save `w` at `path`. `values` is `w` under the keys of `init`.

    The format is the one that the name of `path` asks for, or else that of `init`, or else the first of the lists' own
    notation, Moses' and JSON that reads back.
    """
    asked = _BY_SUFFIX.get(format_suffix(path))
    if not init and not values and names.universal:  # a decoder's own weights did best
        return {path: asked.render({}) if asked else ""}
    if init and (not asked or asked.suffix == init.suffix):
        formats = [init]
    elif asked:
        formats = [asked]
        if init and UNNAMED in init.entries:
            values = {name: w[at.start : at.stop].tolist() for name, at in names.kept()}
        elif init:
            values = init.values() | dict(values)
    else:
        formats = [*map(no_weights, dict.fromkeys([names.weights_notation, "moses"])), _JSON]
    for file in formats:
        for attempt in _without_and_with_zeros(values, names):
            if (written := _written(file, attempt, path)) and _gives(written[1], names, w):
                if file is not formats[0]:
                    chosen = "JSON" if file is _JSON else "`Name= v`"
                    log.warning(f"the lists' notation can't hold these features' names, so the weights are {chosen}")
                return written[0]
    raise _refusal(formats[-1], values, path)


def _without_and_with_zeros(values: Values, names: FeatureNames) -> Iterator[Values]:
    """The values, and then with zeros too: the file might be empty, or `TM_1` take a weight of `TM`."""
    yield values
    if zeros := {
        name: [0.0] * len(at) for name, at in names.kept() if name not in values and name not in names.universal
    }:
        yield {**values, **zeros}


def _written(file: Weights, values: Values, path: Path) -> tuple[dict[Path, str], Weights] | None:
    """The texts and the weights that they are read as, unless an entry would be lost or changed."""
    try:
        texts = {path: file.render(values)} if path is STDOUT else file.files(values, path)
        stored = {name: _as_read(text) for name, text in texts.items()}
        back = recognise(str(path), stored[path], stored)
    except (InputError, UnicodeError):
        return None
    if isinstance(file, UnnamedWeights):
        return (texts, back) if UNNAMED in back.entries else None
    return (texts, back) if _singly(back.values()) == _singly({**file.values(), **values}) else None


def _as_read(text: str) -> str:
    """The text as reading gives it, without a byte order mark at the start of any line."""
    return text.encode().decode("utf-8-sig").replace("\n\ufeff", "\n")


def _singly(values: Values) -> dict[str, float]:
    """Each value under a name of its own, as cdec's format has them."""
    return {
        name if len(group) == 1 else f"{name}_{i}": value
        for name, group in values.items()
        for i, value in enumerate(group, 1)
    }


def _gives(weights: Weights, names: FeatureNames, w: Floats) -> bool:
    try:
        with without_warnings():
            back, wanted = WeightVector(weights, names, "the lists").checked().tolist(), w.tolist()
    except InputError:
        return False
    return back == wanted or all(back[at.start : at.stop] == wanted[at.start : at.stop] for _, at in names.kept())


def _refusal(file: Weights, values: Values, path: Path) -> InputError:
    """The error that names the feature at fault, which is found by binary search."""
    for name, group in values.items():
        if not all(abs(value) <= MAX_VALUE for value in group):
            return InputError(path, f"the weight of {quoted(name)} is beyond ±{MAX_VALUE:g}; scale that feature up")

    def fails(form: Weights, some: list[str]) -> bool:
        return not _written(form, {name: values[name] for name in some}, path)

    suspects = [name for name in values if name not in file.entries]
    while half := len(suspects) // 2:
        suspects = suspects[:half] if fails(file, suspects[:half]) else suspects[half:]
    what = f"the name {quoted(suspects[0])}" if suspects and fails(file, suspects) else "these features' names"
    if file.suffix == _JSON.suffix or (suspects and fails(_JSON, suspects)):
        return InputError(path, f"no weights file can hold {what}; rename the feature in the lists")
    return InputError(path, f"the format of {file.source} can't hold {what}; write JSON, with -o weights.json")
