"""Sparse feature vectors. Every operation costs the features touched, never the size of the model."""

from typing import NamedTuple

import numpy as np

from hftune.arrays import Floats, Ids, Ints, gather, offsets
from hftune.kernel import kernel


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


ZERO = SparseVector(np.empty(0, np.int32), np.empty(0))


class SparseRows(NamedTuple):
    """A CSR matrix, with ascending ids in each row."""

    first: Ints
    ids: Ids
    values: Floats

    @staticmethod
    def concatenate(parts: "list[SparseRows]") -> "SparseRows":
        return SparseRows(
            offsets(np.concatenate([np.diff(part.first) for part in parts])),
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    def row(self, i: int) -> SparseVector:
        start, end = self.first.item(i), self.first.item(i + 1)
        return SparseVector(self.ids[start:end], self.values[start:end])

    def take(self, rows: Ints) -> "SparseRows":
        starts, ends = self.first[rows], self.first[rows + 1]
        return SparseRows(*gather(self.ids, starts, ends), gather(self.values, starts, ends)[1])

    def where(self, keep: np.ndarray) -> "SparseRows":
        """Only the entries for which `keep` is true."""
        return SparseRows(offsets(keep)[self.first], self.ids[keep], self.values[keep])

    def dot(self, w: Floats) -> Floats:
        scores = np.zeros(len(self.first) - 1)
        add_products(self.first, self.ids, self.values, w, scores)
        return scores


@kernel
def add_products(first: Ints, ids: Ids, values: Floats, w: Floats, scores: Floats) -> None:
    for row in range(len(scores)):
        score = scores[row]
        # Unsigned indices spare numba's test for negative ones, in the hottest loop of sparse tuning.
        for k in range(np.uint64(first[row]), np.uint64(first[row + 1])):
            score += values[k] * w[np.uint32(ids[k])]
        scores[row] = score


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
