"""Sparse feature vectors. Every operation costs the features touched, never the size of the model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hftune.core.arrays import Bools, Floats, Hashes, Ids, Ints, extended, gather, offsets
from hftune.core.intrinsics import borrowed
from hftune.core.kernel import kernel, kernel_class
from hftune.core.strings import mix


@kernel_class
class SparseVector(NamedTuple):
    ids: Ids  # ascending
    values: Floats

    def minus(self, other: "SparseVector") -> "SparseVector":
        return self.plus(other, -1.0)

    def plus(self, other: "SparseVector", factor: float) -> "SparseVector":
        """self + factor · other"""
        ids, values = np.empty(len(self.ids) + len(other.ids), np.int32), np.empty(len(self.ids) + len(other.ids))
        n = _merge(self.ids, self.values, other.ids, other.values, factor, ids, values)
        return SparseVector(ids[:n], values[:n])

    def dot(self, w: Floats) -> float:
        return _dot(self.ids, self.values, w)

    def inner(self, other: "SparseVector", gamma: Floats) -> float:
        """selfᵀ Γ other, for a diagonal Γ."""
        return _inner(self.ids, self.values, other.ids, other.values, gamma)


@kernel_class
class SparseRows(NamedTuple):
    """A CSR matrix, with ascending ids in each row."""

    first: Ints
    ids: Ids
    values: Floats

    @staticmethod
    def concatenate(parts: Sequence["SparseRows"]) -> "SparseRows":
        first, ids, values = zip(*parts, strict=True)
        return SparseRows(
            offsets(np.concatenate(list(map(np.diff, first)))), np.concatenate(ids), np.concatenate(values)
        )

    def row(self, i: int) -> SparseVector:
        start, end = self.first[i], self.first[i + 1]
        return SparseVector(self.ids[start:end], self.values[start:end])

    def slice(self, start: int, end: int) -> "SparseRows":
        low, high = self.first[start], self.first[end]
        return SparseRows(_from_zero(self.first[start : end + 1]), self.ids[low:high], self.values[low:high])

    def appended(self, row: SparseVector) -> "SparseRows":
        first = extended(self.first, np.full(1, self.first[-1] + len(row.ids)))
        return SparseRows(first, extended(self.ids, row.ids), extended(self.values, row.values))

    def differences(self, rows: Ints, others: Ints) -> "SparseRows":
        """Each of the rows minus the other in its place."""
        lengths = np.diff(self.first)
        most = lengths[rows].sum() + lengths[others].sum()
        out = SparseRows(np.zeros(len(rows) + 1, np.int64), np.empty(most, np.int32), np.empty(most))
        _differences(self, rows, others, out)
        return out.trimmed()

    def renumbered(self, positions: Ids) -> "SparseRows":
        """The rows with feature j at `positions[j]`."""
        rows = SparseRows(self.first, positions[self.ids], self.values.copy())
        _sort_rows(rows)
        return rows

    def take(self, rows: Ints) -> "SparseRows":
        starts, ends = self.first[rows], self.first[rows + 1]
        if len(rows) == len(self.first) - 1 and (np.diff(rows) == 1).all():
            return self
        return SparseRows(*gather(self.ids, starts, ends), gather(self.values, starts, ends)[1])

    def select(self, wanted: Bools) -> "SparseRows":
        """Only the entries of the wanted features."""
        out = SparseRows(np.zeros_like(self.first), np.empty_like(self.ids), np.empty_like(self.values))
        _select(self, wanted, out)
        return out.trimmed()

    def trimmed(self) -> "SparseRows":
        """The rows, after giving back the spare room at the end of their arrays, of which there must be no views."""
        for array in self.ids, self.values:
            array.resize(self.first[-1], refcheck=False)
        return self

    def entries(self, kept: Bools) -> "SparseRows":
        """Only the entries that are marked."""
        return self if kept.all() else SparseRows(offsets(kept)[self.first], self.ids[kept], self.values[kept])

    def columns(self, wanted: Ints, missing: float = 0.0) -> Floats:
        """A dense matrix of these features, in this order."""
        column = np.full(wanted.max(initial=-1) + 1, -1)
        column[wanted] = np.arange(len(wanted))
        matrix = np.full((len(self.first) - 1, len(wanted)), float(missing))
        _fill_columns(self.first, self.ids, self.values, column, matrix)
        return matrix

    def with_columns(self, start: int, matrix: Floats) -> "SparseRows":
        """The rows with the columns of `matrix` added as the features from `start` on, which no row has yet."""
        count, width = matrix.shape
        size = len(self.ids) + matrix.size
        out = SparseRows(self.first + width * np.arange(count + 1), np.empty(size, np.int32), np.empty(size))
        _insert_columns(self, start, np.ascontiguousarray(matrix, np.float64), out)
        return out

    def dot(self, w: Floats) -> Floats:
        scores = np.zeros(len(self.first) - 1)
        add_products(self.first, self.ids, self.values, w, scores)
        return scores

    def gram(self, gamma: Floats, known: Floats) -> Floats:
        """pᵀΓq for all rows p and q, given that matrix for the first few."""
        return _gram(self.first, self.ids, self.values, gamma, known)

    def weighted_sum(self, factors: Floats, size: int) -> Floats:
        """Σ factor · row, as a dense vector."""
        add_rows(self.first, self.ids, self.values, factors, total := np.zeros(size))
        return total

    def hashes(self) -> Hashes:
        """A hash of each row, whatever the order of its ids."""
        return _hashes(self.first, self.ids, self.values.view(np.uint64))


@kernel
def add_products(first: Ints, ids: Ids, values: Floats, w: Floats, scores: Floats) -> None:
    for row in range(len(scores)):
        score = scores[row]
        # Unsigned indices spare numba's test for negative ones, in the hottest loop of sparse tuning.
        for k in range(np.uint64(first[row]), np.uint64(first[row + 1])):
            score += values[k] * w[np.uint32(ids[k])]
        scores[row] = score


@kernel
def _from_zero(first: Ints) -> Ints:
    shifted = np.empty(len(first), np.int64)
    for row in range(len(first)):
        shifted[row] = first[row] - first[0]
    return shifted


@kernel
def _fill_columns(first: Ints, ids: Ids, values: Floats, column: Ints, matrix: Floats) -> None:
    for row in range(len(matrix)):
        for k in range(first[row], first[row + 1]):
            if ids[k] < len(column) and column[ids[k]] >= 0:
                matrix[row, column[ids[k]]] = values[k]


@kernel
def _insert_columns(rows: SparseRows, start: int, matrix: Floats, out: SparseRows) -> None:
    for row in range(len(matrix)):
        k, j = rows.first[row], 0
        for n in range(out.first[row], out.first[row + 1]):
            if j < matrix.shape[1] and (k == rows.first[row + 1] or rows.ids[k] >= start):
                out.ids[n], out.values[n], j = start + j, matrix[row, j], j + 1
            else:
                out.ids[n], out.values[n], k = rows.ids[k], rows.values[k], k + 1


@kernel
def sort_by_id(ids: Ids, values: Floats, start: int, end: int) -> None:
    """Shell sort: it allocates nothing, and rows are short and mostly in order."""
    gap = 1
    while gap < (end - start) // 16:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(start + gap, end):
            j, step, lowest = np.uint64(i), np.uint64(gap), np.uint64(start + gap)
            feature, value = ids[j], values[j]
            while j >= lowest and ids[j - step] > feature:
                ids[j], values[j] = ids[j - step], values[j - step]
                j -= step
            ids[j], values[j] = feature, value
        gap //= 3


@kernel
def _sort_rows(rows: SparseRows) -> None:
    first, ids, values = borrowed(rows)
    for row in range(len(first) - 1):
        sort_by_id(ids, values, first[row], first[row + 1])


@kernel
def _differences(matrix: SparseRows, rows: Ints, others: Ints, out: SparseRows) -> None:
    matrix, out = borrowed((matrix, out))
    for i in range(len(rows)):
        a, b, n = matrix.row(rows[i]), matrix.row(others[i]), out.first[i]
        out.first[i + 1] = n + _merge(a.ids, a.values, b.ids, b.values, -1.0, out.ids[n:], out.values[n:])


@kernel
def add_rows(first: Ints, ids: Ids, values: Floats, factors: Floats, total: Floats) -> None:
    for row in range(len(factors)):
        for k in range(np.uint64(first[row]), np.uint64(first[row + 1])):
            total[np.uint32(ids[k])] += factors[row] * values[k]


@kernel
def _hashes(first: Ints, ids: Ids, bits: NDArray[np.uint64]) -> Hashes:
    hashes = np.empty(len(first) - 1, np.uint64)
    for row in range(len(hashes)):
        h = np.uint64(0)
        for k in range(np.uint64(first[row]), np.uint64(first[row + 1])):
            is_entry = bits[k] << np.uint64(1) != 0  # a zero of either sign is the same as none
            h += mix(bits[k] ^ mix(np.uint64(ids[k]))) if is_entry else np.uint64(0)
        hashes[row] = h
    return hashes


@kernel
def _select(rows: SparseRows, wanted: Bools, out: SparseRows) -> None:
    n = 0
    for row in range(len(rows.first) - 1):
        for k in range(rows.first[row], rows.first[row + 1]):
            if wanted[rows.ids[k]]:
                out.ids[n], out.values[n] = rows.ids[k], rows.values[k]
                n += 1
        out.first[row + 1] = n


@kernel
def _dot(ids: Ids, values: Floats, w: Floats) -> float:
    total = 0.0
    for k in range(len(ids)):
        total += values[k] * w[ids[k]]
    return total


@kernel
def _inner(a_ids: Ids, a: Floats, b_ids: Ids, b: Floats, gamma: Floats) -> float:
    total, j = 0.0, 0
    for i in range(len(a)):
        while j < len(b) and b_ids[j] < a_ids[i]:
            j += 1
        if j < len(b) and b_ids[j] == a_ids[i]:
            total += a[i] * b[j] * gamma[a_ids[i]]
    return total


@kernel
def _gram(first: Ints, ids: Ids, values: Floats, gamma: Floats, known: Floats) -> Floats:
    gram = np.empty((len(first) - 1, len(first) - 1))
    for p in range(len(gram)):
        a, b = first[p], first[p + 1]
        for q in range(p + 1):
            c, d = first[q], first[q + 1]
            inner = known[p, q] if p < len(known) else _inner(ids[a:b], values[a:b], ids[c:d], values[c:d], gamma)
            gram[p, q] = gram[q, p] = inner
    return gram


@kernel
def _merge(a_ids: Ids, a: Floats, b_ids: Ids, b: Floats, factor: float, ids: Ids, values: Floats) -> int:
    i = j = n = 0
    while i < len(a) or j < len(b):
        from_a = j == len(b) or (i < len(a) and a_ids[i] <= b_ids[j])
        from_b = i == len(a) or (j < len(b) and b_ids[j] <= a_ids[i])
        ids[n] = a_ids[i] if from_a else b_ids[j]
        values[n] = (a[i] if from_a else 0.0) + (factor * b[j] if from_b else 0.0)
        i += from_a
        j += from_b
        if values[n] != 0:
            n += 1
    return n
