"""How much a feature varies among the candidates of a sentence."""

import numpy as np

from hftune.core.arrays import Floats, Ids, Ints
from hftune.core.kernel import kernel
from hftune.spaces.sparse import SparseRows

_LARGE = 1 << 26  # values; with more, a median is that of the feature's first sentences
_SAMPLE = 500  # lists
_ROUNDING = 1e-12  # smaller relative differences are no variation


def variation(rows: SparseRows, first_row: Ints, size: int) -> tuple[Floats, Ints]:
    """Each feature's spread, or 0 if it is constant within every sentence, and the number of those where it isn't.

    Within a sentence the spread is Σd² / Σ|d| over the deviations d from the mean. That is 1.25σ for a normal feature,
    and ½ for an indicator however rarely it fires, where σ would inflate the rare ones. The result is the median over
    the sentences in which the feature varies, so that a stray -1e30 doesn't dominate it.
    """
    most = len(first_row) if len(rows.ids) < _LARGE else max(5, _LARGE // 8 // size)
    room = min(len(rows.ids), most * size)
    ids, values, sentences = np.empty(room, np.int32), np.empty(room), np.zeros(size, np.int64)
    n = _sentence_spreads(*rows, first_row, most, sentences, ids, values)
    ids, values = ids[:n], values[:n]
    ordered = values[np.lexsort((values, ids))]
    counts = np.bincount(ids, minlength=size)
    result = np.zeros(size)
    result[counts > 0] = ordered[(np.cumsum(counts) - 1 - counts // 2)[counts > 0]]
    return result, sentences


def score_spread(scores: Floats, first_row: Ints) -> float:
    rows = SparseRows(np.arange(len(scores) + 1), np.zeros(len(scores), np.int32), scores)
    return float(variation(rows, first_row, 1)[0][0])


def model_spread(scores: Floats, first_row: Ints) -> float:
    """The spread of the scores in the better half of each list, or `score_spread` if no such half varies."""
    found, bounds = [], first_row.tolist()
    for s in range(0, len(bounds) - 1, 1 + len(bounds) // _SAMPLE):
        own = np.sort(scores[bounds[s] : bounds[s + 1]])
        upper = own[(len(own) - 1) // 2 :]
        if upper[-1] - upper[0] > _ROUNDING * abs(upper[-1]):
            found.append(np.pi * (upper - upper[0]).sum() / len(own))
    return float(np.median(found)) if found else score_spread(scores, first_row)


def standardised(values: Floats, first_row: Ints) -> Floats:
    """Each column less its mean over its standard deviation within each list, or 0 where it is constant. NaN stays."""

    def mean(matrix: Floats) -> Floats:
        sums, counts = (np.add.reduceat(one, first_row[:-1]) for one in (np.nan_to_num(matrix), 1.0 - np.isnan(matrix)))
        return np.repeat(sums / np.maximum(1, counts), np.diff(first_row), axis=0)

    centre = mean(values)
    deviation = np.sqrt(mean((values - centre) ** 2))
    return np.asarray((values - centre) / np.where(deviation > _ROUNDING * abs(centre), deviation, np.inf))


@kernel
def _sentence_spreads(
    first: Ints, ids: Ids, values: Floats, first_row: Ints, most: int, sentences: Ints, out_ids: Ids, out: Floats
) -> int:
    size = len(sentences)
    listed, mean, absolute, squared = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    n = 0
    for s in range(len(first_row) - 1):
        candidates = first_row[s + 1] - first_row[s]
        entries = range(np.uint64(first[first_row[s]]), np.uint64(first[first_row[s + 1]]))
        for k in entries:
            j = np.uint32(ids[k])
            listed[j] += 1
            mean[j] += values[k] / candidates
        for k in entries:
            j = np.uint32(ids[k])
            d = values[k] - mean[j]
            absolute[j] += abs(d)
            squared[j] += d * d
        for k in entries:
            j = np.uint32(ids[k])
            if listed[j] > 0:
                zeros = candidates - listed[j]
                absolute[j] += zeros * abs(mean[j])
                squared[j] += zeros * mean[j] * mean[j]
                if squared[j] > _ROUNDING * abs(mean[j]) * absolute[j]:
                    sentences[j] += 1
                    if sentences[j] <= most:
                        out_ids[n], out[n] = j, squared[j] / absolute[j]
                        n += 1
                listed[j] = mean[j] = absolute[j] = squared[j] = 0.0
    return n
