"""Recognising what came before, by a 64-bit hash."""

import numpy as np

from hftune.core.arrays import Hashes, Ints
from hftune.core.intrinsics import prefetch
from hftune.core.kernel import kernel

_AHEAD = 16  # hashes, whose slots are loaded before they are needed


class Duplicates:
    def __init__(self) -> None:
        self._slots, self._size = np.zeros(1, np.uint64), 0  # open addressing, at most two thirds full

    def new(self, hashes: Hashes) -> Ints:
        """The positions of the hashes that haven't come before."""
        if 3 * (most := self._size + len(hashes)) > 2 * len(self._slots):
            known, self._slots = self._slots, np.zeros(1 << (2 * most).bit_length(), np.uint64)
            _insert(known[known != 0], self._slots)
        positions = _insert(hashes, self._slots)
        self._size += len(positions)
        return positions


@kernel
def _insert(hashes: Hashes, slots: Hashes) -> Ints:
    new, n, one = np.empty(len(hashes), np.int64), 0, np.uint64(1)
    mask = np.uint64(len(slots) - 1)
    for i in range(len(hashes)):
        prefetch(slots, np.int64(hashes[min(i + _AHEAD, len(hashes) - 1)] >> np.uint64(24) & mask))
        key = hashes[i] | one  # 0 marks a free slot
        slot = key >> np.uint64(24) & mask
        while slots[slot] != 0 and slots[slot] != key:
            slot = slot + one & mask
        if slots[slot] == 0:
            slots[slot], new[n], n = key, i, n + 1
    return new[:n]
