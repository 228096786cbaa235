"""Tables in JSON: an object on each line, an array of objects, or a data frame as pandas writes it."""

import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hftune.core.arrays import Ints
from hftune.core.errors import IF_CUT_SHORT, InputError
from hftune.core.strings import Strings
from hftune.core.threads import map_ahead
from hftune.formats.files import MAX_WHOLE_BYTES, Input
from hftune.formats.tables.base import Batch, Row, TableFormat
from hftune.formats.tables.json_scanning import scan
from hftune.formats.tables.json_values import JsonValues
from hftune.formats.tables.names import ANY_ID, SENTENCE_ID, TOTAL, has_role, matching

BEGINNING = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\n\s*["\[]')
_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,]*")
_OLD_TOTAL = re.compile(rf', "{TOTAL}": [-+.e0-9]+\}}$')
_NOT_AN_OBJECT = 'this is not a JSON object; write each row as {"text": ...}'
_TOO_LARGE = "too large or too deep"
BATCH = 1 << 19  # bytes
_FIELD_BYTES = 1 << 13  # the least in a batch for each field


class _Rows(NamedTuple):
    """The texts of consecutive rows, as `scan` needs them, and their lines."""

    lines: Ints
    texts: Strings

    @staticmethod
    def of(rows: Iterable[tuple[int, str]]) -> "_Rows":
        lines, texts = zip(*rows, strict=True)
        ended = Strings.of([text + "\n" for text in texts])
        return _Rows(np.array(lines), Strings(ended.data, ended.starts, ended.ends - 1))


class JsonRows(TableFormat):
    name, suffixes = "JSON", (".json", ".jsonl", ".ndjson")
    takes_nested_changes = True

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._is_array = False

    def batches(self, file: Input, is_text: Callable[[str], bool]) -> Iterator[Batch]:
        for batch, texts in map_ahead(lambda rows: _parsed(rows, is_text, file.name), self._rows(file)):
            if self.keeps_rows:
                self._texts += texts
            yield batch

    def row(self, index: int) -> Row:
        return dict(json.loads(self._texts[index]))

    def write(self, rows: Sequence[tuple[int, Mapping[str, Any]]]) -> Iterator[str]:
        texts = (self._changed(index, changes) for index, changes in rows)
        return iter(["[", ",\n".join(texts), "]"]) if self._is_array else texts

    def _changed(self, index: int, changes: Mapping[str, Any]) -> str:
        text = _OLD_TOTAL.sub("}", self._texts[index]) if TOTAL in changes else self._texts[index]
        if "\n" in text or any(f'"{name}"' in text or not name.isascii() for name in changes):
            return _dumped(self.row(index) | dict(changes))
        return f"{text[:-1].rstrip()}, {_dumped(changes)[1:]}" if changes else text

    def _rows(self, file: Input) -> Iterator[_Rows]:
        """The rows in batches, which are larger if the rows have many fields."""
        self._is_array = file.head.lstrip().startswith("[") and not re.match(r'\s*\[ *".*\]\s*\n\s*\[', file.head)
        found = _grouped(_document(file)) if self._is_array or re.match(r"\s*\{\s*\n", file.head) else _lines(file)
        if not (start := list(itertools.islice(found, 2))):
            return iter(())
        first, line = _value(start[0], 0, file.name), int(start[0].lines[0])
        if len(start) == 1 == len(start[0].lines) and (rows := _data_frame(first)):
            if not all(isinstance(row, dict) for row in rows):
                raise InputError(file.name, _NOT_AN_OBJECT, line)
            self._is_array, first, start, found = True, rows[0], [], _grouped((line, _dumped(row)) for row in rows)
        return _batched(itertools.chain(start, found), max(BATCH, _FIELD_BYTES * _width(first)))


def _parsed(rows: _Rows, is_text: Callable[[str], bool], path: str) -> tuple[Batch, Strings]:
    """The rows' columns and texts. A row that is a string or a list becomes an object with the field `text`."""
    values = JsonValues(*scan(rows.texts))
    if len(values) < len(rows.lines):
        _value(rows, len(values), path)
        raise _faulty(path, _TOO_LARGE, int(rows.lines[len(values)]))
    if not (is_row := values.are(dict | str | list)).all():
        raise InputError(path, _NOT_AN_OBJECT, int(rows.lines[is_row.argmin()]))
    if values.are(dict).all():
        return Batch(rows.lines, values.columns(is_text, path, int(rows.lines[0]))), rows.texts
    pairs = zip(values, rows.texts, strict=True)
    texts = (text if isinstance(value, dict) else _dumped({"text": value}) for value, text in pairs)
    return _parsed(_Rows.of(zip(rows.lines.tolist(), texts, strict=True)), is_text, path)


