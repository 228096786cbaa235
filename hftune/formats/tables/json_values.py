"""Values in JSON as cells. Numbers go straight to arrays, and the rest are decoded only if they are read."""

import json
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any

import msgspec
import numpy as np

from hftune.core.arrays import Bools, Bytes, Ints, gather
from hftune.core.kernel import kernel
from hftune.core.strings import Strings
from hftune.formats.tables.cells import Cells, as_cells
from hftune.formats.tables.json_scanning import LIST, NUMBER, OBJECT, Tape
from hftune.formats.tables.objects import RawColumns, Values, check_density

_TYPES = NoneType, float, str, list, dict  # by kind


class JsonValues(Values):
    def __init__(self, tape: Tape, places: Ints) -> None:
        self._tape, self._places = tape, places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, rows: Bools | Ints) -> "JsonValues":
        return JsonValues(self._tape, self._places[rows])

    def tolist(self) -> list[Any]:
        return _decoded(self._tape.data, self._tape.start[self._places], self._tape.end[self._places])

    def cells(self) -> Cells:
        if (self._tape.kind[self._places] <= NUMBER).all():
            return self._tape.number[self._places]
        return as_cells(self.tolist(), is_text=False)

    def are(self, kind: type | UnionType) -> Bools:
        return np.array([issubclass(one, kind) for one in _TYPES])[self._tape.kind[self._places]]

    def items(self) -> tuple[Ints, Values]:
        sizes, places = self._within(LIST)
        if (items := JsonValues(self._tape, places)).are(list).any():  # which may be wrapped
            return super().items()
        return np.where(self.are(list), sizes, -1), items

    def members(self) -> tuple[Ints, Strings, Values]:
        sizes, places = self._within(OBJECT)
        return sizes, self._keys(places), JsonValues(self._tape, places)

    def columns(self, is_text: Callable[[str], bool], path: str, line: int) -> RawColumns:
        sizes, places = self._within(OBJECT)
        names, numbers = self._keys(places).distinct()
        check_density(len(names), len(self), len(places), path, line)
        matrix = np.full((len(names), len(self)), -1)  # the tape's last value is a null
        matrix.ravel()[numbers * np.int64(len(self)) + np.arange(len(self)).repeat(sizes)] = places
        columns, kinds = RawColumns(), self._tape.kind[matrix].max(axis=1, initial=0).tolist()
        for name, own, kind in zip(names, matrix, kinds, strict=True):
            values = JsonValues(self._tape, own)
            columns[name] = (
                values if kind >= LIST else as_cells(values.tolist(), True) if is_text(name) else values.cells()
            )
        return columns

    def _within(self, kind: int) -> tuple[Ints, Ints]:
        """The number of values directly within each value of this kind, and their places."""
        sizes, places = np.zeros(len(self), np.int64), np.empty(len(self._tape.kind), np.int64)
        return sizes, places[: _within(self._tape, self._places, kind, sizes, places)]

    def _keys(self, places: Ints) -> Strings:
        data, starts, ends = self._tape.data, self._tape.key_start[places], self._tape.key_end[places]
        if not len(escaped := np.flatnonzero(self._tape.key_has_escape[places])):
            return Strings(data, starts, ends)
        keys = Strings.of(_decoded(data, starts[escaped] - 1, ends[escaped] + 1))
        starts[escaped], ends[escaped] = len(data) + keys.starts, len(data) + keys.ends
        return Strings(np.append(data, keys.data), starts, ends)


def _decoded(data: Bytes, starts: Ints, ends: Ints) -> list[Any]:
    first, joined = gather(data, starts, ends + 1)
    joined[first[1:] - 1] = ord(",")
    text = b"".join([b"[", joined[:-1].data, b"]"])
    try:
        return msgspec.json.decode(text, type=list)
    except ValueError:  # Python writes NaN and Infinity, which only its own parser reads
        return list(json.loads(text.decode()))


@kernel
def _within(tape: Tape, parents: Ints, kind: int, sizes: Ints, places: Ints) -> int:
    n = 0
    for i, parent in enumerate(parents):
        if tape.kind[parent] == kind:
            place, before = parent + 1, n
            while place < tape.after[parent]:
                places[n], place, n = place, tape.after[place], n + 1
            sizes[i] = n - before
    return n
