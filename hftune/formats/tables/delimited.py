"""CSV and TSV with a header."""

import ast
import contextlib
import csv
import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hftune.core.arrays import Ints
from hftune.core.errors import InputError, quoted
from hftune.core.threads import map_ahead
from hftune.formats.files import Input
from hftune.formats.reading import Fields
from hftune.formats.tables import names
from hftune.formats.tables.arrow import arrow_cells, put_table, serialised, take
from hftune.formats.tables.base import Batch, Row, TableFormat
from hftune.formats.tables.cells import Columns, as_cells
from hftune.formats.tables.delimited_parts import Part, Parts
from hftune.formats.tables.header import Header, find_header
from hftune.formats.tables.spool import Spool
from hftune.formats.values import decimal_mark

_RELEASE_EVERY = 2000  # columns of parts
_WRITTEN = 4096  # rows at a time
_STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
_STRING_OR_NAN = re.compile(rf"({_STRING.pattern})|\bnan\b|<NA>")
_REFERENCES = re.compile("refs|references")
_CONSTANTS = {"None": None, "True": True, "False": False}
_WRAPPER = re.compile(r"(?:np\.\w+|tensor)\(([^()]*)\)")


class _StoredPart(NamedTuple):
    """A part whose columns are numbers where all its cells allow."""

    numbers: set[int]  # those columns
    table: Callable[[], pa.Table]
    lines: Callable[[], Ints]


