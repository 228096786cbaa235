"""Arrow's columns as NumPy arrays."""

import itertools
import json
import re
from collections.abc import Callable, Sequence
from types import UnionType
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hftune.core.arrays import Bools, Ints
from hftune.core.strings import Strings
from hftune.formats.tables.cells import Cells, as_cells
from hftune.formats.tables.objects import RawColumns, Values
from hftune.formats.tables.spool import Spool

_NO_FRACTION = re.compile(r"\.0+(?![0-9])")


def as_numpy(column: pa.ChunkedArray) -> NDArray[Any]:
    """Convert a column of numbers without nulls. `to_numpy` would import pandas wherever that is installed."""
    return np.from_dlpack(column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())


def as_list(array: pa.Array) -> list[Any]:
    """Python's objects, with dicts for maps. `to_pylist` is ten times slower when it has to look out for those."""
    kind = array.type
    if not _has_map(kind):
        return array.to_pylist()  # type: ignore[no-any-return]
    if array.null_count or not (pa.types.is_struct(kind) or isinstance(array, pa.ListArray | pa.LargeListArray)):
        return array.to_pylist(maps_as_pydicts="lossy")  # type: ignore[no-any-return]
    if pa.types.is_struct(kind):
        keys = [field.name for field in kind]
        return [dict(zip(keys, row, strict=True)) for row in zip(*map(as_list, array.flatten()), strict=True)]
    first = array.offsets.to_pylist()
    items, spans = array.values[first[0] : first[-1]], itertools.pairwise(one - first[0] for one in first)
    if not pa.types.is_map(kind):
        values = as_list(items)
        return [values[start:stop] for start, stop in spans]
    keys, values = map(as_list, items.flatten())
    return [dict(zip(keys[start:stop], values[start:stop], strict=True)) for start, stop in spans]


def _has_map(kind: pa.DataType) -> bool:
    return pa.types.is_map(kind) or any(_has_map(kind.field(i).type) for i in range(kind.num_fields))


def _is_number(kind: pa.DataType) -> bool:
    kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(is_kind(kind) for is_kind in kinds)


def arrow_cells(column: pa.ChunkedArray, is_text: bool) -> Cells:
    if is_text or not _is_number(column.type):
        is_time = pa.types.is_temporal(column.type) and not pa.types.is_duration(column.type)
        cells = [one for chunk in (column.cast(pa.string()) if is_time else column).chunks for one in as_list(chunk)]
        # Whole seconds are written as Python writes them, so that such ids are equal whatever their unit.
        return as_cells([cell and _NO_FRACTION.sub("", cell) for cell in cells] if is_time else cells, is_text)
    numbers = column if pa.types.is_float64(column.type) else column.cast(pa.float64(), safe=False)
    return np.array(numbers.to_pylist(), np.float64) if numbers.null_count else as_numpy(numbers)


class _NumberMaps(Values):
    """Maps from strings to numbers, none of them null."""

    def __init__(self, maps: pa.MapArray) -> None:
        self._maps = maps

    def __len__(self) -> int:
        return len(self._maps)

    def __getitem__(self, rows: Bools | Ints) -> Values:
        return _NumberMaps(self._maps.take(_indices(np.arange(len(self))[rows])))

    def tolist(self) -> list[Any]:
        return as_list(self._maps)

    def cells(self) -> Cells:
        return as_cells(self.tolist(), is_text=False)

    def are(self, kind: type | UnionType) -> Bools:
        return np.full(len(self), issubclass(dict, kind))

    def members(self) -> tuple[Ints, Strings, Values]:
        first = np.from_dlpack(self._maps.offsets).astype(np.int64)
        keys, values = self._maps.values[first[0] : first[-1]].flatten()
        _, bounds, data = keys.buffers()
        at = np.frombuffer(bounds, np.int32, len(keys) + 1, 4 * keys.offset).astype(np.int64)
        strings = Strings.packed(at - at[0], np.frombuffer(data or b"", np.uint8)[at[0] : at[-1]].copy())
        return np.diff(first), strings, Values(arrow_cells(pa.chunked_array([values]), is_text=False))


def arrow_columns(table: pa.Table, is_text: Callable[[str], bool]) -> RawColumns:
    columns = RawColumns()
    for name, column in zip(table.column_names, table.columns, strict=True):
        kind = column.type
        has_numbers = pa.types.is_map(kind) and pa.types.is_string(kind.key_type) and _is_number(kind.item_type)
        if has_numbers and not column.null_count and not is_text(name):
            columns[name] = _NumberMaps(column.combine_chunks())
        else:
            columns[name] = arrow_cells(column, is_text(name))
    return columns


def serialised(table: pa.Table) -> pa.Buffer:
    with pa.ipc.new_stream(out := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table)
    return out.getvalue()


def put_table(spool: Spool, table: pa.Buffer) -> Callable[[], pa.Table]:
    """Store a serialised table, and return a function that reads it back."""
    read = spool.put(table)
    return lambda: pa.ipc.open_stream(read()).read_all()


def _indices(rows: Sequence[int] | Ints) -> pa.Array:
    """Like `pa.array`, which would import pandas."""
    return pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(np.array(rows, np.int64))])


def take(table: pa.Table, rows: Sequence[int] | Ints) -> pa.Table:
    try:
        return table.take(_indices(rows))
    except pa.ArrowNotImplementedError:  # as for the views that polars keeps strings in
        return pa.concat_tables([table.slice(row, 1) for row in rows]).combine_chunks()


def with_index(table: pa.Table, start: int, total: int) -> pa.Table:
    """Add a named index that pandas stored only in the metadata, as it does with evenly spaced numbers.

    The table has the rows from `start` on, out of `total`.
    """
    metadata = table.schema.metadata or {}
    if not (indexes := (pandas := json.loads(metadata.get(b"pandas", "{}"))).get("index_columns")):
        return table
    pandas["index_columns"] = [index for index in indexes if not isinstance(index, dict)]  # the rows may be reordered
    table = table.replace_schema_metadata(metadata | {b"pandas": json.dumps(pandas)})
    for index in indexes:
        if isinstance(index, dict) and index.get("name") and index["name"] not in table.column_names:
            numbers = range(index["start"], index["stop"], index["step"])
            if len(numbers) == total:
                table = table.append_column(index["name"], pa.array(numbers[start : start + len(table)]))
    return table
