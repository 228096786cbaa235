"""Lists laid out for searching."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hftune.core.arrays import Bools, Floats, Ids, Ints
from hftune.core.intrinsics import larger
from hftune.core.kernel import kernel
from hftune.core.strings import mix
from hftune.spaces.sparse import SparseRows, add_products

LARGE = 1 << 26  # feature values; a larger pool is searched as CSR, without a second copy of them


class Layout(NamedTuple):
    """Model scores from a layout may differ from w·h by a constant for each sentence."""

    sentences: Ints  # those that the passes visit
    first_row: Ints  # (all sentences + 1,)
    dense_ids: Ints
    # A (dense features, candidates) block for each sentence, one after another, so that scoring is vectorised.
    dense: Floats
    # Each list's distinct rows of the remaining features, with ids in no order. The rows are sorted by length, so that
    # the processor predicts where they end. A feature that is 1 in most of a list has 1 subtracted, for fewer entries.
    first_sparse: Ints  # (all sentences + 1,)
    sparse: SparseRows
    sparse_row: Ids  # (candidates,) counted from the list's first
    quality: Floats  # (candidates,) a sentence-level score, of which the lowest wins a tie
    # Many candidates share their statistics, so each list keeps its distinct rows, and measures a gain once for each.
    first_stats: Ints  # (all sentences + 1,)
    stats: Floats
    stats_row: Ids  # (candidates,) counted from the list's first


def lay_out(
    features: SparseRows, first_row: Ints, is_dense: Bools, n_sparse: int, quality: Floats, stats: Floats
) -> Layout:
    """`n_sparse` counts the entries of the features that aren't dense."""
    sentences = np.arange(len(first_row) - 1)
    sentence = np.repeat(sentences, np.diff(first_row))
    if len(features.ids) < LARGE:
        dense_ids, column = np.flatnonzero(is_dense), np.where(is_dense, np.cumsum(is_dense) - 1, -1)
        dense = np.zeros(len(quality) * len(dense_ids))
        sparse = SparseRows(np.empty_like(features.first), np.empty(n_sparse, np.int32), np.empty(n_sparse))
        _split(features, first_row, column, len(dense_ids), dense, sparse)
        order = np.argsort(sentence << 32 | np.diff(sparse.first), kind="stable")
        first_sparse, rows, numbers = _distinct(sparse.hashes()[order, None], first_row)
        sparse, sparse_row = sparse.take(order[rows]).trimmed(), np.empty_like(numbers)
        sparse_row[order] = numbers
    else:
        dense_ids, dense, first_sparse, sparse = np.empty(0, np.int64), np.empty(0), first_row, features
        sparse_row = (np.arange(len(sentence)) - first_row[sentence]).astype(np.int32)
    first_stats, rows, stats_row = _distinct(np.ascontiguousarray(stats).view(np.uint64), first_row)
    by_stats = first_stats, stats[rows], stats_row
    return Layout(sentences, first_row, dense_ids, dense, first_sparse, sparse, sparse_row, quality, *by_stats)


