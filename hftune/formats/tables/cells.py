"""The cells of a column, and converting them to texts or labels."""

import contextlib
import re
import struct
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[Any]  # floats with NaN for none, or Python objects
Columns = dict[str, Cells]

NESTED = ...  # stands for lists and objects that nothing asks for
_PROSE = re.compile(r"\S\s+\S*?[^\W\d]|[^\W\d]\s+\S|[\u0e00-\u0eff\u3040-\u9fff]{4}")  # or a script without spaces


def as_cells(values: Sequence[Any], is_text: bool) -> Cells:
    """The values as floats if all are numbers or None, and they aren't text. Otherwise they stay as they are."""
    if not is_text:
        with contextlib.suppress(TypeError, OverflowError, struct.error):
            if isinstance(sum(values, 0.0), float):  # several times quicker than looking at each type
                return np.frombuffer(struct.Struct(f"{len(values)}d").pack(*values))
        with contextlib.suppress(OverflowError):
            if set(map(type, values)) <= {float, int, bool, type(None)}:
                return np.array(values, np.float64)
    return np.fromiter(values, object, len(values))


def as_text(cell: Any) -> str | None:
    """The cell as a string, or None if it is missing or nested."""
    if isinstance(cell, str):
        return cell
    return None if cell is None or cell is NESTED or cell != cell or isinstance(cell, list | dict) else str(cell)


def labels(cells: Iterable[Any]) -> list[str]:
    """The cells as ids, without the spaces around them. One that is missing is empty."""
    return [cell.strip() if isinstance(cell, str) else as_text(cell) or "" for cell in cells]


def is_prose(cells: Iterable[Any]) -> bool:
    """Whether any cell has several words."""
    return any(isinstance(cell, str) and _PROSE.search(cell) for cell in cells)
