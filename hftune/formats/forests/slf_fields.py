"""The fields `name=value` of HTK's Standard Lattice Format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hftune.core.arrays import Bytes, Floats, Ids, Ints
from hftune.core.errors import IF_CUT_SHORT, InputError, quoted
from hftune.core.kernel import kernel
from hftune.core.scanning import is_space
from hftune.core.strings import Strings
from hftune.formats.files import Chunk
from hftune.formats.forests.numerals import real_numbers, whole_numbers
from hftune.formats.numbers import is_digit

SCORES = ("a", "l", "r", "n", *(f"x{i}" for i in range(1, 10)))  # the last are SRILM's
_CODES = {name: code for code, name in enumerate((*SCORES, *"IJSEWtNLU", "base", "start", "end"))}
_SHORT = {"NODES": "N", "LINKS": "L", "START": "S", "END": "E", "WORD": "W", "time": "t"}
_SHORT |= {"acoustic": "a", "language": "l", "ngram": "n", "NODE": "I", "LINK": "J", "UTTERANCE": "U"}
_ESCAPE = re.compile(rb"\\([0-3][0-7][0-7]|.)")
_LINE_FEED, _EQUALS, _COMMENT, _POINT, _BACKSLASH, _QUOTE, _APOSTROPHE, _UNDERSCORE, _A, _Z = b"\n=#.\\\"'_az"
_LINE, _NAME_START, _NAME_END, _START, _END = range(5)


@dataclass(frozen=True, eq=False)
class SlfFields:
    """The fields of some lines, in order. A field is given by its position, which is -1 for one that is missing."""

    path: str
    lines: Ints  # by field, the number of its line
    codes: Ids  # of the names
    values: Strings

    @staticmethod
    def scan(path: str, chunk: Chunk) -> "SlfFields":
        data = np.frombuffer(bytearray(chunk.data), np.uint8)
        table = np.empty((5, np.count_nonzero(data == _EQUALS)), np.int64)
        n, fault = _scan(data, chunk.first_line, table)
        if fault >= 0:
            message = f"{quoted(chunk.data[fault:].split(None, 1)[0].decode())} is not a field of an SLF lattice"
            raise InputError(path, f"{message}, `name=value`; {IF_CUT_SHORT}", chunk.line_at(fault))
        names, ids = Strings(data, table[_NAME_START, :n], table[_NAME_END, :n]).distinct()
        codes = np.array([_CODES.get(_SHORT.get(name, name), -1) for name in names], np.int32)
        lines, starts, ends = table[[_LINE, _START, _END], :n]
        fields = SlfFields(path, lines, codes[ids], Strings(data, starts, ends))
        if b"\\" in chunk.data:
            fields._unescape()
        return fields

    @staticmethod
    def concatenate(parts: Sequence["SlfFields"]) -> "SlfFields":
        if len(parts) == 1:
            return parts[0]
        lines, codes = np.concatenate([part.lines for part in parts]), np.concatenate([part.codes for part in parts])
        return SlfFields(parts[0].path, lines, codes, Strings.concatenate([part.values for part in parts]))

    def __getitem__(self, part: slice) -> "SlfFields":
        values = Strings(self.values.data, self.values.starts[part], self.values.ends[part])
        return SlfFields(self.path, self.lines[part], self.codes[part], values)

    def error(self, message: str, line: int | np.integer) -> InputError:
        return InputError(self.path, message, int(line))

    def distinct_lines(self) -> Ints:
        return np.concatenate([self.lines[:1], self.lines[1:][self.lines[1:] > self.lines[:-1]]])

    def find(self, name: str, lines: Ints) -> Ints:
        """The last field with this name on each of the lines."""
        _find(self.lines, self.codes, _CODES[name], lines, found := np.empty(len(lines), np.int64))
        return found

    def texts(self, fields: Ints) -> Strings:
        starts = self.values.starts[fields]
        return Strings(self.values.data, starts, np.where(fields < 0, starts, self.values.ends[fields]))

    def indices(self, name: str, lines: Ints) -> Ints:
        """The whole number that each of the lines must have under this name."""
        texts = self.texts(self.find(name, lines))
        numbers = whole_numbers(texts)
        if (is_bad := (numbers < 0) | (texts.ends - texts.starts > 18)).any():
            raise self.error(f"{name}= is missing or not a whole number; {IF_CUT_SHORT}", lines[is_bad.argmax()])
        return numbers

    def reals(self, name: str, fields: Ints) -> Floats:
        """The values of these fields, which have this name, or 0 for those that are missing."""
        given, values = fields[fields >= 0], np.zeros(len(fields))
        if not len(given):
            return values
        if len(numbers := real_numbers(self.texts(given))) < len(given):
            bad = given.item(len(numbers))
            message = f"{name}={quoted(self.values[bad])} is not a number; write decimals with a point"
            raise self.error(message, self.lines[bad])
        values[fields >= 0] = numbers
        return values

    def _unescape(self) -> None:
        """Replace the escapes in place. HTK writes the bytes of other scripts in octal."""
        data, starts, ends = self.values.data, self.values.starts, self.values.ends
        before = np.searchsorted(np.flatnonzero(data == _BACKSLASH), [starts, ends])
        for i in np.flatnonzero(before[0] < before[1]).tolist():
            raw = _ESCAPE.sub(lambda m: bytes([int(m[1], 8)]) if len(m[1]) == 3 else m[1], self.values[i].encode())
            try:
                raw.decode()
            except UnicodeDecodeError:
                message = f"{quoted(self.values[i])} is not UTF-8; use a dictionary in UTF-8"
                raise self.error(message, self.lines[i]) from None
            ends[i] = starts[i] + len(raw)
            data.data[starts[i] : ends[i]] = raw


@kernel
def _find(line_of: Ints, codes: Ids, code: int, lines: Ints, found: Ints) -> None:
    by_line = np.full(line_of[-1] - line_of[0] + 1, -1)
    for field in range(len(codes)):
        if codes[field] == code:
            by_line[line_of[field] - line_of[0]] = field
    for i in range(len(lines)):
        found[i] = by_line[lines[i] - line_of[0]]


@kernel
def _scan(data: Bytes, line: int, table: Ints) -> tuple[int, int]:
    """Fill a column for each field. Returns their number, and the position of a token that is no field, or -1."""
    n, p = 0, int(np.int64(0))  # for a literal, numba would compile `_skip_blanks` twice
    while p < len(data):
        if is_space(data[p]):
            line += data[p] == _LINE_FEED
            p += 1
            continue
        name_end = p
        while _A <= data[name_end] | 32 <= _Z or is_digit(data[name_end]) or data[name_end] == _UNDERSCORE:
            name_end += 1
        equals = _skip_blanks(data, name_end)
        if name_end > p and data[equals] == _EQUALS:
            start = equals + 1 if equals == name_end else _skip_blanks(data, equals + 1)
            table[_LINE, n], table[_NAME_START, n], table[_NAME_END, n] = line, p, name_end
            table[_START, n], table[_END, n], p = _value_at(data, start)
            n += 1
            continue
        is_alone = (n == 0 or table[_LINE, n - 1] < line) and data[_skip_blanks(data, p + 1)] == _LINE_FEED
        if data[p] != _COMMENT and not (data[p] == _POINT and is_alone):  # a point ends a lattice
            return n, p
        while data[p] != _LINE_FEED:
            p += 1
    return n, -1


@kernel
def _skip_blanks(data: Bytes, p: int) -> int:
    while data[p] != _LINE_FEED and is_space(data[p]):
        p += 1
    return p


@kernel
def _value_at(data: Bytes, start: int) -> tuple[int, int, int]:
    """The start and the end of the value within any quotes, and the position after it.

    Sphinx doesn't escape the apostrophe of 'CAUSE, so a quote counts only if one closes it.
    """
    if data[start] == _QUOTE or data[start] == _APOSTROPHE:
        p = start + 1
        while data[p] != data[start] and data[p] != _LINE_FEED:
            p += 2 if data[p] == _BACKSLASH and data[p + 1] != _LINE_FEED else 1
        if data[p] == data[start] and is_space(data[p + 1]):
            return start + 1, p, p + 1
    p = start
    while not is_space(data[p]):
        p += 2 if data[p] == _BACKSLASH and data[_skip_blanks(data, p + 1)] != _LINE_FEED else 1
    return start, p, p
