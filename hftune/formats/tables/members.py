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
from hftune.formats.tables.cells import Cells, as_cells
from hftune.formats.tables.column import TableColumn
from hftune.formats.tables.objects import Values
from hftune.formats.tables.spool import Spool
from hftune.spaces.lists.nbest import MAX_VALUE


class Entries(NamedTuple):
    """Values of members, each with its candidate and the number of its name."""

    candidates: Ints
    numbers: Ids
    cells: Cells  # a matrix, for lists of numbers with one length

    def only(self, kept: Bools) -> "Entries":
        return self if kept.all() else Entries(self.candidates[kept], self.numbers[kept], self.cells[kept])


class MemberSummary(NamedTuple):
    """What the values of each name are like."""

    counts: Ints
    widths: Ints  # of their lists, or 0
    are_numbers: Bools  # whether all are usable numbers, or lists of those with one length
    has_negative: Bools
    has_fraction: Bools


class Members:
    def __init__(self, spool: Spool) -> None:
        self.names: list[tuple[str, str]] = []  # each group and member, as they first appear
        self._spool = spool
        self._groups: dict[str, tuple[Vocabulary, array[int]]] = {}  # their keys, and the places of those in `names`
        self._batches = defaultdict[int, list[Callable[[bool], Entries]]](list)  # by their first candidate

    def add(self, group: str, objects: Values, first_candidate: int) -> int:
        """Add the objects of a batch, and return the number of their values."""
        sizes, keys, values = objects.members()
        candidates, numbers = np.repeat(first_candidate + np.arange(len(sizes)), sizes), self._numbers(group, keys)
        count = 0
        for at, cells in _by_shape(values, numbers, are_last(candidates, numbers, len(self.names))):
            self._store(Entries(candidates[at], numbers[at], cells), first_candidate)
            count += cells.size
        return count

    def summary(self) -> MemberSummary:
        counts, widths = np.zeros((2, len(self.names)), np.int64)
        is_odd, has_negative, has_fraction = np.zeros((3, len(self.names)), np.bool_)
        for _, numbers, cells in self._entries(with_objects=False):
            width = sum(cells.shape[1:])
            is_odd[numbers[(widths[numbers] != width) & (counts[numbers] > 0)]], widths[numbers] = True, width
            np.add.at(counts, numbers, 1)
            is_odd[numbers[np.nonzero(~(abs(cells) <= MAX_VALUE))[0]]] = True
            has_negative[numbers[np.nonzero(cells < 0)[0]]] = True
            has_fraction[numbers[np.nonzero(cells > np.floor(cells))[0]]] = True
        return MemberSummary(counts, widths, ~is_odd, has_negative, has_fraction)

    def columns(self, wanted: Bools) -> dict[int, tuple[Ints, TableColumn]]:
        """For the number of each wanted name, the candidates that have it and their cells."""
        if not wanted.any():
            return {}
        parts = (entries.only(wanted[entries.numbers]) for entries in self._entries(with_objects=True))
        parts = (
            one._replace(cells=as_cells(one.cells.tolist(), True)) if one.cells.ndim > 1 else one
            for one in parts
            if len(one.cells)
        )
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
        new = list(vocabulary.strings(len(numbers)))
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


def _by_shape(values: Values, names: Ids, is_kept: Bools) -> Iterator[tuple[Ints, Cells]]:
    """Yield the places and cells of the numbers, of the lists of numbers of each length, and of the rest."""
    # A number stays as it was written if its name has other values too, since an error may quote it.
    is_number = ~np.isin(names, names[~values.are(float | int | NoneType)])
    yield (at := np.flatnonzero(is_kept & is_number)), values[at].cells()
    is_left, lists = is_kept & ~is_number, np.flatnonzero(is_kept & values.are(list))
    widths, items = values[lists].items()
    if (numbers := items.cells()).dtype != object and (abs(numbers) <= MAX_VALUE).all():
        starts = offsets(widths)[:-1]
        for width in set(widths.tolist()) - {0}:
            is_left[at := lists[widths == width]] = False
            yield at, numbers[starts[widths == width, None] + np.arange(width)]
    if is_left.any():
        yield np.flatnonzero(is_left), as_cells(values[is_left].tolist(), is_text=True)
