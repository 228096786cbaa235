"""The files of a table, of any kind, as flat columns."""

import functools
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hftune.core.arrays import Bools, Ints, offsets
from hftune.core.errors import InputError, listed, quoted
from hftune.formats.files import Input
from hftune.formats.reading import Reading
from hftune.formats.tables import names
from hftune.formats.tables.base import TableFormat
from hftune.formats.tables.cells import Columns, labels
from hftune.formats.tables.column import TableColumn
from hftune.formats.tables.flattening import Content, Flattener
from hftune.formats.tables.members import Members
from hftune.formats.tables.objects import RawColumns, Values, holds
from hftune.formats.tables.spool import Spool
from hftune.formats.values import as_number

BLOCK = 1 << 18  # cells, of which a text counts as several
_SURROGATE = re.compile("[\ud800-\udfff]")


class FaultyRow(InputError):
    """An error in one row of a file that is clearly a table."""


class _Columns(dict[str, TableColumn]):
    """Columns that grow a batch at a time, with NaN where a batch lacks a field."""

    def __init__(self, spool: Spool) -> None:
        self.sizes, self._spool = list[int](), spool

    def append(self, batch: Columns, size: int) -> None:
        for name in (name for name in batch if name not in self):
            self[name] = TableColumn()
            for earlier in self.sizes:
                self[name].append(np.broadcast_to(np.nan, earlier))
        for name, column in self.items():
            if name in batch:
                column.append(batch[name], self._spool)
            else:
                column.append(np.broadcast_to(np.nan, size))
        self.sizes.append(size)

    def copy(self) -> "_Columns":
        other = _Columns(self._spool)
        other.update({name: column.copy() for name, column in self.items()})
        other.sizes += self.sizes
        return other