class Delimited(TableFormat):
    is_typed = False

    def __init__(self, kind: str, given: Fields) -> None:
        self.name, self.suffixes = ("TSV", (".tsv", ".csv")) if kind == "tsv" else ("CSV", (".csv",))
        self._kind, self._given = kind, given
        self._header: Header | None = None  # the first file's
        self._kept: list[pa.Table] = []
        self._lists: set[str] = set()
        self._has_quotes = False

    def batches(self, file: Input, is_text: Callable[[str], bool]) -> Iterator[Batch]:
        header = find_header(file, self._given, self._kind)
        if not header or len(header.names) == 1:  # a single column shows no delimiter
            header = find_header(file, self._given, "tsv" if file.name.endswith(".tsv") else self._kind)
        if not header:
            raise InputError(file.name, "the file is empty; check the program that wrote it")
        first = self._header = self._header or header
        self.header_line = first.line
        for name, count in Counter(header.names).items():
            if name and count > 1:
                raise InputError(file.name, f"two columns are named {quoted(name)}; rename one", header.line)
        if sorted(header.names) != sorted(first.names):
            raise InputError(file.name, "the header differs from the first file's; give the same columns", header.line)
        parts = Parts(file, header)
        self._has_quotes |= parts.has_quotes or header.delimiter != "\t"
        scores = [i for i, name in enumerate(header.names) if not is_text(name)]
        stored, filled, lists = self._scan(parts, header, scores, file.name)
        scores = [] if self.decimal_mark == "," else scores
        numbers = [i for i in scores if all(i in one.numbers for one in stored)]
        readers = [_reader(one, numbers, parts, k) for k, one in enumerate(stored)]
        del parts  # whose temporary file goes, unless a reader needs it
        tables = (read() for read in readers)
        lines = (one.lines() for one in stored)
        # Whether a column holds lists of candidates depends on the lengths of all of them.
        whole = [(pa.concat_tables(tables), np.concatenate(list(lines)))] if lists else None
        for table, own in whole or zip(tables, lines, strict=True):
            columns = {
                name or f"Unnamed: {i}": arrow_cells(column, pa.types.is_string(column.type))
                for i, (name, column) in enumerate(zip(header.names, table.columns, strict=True))
                if name or i in filled
            }
            yield Batch(own, dict(self._with_lists(columns, is_text) if lists else columns))

    def row(self, index: int) -> Row:
        assert self._header
        cells = zip(self._header.names, (column[index].as_py() for column in self._rows.columns), strict=True)
        return {name: _as_list(cell) if name in self._lists else cell for name, cell in cells}

    def write(self, rows: Sequence[tuple[int, Mapping[str, Any]]]) -> Iterator[str]:
        assert self._header
        kept = [(i, name) for i, name in enumerate(self._header.names) if name != names.TOTAL]
        yield self._line([*(name for _, name in kept), names.TOTAL], self._header.delimiter)
        for start in range(0, len(rows), _WRITTEN):
            indices, every = zip(*rows[start : start + _WRITTEN], strict=True)
            columns = (column.to_pylist() for column in take(self._rows, indices).columns)
            for changes, *old in zip(every, *columns, strict=True):
                cells = [repr(changes[name]) if name in changes else old[i] for i, name in kept]
                total = changes.get(names.TOTAL, [])
                shown = repr(total).replace(".", self.decimal_mark or ".") if isinstance(total, float) else repr(total)
                yield self._line([*cells, shown], self._header.delimiter)

    @functools.cached_property
    def _rows(self) -> pa.Table:
        table, self._kept = pa.concat_tables(self._kept), []
        return table.cast(pa.schema((name, pa.large_string()) for name in table.column_names)).combine_chunks()

    def _line(self, cells: Sequence[str], delimiter: str) -> str:
        if not self._has_quotes:
            return delimiter.join(cells)
        out = io.StringIO()
        csv.writer(out, delimiter=delimiter).writerow(cells)
        return out.getvalue().removesuffix("\r\n")

    def _scan(
        self, parts: Parts, header: Header, scores: list[int], path: str
    ) -> tuple[list[_StoredPart], set[int], bool]:
        """Parse and store all the parts, and find the decimal mark.

        Also returns the columns without names that have any text, and whether any column may hold lists.
        """
        assert self._header
        order = np.argsort(header.names, kind="stable")[np.argsort(np.argsort(self._header.names, kind="stable"))]
        unnamed, lists = {i for i, name in enumerate(header.names) if not name}, set(range(len(header.names)))
        spool, stored, line, filled, marks = Spool(), list[_StoredPart](), header.line, set[int](), set[str]()

        def parse(data: bytes) -> tuple[Part, pa.Table, pa.Buffer]:
            return (part := parts.parse(data)), (table := _as_numbers(part.table, scores)), serialised(table)

        for (strings, lines, height, fault), table, buffer in map_ahead(parse, parts):
            if fault:
                raise InputError(path, fault[0], line + fault[1])
            if self.keeps_rows:
                self._kept.append(strings.select(order.tolist()).rename_columns(strings.column_names))
            filled |= {i for i in unnamed if pc.max(pc.binary_length(strings.column(i))).as_py()}
            lists = {i for i in lists if pc.all(pc.starts_with(strings.column(i), "["), min_count=0).as_py()}
            numbers = {i for i, kind in enumerate(table.schema.types) if pa.types.is_floating(kind)}
            if not self.decimal_mark and "," not in marks:
                marks |= _marks((table.column(i) for i in scores if i not in numbers), ",")
            stored.append(_StoredPart(numbers, put_table(spool, buffer), spool.put_array(line + lines)))
            line += height
            if len(stored) % (1 + _RELEASE_EVERY // len(header.names)) == 0:  # parsing many columns fragments the heap
                pa.default_memory_pool().release_unused()
        if marks == {""}:  # the commas leave it unclear
            marks |= _marks((one for data in parts for one in parts.parse(data).table.select(scores).columns), ".") & {
                "."
            }
        if marks:  # if in doubt, semicolons imply decimal commas
            self.decimal_mark = min(marks - {""}, default="," if header.delimiter == ";" else "")
        return stored, filled, bool(lists)

    def _with_lists(self, columns: Columns, is_text: Callable[[str], bool]) -> Columns:
        """Parse columns of lists as pandas writes them. Texts count as lists only beside others of those lengths."""
        lists = {}
        for name, cells in columns.items():
            parsed = list(
                itertools.takewhile(lambda one: one is not None, map(_as_list, cells if cells.dtype == object else ()))
            )
            if cells.dtype == object and len(parsed) == len(cells):
                lists[name] = as_cells(parsed, is_text=True)
        sure = [name for name in lists if not is_text(name) or names.matching([name], names.CANDIDATES, _REFERENCES)]
        lengths = [list(map(len, lists[name])) for name in sure]
        texts = names.matching(lists, names.OUTPUT, names.ANY_TEXT)
        if not names.matching(sure, names.CANDIDATES):  # beside which a list of numbers may be their answers
            texts = [name for name in texts if not any(isinstance(x, int | float) for one in lists[name] for x in one)]
        self._lists.update(sure, (name for name in texts if list(map(len, lists[name])) in lengths))
        return columns | {name: cells for name, cells in lists.items() if name in self._lists}


def _as_numbers(table: pa.Table, wanted: Iterable[int]) -> pa.Table:
    """The table with those of the wanted columns as numbers that hold nothing else."""
    columns = table.columns
    for i in wanted:
        with contextlib.suppress(pa.ArrowInvalid):
            columns[i] = columns[i].cast(pa.float64())
    return pa.Table.from_arrays(columns, table.column_names)


def _reader(stored: _StoredPart, numbers: list[int], parts: Parts, k: int) -> Callable[[], pa.Table]:
    """What reads part k with just these columns as numbers. It parses again if the part had more of them."""
    if len(stored.numbers) == len(numbers):
        return stored.table
    return lambda: _as_numbers(parts.parse(parts[k]).table, numbers)


def _marks(columns: Iterable[pa.ChunkedArray], mark: str) -> set[str]:
    """The decimal marks of the numbers in which `mark` occurs, with "" for those that leave it unclear."""
    pattern = rf"^\s*[-+−]?[0-9 .,]*[0-9]\{mark}[0-9][0-9.,]*([eE][-+]?[0-9]+)?[\s%]*$"
    found = (pc.unique(one.filter(pc.match_substring_regex(one, pattern))).to_pylist() for one in columns)
    return {decimal_mark(cell) for cells in found for cell in cells}


def _as_list(cell: str) -> list[Any] | None:
    """A list of strings, numbers or objects as Python or NumPy prints it, or None."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        if not _STRING.sub("", cell[1:-1]).replace(",", "").strip():  # NumPy leaves out the commas
            return [ast.literal_eval(item) for item in _STRING.findall(cell)]
        if not re.search(r"""['"{\[]""", cell[1:]):
            items = _WRAPPER.sub(r"\1", cell[1:-1]).replace(",", " ").split()
            return [
                _CONSTANTS[item] if item in _CONSTANTS else int(item) if item.lstrip("-").isdecimal() else float(item)
                for item in items
            ]
        value = ast.literal_eval(_STRING_OR_NAN.sub(lambda found: found[1] or "None", cell))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    return value if isinstance(value, list) else None
