"""Scores that some candidates lack."""

from dataclasses import replace

import numpy as np

from hftune.core.arrays import Bools, Floats
from hftune.core.errors import InputError
from hftune.spaces.features import FeatureNames
from hftune.spaces.lists.nbest import NBest


def check_gaps(names: FeatureNames, has_weight: Bools, missing: str | None) -> None:
    """Refuse a missing value of a feature that has a weight, unless the setting `missing` says what to do."""
    for name, at in names.kept() if names.gaps else ():
        if (gap := names.gaps.get(name)) and has_weight[at.start : at.stop].any():
            if not gap.is_missing:
                raise InputError(gap.path, gap.cause, gap.line)
            if not missing:
                remedy = (
                    "give every candidate a finite number, or say --missing last to rank it last, or --missing zero"
                )
                raise InputError(gap.path, f"{gap.cause}; {remedy}", gap.line)


def ranked_last(table: NBest, w: Floats) -> NBest:
    """The table with each missing value worse under w than all in its list: by their range, or else size, or 1."""
    features, sentence = table.features, np.unique(table.sentence, return_inverse=True)[1]
    for at, values in _with_gaps(table):
        sign = np.where(w[at.start : at.stop] < 0, -1.0, 1.0)
        low, high = np.full((2, sentence.max() + 1, len(at)), np.nan)
        np.fmin.at(low, sentence, sign * values)
        np.fmax.at(high, sentence, sign * values)
        worst = np.nan_to_num(low - np.where(high > low, high - low, np.maximum(1, abs(low))))
        others = features.entries((features.ids < at.start) | (features.ids >= at.stop))
        features = others.with_columns(at.start, np.where(np.isnan(values), sign * worst[sentence], values))
    return replace(table, features=features)


def likely_signs(table: NBest, quality: Floats, start: Floats) -> Floats:
    """The start, and where that is 0 for a feature with gaps, its covariance with quality within the lists."""
    w = start.copy()
    for at, values in _with_gaps(table):
        for position, column in zip(at, values.T, strict=True):
            known = ~np.isnan(column)
            sentence, q = table.sentence[known], quality[known]
            means = np.bincount(sentence, q) / np.maximum(1, np.bincount(sentence))
            w[position] = w[position] or column[known] @ (q - means[sentence])
    return w


def _with_gaps(table: NBest) -> list[tuple[range, Floats]]:
    gaps = [(at, table.names.gaps[name]) for name, at in table.names.kept() if name in table.names.gaps]
    return [(at, table.features.columns(np.array(at), np.nan if gap.is_absent else 0.0)) for at, gap in gaps]
