"""Tables in memory: pandas' and polars' data frames, Arrow's tables, and lists of dicts.

pandas and polars are known by their methods, and never imported. pyarrow is imported only when it is needed.
"""

import functools
import itertools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Protocol

import numpy as np

from hftune.core.errors import InputError, quoted
from hftune.formats.files import InMemory
from hftune.formats.tables.base import Batch, Row
from hftune.formats.tables.cells import as_cells
from hftune.formats.tables.objects import RawColumns, columns_of

BATCH = 1 << 16  # rows
_SIMPLE = frozenset([str, float, int, bool, type(None)])


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


AnyTable = ArrowStream | Sequence[Mapping[Any, Any]]


def is_column(value: object) -> bool:
    """Whether it is a series or an array."""
    return (hasattr(type(value), "dtype") or hasattr(type(value), "type")) and hasattr(value, "__len__")


def is_table(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], Mapping)
    return (hasattr(type(value), "__arrow_c_stream__") or hasattr(type(value), "iloc")) and not is_column(value)


def in_memory(table: Any, argument: str) -> InMemory:
    """The table as an input that can stand for a path."""
    kind = _Records if isinstance(table, list | tuple) else _Pandas if hasattr(type(table), "iloc") else _Arrow
    return InMemory(f"<{argument}>", kind(f"<{argument}>", table))


def as_python(cell: Any) -> Any:
    """A copy of a cell or column, with Python's own numbers, lists and dicts, and None for pandas' missing values."""
    if type(cell) in _SIMPLE:
        return cell
    if isinstance(cell, list | tuple):
        return list(cell) if _SIMPLE.issuperset(map(type, cell)) else list(map(as_python, cell))
    if isinstance(cell, Mapping):
        return {str(key): one if type(one) in _SIMPLE else as_python(one) for key, one in cell.items()}
    for method in ("to_pylist", "tolist", "to_list"):
        if hasattr(type(cell), method):
            return float(cell) if isinstance(cell, np.floating) else as_python(getattr(cell, method)())
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    return float(cell) if isinstance(cell, Decimal) else cell


def as_label(cell: Any) -> Any:
    """An id with several parts as a string, written as a tuple."""
    return str(tuple(cell.values() if isinstance(cell, dict) else cell)) if isinstance(cell, list | dict) else cell


def field_name(label: object) -> str:
    """The name of a column. The levels of pandas' are joined."""
    return "_".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)


class Frame(ABC):
    """A table in memory, which is never changed. Its rows count from 0."""

    names: list[str]

    def __init__(self, source: str, table: Any) -> None:
        self.source, self.table = source, table

    def __iter__(self) -> Iterator[bytes]:
        """The content, as bytes to take a digest of."""
        for _, columns in self.batches(lambda name: True, lambda name: False):
            yield ascii({name: cells.tolist() for name, cells in columns.items()}).encode()

    def batches(self, is_text: Callable[[str], bool], is_id: Callable[[str], bool]) -> Iterator[Batch]:
        if twice := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(self.source, f"several columns are named {quoted(twice[0])}; rename or drop all but one")
        for start in range(0, len(self.table), BATCH):
            stop = min(start + BATCH, len(self.table))
            columns = self._columns(start, stop, is_text)
            for name in filter(is_id, columns):
                if not _SIMPLE.issuperset(map(type, columns[name])):
                    columns[name] = as_cells(list(map(as_label, columns[name])), is_text=True)
            yield Batch(np.arange(start, stop), columns)

    def row(self, index: int) -> Row:
        return {name: as_python(cells[index]) for name, cells in self._whole.items()}

    def rewritten(self, rows: Sequence[tuple[int, Mapping[str, Any]]]) -> Any:
        """A table of the same kind with these rows, each with some fields changed or added."""
        changed = {}
        for name in dict.fromkeys(name for _, changes in rows for name in changes):
            changed[name] = [new[name] if name in new else self.row(index).get(name) for index, new in rows]
        return self._taken([index for index, _ in rows], changed)

    @abstractmethod
    def arrow(self) -> Any:
        """The table as pyarrow's."""

    @functools.cached_property
    def _whole(self) -> dict[str, Any]:
        return self._columns(0, len(self.table), lambda name: True)

    @abstractmethod
    def _columns(self, start: int, stop: int, is_text: Callable[[str], bool]) -> RawColumns:
        """The cells of these rows, by field."""

    @abstractmethod
    def _taken(self, rows: list[int], changed: dict[str, list[Any]]) -> Any:
        """A table of the same kind with these rows, and with these columns changed or added."""


