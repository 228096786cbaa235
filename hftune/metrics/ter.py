"""TER's edits (Snover et al. 2006), equal to sacrebleu's, whose limits and tie-breaking this follows.

The shift that most lowers the edit distance is made, until none lowers it. A shift rearranges one span of the text, so
it is scored from the rows of that span alone, between the distances of the prefixes and those of the suffixes.
"""

import math
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Ids, Ints
from hftune.core.kernel import kernel
from hftune.metrics.tokens import Tokens

_BEAM = 25  # columns on each side of the diagonal
_LONGEST_SHIFT = 10  # words
_FARTHEST_SHIFT = 50  # between the words' positions in the text and in the reference
_MOST_SHIFTS = 1000  # that are considered, over all rounds; the round that reaches it makes none
_OUTSIDE = 1 << 29  # the cost of a cell outside the beam


class _Table(NamedTuple):
    """The edit distances of a text's first i words from a reference's first j, for `low[i] <= j < high[i]`."""

    reference: Ids  # word j, counted from 1
    low: Ints
    high: Ints
    cost: Ids  # at [i, j - low[i] + 1], with a margin of `_OUTSIDE` as wide as the next row reads


class _Alignment(NamedTuple):
    position: Ints  # the number of the text's words that go with the reference's first j
    text_errors: Ints  # the number of unmatched words from each position on
    reference_errors: Ints


@kernel
def count_edits(texts: Tokens, sentence: Ints, references: Tokens) -> Ints:
    """Each text's shifts, insertions, deletions and substitutions, given one reference for each sentence."""
    edits, shifts = np.empty(len(sentence), np.int64), np.empty((_MOST_SHIFTS, 3), np.int64)
    for c in range(len(sentence)):
        words = texts.ids[texts.first[c] : texts.first[c + 1]]
        reference = references.ids[references.first[sentence[c]] : references.first[sentence[c] + 1]]
        edits[c] = _edits(words, reference, shifts) if len(words) and len(reference) else len(words) + len(reference)
    return edits


@kernel
def _edits(text: Ids, reference: Ids, shifts: Ints) -> int:
    n, m = len(text), len(reference)
    words, other = np.empty(n, np.int32), np.empty(n, np.int32)
    for i in range(n):
        words[i] = text[i]
    prefixes, suffixes, trial = _new_tables(n, reference)
    made, left, changed_from, changed_to = 0, _MOST_SHIFTS, 0, n
    while True:
        _fill(prefixes, words, changed_from, n)
        distance = _cost(prefixes, n, m)
        count = _list_shifts(words, reference, _align(prefixes, words), shifts[:left])
        if count == 0 or count == left:
            return int(made + distance)
        for i in range(n):
            other[i] = words[n - 1 - i]
        _fill(suffixes, other, n - changed_to, n)

        best = distance, 0, 0, 0  # the lowest distance; then the longest shift, the first, and the first target
        for k in range(count):
            start, length, target = shifts[k, 0], shifts[k, 1], shifts[k, 2]
            a, b = _shift(words, start, length, target, other)
            for j in range(trial.cost.shape[1]):
                trial.cost[a, j] = prefixes.cost[a, j]
            _fill(trial, other, a, b)
            rank = _joined_cost(trial, suffixes, b), -length, start, target
            if rank < best:
                best = rank
        if best[0] == distance:
            return int(made + distance)
        changed_from, changed_to = _shift(words, best[2], -best[1], best[3], other)
        for i in range(changed_from, changed_to):
            words[i] = other[i]
        made, left = made + 1, left - count


@kernel
def _new_tables(n: int, reference: Ids) -> tuple[_Table, _Table, _Table]:
    """Tables with only their first rows filled. The second has both texts, and the beam, back to front."""
    m = len(reference)
    slope = m / n
    beam = _BEAM if slope <= 2 * _BEAM else math.ceil(slope / 2 + _BEAM)  # so that each row meets the next
    low, high, words = np.empty((2, n + 1), np.int64), np.empty((2, n + 1), np.int64), np.empty((2, m + 1), np.int32)
    for i in range(n + 1):
        low[0, i] = max(0, int(i * slope) - beam)
        high[0, i] = min(m + 1, int(max(i, 1) * slope) + beam)  # row 0 has all that row 1 reads
        low[1, n - i], high[1, n - i] = m + 1 - high[0, i], m + 1 - low[0, i]
    words[0, 0] = words[1, 0] = -1
    for j in range(m):
        words[0, j + 1] = words[1, m - j] = reference[j]
    cost = np.full((3, n + 1, min(m, 2 * beam + int(slope) + 1) + 2), _OUTSIDE, np.int32)
    for side in range(2):
        for j in range(high[side, 0]):
            cost[side, 0, j + 1] = j
    return (
        _Table(words[0], low[0], high[0], cost[0]),
        _Table(words[1], low[1], high[1], cost[1]),
        _Table(words[0], low[0], high[0], cost[2]),
    )


