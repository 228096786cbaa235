"""The JSON forests of cdec's older releases, in which the keys "edges" and "node" repeat for every node."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from hftune.core.arrays import Floats, Ints, gather, offsets
from hftune.core.errors import IF_CUT_SHORT, InputError
from hftune.core.strings import Strings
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

_TAIL = re.compile(r"\[(?:[^\s,\]]+,)?([0-9]{1,9})\]")
_BEFORE_REPEATED_KEY = re.compile(rb',(?=\s*"(?:edges|node)"\s*:)')


class _CdecEdge(Struct, gc=False):
    rule: int | str
    tail: tuple[int, ...] | None = None
    feats: tuple[int | float | str, ...] | None = None  # a name or its index, then the value


class _CdecNode(Struct, gc=False):
    in_edges: tuple[int, ...] | None = None


class _CdecForest(Struct):
    rules: list[int | str] = []  # an id, then the rule
    features: list[str] = []
    edges: list[_CdecEdge] = []
    node: list[_CdecNode] = []


class _Part(Struct, gc=False):
    """The keys from one "edges" or "node" to the next."""

    rules: list[int | str] | None = None
    features: list[str] | None = None
    edges: tuple[_CdecEdge, ...] = ()
    node: _CdecNode | None = None


class CdecJsonForests(ForestFormat):
    beginning = re.compile(rb'\{\s*(\}|"rules"|"features"|"is_sorted"|"edges"\s*:\s*\[\s*\{\s*"tail")')

    def read(self, path: str, chunks: Iterable[Chunk]) -> Iterator[RawForest | None]:
        for section in sections(path, chunks, BETWEEN_OBJECTS):
            place = Place(path, section.line_at(section.data.index(b"{")))
            try:
                forest = _decode(section.data)
                yield _raw_forest(forest, place) if forest.edges or forest.node else None
            except InputError:
                raise
            except (ValueError, RecursionError, OverflowError) as error:
                message = f"this is not a whole JSON forest of cdec ({error}); {IF_CUT_SHORT}"
                raise place.error(message) from None


def _decode(data: bytes) -> _CdecForest:
    """Decode the forest as a list of objects, cut where the keys repeat, as msgspec would keep only the last."""
    try:
        parts = msgspec.json.decode(b"[%b]" % _BEFORE_REPEATED_KEY.sub(b"},{", data), type=list[_Part])
    except msgspec.DecodeError:  # `json` is slower, but it reads NaN, and places a fault in the text as it was given
        return msgspec.convert(json.loads(data, object_pairs_hook=_collect), _CdecForest)
    forest = _CdecForest(node=[part.node for part in parts if part.node])
    for part in parts:
        forest.rules, forest.features = part.rules or forest.rules, part.features or forest.features
        forest.edges += part.edges
    return forest


def _collect(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    joined: dict[str, Any] = {}
    for key, value in pairs:
        if key in ("edges", "node"):
            joined.setdefault(key, []).extend(value if isinstance(value, list) else [value])
        elif value is not None:
            joined[key] = value
    return joined


def _raw_forest(forest: _CdecForest, place: Place) -> RawForest:
    heads = {e: head for head, node in enumerate(forest.node) for e in node.in_edges or ()}
    if unmatched := heads.keys() ^ range(len(forest.edges)):
        raise place.error("the nodes and the edges don't list each other; write the forest again", min(unmatched))
    # cdec gives a node without edges an empty derivation.
    empty = [head for head, node in enumerate(forest.node) if not node.in_edges]
    all_heads = np.fromiter(chain(map(heads.__getitem__, range(len(heads))), empty), np.int64)
    edges = forest.edges + [_CdecEdge("||||||")] * len(empty)
    first_item, items, words, source = _targets(forest, edges, place)
    split = split_words(Edges(all_heads, first_item, items, len(forest.node) - 1), words)
    return RawForest(place, *split, _features(forest, edges, place), source)


def _targets(forest: _CdecForest, edges: list[_CdecEdge], place: Place) -> tuple[Ints, Ints, list[str], Floats]:
    """The offsets of the edges' items, those items, their words, and how many source words each edge covers."""
    rules = dict(zip(forest.rules[::2], forest.rules[1::2], strict=True))
    used, rule = numbered_objects([edge.rule for edge in edges])
    sides = [tuple(str(rules.get(one, one)).split("|||")) for one in used]
    if (is_missing := np.fromiter(map(len, sides), np.int64) < 3).any():
        raise place.error("the rule is missing; write the forest with its rules", int(is_missing[rule].argmax()))
    first_tail, given = flattened([edge.tail or () for edge in edges])
    nodes, tails = numbered_objects(given)
    for i, node in enumerate(nodes):
        if not 0 <= node < len(forest.node):
            message = f"the node {node} is missing; count the {len(forest.node)} nodes from 0"
            raise place.error(message, row_of(first_tail, (tails == i).argmax()))

    first, target = Strings.of(one[2] for one in sides).words()
    vocabulary, ids = target.distinct()
    first_item, items = gather(ids.astype(np.int64), first[rule], first[rule + 1])
    tokens, n_tails = list(vocabulary), np.diff(first_tail)
    position = np.array([int(match[1]) if match else 0 for match in map(_TAIL.fullmatch, tokens)], np.int64)[items]
    edge = np.repeat(np.arange(len(edges)), np.diff(first_item))
    is_tail = (position > 0) & (position <= n_tails[edge])
    if (differs := np.diff(offsets(is_tail)[first_item]) != n_tails).any():
        message = "the rule and the edge have different numbers of tails; write the forest again"
        raise place.error(message, int(differs.argmax()))
    words, ids = numbered(items[~is_tail])
    items[is_tail], items[~is_tail] = np.array(nodes)[tails[(first_tail[edge] + position - 1)[is_tail]]], ~ids
    source = np.array([len(one[1].split()) for one in sides])[rule] - n_tails
    return first_item, items, [tokens[i] for i in words.tolist()], np.maximum(0.0, source)


def _features(forest: _CdecForest, edges: list[_CdecEdge], place: Place) -> NamedValues:
    first, given = flattened([edge.feats or () for edge in edges])
    if (first % 2).any():
        raise ValueError("a feature lacks its value")
    feats, listed = list(given), dict(enumerate(forest.features))  # the oldest files have no list of names
    keys, labels = numbered_objects(feats[::2])
    names = [key if isinstance(key, str) else listed.get(int(key), f"F{key}") for key in keys]
    values = np.fromiter(map(float, feats[1::2]), np.float64)
    return named_values(place, first // 2, names, labels.astype(np.int32), values)
