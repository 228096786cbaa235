"""Scanning the features of n-best lines: `Name= v v`, `name: v v`, `name=v`, or values alone."""

import re
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Bytes, Floats, Ids, Ints
from hftune.core.errors import quoted
from hftune.core.intrinsics import borrowed
from hftune.core.kernel import kernel
from hftune.core.scanning import below, eight_bytes, equal_to, first_mark, is_space, skip_spaces, token_end
from hftune.formats.numbers import parse_number
from hftune.spaces.lists.nbest import MAX_VALUE
from hftune.spaces.sparse import SparseRows, sort_by_id

_BAR, _EQUALS, _COLON, _SEMICOLON, _COMMA, _SPACE, _LETTER_A, _MINUS, _PLUS = b"|=:;, a-+"
_NO_VALUES = tuple(int.from_bytes(word) for word in (b"nan", b"inf", b"infinity", b"none", b"null"))


class Groups(NamedTuple):
    """A group is a name and its values. Values that come before any name have the empty one."""

    first: Ints  # (lines + 1,) offsets into the groups
    name_start: Ints
    name_end: Ints
    width: Ints
    values: Floats  # of all groups, in order; NaN where one is missing or out of range


def scan_groups(data: Bytes, starts: Ints, ends: Ints) -> tuple[Groups, int]:
    """The groups in each span, and the position of the first token that is neither name nor number, or -1."""
    most = _separators(data, starts, ends) + 2 * len(starts)
    name_start, name_end, width = np.empty((3, most), np.int64)
    room = Groups(np.zeros(len(starts) + 1, np.int64), name_start, name_end, width, np.empty(most))
    n, n_values, fault = _scan_groups(data, starts, ends, room)
    return Groups(room.first, name_start[:n], name_end[:n], width[:n], room.values[:n_values]), fault


def bad_feature(token: bytes) -> str:
    text = token.decode()
    if re.search(r"\d,", text):
        return f"{quoted(text)} is not a number; write decimals with a point, and put spaces between values"
    return f"{quoted(text)} is not a feature name or number; write `Name= v v` or `name=v`, and no `|||` in the text"


def to_rows(groups: Groups, position: Ints) -> tuple[SparseRows, int]:
    """Make sparse rows, in which each group's values begin at its `position`. A group at -1 is dropped.

    Also returns the first row that has a feature twice, or -1.
    """
    first, ids = np.zeros(len(groups.first), np.int64), np.empty(len(groups.values), np.int32)
    values = np.empty(len(ids))
    repeating = _to_rows(groups, position, first, ids, values)
    return SparseRows(first, ids[: first[-1]], values[: first[-1]]), repeating


@kernel
def _separators(data: Bytes, starts: Ints, ends: Ints) -> int:
    """The bytes in these spans that may end a name or a value."""
    data = borrowed(data)
    count = 0
    for line in range(len(starts)):
        span, own = data[starts[line] : ends[line]], np.int32(0)
        for i in range(len(span)):
            own += (span[i] <= _SPACE) | (span[i] == _EQUALS) | (span[i] == _SEMICOLON)
        count += int(own)
    return count


@kernel
def _value_at(data: Bytes, start: int) -> tuple[float, int]:
    """Like `parse_number`, but words for a missing score, such as `nan` and `null`, give NaN."""
    value, after = parse_number(data, start)
    if after == start:
        p = start + (data[start] == _MINUS or data[start] == _PLUS)
        end, word = token_end(data, p, min(len(data), p + 9)), 0
        for i in range(p, min(end, p + 8)):
            word = word << 8 | data[i] | 32
        if end - p <= 8 and word in _NO_VALUES:
            return np.nan, end
    return value, after


@kernel
def _name_at(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """The end of the name at `start`, and the position after its `=` or `:`. Both are `start` if it is no name."""
    stop = token_end(data, start, end)
    if stop > start + 1 and (data[stop - 1] == _EQUALS or data[stop - 1] == _COLON):
        return stop - 1, stop
    # Names may hold `=` themselves, so the one that counts is followed by a whole number.
    for p in range(start + 1, stop):
        if data[p] == _EQUALS:
            after = _value_at(data, p + 1)[1]
            if after > p + 1 and (after == stop or data[after] == _SEMICOLON):
                return p, p + 1
            if after > p + 1 and data[after] == _COMMA:  # `a=1,b=2` must not pass for one long name
                return start, start
    p = skip_spaces(data, stop, end)
    return (stop, p + 1) if p < end and data[p] == _EQUALS else (start, start)


@kernel
def _pair_at(data: Bytes, start: int, end: int) -> tuple[int, float, int]:
    """Parse the usual `name=v` or `Name=`. Returns the name's end, v or NaN, and the next position or `start`."""
    p = start
    if data[np.uint64(p)] | 32 >= _LETTER_A and data[np.uint64(p)] != _BAR:
        step = 8
        while step == 8:
            eight = eight_bytes(data, p)
            step = first_mark(equal_to(eight, _EQUALS) | below(eight, _SPACE + 1))
            p += step
        if p < end and data[np.uint64(p)] == _EQUALS:
            if data[np.uint64(p + 1)] == _SPACE:
                return p, np.nan, p + 1
            value, after = parse_number(data, p + 1)
            if after > p + 1 and (after == end or is_space(data[np.uint64(after)])) and abs(value) <= MAX_VALUE:
                return p, value, after
    return start, 0.0, start


@kernel
def _scan_groups(data: Bytes, starts: Ints, ends: Ints, out: Groups) -> tuple[int, int, int]:
    data, out = borrowed((data, out))
    n = n_values = 0
    for line in range(len(starts)):
        end = ends[line]
        p = skip_spaces(data, starts[line], end)
        while p < end:
            name_end, value, after = _pair_at(data, p, end)
            if after > p:
                width = int(not np.isnan(value))
                out.name_start[n], out.name_end[n], out.width[n], out.values[n_values] = p, name_end, width, value
                n, n_values, p = n + 1, n_values + width, skip_spaces(data, after, end)
                continue
            value, after = _value_at(data, p)
            if after > p and (after == end or is_space(data[after]) or data[after] == _SEMICOLON):
                if n == out.first[line]:
                    out.name_start[n], out.name_end[n], out.width[n] = p, p, 0
                    n += 1
                out.values[n_values] = value if abs(value) <= MAX_VALUE else np.nan
                out.width[n - 1] += 1
                n_values += 1
                after += data[after] == _SEMICOLON
            elif data[p] == _BAR and data[p + 1] == _BAR and data[p + 2] == _BAR:
                after = p + 3
            else:
                name_end, after = _name_at(data, p, end)
                if after == p:
                    return n, n_values, p
                out.name_start[n], out.name_end[n], out.width[n] = p, name_end, 0
                n += 1
            p = skip_spaces(data, after, end)
        out.first[line + 1] = n
    return n, n_values, -1


@kernel
def _to_rows(groups: Groups, position: Ints, first: Ints, ids: Ids, values: Floats) -> int:
    groups, ids, values = borrowed((groups, ids, values))
    n = read = 0
    for row in range(len(first) - 1):
        for g in range(groups.first[row], groups.first[row + 1]):
            if position[g] >= 0:
                for k in range(groups.width[g]):
                    ids[n], values[n] = position[g] + k, groups.values[read + k]
                    n += 1
            read += groups.width[g]
        first[row + 1] = n
        sort_by_id(ids, values, first[row], n)
        for k in range(first[row] + 1, n):
            if ids[k] == ids[k - 1]:
                return row
    return -1
