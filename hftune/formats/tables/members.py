"""The members of objects of features. They may have millions of names, too many for a column each."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import NoneType
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Bools, Ids, Ints, offsets
from hftune.core.strings import Strings, Vocabulary
from hftune.formats.named_features import are_last
from hftune.formats.tables.cells import Cells, as_cells, as_texts
from hftune.formats.tables.column import TableColumn
from hftune.formats.tables.objects import Values
from hftune.formats.tables.spool import Spool
from hftune.spaces.lists.nbest import MAX_VALUE

_NUMBERS = frozenset([float, int, bool, NoneType])


class Entries(NamedTuple):
    """Values of members, each with its candidate and the number of its name."""

    candidates: Ints
    numbers: Ids
    cells: Cells

    def only(self, kept: Bools) -> "Entries":
        return self if kept.all() else Entries(self.candidates[kept], self.numbers[kept], self.cells[kept])


class MemberSummary(NamedTuple):
    """What the values of each name are like."""

    counts: Ints
    are_numbers: Bools  # whether all are usable numbers
    has_negative: Bools
    has_fraction: Bools


class Members:
    def __init__(self, spool: Spool) -> None:
        self.names: list[tuple[str, str]] = []  # each group and member, as they first appear
        self._spool = spool
        self._groups: dict[str, tuple[Vocabulary, array[int]]] = {}  # their keys, and the places of those in `names`
        self._batches = defaultdict[int, list[Callable[[bool], Entries]]](list)  # by their first candidate

    def add(self, group: str, objects: Values, first_candidate: int) -> int:
        """Add the objects of a batch, and return the number of their members."""
        sizes, keys, cells = objects.members()
        entries = Entries(np.repeat(first_candidate + np.arange(len(sizes)), sizes), self._numbers(group, keys), cells)
        entries = entries.only(are_last(entries.candidates, entries.numbers, len(self.names)))
        if cells.dtype == object:  # a few lists shouldn't make objects of all the numbers
            is_number = np.fromiter(map(_NUMBERS.__contains__, map(type, entries.cells.tolist())), np.bool_)
            is_number = ~np.isin(entries.numbers, entries.numbers[~is_number])
            self._store(entries.only(~is_number), first_candidate)
            entries = entries.only(is_number)
            entries = entries._replace(cells=as_cells(entries.cells.tolist(), is_text=False))
        self._store(entries, first_candidate)
        return len(cells)

    def summary(self) -> MemberSummary:
        counts = np.zeros(len(self.names), np.int64)
        is_odd, has_negative, has_fraction = np.zeros((3, len(self.names)), np.bool_)
        for _, numbers, cells in self._entries(with_objects=False):
            np.add.at(counts, numbers, 1)
            is_odd[numbers[~(abs(cells) <= MAX_VALUE)]] = True
            has_negative[numbers[cells < 0]] = True
            has_fraction[numbers[cells > np.floor(cells)]] = True
        return MemberSummary(counts, ~is_odd, has_negative, has_fraction)

    def columns(self, wanted: Bools) -> dict[int, tuple[Ints, TableColumn]]:
        """For the number of each wanted name, the candidates that have it and their cells."""
        if not wanted.any():
            return {}
        parts = (entries.only(wanted[entries.numbers]) for entries in self._entries(with_objects=True))
        candidates, numbers, cells = map(np.concatenate, zip(*parts, strict=True))
        order, found = np.lexsort((candidates, numbers)), {}
        spans = np.split(order, offsets(np.bincount(numbers, minlength=len(wanted))[wanted])[1:-1])
        for number, at in zip(np.flatnonzero(wanted).tolist(), spans, strict=True):
            found[number] = candidates[at], TableColumn()
            found[number][1].append(cells[at])
        return found

    def of_batch(self, first_candidate: int, with_objects: bool = False) -> Iterator[Entries]:
        """Without `with_objects`, cells that are slow to load, as they aren't all numbers, are NaN."""
        return (read(with_objects) for read in self._batches.get(first_candidate, ()))

    def _numbers(self, group: str, keys: Strings) -> Ids:
        vocabulary, numbers = self._groups.setdefault(group, (Vocabulary(), array("i")))
        own = vocabulary.intern(keys)
        new = as_texts(vocabulary.strings(len(numbers)))
        numbers.extend(range(len(self.names), len(self.names) + len(new)))
        self.names += zip(itertools.repeat(group), new)
        return np.frombuffer(numbers, np.int32)[own]

    def _entries(self, with_objects: bool) -> Iterator[Entries]:
        return (entries for first in self._batches for entries in self.of_batch(first, with_objects))

    def _store(self, entries: Entries, first_candidate: int) -> None:
        candidates, numbers, cells = (self._spool.put_array(np.asarray(part)) for part in entries)
        are_numbers, count = entries.cells.dtype != object, len(entries.cells)

        def read(with_objects: bool) -> Entries:
            return Entries(candidates(), numbers(), cells() if with_objects or are_numbers else np.full(count, np.nan))

        self._batches[first_candidate].append(read)
