"""The values of a table's features, stored by feature and read back as rows, a block at a time."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Floats, Ints
from hftune.formats.named_features import sorted_rows
from hftune.formats.tables.column import TableColumn
from hftune.formats.tables.table import Table
from hftune.spaces.sparse import SparseRows


class _StoredValues(NamedTuple):
    """A feature's values in one block."""

    position: int
    candidates: Callable[[], Ints] | None  # those that have it, or None if all do
    values: Callable[[], Floats]


class FeatureValues:
    def __init__(self, table: Table) -> None:
        self._table, self._bounds = table, np.array([*(block[0] for block in table.blocks), len(table.row)])
        self._stored: list[list[_StoredValues]] = [[] for _ in table.blocks]
        self.member_positions = np.full(len(table.members.names), -1, np.int32)  # of those to take as they are

    def add(self, position: int, candidates: Ints | None, values: Floats) -> None:
        """Store a matrix with a row for each of these candidates, or for all. Positions must ascend."""
        put = self._table.spool.put_array
        first = self._bounds if candidates is None else np.searchsorted(candidates, self._bounds)
        for block in np.flatnonzero(np.diff(first)).tolist():
            at = slice(first[block], first[block + 1])
            own = None if candidates is None else put(candidates[at])
            self._stored[block].append(_StoredValues(position, own, put(values[at])))

    def add_column(self, position: int, column: TableColumn) -> None:
        """Take a column of the candidates as it is stored."""
        for stored, (start, *_, stop) in zip(self._stored, self._table.blocks, strict=True):
            stored.append(_StoredValues(position, None, functools.partial(column.cells, start, stop)))

    def rows(self, block: int) -> SparseRows:
        start, *_, stop = batches = self._table.blocks[block]
        positions, columns, entries = list[int](), [np.empty((0, stop - start))], []
        for position, candidates, read in self._stored[block]:
            values = read()
            values = values.reshape(len(values), -1)
            own = range(position, position + values.shape[1])
            if candidates:
                entries.append((candidates().repeat(len(own)), np.tile(own, len(values)), values.ravel()))
            else:
                positions += own
                columns.append(values.T)
        for first in batches[:-1]:
            for members in self._table.members.of_batch(first):
                owners, numbers, cells = members.only(self.member_positions[members.numbers] >= 0)
                width = math.prod(cells.shape[1:])
                places = self.member_positions[numbers, None] + np.arange(width, dtype=np.int32)
                entries.append((owners.repeat(width), places.ravel(), cells.ravel()))
        ids, values = np.tile(np.array(positions, np.int32), stop - start), np.concatenate(columns).T.ravel()
        if not entries:
            return SparseRows(len(positions) * np.arange(stop - start + 1), ids, values)
        entries.append((np.arange(start, stop).repeat(len(positions)), ids, values))
        owners, ids, values = map(np.concatenate, zip(*entries, strict=True))
        return sorted_rows(owners - start, ids.astype(np.int32, copy=False), values, stop - start)