class Table:
    """The columns of a table: `outer` has a cell for each row, and `inner` a cell for each candidate.

    They are the same unless rows hold lists of candidates. The `asked` fields are kept even if they are nested.
    """

    def __init__(
        self, form: TableFormat, files: Iterable[Input], content: Content, reading: Reading, asked: Collection[str] = ()
    ) -> None:
        self.form, self.sources, self.spool = form, list[str](), Spool()
        self.members = Members(self.spool)
        self.list_name: str | None = None
        self.outer = self.inner = _Columns(self.spool)
        self.blocks = [[0]]  # groups of batches of about `BLOCK` cells, as the offsets of their candidates
        self._places, self._cells_in_block = _Columns(self.spool), 0
        self._read(files, reading, Flattener(content, reading, asked))
        if not self._places:
            raise InputError(self.sources[0], "--where leaves no rows; check its values", form.header_line)
        self.file, self.line = self._by_row("file", np.int32), self._by_row("line", np.int64)
        sizes = self._by_row("size", np.int32)
        self.has_list, self._sizes = sizes >= 0, np.maximum(sizes, 0)
        self.row = np.repeat(np.arange(len(sizes)), self._sizes)  # by candidate

    @functools.cached_property
    def index(self) -> Ints:
        """Each row's position among all, including those that --where left out."""
        return self._by_row("index", np.int64)

    @functools.cached_property
    def item(self) -> Ints:
        """Each candidate's position in its row's list."""
        return np.arange(len(self.row)) - offsets(self._sizes)[self.row]

    def join_blocks(self) -> None:
        self.blocks = [[0, *(offset for block in self.blocks for offset in block[1:])]]

    def repeated(self, name: str) -> TableColumn:
        """A column of the rows, with each cell repeated for each of the row's candidates."""
        column = TableColumn()
        for at, cells in self.outer[name].batches():
            column.append(np.repeat(cells, self._sizes[at]), self.spool)
        return column

    def place(self, row: int) -> tuple[str, int]:
        return self.sources[self.file[row]], int(self.line[row])

    def error(self, row: int, message: str) -> InputError:
        path, line = self.place(row)
        return FaultyRow(path, message, line)

    def fault(self, message: str) -> InputError:
        """An error about the fields as a whole."""
        return InputError(self.sources[0], message, self.form.header_line or int(self.line[0]) or None)

    def field(self, name: str, among: Iterable[str]) -> str:
        """The field that the user means by `name`. Raises an error if there is none."""
        if found := names.find(name, among):
            return found
        raise self.fault(f"there is no field {quoted(name)}; choose from {self.all_names()}")

    def fields(self, given: str) -> list[str]:
        """The fields of the rows that the user named, with commas between them if there are several."""
        parts = [given] if names.find(given, self.outer) else given.split(",")
        return [self.field(name, self.outer) for name in parts]

    def all_names(self) -> str:
        return listed(list(self.outer | self.inner), 20)

    def check_unicode(self, texts: Sequence[str], rows: Sequence[int] | Ints) -> None:
        """Raise an error if a text has half of a surrogate pair, which JSON can write and UTF-8 can't."""
        for at, text in enumerate(() if all(map(str.isascii, texts)) else texts):
            if not text.isascii() and _SURROGATE.search(text):
                raise self.error(rows[at], "a text holds half of a surrogate pair; remove or complete it")

    def _read(self, files: Iterable[Input], reading: Reading, flattener: Flattener) -> None:
        rows = 0
        for file in files:
            self.sources.append(file.name)
            before, present, earlier = rows, set[str](), len(self._places.sizes)
            for lines, columns in self.form.batches(file, flattener.is_text):
                index, outer = np.arange(rows, rows + len(lines)), flattener.with_paths(columns)
                for name in (name for name in reading.where if name not in present and names.find(name, outer)):
                    if rows > before and reading.where[name]:
                        message = f"the first rows have no {name}, and later ones do; give it to every row, for --where"
                        raise FaultyRow(file.name, message, int(lines[0]))
                    present.add(name)
                rows += len(lines)
                if not (kept := _wanted_rows(outer, len(lines), reading, present)).any():
                    continue
                if not kept.all():
                    lines, index, outer = lines[kept], index[kept], {name: cells[kept] for name, cells in outer.items()}
                sizes, inner = flattener.flatten(outer, lines, file.name)
                if flattener.list_name and not self.list_name:
                    if len(self._places.sizes) > earlier:  # the file's first rows have been taken for candidates
                        first = self._by_row("line", np.int64)[sum(self._places.sizes[:earlier])]
                        message = f"{flattener.list_name} is not a list of candidates; write each row like the others"
                        raise FaultyRow(file.name, message, int(first))
                    self.list_name, self.inner = flattener.list_name, self.outer.copy()
                if self.list_name:
                    self.outer.append(flattener.pruned(outer, are_candidates=False), len(lines))
                self._add_candidates(inner, int(np.maximum(sizes, 0).sum()), reading, flattener)
                number = np.full(len(lines), len(self.sources) - 1)
                self._places.append({"file": number, "line": lines, "index": index, "size": sizes}, len(lines))
            if rows == before:
                raise InputError(file.name, "there are no candidates or texts; check the program that wrote them")

    def _add_candidates(self, columns: RawColumns, count: int, reading: Reading, flattener: Flattener) -> None:
        first, size, kept = self.blocks[-1][-1], count * len(columns), flattener.pruned(columns, are_candidates=True)
        for name, cells in kept.items():
            if cells.dtype == object and count:
                size += count * len(cells[0]) // 8 if isinstance(cells[0], str | list) else 0
                is_named = names.matching([name], names.GROUP) or names.find(name, reading.field.features)
                if is_named and isinstance(objects := columns[name], Values) and holds(objects, dict):
                    size += self.members.add(name, objects, first)
        self.inner.append(kept, count)
        if count:
            if self._cells_in_block > BLOCK:
                self.blocks.append([first])
                self._cells_in_block = 0
            self.blocks[-1].append(first + count)
            self._cells_in_block += size

    def _by_row(self, name: str, dtype: type[np.integer[Any]]) -> NDArray[Any]:
        found = np.empty(len(self._places[name]), dtype)
        for at, cells in self._places[name].batches():
            found[at] = cells
        return found


def _wanted_rows(columns: RawColumns, count: int, reading: Reading, present: Collection[str]) -> Bools:
    """Which rows --where keeps. The file has the fields that are `present`, though this batch may lack them."""
    kept = np.ones(count, np.bool_)
    for name, wanted in reading.where.items():
        if found := names.find(name, columns):
            reading.applied.add(f"where.{name}")
            texts, number = labels(columns[found].tolist()), as_number(wanted)
            alike = {text for text in set(texts) if text.casefold() == wanted.casefold() or as_number(text) == number}
            kept &= np.array([text in alike for text in texts], np.bool_)
        elif name in present:
            kept &= not wanted
    return kept
