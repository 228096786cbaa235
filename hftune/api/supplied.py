"""Taking out of the lists the numbers that are no features: supplied scores, and what only looks like one."""

import re

import numpy as np

from hftune.api.inputs import Model, used_features
from hftune.arrays import Bools
from hftune.errors import InputError, listed, log, quoted
from hftune.formats.lists import ListReader
from hftune.metrics.choice import supplied_parts
from hftune.metrics.supplied import Supplied
from hftune.spaces.features import short_name
from hftune.spaces.nbest import NBest
from hftune.spaces.spread import score_spread


def supplied_names(metric: str, table: NBest) -> dict[str, str]:
    """For each part like `max=comet`, the name as the lists spell it."""
    names, found = [name for name, at in table.names.kept() if len(at) == 1], {}
    for part in supplied_parts(metric):
        wanted = part.partition("=")[2]
        alike = [name for name in names if _folded(name) == _folded(wanted)]
        if len(alike) != 1 and wanted not in alike:
            remedy = f"choose from {listed(names, 20)}, or add it with --column {wanted}=FILE"
            raise InputError(table.source, f"{quoted(wanted)} names no single score here; {remedy}")
        found[part] = wanted if wanted in alike else alike[0]
    return found


def supplied_metric(part: str, name: str, table: NBest, is_missing: Bools) -> Supplied:
    """`is_missing` marks the rows that stand for sentences without candidates."""
    absent = 0.0 if table.names.notation == "cdec" else np.nan  # cdec leaves out zeros
    values = table.features.columns(np.array(dict(table.names.groups)[name]), absent)[:, 0]
    if lacking := np.flatnonzero(np.isnan(values) & ~is_missing).tolist():
        found = (
            f"{name} has no number for {len(lacking):,} of the candidates, such as {quoted(table.texts[lacking[0]])}"
        )
        raise InputError(table.source, f"{found}; give each its score")
    spread = score_spread(np.nan_to_num(values), table.first_rows())
    return Supplied(short_name(name), 1 if part.startswith("max") else -1, np.where(is_missing, np.nan, values), spread)


def only_features(table: NBest, reader: ListReader, scores: set[str], model: Model | None, tuning: bool) -> NBest:
    """Weights may ask for what would be left out, but nothing is tuned with its own score for a feature."""
    used, reserved = set(used_features(model)), reader.format.reserved if reader.format else {}
    unwanted = (scores | reserved.keys()) - used
    for name in (name for name, _ in table.names.groups if tuning):
        if name in scores & used:
            raise InputError("init", f"{name} is the metric, and so can't be a feature too; remove its weight")
        if name.rpartition("/count(")[0] in scores:
            raise InputError("derive", f"{short_name(name)} would give the metric away; leave it out")
        if name in unwanted - scores and reserved[name]:
            log.warning(f"{table.source}: left out {name}, which {reserved[name]}; a starting weight brings it in")
    return table.without(unwanted) if unwanted else table


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", short_name(name).lower())
