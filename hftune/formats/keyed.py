"""References and outputs whose lines name their sentences."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from hftune.errors import InputError, quoted
from hftune.formats.lists import jsonl, table
from hftune.formats.lists.fields import Fields, Row, as_text, find_field, references_in
from hftune.formats.segments import Segments

_LAYOUTS = [
    re.compile(r"(?P<id>[^\s|]+)\s*\|\|\|(?P<text>.*)", re.DOTALL),
    re.compile(r"(?P<id>[^\t]+)\t(?P<text>.*)", re.DOTALL),
    re.compile(r"(?P<id>\S+)(?P<text>.*)", re.DOTALL),  # Kaldi's
    re.compile(r"(?P<text>.*)\((?P<id>[^\s()]+)\)\s*", re.DOTALL),  # sclite's trn
]
_UTTERANCE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z_]|.*[0-9]-[0-9])[A-Za-z0-9][\w.:/#+-]*\w", re.ASCII)


class Keyed(NamedTuple):
    source: str
    texts: dict[str, Sequence[str]]  # by id, in the file's order


def keyed(segments: Segments, ids: Collection[str] = ()) -> Keyed | None:
    """None for plain lines. Lines are keyed if most of `ids` are found, or if each has a name like an utterance's."""
    source, lines = segments.source, [(n, line) for n, line in enumerate(segments.lines, 1) if line.strip()]
    if not lines:
        return None
    if entries := _from_fields(segments, lines):
        return _unique(source, entries)
    for layout in (layout for layout in _LAYOUTS if layout.fullmatch(lines[0][1].lstrip(" "))):
        matches = [(n, layout.fullmatch(line.lstrip(" "))) for n, line in lines]
        entries = [(n, match["id"].strip(), [match["text"].strip()]) for n, match in matches if match]
        found = {key for _, key, _ in entries}
        if len(entries) == len(lines) and (_are_ids(found, len(lines), ids) or _are_names(found, entries)):
            return _unique(source, entries)
    return None


def _are_ids(found: set[str], lines: int, ids: Collection[str]) -> bool:
    if all(map(str.isdecimal, ids)):  # sentences may begin with numbers, so these must fit exactly
        return len(found) == lines > 1 and bool(ids) and found.issuperset(ids)
    return 2 * len(found.intersection(ids)) > len(ids)


def _are_names(found: set[str], entries: list[tuple[int, str, list[str]]]) -> bool:
    """Each differs from the rest, and looks like an utterance's name, as the other words don't."""
    if not (len(found) == len(entries) > 2 and all(map(_UTTERANCE.fullmatch, found))):
        return False
    words = [word for *_, (text,) in entries for word in text.split()]
    return 5 * sum(bool(_UTTERANCE.fullmatch(word)) for word in words) < len(words)


def _from_fields(segments: Segments, lines: list[tuple[int, str]]) -> list[tuple[int, str, list[str]]]:
    """JSON lines or a table, if the first line has fields for both id and text."""
    (line, first), source = lines[0], segments.source
    rows: Iterator[tuple[int, Row]]
    if jsonl.BEGINNING.match(first.encode(errors="replace")) and re.search(r'(?i)"(\w*id|utt|key)"\s*:', first):
        names, rows = re.findall(r'"([^"]+)"\s*:', first), jsonl.json_objects(source, lines)
    elif (delimiter := table.delimiter_of(first, Fields())) and re.fullmatch(r'[\w\s",;]+', first):
        names = [name.strip(' "') for name in first.split(delimiter)]
        cells = table.table_rows(source, (one + "\n" for one in segments.lines), delimiter)
        rows = ((n, dict(zip(names, row, strict=True))) for n, row in cells if n != line)
    else:
        return []
    key = find_field("id", names, Fields(), source, line)
    text = key and (
        find_field("ref", names, Fields(), source, line) or find_field("text", names, Fields(), source, line)
    )
    if not key or not text:
        return []
    return [(n, as_text(row.get(key), key, source, n), references_in(row, text, source, n) or [""]) for n, row in rows]


def _unique(source: str, entries: list[tuple[int, str, list[str]]]) -> Keyed:
    texts: dict[str, Sequence[str]] = {}
    for line, key, several in entries:
        if key in texts:
            raise InputError(source, f"the id {quoted(key)} occurs twice; give each reference a file of its own", line)
        texts[key] = several
    return Keyed(source, texts)
