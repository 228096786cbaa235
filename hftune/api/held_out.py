"""Stored lists of other sentences, on which to choose in place of cross-validation."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from hftune.api.inputs import list_reader, load_references
from hftune.api.scoring import MeasuredLists
from hftune.config import Config
from hftune.errors import InputError
from hftune.formats.lists import ListReader
from hftune.formats.weights.base import Weights
from hftune.metrics.choice import needs_references
from hftune.spaces.features import DERIVED
from hftune.spaces.pooling import pooled


def held_out_reader(config: Config, data: MeasuredLists, init: Weights | None) -> ListReader:
    """With the tuning lists' layout and derived features. Their columns are those beside them."""
    derive = [name for name, _ in data.names.kept() if DERIVED.fullmatch(name)]
    derive += [f"column({name})" for name in config.column]
    return list_reader(config.held_out.nbest, init, structs.replace(config, column={}, derive=tuple(derive)))


def joined(config: Config, data: MeasuredLists, reader: ListReader, init: Weights | None) -> MeasuredLists:
    """The tuning sentences and then the held-out ones, whose new features follow the others."""
    references = load_references(config.held_out.ref, required=False)
    if not references and config.ref and needs_references(config.metric):
        raise InputError("held_out", "its lists have no references; name them with held_out.ref")
    (other,) = MeasuredLists.load(reader, references, [config], init)
    if np.array_equal(other.table.features.values, data.table.features.values):
        raise InputError(other.source, "these are the tuning lists; hold out other sentences")
    for name in data.names.universal - other.names.universal:
        raise InputError(other.source, f"{name} isn't here as in {data.source}; give lists with the same features")
    later = replace(other.table, sentence=other.table.sentence + data.sentences.size)
    table, measured = pooled([(data.table, data.measured), (later, other.measured)], data.source)
    return replace(data, names=table.names, table=table, measured=measured)
