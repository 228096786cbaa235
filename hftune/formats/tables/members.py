"""The members of objects of features. They may have millions of names, too many for a column each."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import NoneType
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Bools, Ids, Ints, offsets
from hftune.formats.tables.cells import Cells, as_cells
from hftune.formats.tables.column import Column
from hftune.formats.tables.spool import Spool
from hftune.spaces.lists.nbest import MAX_VALUE

_NUMBERS = frozenset([float, int, bool, NoneType])


class Entries(NamedTuple):
    """Values of members, each with its candidate and the number of its name."""

    candidates: Ints
    numbers: Ids
    cells: Cells

    def only(self, kept: Bools) -> "Entries":
        return self if kept.all() else Entries(*(part[kept] for part in self))


class Summary(NamedTuple):
    """What the values of each name are like."""

    counts: Ints
    are_numbers: Bools  # whether all are usable numbers
    has_negative: Bools
    has_fraction: Bools


class _Numbers(dict[object, int]):
    """Numbers the keys of a group as they are looked up, and adds the new ones to `names`."""

    def __init__(self, group: str, names: list[tuple[str, str]]) -> None:
        self._group, self._names = group, names

    def __missing__(self, key: object) -> int:
        if type(key) is not str:
            return self[str(key)]
        self[key] = number = len(self._names)
        self._names.append((self._group, key))
        return number


class Members:
    def __init__(self, spool: Spool) -> None:
        self.names: list[tuple[str, str]] = []  # each group and member, as they first appear
        self._spool, self._numbers = spool, dict[str, _Numbers]()
        self._batches = defaultdict[int, list[Callable[[], Entries]]](list)  # by their first candidate

    def add(self, group: str, cells: Cells, first_candidate: int) -> int:
        """Add the objects of a batch, and return the number of their members."""
        objects = [cell if isinstance(cell, dict) else {} for cell in cells.tolist()]
        number = self._numbers.setdefault(group, _Numbers(group, self.names)).__getitem__
        candidates = np.repeat(first_candidate + np.arange(len(objects)), list(map(len, objects)))
        numbers = np.fromiter(map(number, itertools.chain.from_iterable(objects)), np.int32, len(candidates))
        values = list(itertools.chain.from_iterable(map(dict.values, objects)))
        entries = Entries(candidates, numbers, as_cells(values, is_text=False))
        if entries.cells.dtype == object:  # a few lists shouldn't make objects of all the numbers
            is_number = np.fromiter(map(_NUMBERS.__contains__, map(type, values)), np.bool_, len(values))
            self._store(entries.only(~is_number), first_candidate)
            entries = entries.only(is_number)
            entries = entries._replace(cells=as_cells(entries.cells.tolist(), is_text=False))
        self._store(entries, first_candidate)
        return len(values)

    def summary(self) -> Summary:
        counts = np.zeros(len(self.names), np.int64)
        is_odd, has_negative, has_fraction = np.zeros((3, len(self.names)), np.bool_)
        for _, numbers, cells in self._entries():
            np.add.at(counts, numbers, 1)
            if cells.dtype == object:
                is_odd[numbers] = True
            else:
                is_odd[numbers[~(abs(cells) <= MAX_VALUE)]] = True
                has_negative[numbers[cells < 0]] = True
                has_fraction[numbers[cells != np.floor(cells)]] = True
        return Summary(counts, ~is_odd, has_negative, has_fraction)

    def columns(self, wanted: Bools) -> dict[int, tuple[Ints, Column]]:
        """For the number of each wanted name, the candidates that have it and their cells."""
        if not wanted.any():
            return {}
        parts = (entries.only(wanted[entries.numbers]) for entries in self._entries())
        candidates, numbers, cells = map(np.concatenate, zip(*parts, strict=True))
        order, found = np.lexsort((candidates, numbers)), {}
        spans = np.split(order, offsets(np.bincount(numbers, minlength=len(wanted))[wanted])[1:-1])
        for number, at in zip(np.flatnonzero(wanted).tolist(), spans, strict=True):
            found[number] = candidates[at], Column()
            found[number][1].append(cells[at])
        return found

    def of_batch(self, first_candidate: int) -> Iterator[Entries]:
        return (read() for read in self._batches.get(first_candidate, ()))

    def _entries(self) -> Iterator[Entries]:
        return itertools.chain.from_iterable(map(self.of_batch, self._batches))

    def _store(self, entries: Entries, first_candidate: int) -> None:
        parts = list(map(self._spool.put_array, entries))
        self._batches[first_candidate].append(lambda: Entries(*(read() for read in parts)))