@kernel
def _cost(table: _Table, i: int, j: int) -> int:
    return int(np.int64(table.cost[i, j - table.low[i] + 1]))


@kernel
def _fill(table: _Table, words: Ids, start: int, end: int) -> None:
    """Compute the rows for `words[start:end]`, from row `start`."""
    reference, low, high, cost = table
    for i in range(start, end):
        word, step, last = words[i], low[i + 1] - low[i], _OUTSIDE
        for k in range(high[i + 1] - low[i + 1]):  # unsigned indices spare numba's test for negative ones
            diagonal = cost[i, np.uint64(k + step)] + (word != reference[np.uint64(low[i + 1] + k)])
            last = min(min(diagonal, cost[i, np.uint64(k + step + 1)] + 1), last + 1)
            cost[i + 1, np.uint64(k + 1)] = last


@kernel
def _joined_cost(prefixes: _Table, suffixes: _Table, i: int) -> int:
    """The edit distance of the whole text, from the rows for its first i words and for the rest."""
    n, m, best = len(prefixes.low) - 1, len(prefixes.reference) - 1, _OUTSIDE
    for j in range(prefixes.low[i], prefixes.high[i]):
        best = min(best, _cost(prefixes, i, j) + _cost(suffixes, n - i, m - j))
    return best


@kernel
def _align(table: _Table, words: Ids) -> _Alignment:
    """Trace a cheapest path back. Ties go to pairing two words, and then to skipping one of the text's."""
    i, j = len(words), len(table.reference) - 1
    position, ours, theirs = np.empty(j + 1, np.int64), np.empty(i + 1, np.int64), np.empty(j + 1, np.int64)
    position[0] = ours[i] = theirs[j] = 0
    while i > 0 or j > 0:
        error, in_text, in_reference = 1, False, True
        if i > 0:
            differ = int(words[i - 1] != table.reference[j])
            if _cost(table, i, j) == _cost(table, i - 1, j - 1) + differ:
                error, in_text = differ, True
            elif _cost(table, i, j) == _cost(table, i - 1, j) + 1:
                in_text, in_reference = True, False
        if in_reference:
            position[j], theirs[j - 1] = i, theirs[j] + error
            j -= 1
        if in_text:
            ours[i - 1] = ours[i] + error
            i -= 1
    return _Alignment(position, ours, theirs)


@kernel
def _list_shifts(words: Ids, reference: Ids, alignment: _Alignment, shifts: Ints) -> int:
    """Write rows of (start, length, target) until `shifts` is full, and return their number.

    A phrase of the text may move to where the reference has it, if it has an error in both places.
    """
    position, ours, theirs = alignment
    count = 0
    for i in range(len(words)):
        for j in range(max(0, i - _FARTHEST_SHIFT), min(len(reference), i + _FARTHEST_SHIFT + 1)):
            if words[i] != reference[j]:
                continue
            for length in range(1, min(_LONGEST_SHIFT, len(words) - i, len(reference) - j) + 1):
                if words[i + length - 1] != reference[j + length - 1]:
                    break
                if ours[i] == ours[i + length] or theirs[j] == theirs[j + length] or i < position[j + 1] <= i + length:
                    continue
                for k in range(j, j + length + 1):
                    if k == j or position[k] != position[k - 1]:
                        shifts[count, 0], shifts[count, 1], shifts[count, 2] = i, length, position[k]
                        count += 1
                        if count == len(shifts):
                            return count
    return count


@kernel
def _shift(words: Ids, start: int, length: int, target: int, out: Ids) -> tuple[int, int]:
    """Move a phrase to before `words[target]`. Returns the span that changes, and writes only that to `out`."""
    if target < start:
        a, middle, b = target, start, start + length
    elif target > start + length:
        a, middle, b = start, start + length, target
    else:  # a target within the phrase is where it starts afterwards
        a, middle, b = start, start + length, min(len(words), target + length)
    for i in range(a, b):
        out[i + b - middle if i < middle else i + a - middle] = words[i]
    return a, b
