"""hftune's own format: a JSON object for each forest. docs/forests.md describes it."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from itertools import chain, compress, repeat
from typing import Annotated, cast

import msgspec
import numpy as np
from msgspec import Meta, Struct

from hftune.core.arrays import offsets
from hftune.core.errors import IF_CUT_SHORT, InputError
from hftune.formats.files import Chunk
from hftune.formats.forests.base import ForestFormat
from hftune.formats.forests.raw_forest import (
    NamedValues,
    Place,
    RawForest,
    flattened,
    named_values,
    numbered,
    numbered_objects,
    row_of,
    split_words,
)
from hftune.formats.forests.sections import BETWEEN_OBJECTS, sections
from hftune.spaces.forest.build import Edges

VERSION = 1

_Features = dict[str, float | tuple[float, ...]]  # the garbage collector soon ignores tuples, unlike lists


class _JsonEdge(Struct, forbid_unknown_fields=True, gc=False):
    head: int
    target: tuple[int | str, ...]
    features: _Features = {}
    source: Annotated[float, Meta(ge=0, le=1e15)] = 0


class _JsonForest(Struct, forbid_unknown_fields=True):
    edges: list[_JsonEdge]
    goal: int | None = None
    id: Annotated[int, Meta(ge=0)] | None = None
    version: int = VERSION


class _JsonVersion(Struct):
    version: int = VERSION


class JsonForests(ForestFormat):
    beginning = re.compile(rb"\{")

    def read(self, path: str, chunks: Iterable[Chunk]) -> Iterator[RawForest]:
        for section in sections(path, chunks, BETWEEN_OBJECTS):
            place = Place(path, section.line_at(section.data.index(b"{")))
            yield _raw_forest(_decode(section, place), place)


def _decode(section: Chunk, place: Place) -> _JsonForest:
    with contextlib.suppress(msgspec.DecodeError, RecursionError):
        if (forest := msgspec.json.decode(section.data, type=_JsonForest)).version == VERSION:
            return forest
    try:
        # Among faults the version comes first, as a later one may have other keys.
        if (version := msgspec.json.decode(section.data, type=_JsonVersion).version) != VERSION:
            raise place.error(f"the forest has version {version}, and this hftune reads {VERSION}; upgrade it")
        return msgspec.json.decode(section.data, type=_JsonForest)
    except msgspec.ValidationError as error:
        raise place.error(f"{error}; write the keys and types that docs/forests.md gives") from None
    except (msgspec.DecodeError, RecursionError) as error:
        position = int(match[1]) if (match := re.search(r"byte (\d+)", str(error))) else len(section.data.rstrip())
        is_number = re.search(rb"(?i)nan|inf", section.data[max(0, position - 1) : position + 4])
        remedy = "use finite numbers" if is_number else IF_CUT_SHORT
        raise InputError(place.path, f"{error}; {remedy}", section.line_at(position)) from None


def _raw_forest(forest: _JsonForest, place: Place) -> RawForest:
    first_item, target = flattened([edge.target for edge in forest.edges])
    # Numbered first, the heads are the nodes, and the keys after them are the texts.
    keys, ids = numbered_objects(chain([edge.head for edge in forest.edges], target))
    heads, items = np.split(ids, [len(forest.edges)])
    n_nodes = heads.max(initial=-1) + 1
    if forest.goal is None or forest.goal not in keys[:n_nodes]:
        raise place.error('there is no goal; set "goal" to the head of an edge')
    for i, key in enumerate(keys[n_nodes:], n_nodes):
        if isinstance(key, int):
            edge = row_of(first_item, (items == i).argmax())
            raise place.error(f"the node {key} is missing; give it an edge, or remove this one", edge)
    edges = Edges(heads, first_item, np.where(items < n_nodes, items, ~(items - n_nodes)), keys.index(forest.goal))
    features = _features([edge.features for edge in forest.edges], place)
    source = np.array([edge.source for edge in forest.edges], np.float64)
    return RawForest(place, *split_words(edges, map(str, keys[n_nodes:])), features, source, forest.id)


def _features(by_edge: list[_Features], place: Place) -> NamedValues:
    """Names with one value each. A list gives `name_1`, `name_2`, ..., as in Moses' hypergraphs."""
    first, keys = flattened(by_edge)
    (names, labels), given = numbered_objects(keys), list(chain.from_iterable(map(dict.values, by_edge)))
    if tuple not in map(type, given):
        return named_values(place, first, names, labels.astype(np.int32), np.fromiter(given, np.float64, len(given)))
    is_list = np.fromiter(map(isinstance, given, repeat(tuple)), np.bool_, len(given))
    first_listed, listed = flattened(cast(list[tuple[float, ...]], list(compress(given, is_list.tobytes()))))
    widths = np.ones(len(given), np.int64)
    widths[is_list] = np.diff(first_listed)
    first_value, is_listed = offsets(widths), np.repeat(is_list, widths)
    values = np.empty(len(is_listed))
    values[is_listed] = np.fromiter(listed, np.float64)
    values[~is_listed] = np.fromiter(compress(given, (~is_list).tobytes()), np.float64)
    suffixes = np.arange(first_value[-1]) - np.repeat(first_value[:-1] - (widths > 1), widths)
    pairs, ids = numbered(suffixes * len(names) + np.repeat(labels, widths))
    spelled = [f"{names[j]}_{i}" if i else names[j] for i, j in (divmod(pair, len(names)) for pair in pairs.tolist())]
    return named_values(place, first_value[first], spelled, ids, values)
