"""The upper envelope of the lines a + γ·s (Och 2003)."""

import numpy as np

from hftune.arrays import Floats, Ints
from hftune.kernel import kernel


@kernel
def _contenders(a: Floats, s: Floats) -> Ints:
    """Most lines can't win, and are dropped before sorting.

    As points (s, a), the winners are the upper convex hull. It lies on or above the two chords from the highest point
    to the leftmost and the rightmost.
    """
    left = top = right = 0
    for i in range(1, len(a)):
        if a[i] > a[top]:
            top = i
        if s[i] <= s[left] and (s[i] < s[left] or a[i] > a[left]):
            left = i
        if s[i] >= s[right] and (s[i] > s[right] or a[i] > a[right]):
            right = i
    a_top, s_top = a[top], s[top]
    left_fall, left_run = a_top - a[left], s_top - s[left]
    right_fall, right_run = a_top - a[right], s[right] - s_top
    kept, n = np.empty(len(a), np.int64), 0
    for i in range(len(a)):
        fall, run = a_top - a[i], s[i] - s_top
        above_left = (run < 0) & (fall * left_run <= left_fall * -run)
        above_right = (run > 0) & (fall * right_run <= right_fall * run)
        kept[n] = i
        n += above_left | above_right | (fall == 0)
    return kept[:n]


@kernel
def upper_envelope(a: Floats, s: Floats, quality: Floats, winners: Ints, starts: Floats) -> int:
    """Write the winning lines from left to right, and the γ at which each takes over. Returns their number.

    Of identical lines, the one with the lowest quality wins.
    """
    lines = _contenders(a, s)
    slopes = np.empty(len(lines))
    for k in range(len(lines)):
        slopes[k] = s[lines[k]]
    n = 0
    for k in np.argsort(slopes):
        line = lines[k]
        if n > 0 and s[line] == s[winners[n - 1]]:
            top = winners[n - 1]
            if a[line] < a[top] or (a[line] == a[top] and quality[line] >= quality[top]):
                continue
            n -= 1
        gamma = -np.inf
        while n > 0:
            top = winners[n - 1]
            gamma = (a[top] - a[line]) / (s[line] - s[top])
            if gamma > starts[n - 1]:
                break
            n -= 1
            gamma = -np.inf
        winners[n], starts[n] = line, gamma
        n += 1
    return n
