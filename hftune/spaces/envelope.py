"""The upper envelope of the lines a + γ·s (Och 2003)."""

from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Floats, Ints
from hftune.core.intrinsics import larger, prefetch
from hftune.core.kernel import kernel
from hftune.spaces.sparse import sort_by_id

_AHEAD = 24  # winners, whose statistics are loaded before they are needed
_MANY = 200  # possible winners, as long derivations have
_LOWEST = np.finfo(np.float64).min  # with −∞, the compiler would make a branch that it can't vectorise


class Envelope(NamedTuple):
    """The summed statistics of the 1-best outputs along a line w + γu."""

    breakpoints: Floats  # (n,) ascending values of γ
    totals: Floats  # (n + 1, width) for the intervals from −∞ to +∞


@kernel
def _possible_winners(a: Floats, s: Floats, lines: Ints) -> int:
    """Write the lines that may win somewhere, which are few, and return their number.

    As points (s, a), the winners are the upper convex hull. It lies on or above the two chords from the highest point
    to the leftmost and the rightmost.
    """
    a_top = minus_left = s_right = -np.inf
    for i in range(len(a)):
        a_top, minus_left, s_right = larger(a_top, a[i]), larger(minus_left, -s[i]), larger(s_right, s[i])
    s_top = a_left = a_right = -np.inf
    for i in range(len(a)):
        height, slope = a[i], s[i]
        s_top = larger(s_top, slope if height == a_top else _LOWEST)
        a_left = larger(a_left, height if slope == -minus_left else _LOWEST)
        a_right = larger(a_right, height if slope == s_right else _LOWEST)
    for i in range(len(a)):
        fall, run = a_top - a[i], s[i] - s_top
        above_left = (run < 0) & (fall * (-minus_left - s_top) >= (a_top - a_left) * run)
        above_right = (run > 0) & (fall * (s_right - s_top) <= (a_top - a_right) * run)
        lines[i] = above_left | above_right | (fall == 0)
    n = 0
    for i in range(len(a)):
        is_possible, lines[np.uint64(n)] = lines[i], i  # no branch, as it would be unpredictable
        n += is_possible
    return n


@kernel
def upper_envelope(a: Floats, s: Floats, quality: Floats, winners: Ints, starts: Floats, room: Floats) -> int:
    """Write the winning lines from left to right, and the γ at which each takes over. Returns their number.

    The flattest line wins at −∞, and each winner gives way to the first steeper line that crosses it. With some six
    winners a sentence, that is quicker than sorting. Of identical lines, the one with the lowest quality wins.

    It works in `room` and in the second half of `winners`, as threads that allocate would wait for each other.
    """
    lines, minus_crossings = winners[len(a) :], room
    remaining = _possible_winners(a, s, lines)
    if remaining > _MANY:
        return _sweep(a, s, quality, lines[:remaining], winners, starts, room)
    minus_crossing = -np.inf
    for k in range(remaining):
        minus_crossings[k] = -s[np.uint64(lines[k])]  # so that the flattest comes first
        minus_crossing = larger(minus_crossing, minus_crossings[k])
    n, start = 0, -np.inf
    while minus_crossing > -np.inf:
        winner = -1
        for k in range(remaining):
            if minus_crossings[k] == minus_crossing and (winner < 0 or _beats(lines[k], winner, a, s, quality)):
                winner = lines[k]
        if winner < 0:  # the scores have overflowed
            break
        winners[n], starts[n], n = winner, start, n + 1
        steeper, a_winner, s_winner, minus_crossing = np.uint64(0), a[winner], s[winner], -np.inf
        for k in range(remaining):
            line = lines[steeper] = lines[k]  # no branch, as it would be unpredictable
            steeper += np.uint64(s[np.uint64(line)] > s_winner)
        remaining = int(np.int64(steeper))
        for k in range(remaining):
            minus_crossings[k] = (a[np.uint64(lines[k])] - a_winner) / (s[np.uint64(lines[k])] - s_winner)
            minus_crossing = larger(minus_crossing, minus_crossings[k])
        start = max(start, -minus_crossing)
    return n


@kernel
def _sweep(a: Floats, s: Floats, quality: Floats, lines: Ints, winners: Ints, starts: Floats, slopes: Floats) -> int:
    """The envelope by sorting, as a pass for each of many winners would take quadratic time.

    Each steeper line takes over where it crosses the last winner, and removes those that it crosses before they start.
    """
    n = 0
    for k in range(len(lines)):
        slopes[k] = s[lines[k]]
    sort_by_id(slopes, lines, 0, len(lines))  # type: ignore[arg-type]
    for line in lines:
        start = -np.inf
        while n:
            last = winners[n - 1]
            if s[line] > s[last]:
                start = (a[last] - a[line]) / (s[line] - s[last])
            elif not _beats(line, last, a, s, quality):
                start = np.inf
            if start > starts[n - 1]:
                break
            n, start = n - 1, -np.inf
        if start < np.inf:
            winners[n], starts[n], n = line, start, n + 1
    return n


@kernel
def _beats(line: int, other: int, a: Floats, s: Floats, quality: Floats) -> bool:
    """Of two lines that take over at one point, whether the first is steeper, or else higher, worse or earlier."""
    return bool((s[line], a[line], -quality[line], other) > (s[other], a[other], -quality[other], line))


def sum_envelopes(stats: Floats, winners: Ints, starts: Floats) -> Envelope:
    """The corpus's envelope from those of its sentences, given one after another. `winners` are rows of `stats`."""
    leftmost, changes, breakpoints = _turns(stats, winners, starts)
    order = np.argsort(breakpoints)
    return Envelope(breakpoints[order], _running_totals(leftmost, changes, order))


@kernel
def _turns(stats: Floats, winners: Ints, starts: Floats) -> tuple[Floats, Floats, Floats]:
    """The total at γ = −∞, and each b(new) − b(old) that isn't 0, with its γ."""
    width, n = stats.shape[1], 0
    leftmost, changes, breakpoints = np.zeros(width), np.empty((len(winners), width)), np.empty(len(winners))
    for k in range(len(winners)):
        later = winners[min(k + _AHEAD, len(winners) - 1)] * width
        prefetch(stats, later)
        prefetch(stats, later + width - 1)
        new, old, changed = np.uint64(winners[k]), np.uint64(winners[k - 1]), False
        if starts[k] == -np.inf:
            for j in range(width):
                leftmost[j] += stats[new, j]
            continue
        for j in range(width):
            changes[np.uint64(n), j] = stats[new, j] - stats[old, j]
            changed |= stats[new, j] != stats[old, j]
        breakpoints[np.uint64(n)] = starts[k]
        n += changed
    return leftmost, changes, breakpoints[:n]


@kernel
def _running_totals(leftmost: Floats, changes: Floats, order: Ints) -> Floats:
    totals = np.empty((len(order) + 1, len(leftmost)))
    for j in range(len(leftmost)):
        totals[0, j] = leftmost[j]
    for n in range(len(order)):
        for j in range(len(leftmost)):
            totals[n + 1, j] = totals[n, j] + changes[np.uint64(order[n]), j]
    return totals
