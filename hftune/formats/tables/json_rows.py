"""Tables in JSON: an object on each line, an array of objects, or a data frame as pandas writes it."""

import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from hftune.core.errors import IF_CUT_SHORT, InputError
from hftune.formats.files import MAX_WHOLE_BYTES, Input
from hftune.formats.tables.base import Batch, Row, TableFormat
from hftune.formats.tables.names import ANY_ID, SENTENCE_ID, TOTAL, has_role, matching
from hftune.formats.tables.objects import columns_of

BEGINNING = re.compile(r'\s*(\[\s*)?\{\s*"|\s*\[\s*\n\s*["\[]')
_BETWEEN = re.compile(r"[\s,]*")
_OLD_TOTAL = re.compile(rf', "{TOTAL}": [-+.e0-9]+\}}$')
BATCH = 1 << 18  # characters
_FIELD_CHARACTERS = 1 << 12  # the least in a batch for each field


class _Rows(NamedTuple):
    """Consecutive values, with their lines and their texts."""

    lines: list[int]
    values: list[Any]
    texts: list[str]


class JsonRows(TableFormat):
    name, suffixes = "JSON", (".json", ".jsonl", ".ndjson")
    takes_nested_changes = True

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._is_array = False

    def batches(self, file: Input, is_text: Callable[[str], bool]) -> Iterator[Batch]:
        for lines, rows, texts in _batched(self._rows(file)):
            if set(map(type, rows)) != {dict}:
                line = next(line for line, row in zip(lines, rows, strict=True) if not isinstance(row, dict))
                raise InputError(file.name, 'this is not a JSON object; write each row as {"text": ...}', line)
            if self.keeps_rows:
                self._texts += texts
            yield Batch(np.array(lines), columns_of(rows, is_text, file.name, lines[0]))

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
        self._is_array = file.head.lstrip().startswith("[") and not re.match(r'\s*\[ *".*\]\s*\n\s*\[', file.head)
        found = _document(file) if self._is_array or re.match(r"\s*\{\s*\n", file.head) else _lines(file)
        found = map(_as_objects, found)
        first = list(itertools.islice(found, 2))
        if len(first) == 1 == len(first[0].values) and (rows := _data_frame(first[0].values[0])):
            self._is_array = True
            return (_Rows(first[0].lines, [row], [_dumped(row)]) for row in rows)
        return itertools.chain(first, found)


def _as_objects(rows: _Rows) -> _Rows:
    """Wrap each row that is just a string, or a list of them, as an object with the field `text`."""
    for i, value in enumerate(rows.values if {str, list} & set(map(type, rows.values)) else ()):
        if isinstance(value, str | list):
            rows.values[i], rows.texts[i] = {"text": value}, _dumped({"text": value})
    return rows


def _batched(found: Iterator[_Rows]) -> Iterator[_Rows]:
    batch, size, least = _Rows([], [], []), 0, 0
    for rows in found:
        batch.lines.extend(rows.lines)
        batch.values.extend(rows.values)
        batch.texts.extend(rows.texts)
        least = least or max(BATCH, _FIELD_CHARACTERS * _width(rows.values[0]))
        if (size := size + sum(map(len, rows.texts))) > least:
            yield batch
            batch, size = _Rows([], [], []), 0
    if batch.lines:
        yield batch


def _width(row: Any) -> int:
    """The number of fields of a row, or of the first object in one of its lists."""
    if not isinstance(row, dict):
        return 0
    inner = (cell[0] for cell in row.values() if isinstance(cell, list) and cell and isinstance(cell[0], dict))
    return max(map(len, [row, *inner]))


def _lines(file: Input) -> Iterator[_Rows]:
    """Yield a few lines at a time, as Python's objects are quickest to use while they are in the processor's cache."""
    for chunk in file.chunks(MAX_WHOLE_BYTES):
        every = list(map(str.strip, chunk.data.decode().split("\n")))
        lines, texts = list(itertools.compress(itertools.count(chunk.first_line), every)), list(filter(None, every))
        step = 1 + len(texts) * BATCH // (4 * len(chunk.data))
        for start in range(0, len(texts), step):
            at = slice(start, start + step)
            yield _Rows(lines[at], _values(texts[at], lines[at], file.name), texts[at])


def _values(texts: list[str], lines: list[int], path: str) -> list[Any]:
    values: list[Any] = []
    decoded = map(msgspec.json.decode, texts)
    while len(values) < len(texts):
        try:
            values.extend(decoded)
        except (ValueError, RecursionError):  # Python writes NaN and Infinity, which only its own parser reads
            text, line = texts[len(values)], lines[len(values)]
            value, end = _decoded(text, 0, path, line)
            if end < len(text):
                raise InputError(path, "more follows the JSON object; write one on each line", line) from None
            values.append(value)
    return values


def _document(file: Input) -> Iterator[_Rows]:
    """Yield the items of the file's arrays, or its objects if they simply follow each other."""
    text, position, line, is_open = file.text(MAX_WHOLE_BYTES), 0, 1, False
    while (space := _BETWEEN.match(text, position)) and (start := space.end()) < len(text):
        line += text.count("\n", position, start)
        if text[start] == ("]" if is_open else "["):
            position, is_open = start + 1, not is_open
            continue
        value, position = _decoded(text, start, file.name, line)
        yield _Rows([line], [value], [text[start:position]])
        line += text.count("\n", start, position)
    if is_open:
        raise InputError(file.name, f"the array isn't closed; {IF_CUT_SHORT}", line)


def _decoded(text: str, start: int, path: str, line: int) -> tuple[Any, int]:
    try:
        return json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError) as error:
        line += text.count("\n", start, min(getattr(error, "pos", start), len(text) - 1))
        cause = getattr(error, "msg", "too large or too deep")
        raise InputError(path, f"this is not a JSON object ({cause}); fix it, or {IF_CUT_SHORT}", line) from None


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
