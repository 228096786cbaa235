"""Numbers as JSON writes them. Unlike those of `formats/numbers.py`, their values are exactly Python's."""

import numpy as np

from hftune.core.arrays import Bytes, Floats, Ints
from hftune.core.intrinsics import borrowed
from hftune.core.kernel import kernel
from hftune.core.scanning import eight_bytes, first_bytes
from hftune.formats.numbers import is_digit

NULL, NUMBER, LONG_NUMBER = range(3)  # a long number is left to Python

_PLUS, _MINUS, _POINT, _ZERO, _E = b"+-.0e"
_LONGEST_INTEGER = 4300  # that Python reads
_WORDS = {"null": np.nan, "true": 1, "false": 0, "NaN": np.nan, "Infinity": np.inf}
_WORD_BYTES = np.array([int.from_bytes(word.encode(), "little") for word in _WORDS], np.uint64)
_WORD_LENGTHS, _WORD_VALUES = np.array(list(map(len, _WORDS))), np.array(list(_WORDS.values()))
_MOST_DECIMALS = 60
_POWERS = np.array([1 / 10**n for n in range(_MOST_DECIMALS + 1)])
_POWER_ERRORS = np.array(
    [(b - a * 10**n) / (b * 10**n) for n, (a, b) in enumerate(map(float.as_integer_ratio, _POWERS))]
)


@kernel
def numbers_in(data: Bytes, starts: Ints, ends: Ints) -> Floats:
    """The value of each span, or NaN if it is no number or a long one. `data` ends in a line feed."""
    data, values = borrowed(data), np.empty(len(starts))
    for i in range(len(starts)):
        _, value, end = number_at(data, starts[i])
        values[i] = value if end == ends[i] else np.nan
    return values


@kernel
def number_at(data: Bytes, start: int) -> tuple[int, float, int]:
    """The kind and value of the number or word at `start`, and the position after it, or -1 if there is none."""
    is_negative = data[np.uint64(start)] == _MINUS
    first, sign = start + is_negative, 1 - 2 * is_negative
    mantissa, p = _append_digits(data, first, 0)
    if p == first:
        for i in range(len(_WORD_BYTES)):
            is_allowed = not is_negative or _WORD_VALUES[i] == np.inf
            if is_allowed and first_bytes(eight_bytes(data, p), _WORD_LENGTHS[i]) == _WORD_BYTES[i]:
                return NUMBER if i else NULL, sign * _WORD_VALUES[i], p + _WORD_LENGTHS[i]
        return NULL, 0.0, -1
    whole_end, decimals, is_sound = p, 0, (data[np.uint64(first)] != _ZERO) | (p == first + 1)
    if data[np.uint64(p)] == _POINT:
        mantissa, p = _append_digits(data, p + 1, mantissa)
        decimals = p - whole_end - 1
        is_sound &= decimals > 0
    if data[np.uint64(p)] | 32 == _E:
        digits = p + 1 + (data[p + 1] == _MINUS or data[p + 1] == _PLUS)
        power, p = _append_digits(data, digits, 0)
        decimals += power if data[digits - 1] == _MINUS else -power
        is_sound &= p > digits
    value = _rounded(mantissa, decimals)
    if p == whole_end:  # an integer, which has no negative zero
        sign, is_sound = sign if mantissa else 1, is_sound and p - first <= _LONGEST_INTEGER
    return NUMBER if value == value else LONG_NUMBER, sign * value, p if is_sound else -1


@kernel
def _append_digits(data: Bytes, p: int, mantissa: int) -> tuple[int, int]:
    """The mantissa with the digits at p, or 10^18 if that is less, and the position after them."""
    while is_digit(data[np.uint64(p)]):
        mantissa, p = 10 * mantissa + (data[np.uint64(p)] - _ZERO) if mantissa < 10**17 else 10**18, p + 1
    return mantissa, p


@kernel
def _rounded(mantissa: int, decimals: int) -> float:
    """The float nearest to mantissa / 10^decimals, or NaN if twice a float's precision doesn't settle which it is."""
    if mantissa == 10**18 or not 0 <= decimals <= _MOST_DECIMALS:
        return np.nan
    x, y = float(mantissa), _POWERS[np.uint64(decimals)]
    product, x_high, y_high = x * y, _high_half(x), _high_half(y)
    x_low, y_low = x - x_high, y - y_high
    error = x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low  # exact (Dekker 1971)
    error += x * _POWER_ERRORS[np.uint64(decimals)] + (mantissa - int(x)) * y
    lowest, highest = product + (error - product * 2.0**-95), product + (error + product * 2.0**-95)
    return float(lowest) if lowest == highest else np.nan


@kernel
def _high_half(x: float) -> float:
    scaled = x * (2.0**27 + 1)
    return scaled - (scaled - x)
