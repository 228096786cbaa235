"""Many strings in one buffer, and their interning, with no Python object for each."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hftune.core.arrays import Bytes, Hashes, Ids, Ints, gather, offsets
from hftune.core.intrinsics import borrowed
from hftune.core.kernel import kernel
from hftune.core.scanning import eight_bytes, first_bytes, skip_spaces, token_end

_BLOCK = 1 << 18  # bytes, which fit in the processor's cache
_BATCH = 1 << 10  # strings that are encoded at once
_ERRORS = "surrogatepass"  # JSON and Python may hold half of a surrogate pair


@dataclass(frozen=True, eq=False)
class Strings:
    """String i is the UTF-8 text `data[starts[i]:ends[i]]`."""

    data: Bytes
    starts: Ints
    ends: Ints

    @staticmethod
    def packed(first: Ints, data: Bytes) -> "Strings":
        return Strings(data, first[:-1], first[1:])

    @staticmethod
    def of(strings: Iterable[str]) -> "Strings":
        data, first, rest = bytearray(), [np.zeros(1, np.int64)], iter(strings)
        while batch := list(itertools.islice(rest, _BATCH)):
            encoded = "".join(batch).encode(errors=_ERRORS)
            ends = np.fromiter(map(len, batch), np.int64, len(batch)).cumsum()
            if ends[-1] < len(encoded):  # count bytes rather than characters
                ends = np.append(np.flatnonzero(np.frombuffer(encoded, np.uint8) & 0xC0 != 0x80), len(encoded))[ends]
            first.append(len(data) + ends)
            data += encoded
        return Strings.packed(np.concatenate(first), np.frombuffer(data, np.uint8))

    @staticmethod
    def concatenate(parts: Sequence["Strings"]) -> "Strings":
        shifts = np.repeat(offsets(np.array([len(part.data) for part in parts]))[:-1], list(map(len, parts)))
        starts, ends = np.concatenate([part.starts for part in parts]), np.concatenate([part.ends for part in parts])
        return Strings(np.concatenate([part.data for part in parts]), starts + shifts, ends + shifts)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, i: int) -> str:
        return str(self.data.data[self.starts[i] : self.ends[i]], "utf-8", _ERRORS)

    def __iter__(self) -> Iterator[str]:
        data = self.data.data
        for _, batch in self.batches():
            for start, end in zip(batch.starts.tolist(), batch.ends.tolist(), strict=True):
                yield str(data[start:end], "utf-8", _ERRORS)

    def batches(self) -> list[tuple[slice, "Strings"]]:
        """One or more runs of these strings with their positions, so short that their words fit in the cache."""
        if len(self.data) < _BLOCK > len(self):
            return [(slice(None), self)]
        cuts = np.flatnonzero(np.diff((self.ends - self.starts + 1).cumsum() // _BLOCK)) + 1
        spans = map(slice, [0, *cuts], [*cuts, len(self)])
        return [(span, Strings(self.data, self.starts[span], self.ends[span])) for span in spans]

    def take(self, rows: Ints) -> "Strings":
        """A copy of these strings, which doesn't keep the rest of the buffer alive."""
        return Strings.packed(*gather(self.data, self.starts[rows], self.ends[rows]))

    def may_hold(self, *parts: str) -> bool:
        """Whether the buffer has any of these short strings. A match may lie between our strings, or span two."""
        for start in range(0, len(self.data), _BLOCK):
            data = self.data[start : start + _BLOCK + 8].tobytes()
            if any(part[0] in data and part in data for part in map(str.encode, parts)):  # a byte is found sooner
                return True
        return False

    def hashes(self) -> Hashes:
        return _hashes(self.data, self.starts, self.ends)

    def distinct(self) -> tuple["Strings", Ids]:
        """The distinct strings in order of first appearance, and each string's number among them."""
        vocabulary = Vocabulary()
        ids = vocabulary.intern(self)
        return vocabulary.strings(), ids

    def words(self) -> tuple[Ints, "Strings"]:
        """The words between ASCII white space, and each string's offset into them."""
        most = int((self.ends - self.starts + 1).sum()) // 2
        first, starts, ends = np.zeros(len(self) + 1, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
        _split_words(self.data, self.starts, self.ends, first, starts, ends)
        return first, Strings(self.data, starts[: first[-1]], ends[: first[-1]])

    def join(self, first: Ints, ids: Ids) -> "Strings":
        """For each ragged row of ids, those strings with spaces between them."""
        return Strings(*_join(self.data, self.starts, self.ends, first, ids))


@kernel
def _split_words(data: Bytes, starts: Ints, ends: Ints, first: Ints, word_starts: Ints, word_ends: Ints) -> None:
    data = borrowed(data)
    n = 0
    for i in range(len(starts)):
        end = ends[i]
        p = skip_spaces(data, starts[i], end)
        while p < end:
            word_starts[n], word_ends[n] = p, token_end(data, p, end)
            p, n = skip_spaces(data, word_ends[n] + 1, end), n + 1
        first[i + 1] = n


@kernel
def _join(data: Bytes, starts: Ints, ends: Ints, first: Ints, ids: Ids) -> tuple[Bytes, Ints, Ints]:
    n = len(ids)
    for i in ids:
        n += ends[i] - starts[i]
    out, out_starts, out_ends = np.empty(n, np.uint8), np.empty(len(first) - 1, np.int64), np.empty_like(first[1:])
    n = 0
    for row in range(len(first) - 1):
        out_starts[row] = out_ends[row] = n
        for k in range(first[row], first[row + 1]):
            for p in range(starts[ids[k]], ends[ids[k]]):
                out[np.uint64(n)] = data[np.uint64(p)]
                n += 1
            out[n], out_ends[row] = 32, n
            n += 1
    return out, out_starts, out_ends


class Vocabulary:
    """Numbers distinct strings from 0, in order of first appearance."""

    def __init__(self) -> None:
        self._size = 0
        self._data: Bytes = np.empty(1 << 14, np.uint8)
        self._first: Ints = np.zeros(1 << 11, np.int64)
        self._slots: Ids = np.full(2 * len(self._first), -1, np.int32)  # open addressing, at most half full

    def __len__(self) -> int:
        return self._size

    def strings(self, start: int = 0) -> Strings:
        """The strings numbered `start` and up."""
        return Strings.packed(self._first[start : self._size + 1], self._data)

    def intern(self, strings: Strings) -> Ids:
        ids = np.empty(len(strings), np.int32)
        done = 0
        while True:
            rest = strings.data, strings.starts[done:], strings.ends[done:]
            count, self._size = _intern(*rest, ids[done:], self._slots, self._first, self._data, self._size)
            done += count
            if done == len(ids):
                return ids
            self._grow()

    def _grow(self) -> None:
        if self._size + 1 < len(self._first):
            self._data = np.concatenate([self._data, np.empty_like(self._data)])
            return
        known = self.strings()
        self._size = 0
        self._first = np.zeros(4 * len(self._first), np.int64)
        self._slots = np.full(2 * len(self._first), -1, np.int32)
        self.intern(known)


@kernel
def hash_bytes(data: Bytes, start: int, end: int) -> np.uint64:
    h = np.uint64(end - start + 1)
    while start < end:
        h = (h ^ mix(first_bytes(eight_bytes(data, start), end - start))) * np.uint64(0x9E3779B97F4A7C15)
        start += 8
    return h


@kernel
def _hashes(data: Bytes, starts: Ints, ends: Ints) -> Hashes:
    data = borrowed(data)
    hashes = np.empty(len(starts), np.uint64)
    for i in range(len(starts)):
        hashes[i] = hash_bytes(data, starts[i], ends[i])
    return hashes


@kernel
def mix(h: np.uint64) -> np.uint64:
    """SplitMix64's finaliser: every bit of the result depends on every bit of `h`."""
    h = (h ^ (h >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    h = (h ^ (h >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return h ^ (h >> np.uint64(31))


@kernel
def _equals(data: Bytes, start: int, length: int, known: Bytes, begin: int, end: int) -> bool:
    k = 0
    while k < length == end - begin:
        if first_bytes(eight_bytes(data, start + k) ^ eight_bytes(known, begin + k), length - k):
            return False
        k += 8
    return length == end - begin


@kernel
def _intern(
    data: Bytes, starts: Ints, ends: Ints, ids: Ids, slots: Ids, first: Ints, known: Bytes, size: int
) -> tuple[int, int]:
    """Fill `ids` until the table is full. Returns the number of strings done, and the table's size."""
    data, known = borrowed((data, known))
    mask = len(slots) - 1
    for i in range(len(starts)):
        start, length = starts[i], ends[i] - starts[i]
        slot = np.int64(hash_bytes(data, start, ends[i])) & mask
        while slots[slot] >= 0:
            if _equals(data, start, length, known, first[slots[slot]], first[slots[slot] + 1]):
                break
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            if size + 1 == len(first) or first[size] + length > len(known):
                return i, size
            for k in range(length):
                known[first[size] + k] = data[start + k]
            first[size + 1] = first[size] + length
            slots[slot] = size
            size += 1
        ids[i] = slots[slot]
    return len(starts), size
