"""The passes over all the sentences of a layout."""

import numpy as np

from hftune.core.arrays import Floats, Ints, extended
from hftune.core.intrinsics import add_in_any_order, borrowed, larger, prefetch
from hftune.core.kernel import kernel
from hftune.spaces.envelope import upper_envelope
from hftune.spaces.lists.layout import Layout, add_scores, argmax, by_distinct_row, sparse_offsets
from hftune.spaces.sparse import add_rows

_AHEAD = 512  # feature values; asking for more at once would stall the processor


@kernel
def rank(pool: Layout, w: Floats, scores: Floats) -> Ints:
    """Add each candidate's model score to `scores`, and return each sentence's best row."""
    pool, w, scores = borrowed((pool, w, scores))
    rows = np.empty(len(pool.sentences), np.int64)
    for k, s in enumerate(pool.sentences):
        start, end = pool.first_row[s], pool.first_row[s + 1]
        own = scores[start:end]
        add_scores(pool, s, w, own)
        rows[k] = start + argmax(own, own, 0.0, pool.quality[start:end])
    return rows


@kernel
def envelopes(pool: Layout, scores: Floats, u: Floats) -> tuple[Ints, Floats]:
    """Every sentence's winners, as rows of `pool.stats`, and the γ at which each starts to win."""
    pool, scores, u = borrowed((pool, scores, u))
    winners, starts, room, n = np.empty(0, np.int64), np.empty(0), np.empty(0), 0
    for s in pool.sentences:
        start, end = pool.first_row[s], pool.first_row[s + 1]
        size = end - start
        if n + 2 * size > len(winners):
            more = max(len(winners), 8 * len(pool.sentences)) + 2 * size
            winners, starts = extended(winners, np.empty(more, np.int64)), extended(starts, np.empty(more))
        if 2 * size > len(room):
            room = np.empty(2 * size)
        slopes = room[:size]
        for i in range(size):
            slopes[i] = 0
        add_scores(pool, s, u, slopes)
        _prefetch_next(pool, s, u)
        count = upper_envelope(scores[start:end], slopes, pool.quality[start:end], winners[n:], starts[n:], room[size:])
        for k in range(n, n + count):
            winners[k] = pool.first_stats[s] + pool.stats_row[start + winners[k]]
        n += count
    return winners[:n], starts[:n]


@kernel
def _prefetch_next(pool: Layout, s: int, u: Floats) -> None:
    """Have the processor load what the next list's envelope needs, while it works on this one's."""
    start, end = pool.first_row[s + 1], pool.first_row[min(s + 2, len(pool.first_row) - 1)]
    for row in range(start, end, 16):
        prefetch(pool.stats_row, row)
    for j in range(len(pool.dense_ids)):
        if u[pool.dense_ids[j]] != 0:
            for i in range(0, min(_AHEAD, end - start), 8):
                prefetch(pool.dense, start * len(pool.dense_ids) + j * (end - start) + i)
            break


@kernel
def log_odds(pool: Layout, w: Floats) -> Floats:
    """Each candidate's model score less the highest in its list, or 0 outside `pool.sentences`."""
    pool, w = borrowed((pool, w))
    scores = np.zeros(len(pool.quality))
    for s in pool.sentences:
        own = scores[pool.first_row[s] : pool.first_row[s + 1]]
        add_scores(pool, s, w, own)
        highest = -np.inf
        for i in range(len(own)):
            highest = larger(highest, own[i])
        for i in range(len(own)):
            own[i] -= highest
    return scores


@kernel
def expected_stats(pool: Layout, p: Floats) -> Floats:
    """Each sentence's E[b] under P ∝ p. It leaves P in `p`."""
    pool, p = borrowed((pool, p))
    expected = np.zeros((len(pool.sentences), pool.stats.shape[1]))
    for k, s in enumerate(pool.sentences):
        start, end, first = pool.first_row[s], pool.first_row[s + 1], pool.first_stats[s]
        own, z = p[start:end], 0.0
        mass = by_distinct_row(own, pool.stats_row[start:end], pool.first_stats[s + 1] - first)
        for c in range(len(mass)):
            z += mass[c]
        for c in range(len(mass)):
            for j in range(pool.stats.shape[1]):
                expected[k, j] += mass[c] / z * pool.stats[first + c, j]
        for i in range(len(own)):
            own[i] /= z
    return expected


@kernel
def covariances(pool: Layout, p: Floats, expected: Floats, slopes: Floats, total: Floats) -> None:
    """Add each sentence's Cov(slope·b, h) to `total`."""
    pool, p = borrowed((pool, p))
    width = len(pool.dense_ids)
    for k, s in enumerate(pool.sentences):
        start, n, first = pool.first_row[s], pool.first_row[s + 1] - pool.first_row[s], pool.first_stats[s]
        gains, c = np.zeros(pool.first_stats[s + 1] - first), np.empty(n)
        for d in range(len(gains)):
            for j in range(pool.stats.shape[1]):
                gains[d] += slopes[k, j] * (pool.stats[first + d, j] - expected[k, j])
        for i in range(n):
            row = np.uint64(start + i)
            c[i] = gains[np.uint32(pool.stats_row[row])] * p[row]
        offsets = sparse_offsets(pool, s)
        if offsets[-1] > offsets[0]:
            factors = by_distinct_row(c, pool.sparse_row[start:], len(offsets) - 1)
            add_rows(offsets, pool.sparse.ids, pool.sparse.values, factors, total)
        for j in range(width):
            total[pool.dense_ids[j]] += dot(c, pool.dense[start * width + j * n : start * width + (j + 1) * n])


@kernel
def dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        total = add_in_any_order(total, x[i] * y[i])
    return total
