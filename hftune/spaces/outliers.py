"""Finding candidates and edges with a feature value so extreme that any weight on it decides their rank."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Bools, Floats, Ints
from hftune.spaces.sparse import SparseRows

_FAR = 20.0  # units, which for normal values is 23σ
_TAIL = 5.0  # median deviations; a larger upper quartile is itself an outlier
_ROUNDING = 1e-12  # smaller relative differences are no deviation
_SAMPLE, _SAMPLE_ROWS = 500, 64  # the groups, and the rows of each, that give the units
_CELLS = 1 << 17  # that are looked at together
_CLEAR = 2.0  # standard errors
_SIDES = np.array([[-1], [1]])


class _Group(NamedTuple):
    """A list or a forest, with how far its rows lie from its medians."""

    rows: slice
    deviations: Floats  # (rows, features) from the medians
    sides: Floats  # likewise, −1 or 1 for an outlier and otherwise 0
    is_wide: Bools  # by feature, whether its range allows for outliers


def outlying_edges(rows: SparseRows, first_edge: Ints, features: Ints) -> Bools:
    """Whether each edge has one of these features far from its median in the forest. Absent ones don't count."""
    found = np.zeros(first_edge[-1], np.bool_)
    for group in _wide_groups(rows, first_edge, features, np.nan):
        found[group.rows] = group.sides.any(axis=1)
    return found


def hopeless_rows(rows: SparseRows, first_row: Ints, features: Ints, quality: Floats, start: Floats) -> Bools:
    """Whether each candidate has one of these features far from its median in the list, on the bad side.

    A side is good, as the high side of a probability is, if its outliers are better than their lists' means and the
    other candidates get clearly better towards it. Where they show no clear trend, the sign in `start` stands for one.
    """
    advantage, (rises, squares), outliers = np.zeros((2, len(features))), np.zeros((2, len(features))), []
    for group in _wide_groups(rows, first_row, features, 0.0):
        lead, is_inlier = quality[group.rows] - quality[group.rows].mean(), group.sides == 0
        advantage += lead @ (group.sides == _SIDES[:, None])
        signs = np.sign(group.deviations) * is_inlier
        rise = (lead @ signs - signs.sum(axis=0) * (lead @ is_inlier) / is_inlier.sum(axis=0)) * group.is_wide
        rises, squares = rises + rise, squares + rise**2
        i, j = np.nonzero(group.sides)
        outliers.append(np.array([group.rows.start + i, group.sides[i, j] > 0, j]))
    trend = np.where(rises**2 > _CLEAR**2 * squares, rises, start[features])
    is_good, found = (advantage > 0) & (trend * _SIDES >= 0), np.zeros(first_row[-1], np.bool_)
    for row, side, j in outliers:
        found[row[~is_good[side, j]]] = True
    return found


def _wide_groups(rows: SparseRows, first_row: Ints, features: Ints, absent: float) -> Iterator[_Group]:
    """The groups in which some feature's range is wide enough for outliers."""
    groups = np.flatnonzero(np.diff(first_row))
    if not len(groups) or not len(features):
        return
    usual, unit = _medians_and_units(rows, first_row, groups[:: 1 + len(first_row) // _SAMPLE], features, absent)
    for part in np.array_split(groups, min(len(groups), 1 + first_row[-1] * len(features) // _CELLS)):
        first = first_row[part[0]]
        x, starts = rows.slice(first, first_row[part[-1] + 1]).columns(features, absent), first_row[part] - first
        is_wide = np.fmax.reduceat(x, starts) - np.fmin.reduceat(x, starts) > _FAR * unit
        for k in np.flatnonzero(is_wide.any(axis=1)):
            own = slice(*first_row[part[k] : part[k] + 2])
            values = x[own.start - first : own.stop - first]
            # Of two middle values, the centre is the one that is usual in other groups.
            a, b = _quantile(values, 0.5), -_quantile(-values, 0.5)
            d = values - np.where(abs(a - usual) <= abs(b - usual), a, b)
            yield _Group(own, d, np.where(abs(d) > _FAR * unit, np.sign(d), 0), is_wide[k])


def _medians_and_units(
    rows: SparseRows, first_row: Ints, sample: Ints, features: Ints, absent: float
) -> tuple[Floats, Floats]:
    """Each feature's median and unit (the upper quartile of its nonzero deviations), as medians over the groups."""
    medians, units = [], []
    for part in np.array_split(sample, min(len(sample), 1 + len(sample) * _SAMPLE_ROWS * len(features) // _CELLS)):
        starts, sizes = first_row[part], first_row[part + 1] - first_row[part]
        picks = np.outer(np.arange(min(sizes.max(), _SAMPLE_ROWS)), 1 + sizes // _SAMPLE_ROWS)
        x = np.full((*picks.shape, len(features)), np.nan)  # (rows, groups, features)
        x[picks < sizes] = rows.take((starts + picks)[picks < sizes]).columns(features, absent)
        medians.append(_quantile(x, 0.5))
        d = abs(x - medians[-1])
        d[d <= _ROUNDING * abs(medians[-1])] = np.nan
        units.append(np.minimum(_quantile(d, 0.75), _TAIL * _quantile(d, 0.5)))
    return _quantile(np.vstack(medians), 0.5), _quantile(np.vstack(units), 0.5)


def _quantile(x: Floats, share: float) -> Floats:
    """The quantile along the first axis, ignoring NaN. Between two values, it is the lower one."""
    at = share * (len(x) - 1 - np.isnan(x).sum(axis=0)).clip(0)
    return np.take_along_axis(np.sort(x, axis=0), at.astype(np.int64)[None], axis=0).squeeze(0)
