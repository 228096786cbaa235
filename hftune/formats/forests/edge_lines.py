"""Lines with fields between `|||`. cdec and Moses write each edge as one."""

from dataclasses import dataclass

import numpy as np

from hftune.core.arrays import Bytes, Ints
from hftune.core.errors import IF_CUT_SHORT, InputError, quoted
from hftune.core.kernel import kernel
from hftune.core.scanning import is_space, skip_spaces
from hftune.core.strings import Strings
from hftune.formats.files import Chunk
from hftune.formats.forests.raw_forest import NamedValues, Place, row_of
from hftune.formats.lists.nbest.features import bad_feature, scan_groups

_LINE_FEED, _BAR = b"\n|"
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
        numbers, n_fields = np.empty((2, len(line_ends)), np.int64)
        starts, ends = np.empty((2, _FIELDS, len(line_ends)), np.int64)
        n = _split(data, line_ends, bars, numbers, n_fields, starts, ends)
        return EdgeLines(path, data, section.first_line + numbers[:n], n_fields[:n], starts[:, :n], ends[:, :n])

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
            row = row_of(self.starts[i], fault)
            raise self.error(row, bad_feature(self.data[fault : self.ends[i, row]].tobytes().split(None, 1)[0]))
        if (is_bad := (groups.width != 1) | (groups.name_start == groups.name_end)).any():
            row = row_of(groups.first, is_bad.argmax())
            raise self.error(row, "a feature lacks its name or its value; write each as `name=v`")
        names = Strings(self.data, groups.name_start, groups.name_end)
        return NamedValues(groups.first, names, np.arange(len(names), dtype=np.int32), groups.values)


@kernel
def _split(data: Bytes, line_ends: Ints, bars: Ints, numbers: Ints, n_fields: Ints, starts: Ints, ends: Ints) -> int:
    """Fill the last four for the lines that aren't blank, and return their number."""
    n, p, b = 0, int(np.int64(0)), 0  # for a literal, numba would compile `skip_spaces` twice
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
        numbers[n], n_fields[n] = line, i
        n += i > 1 or ends[0, n] > starts[0, n]
    return n