class _Records(Frame):
    def __init__(self, source: str, table: Any) -> None:
        super().__init__(source, table)
        for at, row in enumerate(table):
            if not isinstance(row, Mapping):
                raise InputError(source, f"this is {type(row).__name__}; make each row a dict", at)
        self.names = list(map(str, dict.fromkeys(itertools.chain.from_iterable(table))))

    def arrow(self) -> Any:
        import pyarrow as pa

        return pa.table({name: cells.tolist() for name, cells in self._whole.items()})

    def _columns(self, start: int, stop: int, is_text: Callable[[str], bool]) -> RawColumns:
        columns = columns_of(self.table[start:stop], lambda name: True, self.source, start)
        return {str(name): as_cells(as_python(cells), is_text(str(name))) for name, cells in columns.items()}

    def _taken(self, rows: list[int], changed: dict[str, list[Any]]) -> Any:
        return [{**self.table[row], **{name: new[i] for name, new in changed.items()}} for i, row in enumerate(rows)]


class _Pandas(Frame):
    """The levels of the index are columns too, named as in Parquet, unless the index only counts the rows."""

    def __init__(self, source: str, table: Any) -> None:
        super().__init__(source, table)
        self.names, index = list(map(field_name, table.columns)), table.index
        self._series = [series for _, series in table.items()]
        for level, name in enumerate(index.names):
            is_named = name is not None and field_name(name) not in self.names
            if is_named or type(index).__name__ != "RangeIndex":
                self.names.append(field_name(name) if is_named else f"__index_level_{level}__")
                self._series.append(index.get_level_values(level).to_series())

    def arrow(self) -> Any:
        import pyarrow as pa

        return pa.Table.from_pandas(self.table)

    def _columns(self, start: int, stop: int, is_text: Callable[[str], bool]) -> RawColumns:
        columns = RawColumns()
        for name, series in zip(self.names, self._series, strict=True):
            part = series.iloc[start:stop]
            if isinstance(part.dtype, np.dtype) and part.dtype.kind in "biuf":
                columns[name] = np.array(part, object if is_text(name) else np.float64)
            else:
                columns[name] = as_cells(as_python(part.astype(object).to_numpy()), is_text(name))
        return columns

    def _taken(self, rows: list[int], changed: dict[str, list[Any]]) -> Any:
        taken, labels = self.table.take(rows), dict(zip(self.names, self.table.columns, strict=False))
        for name, cells in changed.items():
            taken[labels.get(name, name)] = as_cells(cells, is_text=False)
        return taken


class _Arrow(Frame):
    """Anything with Arrow's stream interface. New tables are polars' if it was, and otherwise pyarrow's."""

    def __init__(self, source: str, table: Any) -> None:
        import pyarrow as pa

        from hftune.formats.tables.arrow import with_index

        try:
            whole = pa.table(table)
            super().__init__(source, with_index(whole, 0, len(whole)))
        except (pa.ArrowException, ValueError, TypeError) as error:
            raise InputError(source, f"Arrow can't read this table ({error}); give a data frame") from None
        self.names = self.table.column_names
        self._polars = table if hasattr(type(table), "with_columns") and hasattr(type(table), "get_columns") else None

    def arrow(self) -> Any:
        return self.table

    def _columns(self, start: int, stop: int, is_text: Callable[[str], bool]) -> RawColumns:
        from hftune.formats.tables.arrow import arrow_columns

        return arrow_columns(self.table.slice(start, stop - start), is_text)

    def _taken(self, rows: list[int], changed: dict[str, list[Any]]) -> Any:
        import pyarrow as pa

        from hftune.formats.tables.arrow import take

        types = {field.name: field.type for field in self.table.schema}
        new = {name: pa.array(cells, types.get(name)) for name, cells in changed.items()}
        if self._polars is not None:
            return self._polars[rows].with_columns(type(self._polars)(pa.table(new)).get_columns() if new else [])
        taken = take(self.table, rows)
        for name, column in new.items():
            at = taken.schema.get_field_index(name)
            taken = taken.append_column(name, column) if at < 0 else taken.set_column(at, name, column)
        return taken
