"""A whole column of a table, which is stored and read a batch at a time."""

import bisect
import copy
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from types import NoneType, UnionType
from typing import Any

import numpy as np

from hftune.core.arrays import Floats, Ints
from hftune.formats.tables.cells import NESTED, Cells, as_cells, is_prose
from hftune.formats.tables.spool import Spool
from hftune.formats.values import as_number, decimal_mark
from hftune.spaces.lists.nbest import MAX_VALUE

_LONGEST_NUMBER = 60


class TableColumn:
    """The cells of a field. If any batch has Python objects, all are read as such."""

    def __init__(self) -> None:
        self.is_object = False
        self.types = set[type]()  # of the cells
        self._first = [0]  # each batch's offset
        self._batches: list[Callable[[], Cells]] = []
        self._last: tuple[int, Cells] | None = None  # the batch that was last indexed

    def append(self, cells: Cells, spool: Spool | None = None) -> None:
        """Add a batch. Without a spool, it stays in memory."""
        self.is_object |= cells.dtype == object
        self.types.update(map(type, cells.tolist()) if cells.dtype == object else [float][: len(cells)])
        self._first.append(self._first[-1] + len(cells))
        self._batches.append(spool.put_array(cells) if spool else lambda: cells)

    def copy(self) -> "TableColumn":
        other = TableColumn()
        vars(other).update({name: copy.copy(value) for name, value in vars(self).items()})
        return other

    def __len__(self) -> int:
        return self._first[-1]

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(cells.tolist() for _, cells in self.batches())

    def __getitem__(self, i: int) -> Any:
        k = bisect.bisect(self._first, i) - 1
        if not self._last or self._last[0] != k:
            self._last = k, self._batch(k)
        return self._last[1][i - self._first[k]]

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[slice, Cells]]:
        """Yield the place and the cells of each batch that has any. `start` and `stop` must lie between batches."""
        end = bisect.bisect_left(self._first, len(self) if stop is None else stop)
        for k in range(bisect.bisect_left(self._first, start), end):
            if self._first[k] < self._first[k + 1]:
                yield slice(self._first[k], self._first[k + 1]), self._batch(k)

    def cells(self, start: int = 0, stop: int | None = None) -> Cells:
        """The cells of these batches, or of all, in memory."""
        return np.concatenate([np.empty(0), *(cells for _, cells in self.batches(start, stop))])

    def holds(self, kind: type | UnionType) -> bool:
        """Whether any cell is of this type."""
        return any(issubclass(one, kind) for one in self.types)

    @functools.cached_property
    def has_prose(self) -> bool:
        return self.holds(str) and any(is_prose(cells.tolist()) for (cells,), _ in runs([self]))

    def equals(self, other: "TableColumn") -> bool:
        return len(self) == len(other) and (
            self is other or all(a == b or (a != a and b != b) for a, b in zip(self, other, strict=True))
        )

    def numbers(self, reads_strings: bool, mark: str) -> Floats:
        """The cells as a matrix with a row for each, and NaN for any that isn't a number.

        Lists of one length give several columns. `mark` is the decimal mark, unless the cells show another.
        """
        widths = {len(cell) for cell in self if isinstance(cell, list)} if self.holds(list) else set()
        width = widths.pop() if len(widths) == 1 else 0

        def batches() -> Iterator[tuple[slice, Cells]]:
            return ((at, _items(cells, width) if width else cells) for at, cells in self.batches())

        def strings() -> Iterator[str]:
            return (text for _, cells in batches() for text in _short_strings(cells))

        if reads_strings and self.holds(str | list) and (mark or any("," in text for text in strings())):
            mark = min(set(map(decimal_mark, strings())) - {""}, default=mark)
        matrix = np.empty((len(self), max(width, 1)))
        for at, cells in batches():
            known = {text: as_number(text, mark) for text in _short_strings(cells)} if reads_strings else {}
            matrix[at] = _numbers(cells, known).reshape(-1, matrix.shape[1])
        return matrix

    def _batch(self, k: int) -> Cells:
        cells = self._batches[k]()
        return cells.astype(object, copy=False) if self.is_object else cells


def runs(columns: Sequence[TableColumn]) -> Iterator[tuple[list[Cells], Ints]]:
    """For each batch, yield the columns without the rows that repeat the one before, and how often each row occurs."""
    is_exact = all(column.types <= {str, int, NoneType} for column in columns)  # 1.0 equals 1, but reads differently
    for batches in zip(*(column.batches() for column in columns), strict=True):
        is_new = np.ones(len(batches[0][1]), np.bool_)
        if is_exact:
            is_new[1:] = np.any([cells[1:] != cells[:-1] for _, cells in batches], axis=0)
        yield [cells[is_new] for _, cells in batches], np.diff(np.flatnonzero(is_new), append=len(is_new))


def _items(cells: Cells, width: int) -> Cells:
    items = [item for cell in cells.tolist() for item in (cell if isinstance(cell, list) else [None] * width)]
    flat = as_cells(items, is_text=False)
    return (
        as_cells([NESTED if isinstance(one, list) else one for one in items], False) if flat.dtype == object else flat
    )


def _short_strings(cells: Cells) -> set[str]:
    objects = cells.tolist() if cells.dtype == object else []
    return {cell for cell in objects if isinstance(cell, str) and len(cell) < _LONGEST_NUMBER}


def _numbers(cells: Cells, known: dict[str, float]) -> Floats:
    if cells.dtype != object:
        return np.where(abs(cells) <= MAX_VALUE, cells, np.nan)
    found = (known.get(cell, math.nan) if isinstance(cell, str) else as_number(cell) for cell in cells.tolist())
    return np.fromiter(found, np.float64, len(cells))
