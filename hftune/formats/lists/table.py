"""CSV and TSV with a header, and a row for each candidate."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hftune.errors import InputError, counted, quoted
from hftune.formats.files import MAX_LINE_BYTES, Chunk
from hftune.formats.lists.fields import (
    SAMPLE,
    TOTAL,
    Fields,
    Numbers,
    find_field,
    has_known_name,
    id_field,
    references_in,
)
from hftune.formats.lists.records import Format, Ranked, Record

_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_DECIMAL_COMMA = re.compile(r"\s*[-+−]?[0-9]+,[0-9]+(?:[eE][-+]?[0-9]+)?\s*")


def delimiter_of(first_line: str, given: Fields) -> str | None:
    """None if the line is no header."""
    if re.fullmatch(r"sep=[,;\t]\r?", first_line):  # Excel's hint
        return first_line[4]
    for delimiter in sorted("\t,;", key=lambda one: -first_line.count(one)):
        names = [name.strip().strip('"') for name in first_line.split(delimiter)]
        if len(names) > 1 and has_known_name(names, given):
            return delimiter
    return None


def table_rows(path: str, lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The header and then each row that isn't blank, with the line on which it begins."""
    width = 0
    for line, cells in _tsv_rows(lines) if delimiter == "\t" else _csv_rows(path, lines, delimiter):
        if not "".join(cells).strip() or (not width and cells[0].startswith("sep=")):
            continue
        width = width or len(cells)
        if len(cells) != width:
            remedy = "keep tabs and line breaks out of the cells" if delimiter == "\t" else "quote cells that hold text"
            raise InputError(path, f"the row has {counted(len(cells), 'cell')}, and the header {width}; {remedy}", line)
        yield line, cells


def _csv_rows(path: str, lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(path, f'this is no CSV ({error}); quote the cell, and double each " in it', line) from None


def _tsv_rows(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Most writers leave quotes as text. Those that don't either quote the header too, or only cells with a quote."""
    quotes_all = None
    for line, text in enumerate(lines, 1):
        quotes_all = text.startswith('"') if quotes_all is None and text.strip() else quotes_all
        cells = ((cell, _QUOTED.fullmatch(cell)) for cell in text.rstrip("\r\n").split("\t"))
        yield line, [m[1].replace('""', '"') if m and (quotes_all or '""' in m[1]) else cell for cell, m in cells]


class Table(Format):
    name = "a table"

    def __init__(self, given: Fields, delimiter: str) -> None:
        super().__init__()
        self._given, self._delimiter = given, delimiter
        self._header: list[str] = []
        self._key = ""
        self._numbers: Numbers | None = None

    def read(self, path: str, chunks: Iterable[Chunk]) -> Iterator[Record]:
        lines = (line + "\n" for chunk in chunks for line in chunk.data.decode().split("\n")[:-1])
        rows = table_rows(path, lines, self._delimiter)
        line, header = next(rows, (1, []))
        names = self._names(path, line, header)
        text, ref = (find_field(role, names, self._given, path, line) for role in ("text", "ref"))
        self.missing_texts = "" if text else "name their column with --field text=NAME"
        sample = list(itertools.islice(rows, SAMPLE))
        named = [self._row(names, cells) for _, cells in sample]
        key = self._key = self._key or id_field(named, names, self._given, path, line)
        if not self._numbers:
            self._numbers = Numbers(named, (key, text, ref), self._given, path, line)
            self.reserved = self._numbers.reserved
        for line, cells in itertools.chain(sample, rows):
            if cells == header:  # files were joined with `cat`
                continue
            row = dict(zip(names, cells, strict=True))
            if not row[key].strip():
                raise InputError(path, f"{key} is empty; give every row the id of its sentence", line)
            features = self._numbers.of(self._row(names, cells), path, line)
            shown = row[text].strip() if text else self._line(cells)
            yield Record(line, row[key].strip(), shown, features, cells, references_in(row, ref, path, line))

    def write(self, sentences: Iterable[Ranked]) -> Iterator[str]:
        kept = [i for i, name in enumerate(self._header) if name.strip() != TOTAL]
        yield self._line([*(self._header[i] for i in kept), TOTAL])
        for total, cells in (one for ranked in sentences for one in ranked):
            yield self._line([*(cells[i] for i in kept), repr(total)])

    def _names(self, path: str, line: int, header: list[str]) -> list[str]:
        names, self._header = [name.strip() for name in header], self._header or header
        if names != [name.strip() for name in self._header]:
            raise InputError(path, "the header differs from the first file's; give all the same columns", line)
        for name in (name for name, count in Counter(names).items() if name and count > 1):
            raise InputError(path, f"two columns are named {quoted(name)}; rename one", line)
        return names

    def _row(self, names: list[str], cells: list[str]) -> dict[str, str]:
        if self._delimiter == ";":  # which spreadsheets choose where the comma is the decimal mark
            cells = [cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell for cell in cells]
        return dict(zip(names, cells, strict=True))

    def _line(self, cells: Sequence[str]) -> str:
        if self._delimiter == "\t":
            return "\t".join(cells)
        out = io.StringIO()
        csv.writer(out, delimiter=self._delimiter).writerow(cells)
        return out.getvalue().removesuffix("\r\n")
