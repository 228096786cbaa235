"""Parsing many numbers at once."""

import contextlib
from array import array

import numpy as np

from hftune.core.arrays import Bytes, Floats, Ints, gather
from hftune.core.kernel import kernel
from hftune.core.strings import Strings
from hftune.formats.numbers import is_digit

_LINE_FEED, _ZERO = b"\n0"
_BATCH = 1 << 13  # numbers that are Python objects at a time


def whole_numbers(strings: Strings) -> Ints:
    """Parse each string as a whole number, with -1 for any that isn't one. Up to 18 digits are exact."""
    numbers = np.full(len(strings), -1)
    _whole_numbers(strings.data, strings.starts, strings.ends, numbers)
    return numbers


def real_numbers(strings: Strings) -> Floats:
    """Parse the strings as `float` does, up to the first that is no number. A byte must follow each in the buffer."""
    numbers = array("d")
    with contextlib.suppress(ValueError):
        for i in range(0, len(strings), _BATCH):
            first, text = gather(strings.data, strings.starts[i : i + _BATCH], strings.ends[i : i + _BATCH] + 1)
            text[first[1:] - 1] = _LINE_FEED
            numbers.extend(map(float, text[:-1].tobytes().split(b"\n")))
    return np.array(numbers)


@kernel
def _whole_numbers(data: Bytes, starts: Ints, ends: Ints, numbers: Ints) -> None:
    for i in range(len(starts)):
        p, number = starts[i], 0
        while p < ends[i] and is_digit(data[p]):
            p, number = p + 1, 10 * min(number, 10**17) + (data[p] - _ZERO)
        if starts[i] < p == ends[i]:
            numbers[i] = number
