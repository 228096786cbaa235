"""Adding to a decoder's kept lists what their weights need to rank them as the decoder did."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np
from xopen import xopen

from hftune.core.arrays import Floats
from hftune.formats.weights.base import Weights
from hftune.formats.weights.unnamed import UNNAMED
from hftune.formats.weights.vector import REST, WeightVector
from hftune.loop.decoders.output import DecodedLists, OutputSettings, split_totals, with_derived
from hftune.loop.totals import rest_of_total
from hftune.spaces.features import DERIVED, LENGTHS, short_name


def complete(path: Path, lists: DecodedLists, weights: Weights, settings: OutputSettings, is_pooled: bool) -> None:
    """Add the feature REST, if there is one, and any lengths that have weights and aren't printed.

    `lists` has a row for each line of the file. Lists that the loop pools get no lengths, which it would take for the
    decoder's own. Nor do they get a rest that may hold the decoder's default for a weight, as later lists don't
    share that.
    """
    if not weights.entries or UNNAMED in weights.entries:
        return
    printed, totals = split_totals(lists.table)
    derived = {short_name(name): name for name in weights.entries if name in LENGTHS or DERIVED.fullmatch(name)}
    table = with_derived(printed, [*derived.values()])
    lookup, columns = WeightVector(weights, table.names, table.source), {}
    if not is_pooled:
        added = table.names.groups[len(printed.names.groups) :]
        columns = {name: table.features.columns(np.array(at))[:, 0] for name, at in added if name in LENGTHS}
    unweighted = table.names.universal - lookup.weighted_names() - {*settings.scores}
    if not (is_pooled and settings.tunes_all and unweighted):
        rest = rest_of_total(table, table.features.dot(lookup.so_far()), totals)
        columns |= {} if rest is None else {REST: rest}
    if columns and table.names.notation != "unnamed":
        _add(path, lists, columns)


def _add(path: Path, lists: DecodedLists, columns: Mapping[str, Floats]) -> None:
    """Rewrite the file with further features, which have a value for each line."""
    new, sign = path.with_name(f"new-{path.name}"), "=" if lists.table.names.notation == "cdec" else "= "
    template = "".join(f" {name}{sign}%a" for name in columns).encode() + b" "
    with xopen(path, "rb", threads=0) as old, xopen(new, "wb", threads=0) as file:
        for line, values in zip(old, np.column_stack([*columns.values()]).tolist(), strict=True):
            if lists.is_nbest:
                fields = line.split(b"|||", 3)
                fields[2] = fields[2].rstrip() + template % tuple(values)
                file.write(b"|||".join(fields).rstrip() + b"\n")
            else:
                row, features = msgspec.json.decode(line), dict(zip(columns, values, strict=True))
                file.write(msgspec.json.encode(row | {"features": row["features"] | features}) + b"\n")
    new.replace(path)
