"""Features that come as a mapping for each candidate."""

from collections.abc import Mapping, Sequence
from itertools import chain, repeat

import numpy as np

from hftune.core.arrays import Bools, Floats, Ids, Ints, offsets
from hftune.core.kernel import kernel
from hftune.spaces.sparse import SparseRows

Features = Mapping[str, float | list[float]]


class WrongWidth(ValueError):
    def __init__(self, row: int, name: str, width: int) -> None:
        self.row, self.name, self.width = row, name, width


def feature_rows(features: Sequence[Features], index: Mapping[str, int], first: Ints) -> SparseRows:
    """The features as sparse rows. Names that aren't in `index` are dropped.

    `index` numbers the known names, and `first` has their offsets in the weight vector.
    """
    names = [name for one in features for name in one]
    groups = [value if isinstance(value, list) else (value,) for one in features for value in one.values()]
    widths = np.fromiter(map(len, groups), np.int64, len(groups))
    owners = np.repeat(np.arange(len(features)), list(map(len, features)))
    known = np.fromiter(map(index.get, names, repeat(-1)), np.int64, len(names))
    if wrong := np.flatnonzero((known >= 0) & (first[known + 1] - first[known] != widths)).tolist():
        raise WrongWidth(owners[wrong[0]], names[wrong[0]], widths[wrong[0]])
    values = np.fromiter(chain.from_iterable(groups), np.float64)
    columns = np.arange(len(values)) + np.repeat(first[known] - offsets(widths)[:-1], widths)
    rows, kept = np.repeat(owners, widths), np.flatnonzero(np.repeat(known >= 0, widths))
    return sorted_rows(rows[kept], columns[kept].astype(np.int32), values[kept], len(features))


def sorted_rows(rows: Ints, ids: Ids, values: Floats, count: int) -> SparseRows:
    """`count` sparse rows, from entries in any order."""
    order = np.argsort((rows << 32) + ids, kind="stable")
    return SparseRows(offsets(np.bincount(rows, minlength=count)), ids[order], values[order])


@kernel
def are_last(candidates: Ints, numbers: Ids, names: int) -> Bools:
    """Which entries have no later one with the same candidate and name. `numbers` are below `names`."""
    is_last, seen_in = np.empty(len(numbers), np.bool_), np.empty(names, np.int64)
    for number in numbers:  # as there may be far more names than entries
        seen_in[number] = -1
    for i in range(len(numbers) - 1, -1, -1):
        is_last[i], seen_in[numbers[i]] = seen_in[numbers[i]] != candidates[i], candidates[i]
    return is_last
