"""Decimal numbers in bytes."""

import numpy as np

from hftune.arrays import Bytes
from hftune.kernel import kernel

_PLUS, _MINUS, _POINT, _ZERO, _E = b"+-.0e"
_POWERS_OF_TEN = np.array([float(10**n) for n in range(309)])


@kernel
def is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _ZERO + 9


@kernel
def parse_number(data: Bytes, start: int) -> tuple[float, int]:
    """The number at `start` and the position after it, which is `start` if there is none. `data` ends in a line feed.

    Up to 15 digits within 10^±22 give exactly `float()`'s value, and the rest are within 2 units in the last place.
    """
    p = start + (data[start] == _MINUS or data[start] == _PLUS)
    digits = mantissa = exponent = 0
    after_point = False
    while True:
        byte = data[np.uint64(p)]
        if is_digit(byte):
            digits += 1
            if mantissa < 10**17:
                mantissa = 10 * mantissa + (byte - _ZERO)
                exponent -= after_point
            else:
                exponent += not after_point
        elif byte == _POINT and not after_point:
            after_point = True
        else:
            break
        p += 1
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
        value = mantissa * _POWERS_OF_TEN[min(exponent, 308)]
    else:
        value = mantissa / _POWERS_OF_TEN[-exponent] if exponent >= -308 else 0.0
    return -value if data[start] == _MINUS else value, p
