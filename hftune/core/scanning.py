"""Looking at bytes eight at a time, as one integer whose lowest byte comes first. That spares most branches."""

import numpy as np

from hftune.core.arrays import Bytes
from hftune.core.intrinsics import load_bytes, trailing_zeros
from hftune.core.kernel import kernel

EACH = np.uint64(0x0101010101010101)  # times a byte, it gives eight of that
HIGH_BITS = np.uint64(0x80) * EACH


@kernel
def eight_bytes(data: Bytes, p: int) -> np.uint64:
    """The bytes from p on, with zeros for any past the end of the data."""
    if p + 8 <= len(data):
        return load_bytes(data, p, 8)  # type: ignore[no-any-return]
    return load_bytes(data, p, max(0, len(data) - p))  # type: ignore[no-any-return]


@kernel
def first_bytes(eight: np.uint64, count: int) -> np.uint64:
    """The first `count` bytes, which must be 1 or more."""
    return eight & ~np.uint64(0) >> np.uint64(64 - 8 * min(count, 8))


@kernel
def below(eight: np.uint64, limit: int) -> np.uint64:
    """A mark on the first byte that is less than `limit`, which is at most 128, and perhaps on later ones."""
    return (eight - np.uint64(limit) * EACH) & ~eight & HIGH_BITS


@kernel
def equal_to(eight: np.uint64, byte: int) -> np.uint64:
    """A mark on the first byte with this value, and perhaps on later ones."""
    return below(eight ^ np.uint64(byte) * EACH, 1)


@kernel
def first_mark(marks: np.uint64) -> int:
    """The position of the first byte with a mark, or 8 if there is none."""
    return int(trailing_zeros(marks) >> 3)


@kernel
def is_space(byte: int) -> bool:
    return byte == 32 or 9 <= byte <= 13


@kernel
def skip_spaces(data: Bytes, p: int, end: int) -> int:
    while p < end and is_space(data[np.uint64(p)]):
        p += 1
    return p


@kernel
def token_end(data: Bytes, p: int, end: int) -> int:
    """The position of the next ASCII white space, or `end`."""
    while p < end:
        step = first_mark(below(eight_bytes(data, p), 33))
        p += step
        if step < 8 and p < end:
            if is_space(data[np.uint64(p)]):
                return p
            p += 1
    return end
