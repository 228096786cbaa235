"""Lines with fields between `|||`. cdec and Moses write each edge as one."""

from dataclasses import dataclass

import numpy as np

from hftune.core.arrays import Bytes, Ints
from hftune.core.errors import IF_CUT_SHORT, InputError, quoted
from hftune.core.kernel import kernel
from hftune.core.scanning import is_space, skip_spaces
from hftune.core.strings import Strings
from hftune.formats.files import Chunk
from hftune.formats.forests.raw_forest import NamedValues, Place
from hftune.formats.lists.nbest.features import bad_feature, scan_groups
from hftune.formats.numbers import is_digit

_LINE_FEED, _BAR, _ZERO = b"\n|0"
_FIELDS = 4


@dataclass(frozen=True, eq=False)
class EdgeLines:
    """The lines that aren't blank. A field that a line lacks is empty."""

    path: str
    data: Bytes
    numbers: Ints
    n_fields: Ints
    starts: Ints  # (fields, lines), like ends
    ends: Ints

    @staticmethod
    def split(path: str, section: Chunk) -> "EdgeLines":
        data = np.frombuffer(bytearray(section.data), np.uint8)  # writable, like every array that kernels get
        line_ends, bars = np.flatnonzero(data == _LINE_FEED), np.flatnonzero(data == _BAR)
        return EdgeLines(path, data, *_split(data, line_ends, bars, section.first_line))

    def take(self, rows: Ints) -> "EdgeLines":
        bounds = self.starts.take(rows, axis=1), self.ends.take(rows, axis=1)
        return EdgeLines(self.path, self.data, self.numbers[rows], self.n_fields[rows], *bounds)

    def field(self, i: int) -> Strings:
        return Strings(self.data, self.starts[i], self.ends[i])

    def place(self, line: int) -> Place:
        return Place(self.path, line, self.numbers)

    def error(self, row: int | np.integer, message: str) -> InputError:
        return InputError(self.path, message, self.numbers.item(row))

    def malformed(self, row: int | np.integer, form: str) -> InputError:
        line = self.data[self.starts[0, row] : self.ends[-1, row]].tobytes().decode().strip()
        return self.error(row, f"{quoted(line)} is not {form}; {IF_CUT_SHORT}")

    def features(self, i: int) -> NamedValues:
        groups, fault = scan_groups(self.data, self.starts[i], self.ends[i])
        if fault >= 0:
            row = np.searchsorted(self.starts[i], fault, "right") - 1
            raise self.error(row, bad_feature(self.data[fault : self.ends[i, row]].tobytes().split(None, 1)[0]))
        if (is_bad := (groups.width != 1) | (groups.name_start == groups.name_end)).any():
            row = np.searchsorted(groups.first, is_bad.argmax(), "right") - 1
            raise self.error(row, "a feature lacks its name or its value; write each as `name=v`")
        names = Strings(self.data, groups.name_start, groups.name_end)
        return NamedValues(groups.first, names, np.arange(len(names), dtype=np.int32), groups.values)


def whole_numbers(strings: Strings) -> Ints:
    """Parse each string as a whole number, with -1 for any that isn't one."""
    return _whole_numbers(strings.data, strings.starts, strings.ends)


@kernel
def _whole_numbers(data: Bytes, starts: Ints, ends: Ints) -> Ints:
    numbers = np.full(len(starts), -1)
    for i in range(len(starts)):
        p, number = starts[i], 0
        while p < ends[i] and is_digit(data[p]):
            p, number = p + 1, min(10 * number + (data[p] - _ZERO), 10**17)
        if starts[i] < p == ends[i]:
            numbers[i] = number
    return numbers


@kernel
def _split(data: Bytes, line_ends: Ints, bars: Ints, first_line: int) -> tuple[Ints, Ints, Ints, Ints]:
    numbers, n_fields = np.empty_like(line_ends), np.empty_like(line_ends)
    starts, ends = np.empty((_FIELDS, len(line_ends)), np.int64), np.empty((_FIELDS, len(line_ends)), np.int64)
    n = p = b = 0
    for line, line_end in enumerate(line_ends):
        i = 0
        while p <= line_end:
            while b + 2 < len(bars) and bars[b] < line_end and bars[b + 2] != bars[b] + 2:
                b += 1
            is_last = b + 2 >= len(bars) or bars[b] > line_end
            end, following = (line_end, line_end + 1) if is_last else (bars[b], bars[b] + 3)
            p = skip_spaces(data, p, end)
            while end > p and is_space(data[end - 1]):
                end -= 1
            if i < _FIELDS:
                starts[i, n], ends[i, n] = p, end
            i, p, b = i + 1, following, b + (0 if is_last else 3)
        for lacking in range(i, _FIELDS):
            starts[lacking, n] = ends[lacking, n] = line_end
        numbers[n], n_fields[n] = first_line + line, i
        n += i > 1 or ends[0, n] > starts[0, n]
    return numbers[:n], n_fields[:n], starts[:, :n].copy(), ends[:, :n].copy()
