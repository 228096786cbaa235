"""Array types, and ragged rows: row i of `data` is `data[first[i]:first[i + 1]]`."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from hftune.core.intrinsics import borrowed
from hftune.core.kernel import kernel

Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Ids = NDArray[np.int32]
Ints = NDArray[np.int64]
Hashes = NDArray[np.uint64]
Floats = NDArray[np.float64]

T = TypeVar("T", bound=np.generic)


def offsets(lengths: NDArray[Any]) -> Ints:
    """The `first` array of rows with these lengths."""
    first = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=first[1:])
    return first


def gather(data: NDArray[T], starts: Ints, ends: Ints) -> tuple[Ints, NDArray[T]]:
    """The slices `data[start:end]`, as ragged rows."""
    first = offsets(ends - starts)
    out = np.empty(first[-1], data.dtype)
    # As bytes, so that one compiled kernel serves every type.
    _copy_slices(data.view(np.uint8), starts * data.itemsize, first * data.itemsize, out.view(np.uint8))
    return first, out


@kernel
def extended(head: NDArray[T], tail: NDArray[T]) -> NDArray[T]:
    """Like `np.concatenate`, which takes numba much longer to compile."""
    both = np.empty(len(head) + len(tail), head.dtype)
    for i in range(len(both)):
        both[i] = head[i] if i < len(head) else tail[i - len(head)]
    return both


@kernel
def _copy_slices(data: Bytes, starts: Ints, first: Ints, out: Bytes) -> None:
    data, out = borrowed((data, out))
    for i in range(len(starts)):
        source, target = data[starts[i] :], out[first[i] : first[i + 1]]
        for k in range(len(target)):
            target[k] = source[k]
