"""Cutting CSV or TSV between its rows, and parsing each part into strings."""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hftune.core.arrays import Bools, Ints, offsets
from hftune.core.errors import InputError, counted
from hftune.formats.files import MAX_LINE_BYTES, Chunk, Input
from hftune.formats.tables.arrow import as_numpy, take
from hftune.formats.tables.header import Header
from hftune.formats.tables.spool import Spool

COLUMN_BYTES = 1 << 13  # the least in a part for each column, since each costs a few calls to Arrow
_OPEN = rb'"(?:[^"]++|"")*+'
_QUOTED = _OPEN + b'"'
_NO_HEADER = "the header can't be read; write it on one line"


class Part(NamedTuple):
    """Consecutive rows. Blank ones, and the header wherever `cat` repeated it, are left out."""

    table: pa.Table
    lines: Ints  # counted from 0 in the part
    height: int  # the number of its lines
    fault: tuple[str, int] | None  # a message and its line


class Parts:
    """A file from its header on. It is read to its end first, as any line may show what its quotes mean."""

    def __init__(self, file: Input, header: Header) -> None:
        self._path, self._header, self._mark = file.name, header, re.escape(header.delimiter.encode())
        self._stored: list[Callable[[], bytes]] = []
        has_any, faulty = self._cut(self._chunks(file))
        if faulty and header.delimiter != "\t":
            message = 'this is not CSV, as a quote is open or text follows it; quote the cell, and double each " in it'
            raise InputError(file.name, message, faulty)
        self.has_quotes = has_any and not faulty and (header.delimiter != "\t" or self._quotes_enclose_cells())
        table, ragged = self._parsed(self[0])
        if ragged and ragged[0].number == 1:
            message, at = self._ragged(ragged, np.arange(len(table) + len(ragged))) or (_NO_HEADER, 0)
            raise InputError(file.name, message, header.line + at)
        self._first_row = take(table, [0])

    def __iter__(self) -> Iterator[bytes]:
        return (read() for read in self._stored)

    def __getitem__(self, k: int) -> bytes:
        return self._stored[k]()

    def parse(self, data: bytes) -> Part:
        """Parse a part. This may run on any thread."""
        table, ragged = self._parsed(data)
        is_row = np.ones(len(table) + len(ragged), np.bool_)
        is_row[[row.number - 1 for row in ragged]] = False
        heights = np.ones(len(is_row), np.int64)
        for column in table.columns if self.has_quotes else ():
            if any(b"\n" in bytes(chunk.buffers()[2] or b"") for chunk in column.chunks):
                heights[is_row] += as_numpy(pc.count_substring(column, "\n"))
        lines = offsets(heights)
        kept = np.flatnonzero(~self._is_blank_or_header(table))
        if len(kept) < len(table):
            table = take(table, kept)
        return Part(table, lines[:-1][is_row][kept], lines.item(-1), self._ragged(ragged, lines))

    def _chunks(self, file: Input) -> Iterator[Chunk]:
        line = self._header.line
        chunks = (
            Chunk(data.split(b"\n", line - first)[-1], line) if first < line else Chunk(data, first)
            for data, first in file.chunks()
        )
        if not self._header.is_padded:
            return chunks
        padding = rb"(?m)(%b)|(?:(?<! ) ++)?(%b) *|^ +|(?<! ) ++(?=\r?$)" % (_QUOTED, self._mark)
        return iter([Chunk(re.sub(padding, rb"\1\2", b"".join(chunk.data for chunk in chunks)), line)])

    def _cut(self, chunks: Iterator[Chunk]) -> tuple[bool, int]:
        """Store parts that end outside quotes. Return whether there are any quotes, and the line of a faulty one."""
        sound = re.compile(rb'(?:[^"]++|(?<=[^%b\n])"|%b(?=%b|\r*\n))*+' % (self._mark, _QUOTED, self._mark))
        spool, waiting, has_any, is_open, line = Spool(), list[bytes](), False, False, 0
        for chunk in chunks:
            waiting.append(chunk.data)
            if b'"' in chunk.data and (is_open or not line):
                data = b'"' + chunk.data if is_open else chunk.data
                has_any, end = True, found.end() if (found := sound.match(data)) else 0
                if end or not is_open:
                    line = Chunk(data, chunk.first_line).line_at(end) if end < len(data) else 0
                is_open = bool(re.compile(_OPEN).fullmatch(data, end))
            if not is_open and sum(map(len, waiting)) >= COLUMN_BYTES * len(self._header.names):
                self._stored.append(spool.put(b"".join(waiting)))
                waiting.clear()
        if waiting:
            self._stored.append(spool.put(b"".join(waiting)))
        return has_any, line

    def _quotes_enclose_cells(self) -> bool:
        """Whether the quotes of a TSV file enclose cells. Most writers leave them as text."""

        def lines() -> Iterator[bytes]:
            return itertools.chain.from_iterable(data.split(b"\n") for data in self)

        if any(line.count(b"\t") != len(self._header.names) - 1 for line in lines() if line.strip()):
            return True
        # The writers that quote do so for the header too, or else for each cell that holds a quote.
        is_in_header = b'"' in next(lines())
        cells = (cell for line in lines() if b'"' in line for cell in line.rstrip(b"\r").split(b"\t") if b'"' in cell)
        return all(re.fullmatch(_QUOTED, cell) and (is_in_header or b'""' in cell) for cell in cells)

    def _parsed(self, data: bytes) -> tuple[pa.Table, list[Any]]:
        """The rows with as many cells as the header, and the others."""
        keys, ragged = [str(i) for i in range(len(self._header.names))], list[Any]()

        def skip(row: Any) -> str:
            ragged.append(row)
            return "skip"

        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=MAX_LINE_BYTES, column_names=keys),
                pyarrow.csv.ParseOptions(
                    delimiter=self._header.delimiter,
                    quote_char='"' if self.has_quotes else False,
                    newlines_in_values=self.has_quotes,
                    ignore_empty_lines=False,
                    invalid_row_handler=skip,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            raise InputError(self._path, f"a row is longer than {MAX_LINE_BYTES >> 20} MiB; check the quotes") from None
        return table, ragged

    def _ragged(self, rows: list[Any], lines: Ints) -> tuple[str, int] | None:
        """The message and the line for the first of these rows that isn't blank."""
        for row in rows:
            if row.text.replace(self._header.delimiter, "").strip():
                found = f"the row has {counted(row.actual_columns, 'cell')}, and the header {len(self._header.names)}"
                return f"{found}; give each row all cells, and quote those with text", lines.item(row.number - 1)
        return None

    def _is_blank_or_header(self, table: pa.Table) -> Bools:
        is_blank, is_header = np.ones((2, len(table)), np.bool_)
        rows = np.arange(len(table))  # those that may still be either
        for i in range(table.num_columns):
            if not len(rows):
                break
            cells = table.column(i) if len(rows) == len(table) else take(table.select([i]), rows).column(0)
            is_blank[rows] &= as_numpy(pc.binary_length(pc.utf8_trim_whitespace(cells))) == 0
            is_header[rows] &= as_numpy(pc.equal(cells, self._first_row.column(i)[0]).cast(pa.int8())) == 1
            rows = np.flatnonzero(is_blank | is_header)
        either: Bools = is_blank | is_header
        return either
