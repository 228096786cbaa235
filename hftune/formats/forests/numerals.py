"""Parsing many numbers at once."""

import numpy as np

from hftune.core.arrays import Bytes, Floats, Ints
from hftune.core.kernel import kernel
from hftune.core.strings import Strings
from hftune.formats.numbers import is_digit, parse_numbers

_ZERO = ord("0")


def whole_numbers(strings: Strings) -> Ints:
    """Parse each string as a whole number, with -1 for any that isn't one. Up to 18 digits are exact."""
    numbers = np.full(len(strings), -1)
    _whole_numbers(strings.data, strings.starts, strings.ends, numbers)
    return numbers


def real_numbers(strings: Strings) -> Floats:
    """Parse the strings up to the first that is no number. The buffer must end in a line feed."""
    numbers = parse_numbers(strings.data, strings.starts, strings.ends)
    for i in np.flatnonzero(np.isnan(numbers)).tolist():  # such as `Infinity`
        try:
            numbers[i] = float(strings[i].encode())
        except ValueError:
            return numbers[:i]
    return numbers


@kernel
def _whole_numbers(data: Bytes, starts: Ints, ends: Ints, numbers: Ints) -> None:
    for i in range(len(starts)):
        p, number = starts[i], 0
        while p < ends[i] and is_digit(data[p]):
            p, number = p + 1, 10 * min(number, 10**17) + (data[p] - _ZERO)
        if starts[i] < p == ends[i]:
            numbers[i] = number
