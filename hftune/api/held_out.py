"""Stored lists of other sentences, on which to choose in place of cross-validation."""

import copy
from dataclasses import replace

import numpy as np
from msgspec import structs

from hftune.api.inputs import list_reader, load_references
from hftune.api.scoring import MeasuredLists
from hftune.config import Config
from hftune.errors import InputError
from hftune.formats.lists import ListReader
from hftune.formats.weights.base import Weights
from hftune.metrics.metric import Measured
from hftune.spaces.features import DERIVED
from hftune.spaces.nbest import NBest
from hftune.spaces.sparse import SparseRows
from hftune.strings import Strings


def held_out_reader(config: Config, data: MeasuredLists, init: Weights | None) -> ListReader:
    """With the tuning lists' layout and derived features. Their columns are those beside them."""
    derive = [name for name, _ in data.names.kept() if DERIVED.fullmatch(name)]
    derive += [f"column({name})" for name in config.column]
    return list_reader(config.held_out.nbest, init, structs.replace(config, column={}, derive=tuple(derive)))


def joined(config: Config, data: MeasuredLists, reader: ListReader, init: Weights | None) -> MeasuredLists:
    """The tuning sentences and then the held-out ones, whose new features follow the others."""
    (other,) = MeasuredLists.load(reader, load_references(config.held_out.ref, required=False), [config], init)
    names, theirs = copy.deepcopy(data.names), dict(other.names.kept())
    known, position = dict(names.kept()), np.zeros(other.names.size, np.int32)
    for name in [*names.universal.intersection(known), *known.keys() & theirs.keys()]:
        if len(known[name]) != len(theirs.get(name, ())):
            raise InputError(other.source, f"{name} isn't as in {data.source}; give lists with the same features")
    for name, at in theirs.items():
        if name not in known:
            known[name] = range(names.size, names.size + len(at))
            names.add(name, len(at))
        position[at.start : at.stop] = known[name]
    ours, (first, ids, values) = data.table, other.table.features
    order = np.lexsort((position[ids], np.repeat(np.arange(other.size), np.diff(first))))
    table = NBest(
        data.source,
        names,
        np.append(ours.sentence, other.table.sentence + data.sentences.size),
        Strings.concatenate([ours.texts, other.table.texts]),
        SparseRows.concatenate([ours.features, SparseRows(first, position[ids][order], values[order])]),
    )
    measured = Measured(
        np.vstack([data.measured.stats, other.measured.stats]),
        np.append(data.measured.is_reference, other.measured.is_reference),
    )
    return replace(data, names=names, table=table, measured=measured)
