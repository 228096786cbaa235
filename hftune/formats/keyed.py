"""References and outputs that are more than plain lines: they name their sentences, or are fields of records."""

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
    re.compile(r'(?P<id>[^\s,]+),(?P<quote>"?)(?P<text>.*)(?P=quote)', re.DOTALL),
    re.compile(r"(?P<id>\S+)(?P<text>.*)", re.DOTALL),  # Kaldi's
    re.compile(r"(?P<text>.*)\((?P<id>[^\s()]+)\)\s*", re.DOTALL),  # sclite's trn
]
_UTTERANCE = re.compile(r"(?=.*[0-9])(?=.*[A-Za-z_]|.*[0-9]-[0-9])[A-Za-z0-9][\w.:/#+-]*\w", re.ASCII)

_Entry = tuple[int, str, Sequence[str]]  # the line, the id and the texts


class Keyed(NamedTuple):
    source: str
    ids: list[str]  # none if the records have none
    texts: list[Sequence[str]]


def keyed(segments: Segments, ids: Collection[str] = (), roles: Sequence[str] = ("ref", "text")) -> Keyed | None:
    """None for plain lines. Lines are keyed if most of `ids` are found, or if each has a name like an utterance's.

    In records, the first of the `roles` that a field has gives the text.
    """
    source, lines = segments.source, [(n, line) for n, line in enumerate(segments.lines, 1) if line.strip()]
    if segments.ids:
        return Keyed(source, list(segments.ids), [[line] for line in segments.lines])
    if not lines:
        return None
    if entries := _from_fields(segments, lines, roles):
        return _checked(source, entries)
    for layout in (layout for layout in _LAYOUTS if layout.fullmatch(lines[0][1].lstrip(" "))):
        matches = [(n, layout.fullmatch(line.lstrip(" "))) for n, line in lines]
        entries = [(n, match["id"].strip(), [_text(match)]) for n, match in matches if match]
        found = {key for _, key, _ in entries}
        if len(entries) == len(lines) and (_are_ids(found, len(lines), ids) or _are_names(found, entries)):
            return _checked(source, entries)
    return None


def _text(match: re.Match[str]) -> str:
    return match["text"].replace('""', '"').strip() if match.groupdict().get("quote") else match["text"].strip()


def _are_ids(found: set[str], lines: int, ids: Collection[str]) -> bool:
    if all(map(str.isdecimal, ids)):  # sentences may begin with numbers, so these must fit exactly
        return len(found) == lines > 1 and bool(ids) and found.issuperset(ids)
    return 2 * len(found.intersection(ids)) > len(ids)


def _are_names(found: set[str], entries: list[_Entry]) -> bool:
    """Each differs from the rest, and looks like an utterance's name, as the other words don't."""
    if not (len(found) == len(entries) > 1 and all(map(_UTTERANCE.fullmatch, found))):
        return False
    words = [word for *_, (text,) in entries for word in text.split()]
    return 5 * sum(bool(_UTTERANCE.fullmatch(word)) for word in words) < len(words)


def _from_fields(segments: Segments, lines: list[tuple[int, str]], roles: Sequence[str]) -> list[_Entry]:
    """JSON lines or a table, if the first line has a field for the text."""
    (line, first), source = lines[0], segments.source
    rows: Iterator[tuple[int, Row]]
    if re.match(r'\s*\{\s*"', first):
        names, rows = re.findall(r'"([^"]+)"\s*:', first), jsonl.json_objects(source, lines)
    elif (delimiter := table.delimiter_of(first, Fields())) and re.fullmatch(r'[\w\s",;]+', first):
        names = [name.strip(' "') for name in first.split(delimiter)]
        cells = table.table_rows(source, (one + "\n" for one in segments.lines), delimiter)
        rows = ((n, dict(zip(names, row, strict=True))) for n, row in cells if n != line)
    else:
        return []
    names = list(dict.fromkeys(names))
    if not (text := next(filter(None, (find_field(role, names, Fields(), source, line) for role in roles)), None)):
        return []
    key = find_field("id", [name for name in names if re.search(r"(?i)(id|key|utt)$", name)], Fields(), source, line)
    return [
        (n, as_text(row.get(key), key, source, n) if key else "", references_in(row, text, source, n, required=True))
        for n, row in rows
    ]


def _checked(source: str, entries: list[_Entry]) -> Keyed:
    lines: dict[str, int] = {}
    for line, key, _ in entries:
        if key and lines.setdefault(key, line) != line:
            raise InputError(source, f"the id {quoted(key)} occurs twice; give each sentence one line in a file", line)
    return Keyed(source, list(lines) if len(lines) == len(entries) else [], [texts for *_, texts in entries])
