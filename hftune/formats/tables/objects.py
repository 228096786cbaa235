"""Objects with members, which may be nested, as columns."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hftune.core.errors import InputError
from hftune.formats.tables.base import Row
from hftune.formats.tables.cells import Columns, as_cells

_FEW_FIELDS, _SPARSEST = 100, 20


def columns_of(objects: Sequence[Row], is_text: Callable[[str], bool], path: str, line: int) -> Columns:
    layouts = dict.fromkeys(map(tuple, objects))
    names = dict.fromkeys(itertools.chain.from_iterable(layouts))
    if len(names) > _FEW_FIELDS and len(names) * len(objects) > _SPARSEST * sum(map(len, objects)):
        raise InputError(path, "most fields are in few rows; put sparse features into an object `features`", line)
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
