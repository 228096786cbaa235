"""Choosing the pairs to learn from (Hopkins and May 2011)."""

import numpy as np

from hftune.core.arrays import Floats, Hashes, Ints, offsets
from hftune.core.kernel import kernel
from hftune.core.strings import mix
from hftune.spaces.space import Listed

_HALF = np.uint64(32)  # bits


def widest_pairs(
    lists: Listed, samples: int, pairs: int, least: float, unit: Floats, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """The better and the worse rows of each sentence's `pairs` distinct pairs that differ most in gain.

    They are among `samples` random ones, or among all if those are no more, and differ by at least `least`.
    """
    # Sorting each list by the gain plus a random mix of the features makes its own order irrelevant.
    order = np.argsort(lists.quality + lists.table.features.dot(rng.normal(size=len(unit)) * unit))
    rows = order[np.sort(lists.table.sentence[order] * len(order) + np.arange(len(order))) % len(order)]
    sentences = np.sort(lists.sentences)
    starts, sizes = lists.first_row[sentences], np.diff(lists.first_row)[sentences]
    first = offsets(np.minimum(sizes * (sizes - 1) // 2, min(samples, pairs)))
    seeds = rng.integers(2**64, size=len(sizes), dtype=np.uint64)
    chosen = _choose(lists.quality[rows], starts, sizes, samples, seeds, first, max(least, np.nextafter(0, 1)))
    better, worse = rows[chosen[:, chosen[0] >= 0]]
    return better, worse


@kernel
def _choose(gains: Floats, starts: Ints, sizes: Ints, samples: int, seeds: Hashes, first: Ints, least: float) -> Ints:
    """A column (better, worse) for each pair, or -1. Those of a list are a heap, with the least difference on top."""
    chosen, differences, ties = np.full((2, first[-1]), -1), np.zeros(first[-1]), np.zeros(first[-1], np.uint64)
    seen = np.zeros(2 * samples + 1, np.int64)  # pairs, by open addressing; those of earlier lists count as free
    for s in range(len(sizes)):
        start, n, top = starts[s], sizes[s], first[s]
        count = n * (n - 1) // 2
        heap = differences[top : first[s + 1]], ties[top : first[s + 1]], chosen[:, top : first[s + 1]]
        for t in range(min(count, samples)):
            random = mix(seeds[s] + np.uint64(t))
            if count <= samples:
                p, q = t % n, (t + 1 + t // n) % n
            else:
                p = np.int64((random >> _HALF) * np.uint64(n) >> _HALF)
                q = np.int64((random << _HALF >> _HALF) * np.uint64(n) >> _HALF)
            difference = abs(gains[np.uint64(start + p)] - gains[np.uint64(start + q)])
            if difference < max(least, differences[top]):
                continue
            better, worse = (start + p, start + q) if gains[start + p] > gains[start + q] else (start + q, start + p)
            tie = mix(seeds[s] ^ np.uint64((better - start) * n + worse - start))
            if (difference, tie) > (differences[top], ties[top]) and (
                count <= samples or _is_new(seen, better << 32 | worse, tie, start)
            ):
                _replace_top(*heap, difference, tie, better, worse)
    return chosen


@kernel
def _is_new(seen: Ints, pair: int, hashed: np.uint64, start: int) -> bool:
    slot = np.int64(hashed % np.uint64(len(seen)))
    while seen[slot] != pair and seen[slot] > start << 32:
        slot = (slot + 1) % len(seen)
    is_new, seen[slot] = seen[slot] != pair, pair
    return bool(is_new)


@kernel
def _replace_top(
    differences: Floats, ties: Hashes, chosen: Ints, difference: float, tie: np.uint64, better: int, worse: int
) -> None:
    at, child = 0, 1
    while child < len(ties):
        if child + 1 < len(ties) and (differences[child + 1], ties[child + 1]) < (differences[child], ties[child]):
            child += 1
        if (difference, tie) < (differences[child], ties[child]):
            break
        differences[at], ties[at] = differences[child], ties[child]
        chosen[0, at], chosen[1, at] = chosen[0, child], chosen[1, child]
        at, child = child, 2 * child + 1
    differences[at], ties[at], chosen[0, at], chosen[1, at] = difference, tie, better, worse
