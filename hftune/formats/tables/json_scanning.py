"""Checking JSON and finding its values, with no Python object for any of them."""

from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Bools, Bytes, Floats, Ints
from hftune.core.intrinsics import borrowed
from hftune.core.kernel import kernel
from hftune.core.scanning import below, eight_bytes, equal_to, first_bytes, first_mark
from hftune.core.strings import Strings
from hftune.formats.numbers import is_digit, parse_number

NULL, NUMBER, STRING, LIST, OBJECT = range(5)  # the kinds of value

_QUOTE, _BACKSLASH, _COMMA, _COLON, _BRACKET, _BRACE, _A, _U, _MINUS, _ZERO, _POINT = b'"\\,:[{au-0.'
_TO_CLOSE = ord("]") - _BRACKET  # and likewise for braces
_DEEPEST = 500  # Python can't decode much more
_LONGEST_INTEGER = 4300  # that Python reads
_WORDS = {"null": np.nan, "true": 1, "false": 0, "NaN": np.nan, "Infinity": np.inf}
_WORD_BYTES = np.array([int.from_bytes(word.encode(), "little") for word in _WORDS], np.uint64)
_WORD_LENGTHS, _WORD_VALUES = np.array(list(map(len, _WORDS))), np.array(list(_WORDS.values()))
_IS_SPACE = np.array([byte in b" \t\n\r" for byte in range(256)])
_IS_ESCAPE = np.array([byte in b'"\\/bfnrt' for byte in range(256)])


class Tape(NamedTuple):
    """All the values in some JSON. A list or object comes just before those within it, and the last is a null."""

    data: Bytes
    kind: Bytes
    number: Floats  # true and false are 1 and 0, and null is NaN
    start: Ints
    end: Ints
    after: Ints  # the next value that isn't within this one
    key_start: Ints  # for a member of an object; the quotes are left out
    key_end: Ints
    key_has_escape: Bools


def scan(texts: Strings) -> tuple[Tape, Ints]:
    """Return the tape, and the place in it of each text before the first faulty one.

    Each text must have no white space at its ends, and be followed by a line feed, or by white space and then that.
    """
    data = np.append(texts.data, np.frombuffer(b"null\n", np.uint8))
    most = len(texts) + np.count_nonzero(data == _COMMA) + np.count_nonzero(data | 32 == _BRACE) + 1
    start, end, after, key_start, key_end = np.empty((5, most), np.int64)
    kind, number, key_has_escape = np.empty(most, np.uint8), np.empty(most), np.empty(most, np.bool_)
    kind[-1], number[-1], start[-1], end[-1] = NULL, np.nan, len(texts.data), len(data) - 1
    tape = Tape(data, kind, number, start, end, after, key_start, key_end, key_has_escape)
    roots = np.empty(len(texts), np.int64)
    return tape, roots[: _scan(tape, texts.starts, texts.ends, roots)]


@kernel
def _scan(tape: Tape, starts: Ints, ends: Ints, roots: Ints) -> int:
    tape = borrowed(tape)
    n = 0
    for row in range(len(roots)):
        roots[row] = n
        n = _scan_text(tape, starts[row], ends[row], n)
        if n < 0:
            return row
    return len(roots)


@kernel
def _scan_text(tape: Tape, p: int, end: int, n: int) -> int:
    """Add a text's values from place n on. Returns the next free place, or -1 if the text isn't one JSON value."""
    data, parent, depth, is_member = tape.data, -1, 0, False
    while True:
        v, n = np.uint64(n), n + 1
        if is_member:
            if data[np.uint64(p)] != _QUOTE:
                return -1
            tape.key_start[v] = p + 1
            p, tape.key_has_escape[v] = _string_end(data, p)
            if p < 0:
                return -1
            tape.key_end[v], p = p - 1, _skip_spaces(data, p, end)
            if data[np.uint64(p)] != _COLON:
                return -1
            p = _skip_spaces(data, p + 1, end)
        tape.start[v], byte = p, data[np.uint64(p)]
        if byte | 32 == _BRACE:  # or a bracket
            is_member = byte == _BRACE
            tape.kind[v], tape.after[v] = OBJECT if is_member else LIST, parent  # while it is open
            parent, depth, p = n - 1, depth + 1, _skip_spaces(data, p + 1, end)
            if depth > _DEEPEST:
                return -1
            if data[np.uint64(p)] != byte + _TO_CLOSE:
                continue
        else:
            if byte == _QUOTE:
                tape.kind[v], p = STRING, _string_end(data, p)[0]
            else:
                tape.kind[v], tape.number[v], p = _number_at(data, p)
            if p < 0:
                return -1
            tape.end[v], tape.after[v], p = p, n, _skip_spaces(data, p, end)
        while parent >= 0 and data[np.uint64(p)] != _COMMA:
            if data[p] != data[tape.start[parent]] + _TO_CLOSE:
                return -1
            closed, parent, depth = parent, tape.after[parent], depth - 1
            tape.end[closed], tape.after[closed], p = p + 1, n, _skip_spaces(data, p + 1, end)
        if parent < 0:
            return n if p == end else -1
        is_member, p = tape.kind[np.uint64(parent)] == OBJECT, _skip_spaces(data, p + 1, end)


@kernel
def _skip_spaces(data: Bytes, p: int, end: int) -> int:
    while data[np.uint64(p)] <= 32 and _IS_SPACE[data[np.uint64(p)]] and p < end:
        p += 1
    return p


@kernel
def _number_at(data: Bytes, start: int) -> tuple[int, float, int]:
    """The kind and value of the number or word at `start`, and the position after it, or -1 if there is none."""
    p = first = start + (data[np.uint64(start)] == _MINUS)
    while is_digit(data[np.uint64(p)]):
        p += 1
    if p > first:
        value, end = parse_number(data, start)
        is_sound = (data[np.uint64(first)] != _ZERO) | (p == first + 1)
        is_sound &= is_digit(data[p + 1]) if data[np.uint64(p)] == _POINT else end > p or p - first <= _LONGEST_INTEGER
        return NUMBER, value, end if is_sound else -1
    for i in range(len(_WORD_BYTES)):
        is_allowed = p == start or _WORD_VALUES[i] == np.inf
        if is_allowed and first_bytes(eight_bytes(data, p), _WORD_LENGTHS[i]) == _WORD_BYTES[i]:
            return NUMBER if i else NULL, _WORD_VALUES[i] if p == start else -np.inf, p + _WORD_LENGTHS[i]
    return NULL, 0.0, -1


@kernel
def _string_end(data: Bytes, p: int) -> tuple[int, bool]:
    """The position after the string at p, or -1 if it is faulty, and whether it has an escape."""
    p, has_escape = p + 1, False
    while True:
        eight = eight_bytes(data, p)
        step = first_mark(equal_to(eight, _QUOTE) | equal_to(eight, _BACKSLASH) | below(eight, 32))
        p += step
        if step == 8:
            continue
        if data[np.uint64(p)] != _BACKSLASH:
            return p + 1 if data[np.uint64(p)] == _QUOTE else -1, has_escape
        if data[p + 1] == _U:
            for q in range(p + 2, p + 6):
                if not (is_digit(data[q]) or _A <= data[q] | 32 < _A + 6):
                    return -1, True
        elif not _IS_ESCAPE[data[p + 1]]:
            return -1, True
        p, has_escape = p + 2, True