def _grouped(rows: Iterator[tuple[int, str]]) -> Iterator[_Rows]:
    while group := list(itertools.islice(rows, 64)):
        yield _Rows.of(group)


def _batched(found: Iterator[_Rows], least: int) -> Iterator[_Rows]:
    for first in found:
        parts, size = [first], len(first.texts.data)
        while size < least and (rows := next(found, None)):
            parts.append(rows)
            size += len(rows.texts.data)
        lines, texts = zip(*parts, strict=True)
        yield _Rows(np.concatenate(lines), Strings.concatenate(texts))


def _width(row: Any) -> int:
    """The number of fields of a row, or of the first object in one of its lists."""
    if not isinstance(row, dict):
        return 0
    inner = (cell[0] for cell in row.values() if isinstance(cell, list) and cell and isinstance(cell[0], dict))
    return max(map(len, [row, *inner]))


def _lines(file: Input) -> Iterator[_Rows]:
    """Yield the lines that aren't blank, without the white space around them."""
    for chunk in file.chunks(MAX_WHOLE_BYTES):
        data = np.frombuffer(chunk.data, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        starts, ends = np.append(0, ends[:-1] + 1), ends - (data[ends - 1] == ord("\r"))
        for i in np.flatnonzero((data[starts] != ord("{")) | (data[ends - 1] != ord("}"))).tolist():
            text = chunk.data[starts[i] : ends[i]].decode().lstrip()
            starts[i] = ends[i] - len(text.encode())
            ends[i] = starts[i] + len(text.rstrip().encode())
        if len(kept := np.flatnonzero(starts < ends)):
            yield _Rows(chunk.first_line + kept, Strings(data, starts[kept], ends[kept]))


def _value(rows: _Rows, i: int, path: str) -> Any:
    """Decode a row with Python's parser, which says what is wrong with it."""
    text, line = rows.texts[i], int(rows.lines[i])
    value, end = _decoded(text, 0, path, line)
    if end < len(text):
        raise InputError(path, "more follows the JSON object; write one on each line", line)
    return value


def _document(file: Input) -> Iterator[tuple[int, str]]:
    """Yield the line and text of the items of the file's arrays, or its objects if they simply follow each other."""
    text, position, line, is_open = file.text(MAX_WHOLE_BYTES), 0, 1, False
    while (space := _BETWEEN.match(text, position)) and (start := space.end()) < len(text):
        line += text.count("\n", position, start)
        if text[start] == ("]" if is_open else "["):
            position, is_open = start + 1, not is_open
            continue
        position = _decoded(text, start, file.name, line)[1]
        yield line, text[start:position]
        line += text.count("\n", start, position)
    if is_open:
        raise InputError(file.name, f"the array isn't closed; {IF_CUT_SHORT}", line)


def _decoded(text: str, start: int, path: str, line: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError) as error:
        line += text.count("\n", start, min(getattr(error, "pos", start), len(text) - 1))
        raise _faulty(path, getattr(error, "msg", _TOO_LARGE), line) from None


def _faulty(path: str, cause: str, line: int) -> InputError:
    return InputError(path, f"this is not a JSON object ({cause}); fix it, or {IF_CUT_SHORT}", line)


def _data_frame(value: Any) -> list[Row]:
    """The rows of `to_json()` in its orientations `split`, `table`, `columns` and `index`, or none."""
    if not isinstance(value, dict) or not value:
        return []
    if isinstance(data := value.get("data"), list) and value.keys() <= {"data", "columns", "index", "schema"}:
        columns, index = value.get("columns"), value.get("index")
        if not isinstance(columns, list) or not all(isinstance(row, list) and len(row) == len(columns) for row in data):
            return data
        rows = [dict(zip(map(str, columns), row, strict=True)) for row in data]
        return _with_index(rows, list(map(str, index))) if isinstance(index, list) and len(index) == len(rows) else rows
    first = next(iter(value.values()))
    if not all(isinstance(part, dict) and part.keys() == first.keys() for part in value.values()):
        return []
    if all(map(str.isdecimal, first)) or (any(map(has_role, value)) and not any(map(has_role, first))):
        return _with_index([{name: column[i] for name, column in value.items()} for i in first], list(first))
    return _with_index(list(value.values()), list(value))


def _with_index(rows: list[Row], index: list[str]) -> list[Row]:
    """Add a data frame's index as the field `idx`, unless it only counts the rows or they already have an id."""
    if not rows or matching(rows[0], SENTENCE_ID, ANY_ID) or index == list(map(str, range(len(rows)))):
        return rows
    return [{"idx": label} | row for label, row in zip(index, rows, strict=True)]


def _dumped(row: Mapping[str, Any]) -> str:
    return json.dumps(row, ensure_ascii=False).encode(errors="backslashreplace").decode()
