"""Decimal numbers in bytes."""

import math

import numpy as np

from hftune.core.arrays import Bytes, Floats, Ints
from hftune.core.intrinsics import borrowed
from hftune.core.kernel import kernel
from hftune.core.scanning import EACH, HIGH_BITS, eight_bytes, first_mark

_PLUS, _MINUS, _POINT, _ZERO, _E = b"+-.0e"
LONGEST_NUMERAL = 24
_POWERS_OF_TEN = np.array([float(10**n) for n in range(309)])
_WHOLE_POWERS = 10 ** np.arange(19)
_RECIPROCALS = np.array([1 / 10**n for n in range(100)])
_RECIPROCAL_ERRORS = np.array(
    [(b - a * 10**n) / (b * 10**n) for n, (a, b) in enumerate(map(float.as_integer_ratio, _RECIPROCALS))]
)


@kernel
def is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _ZERO + 9


@kernel
def _append_digits(data: Bytes, p: int, mantissa: int) -> tuple[int, int, int]:
    """The mantissa with the digits at p, up to 18 in all. Also returns how many it took, and how many there are."""
    kept = total = 0
    while True:
        x = eight_bytes(data, p + total) ^ np.uint64(_ZERO) * EACH
        taken = count = first_mark((x | x + np.uint64(128 - 10) * EACH) & HIGH_BITS)
        while taken and mantissa >= _WHOLE_POWERS[np.uint64(18 - taken)]:
            taken -= 1
        if taken:
            # Shifting gives the digits leading zeros. Then neighbours merge into numbers of 2, 4 and 8 digits.
            x <<= np.uint64(64 - 8 * taken)
            x = (x * np.uint64(10) + (x >> np.uint64(8))) & np.uint64(0x00FF00FF00FF00FF)
            x = (x * np.uint64(100) + (x >> np.uint64(16))) & np.uint64(0x0000FFFF0000FFFF)
            x = (x * np.uint64(10_000) + (x >> np.uint64(32))) & np.uint64(0xFFFFFFFF)
            mantissa = mantissa * _WHOLE_POWERS[np.uint64(taken)] + np.int64(x)
        kept, total = kept + taken, total + count
        if count < 8:
            return mantissa, kept, total


@kernel
def parse_number(data: Bytes, start: int) -> tuple[float, int]:
    """The number at `start` and the position after it, which is `start` if there is none. `data` ends in a line feed.

    Up to 15 digits within 10^±22 give exactly `float()`'s value, as does the `repr` of a float from 10^-80 to 10^16.
    The rest are within 2 units in the last place.
    """
    p = start + (data[start] == _MINUS or data[start] == _PLUS)
    mantissa, kept, digits = _append_digits(data, p, 0)
    p, exponent = p + digits, digits - kept
    if data[np.uint64(p)] == _POINT:
        mantissa, kept, decimals = _append_digits(data, p + 1, mantissa)
        p, exponent, digits = p + 1 + decimals, exponent - kept, digits + decimals
    if digits == 0:
        return 0.0, start
    if data[p] | 32 == _E:
        q = p + 1 + (data[p + 1] == _MINUS or data[p + 1] == _PLUS)
        if is_digit(data[q]):
            power = 0
            while is_digit(data[q]):
                power = min(10 * power + (data[q] - _ZERO), 10**9)
                q += 1
            exponent += -power if data[p + 1] == _MINUS else power
            p = q
    if exponent >= 0:
        value = mantissa * _POWERS_OF_TEN[min(exponent, 308)] * (10 if exponent > 308 else 1)
    elif (mantissa > 2**53 or exponent < -22) and -exponent < len(_RECIPROCALS):  # a float can't hold one of the two
        value = _divided(mantissa, -exponent)
    else:
        value = mantissa / _POWERS_OF_TEN[-exponent] if exponent >= -308 else 0.0
    return -value if data[start] == _MINUS else value, p


@kernel
def parse_numbers(data: Bytes, starts: Ints, ends: Ints) -> Floats:
    """The value of each span, or NaN if it is no number. `data` ends in a line feed."""
    data, values = borrowed(data), np.empty(len(starts))
    for i in range(len(starts)):
        value, end = parse_number(data, starts[i])
        values[i] = value if starts[i] < end == ends[i] else np.nan
    return values


@kernel
def _divided(mantissa: int, decimals: int) -> float:
    """mantissa / 10^decimals, worked out with twice a float's precision (Dekker 1971)."""
    x, y = float(mantissa), float(_RECIPROCALS[np.uint64(decimals)])
    product, x_high, y_high = x * y, _high_half(x), _high_half(y)
    x_low, y_low = x - x_high, y - y_high
    error = x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low
    return float(product + (error + x * _RECIPROCAL_ERRORS[np.uint64(decimals)] + (mantissa - np.int64(x)) * y))


@kernel
def _high_half(x: float) -> float:
    scaled = x * (2.0**27 + 1)
    return scaled - (scaled - x)


@kernel
def write_number(out: Bytes, n: int, value: float) -> int:
    """Write `value` at n to 12 digits, as more would be rounding error. Returns the position after it."""
    out[np.uint64(n)] = _MINUS
    n, value = n + (value < 0), abs(value)
    if value < 1e12 and value == int(value):
        return _write_digits(out, n, int(value), 0)
    if value < 1e-290:
        return _write_digits(out, n, 0, 0)
    decimals = 11 - math.floor(math.log10(value))
    mantissa = int((value * _POWERS_OF_TEN[decimals] if decimals > 0 else value / _POWERS_OF_TEN[-decimals]) + 0.5)
    while mantissa % 10 == 0 and decimals != 0:
        mantissa, decimals = mantissa // 10, decimals - 1
    if 0 <= decimals <= 18:
        return _write_digits(out, n, mantissa, decimals)
    n = _write_digits(out, n, mantissa, 0)
    out[n], out[n + 1] = _E, _MINUS
    return _write_digits(out, n + 1 + (decimals > 0), abs(decimals), 0)


@kernel
def _write_digits(out: Bytes, n: int, digits: int, decimals: int) -> int:
    count = decimals + 1
    while digits >= _POWERS_OF_TEN[np.uint64(count)]:
        count += 1
    end, rest = n + count + (decimals > 0), np.uint64(digits)
    out[np.uint64(end - 1 - decimals)] = _POINT
    for i in range(count):
        out[np.uint64(end - 1 - i - (0 < decimals <= i))] = np.uint64(_ZERO) + rest % np.uint64(10)
        rest //= np.uint64(10)
    return end
