"""Objects with members, which may be nested, as columns."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import UnionType
from typing import Any

import numpy as np

from hftune.core.arrays import Bools, Ints
from hftune.core.errors import InputError
from hftune.core.strings import Strings
from hftune.formats.tables.cells import Cells, Columns, as_cells

_FEW_FIELDS, _SPARSEST = 100, 20


class Values:
    """Cells that may be lists or objects. Subclasses read them as a format stores them, and not as Python's objects."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return len(self._cells)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __getitem__(self, rows: Bools | Ints) -> "Values":
        return Values(self._cells[rows])

    def tolist(self) -> list[Any]:
        return self._cells.tolist()  # type: ignore[no-any-return]

    def cells(self) -> Cells:
        """The cells as floats if all are numbers or None, and otherwise as Python's objects."""
        return as_cells(self.tolist(), is_text=False) if self._cells.dtype == object else self._cells

    def are(self, kind: type | UnionType) -> Bools:
        """Which cells are of this type. Any number may count as a float."""
        if self._cells.dtype != object:
            return np.full(len(self), issubclass(float, kind))
        return np.fromiter(map(isinstance, self, itertools.repeat(kind)), np.bool_, len(self))

    def items(self) -> tuple[Ints, "Values"]:
        """The length of each list of candidates, or -1 for a cell that is none, and all their items."""
        lists = list(map(candidates_in, self))
        sizes = np.array([-1 if one is None else len(one) for one in lists], np.int64)
        return sizes, Values(as_cells([item for one in lists for item in one or ()], is_text=True))

    def members(self) -> tuple[Ints, Strings, "Values"]:
        """The number of members of each cell, and all their keys and values. A cell may have a key twice."""
        objects = self._objects()
        keys = list(itertools.chain.from_iterable(objects))
        values = list(itertools.chain.from_iterable(map(dict.values, objects)))
        try:
            strings = Strings.of(keys)
        except TypeError:  # Arrow's maps may have numbers for keys
            strings = Strings.of(list(map(str, keys)))
        return np.array(list(map(len, objects)), np.int64), strings, Values(as_cells(values, is_text=False))

    def columns(self, is_text: Callable[[str], bool], path: str, line: int) -> "RawColumns":
        """A column for each key of the objects. `path` and `line` are for errors."""
        return dict(columns_of(self._objects(), is_text, path, line))

    def _objects(self) -> list[dict[Any, Any]]:
        return [cell if isinstance(cell, dict) else {} for cell in self]


RawColumns = dict[str, Cells | Values]  # as a format gives them


def holds(cells: Cells | Values, kind: type | UnionType) -> bool:
    """Whether any cell is of this type. An array of floats has none."""
    if isinstance(cells, Values):
        return bool(cells.are(kind).any())
    return cells.dtype == object and any(issubclass(one, kind) for one in set(map(type, cells.tolist())))


def check_density(fields: int, rows: int, cells: int, path: str, line: int) -> None:
    if fields > _FEW_FIELDS and fields * rows > _SPARSEST * cells:
        raise InputError(path, "most fields are in few rows; put sparse features into an object `features`", line)


def columns_of(objects: Sequence[Mapping[str, Any]], is_text: Callable[[str], bool], path: str, line: int) -> Columns:
    layouts = dict.fromkeys(map(tuple, objects))
    names = dict.fromkeys(itertools.chain.from_iterable(layouts))
    check_density(len(names), len(objects), sum(map(len, objects)), path, line)
    cells: list[Any] = []
    for one in objects:
        cells += one.values() if len(layouts) == 1 else map(one.get, names)
    columns, width = dict.fromkeys(names, np.empty(0)), len(names)
    others = {
        name for name, cell in zip(names, cells, strict=False) if is_text(name) or isinstance(cell, str | list | dict)
    }
    for i, name in enumerate(names):
        if name in others:
            columns[name] = as_cells(cells[i::width], is_text(name))
            cells[i::width] = [0.0] * len(objects)
    # The likely numbers are converted together, in the order in which they lie in memory.
    matrix = as_cells(cells, is_text=False).reshape(len(objects), width).T.copy()
    for name, own in zip(names, matrix, strict=True):
        if name not in others:
            columns[name] = as_cells(own.tolist(), is_text=False) if own.dtype == object else own
    return columns


def steps(path: str) -> list[str]:
    """Split a path into keys. `choices[0].text` equals `choices.0.text`, and `choices[].text` `choices.text`."""
    return re.sub(r"\[(-?[0-9]+)\]", r".\1", re.sub(r"\[\*?\]", "", path)).split(".")


def member(value: Any, key: str) -> Any:
    """Look up a key, or return None. In a list, the key is a position, or a member that exactly one item has."""
    if isinstance(value, dict):
        return value.get(key)
    if not isinstance(value, list):
        return None
    if re.fullmatch("-?[0-9]{1,9}", key):
        return value[int(key)] if -len(value) <= int(key) < len(value) else None
    found = [item[key] for item in value if isinstance(item, dict) and item.get(key) not in (None, [])]
    return found[0] if len(found) == 1 else None


def candidates_in(value: Any) -> list[Any] | None:
    """The items if the value is a list, or else None. Unwraps lm-evaluation-harness's list inside a list."""
    if not isinstance(value, list):
        return None
    is_wrapped = len(value) == 1 and isinstance(value[0], list) and all(isinstance(one, str) for one in value[0])
    return value[0] if is_wrapped else value
