"""The base class of all kinds of table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from hftune.core.arrays import Ints
from hftune.formats.files import Input
from hftune.formats.tables.objects import RawColumns

Row = dict[str, Any]


class Batch(NamedTuple):
    """Consecutive rows. Parquet has no lines, so row numbers are used there."""

    lines: Ints
    columns: RawColumns


class TableFormat(ABC):
    """Reads the rows of all the files of a table, and writes them back if `keeps_rows` is set."""

    name: str
    suffixes: tuple[str, ...]
    is_binary = False  # whether `write` returns bytes
    is_typed = True  # whether numbers can be told from strings
    takes_nested_changes = False  # whether the objects within a cell may get new members
    decimal_mark = ""
    header_line: int | None = None
    keeps_rows = False  # set before reading, if the rows are to be written back

    @abstractmethod
    def batches(self, file: Input, is_text: Callable[[str], bool]) -> Iterator[Batch]:
        """Yield the rows of a file. Columns for which `is_text` holds are not converted, even if all are numbers."""

    @abstractmethod
    def row(self, index: int) -> Row:
        """A fresh copy of a row, counted through all the files."""

    @abstractmethod
    def write(self, rows: Sequence[tuple[int, Mapping[str, Any]]]) -> Iterator[str] | bytes:
        """The lines or bytes of a table with these rows, each with some fields changed or added."""
