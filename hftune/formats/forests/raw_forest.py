"""A forest as it is in its file, before its nodes are sorted and its features are numbered."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import TypeVar

import numpy as np

from hftune.core.arrays import Floats, Ids, Ints, gather, offsets
from hftune.core.errors import InputError, quoted
from hftune.core.strings import Strings
from hftune.spaces.forest.build import Edges

WORD_COUNT = "words"  # a feature that we add to lattices, as they have none for length

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Place:
    path: str
    line: int
    edge_lines: Ints | None = None  # without them, errors give an edge's index

    def error(self, message: str, edge: int | None = None) -> InputError:
        if edge is not None and self.edge_lines is not None:
            return InputError(self.path, message, int(self.edge_lines[edge]))
        return InputError(self.path, message if edge is None else f"edges[{edge}]: {message}", self.line)


@dataclass(frozen=True, eq=False)
class NamedValues:
    """A ragged row for each edge. Value k is that of the feature `names[labels[k]]`."""

    first: Ints
    names: Strings
    labels: Ids
    values: Floats


@dataclass(frozen=True, eq=False)
class RawForest:
    place: Place
    edges: Edges
    vocabulary: Strings
    features: NamedValues
    source: Floats  # by edge, how much of the input it covers beyond its tails
    id: int | None = None


def numbered(keys: Ints) -> tuple[Ints, Ids]:
    """The distinct keys in order of first appearance, and each key's position among them."""
    seen, ids = Strings.packed(np.arange(0, 8 * len(keys) + 1, 8), keys.view(np.uint8)).distinct()
    return seen.data[: 8 * len(seen)].view(np.int64), ids


def numbered_objects(keys: Iterable[Key]) -> tuple[list[Key], Ints]:
    """Like `numbered`, for Python's objects."""
    seen = defaultdict[Key, int](count().__next__)
    ids = np.fromiter(map(seen.__getitem__, keys), np.int64)
    return list(seen), ids


def flattened(rows: Sequence[Collection[Key]]) -> tuple[Ints, Iterator[Key]]:
    """The rows' offsets, and their items one after another."""
    return offsets(np.fromiter(map(len, rows), np.int64, len(rows))), chain.from_iterable(rows)


def row_of(first: Ints, position: int | np.integer) -> int:
    """The ragged row that holds this position."""
    return int(np.searchsorted(first, position, "right")) - 1


def split_words(edges: Edges, texts: Iterable[str]) -> tuple[Edges, Strings]:
    """The edges with words in place of texts, of which the item ~i stands for the i-th; and their vocabulary."""
    first, words = Strings.of(texts).words()
    vocabulary, ids = words.distinct()
    is_text, lengths = edges.items < 0, np.ones(len(edges.items), np.int64)
    text = ~edges.items[is_text]
    first_word, ids = gather(ids, first[text], first[text + 1])
    lengths[is_text] = np.diff(first_word)
    items = np.repeat(edges.items, lengths)
    items[items < 0] = ~ids
    split = edges._replace(first_item=offsets(lengths)[edges.first_item], items=items)
    return split, vocabulary.take(np.arange(len(vocabulary)))


def named_values(place: Place, first: Ints, names: Sequence[str], labels: Ids, values: Floats) -> NamedValues:
    """The features, once their names have been checked."""
    for label, name in enumerate(names):
        if name.split() != [name] or "|||" in name:
            message = f"{quoted(name)} is not a feature name; write one word without `|||`"
            raise place.error(message, row_of(first, (labels == label).argmax()))
    return NamedValues(first, Strings.of(names), labels, values)
