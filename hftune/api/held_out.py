"""Stored lists of other sentences, on which to choose in place of cross-validation."""

from dataclasses import replace

from msgspec import structs

from hftune.api.inputs import list_reader, load_references
from hftune.api.scoring import MeasuredLists
from hftune.config import Config
from hftune.errors import InputError
from hftune.formats.lists import ListReader
from hftune.formats.weights.base import Weights
from hftune.spaces.features import DERIVED
from hftune.spaces.pooling import pooled


def held_out_reader(config: Config, data: MeasuredLists, init: Weights | None) -> ListReader:
    """With the tuning lists' layout and derived features. Their columns are those beside them."""
    derive = [name for name, _ in data.names.kept() if DERIVED.fullmatch(name)]
    derive += [f"column({name})" for name in config.column]
    return list_reader(config.held_out.nbest, init, structs.replace(config, column={}, derive=tuple(derive)))


def joined(config: Config, data: MeasuredLists, reader: ListReader, init: Weights | None) -> MeasuredLists:
    """The tuning sentences and then the held-out ones, whose new features follow the others."""
    (other,) = MeasuredLists.load(reader, load_references(config.held_out.ref, required=False), [config], init)
    for name in data.names.universal - other.names.universal:
        raise InputError(other.source, f"{name} isn't here as in {data.source}; give lists with the same features")
    later = replace(other.table, sentence=other.table.sentence + data.sentences.size)
    table, measured = pooled([(data.table, data.measured), (later, other.measured)], data.source)
    return replace(data, names=table.names, table=table, measured=measured)