@kernel
def _split(rows: SparseRows, first_row: Ints, column: Ints, width: int, dense: Floats, rest: SparseRows) -> None:
    """Write the features that have a column to the blocks, and the others to `rest`."""
    first, ids, values = rows
    ones, usual, seen_in = np.zeros(len(column), np.int64), np.empty(len(column), np.int32), np.full(len(column), -1)
    rest.first[0] = n = 0
    for s in range(len(first_row) - 1):
        start, size, n_usual = first_row[s], first_row[s + 1] - first_row[s], 0
        entries = range(np.uint64(first[start]), np.uint64(first[start + size]))
        for k in entries:
            j = np.uint32(ids[k])
            if column[j] < 0 and values[k] == 1:
                ones[j] += 1
                if ones[j] == size // 2 + 1:
                    usual[n_usual], n_usual = j, n_usual + 1
        for row in range(start, start + size):
            for k in range(np.uint64(first[row]), np.uint64(first[row + 1])):
                j = np.uint32(ids[k])
                if column[j] >= 0:
                    dense[start * width + column[j] * size + row - start] = values[k]
                    continue
                value, seen_in[j] = values[k] - (ones[j] > size // 2), row
                if value != 0:
                    rest.ids[n], rest.values[n], n = j, value, n + 1
            for i in range(n_usual):
                if seen_in[usual[i]] != row:
                    rest.ids[n], rest.values[n], n = usual[i], -1.0, n + 1
            rest.first[row + 1] = n
        for k in entries:
            ones[np.uint32(ids[k])] = 0


@kernel
def _distinct(bits: NDArray[np.uint64], first_row: Ints) -> tuple[Ints, Ints, Ids]:
    """Each list's offset into the distinct rows, where those first occur, and each row's number among its list's."""
    first_distinct, distinct = np.zeros(len(first_row), np.int64), np.empty(len(bits), np.int64)
    number, n = np.empty(len(bits), np.int32), 0
    for s in range(len(first_row) - 1):
        size = 2
        while size < 2 * (first_row[s + 1] - first_row[s]):
            size *= 2
        slots = np.full(size, -1)
        for row in range(first_row[s], first_row[s + 1]):
            h = np.uint64(0)
            for j in range(bits.shape[1]):
                h = (h >> np.uint64(7) | h << np.uint64(57)) + bits[row, j]
            slot = np.int64(mix(h)) & size - 1
            while slots[slot] >= 0:
                differs = False
                for j in range(bits.shape[1]):
                    differs |= bits[slots[slot], j] != bits[row, j]
                if not differs:
                    break
                slot = slot + 1 & size - 1
            if slots[slot] < 0:
                slots[slot], number[row], distinct[n], n = row, n - first_distinct[s], row, n + 1
            number[row] = number[slots[slot]]
        first_distinct[s + 1] = n
    return first_distinct, distinct[:n], number


@kernel
def add_scores(pool: Layout, s: int, w: Floats, scores: Floats) -> None:
    """Add the model scores of sentence s."""
    start, first = pool.first_row[s], sparse_offsets(pool, s)
    for j in range(len(pool.dense_ids)):
        weight = w[pool.dense_ids[j]]
        if weight != 0:  # an axis of MERT has a single weight
            at = np.uint64(start * len(pool.dense_ids) + j * len(scores))
            for i in range(np.uint64(len(scores))):
                scores[i] += weight * pool.dense[at + i]
    if first[-1] > first[0]:
        distinct, sparse_row = np.zeros(len(first) - 1), pool.sparse_row[start:]
        add_products(first, pool.sparse.ids, pool.sparse.values, w, distinct)
        for i in range(len(scores)):
            scores[i] += distinct[np.uint32(sparse_row[i])]


@kernel
def sparse_offsets(pool: Layout, s: int) -> Ints:
    """The part of `pool.sparse.first` that is for sentence s."""
    return pool.sparse.first[pool.first_sparse[s] : pool.first_sparse[s + 1] + 1]


@kernel
def by_distinct_row(values: Floats, numbers: Ids, count: int) -> Floats:
    """For each of a list's `count` distinct rows, the sum of the values of the candidates that have its number."""
    sums = np.zeros(count)
    for i in range(len(values)):
        sums[np.uint32(numbers[i])] += values[i]
    return sums


@kernel
def argmax(scores: Floats, gains: Floats, mu: float, quality: Floats) -> int:
    """The position of the highest score − μ·gain. A tie goes to the lowest quality, and then to the first."""
    best, highest = -1, -np.inf
    for i in range(len(scores)):  # a pass of its own, so that it is vectorised
        highest = larger(highest, scores[i] - mu * gains[i])
    for i in range(len(scores)):
        if scores[i] - mu * gains[i] == highest and (best < 0 or quality[i] < quality[best]):
            best = i
    return max(best, 0)  # scores that have overflowed may all differ from the highest
