"""JSON lines: an object for each candidate, or for each sentence with a list of its candidates."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from hftune.errors import InputError
from hftune.formats.files import Chunk, numbered_lines
from hftune.formats.lists.fields import (
    SAMPLE,
    TOTAL,
    Fields,
    Numbers,
    Row,
    as_text,
    find_field,
    id_field,
    plain,
    references_in,
)
from hftune.formats.lists.records import Format, Ranked, Record

BEGINNING = re.compile(rb'\[?\s*\{\s*("|\n)')
_LISTS = (
    "candidates hypotheses hyps nbest n_best translations outputs completions responses generations choices beams "
    "samples predictions texts"
)
_BEST = {"translation": "translations", "score": "scores"}  # Sockeye repeats the first of each list


def json_objects(path: str, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in ((line, text) for line, text in lines if text.strip()):
        try:
            found = json.loads(text)
        except (ValueError, RecursionError) as error:
            found = getattr(error, "msg", "too large or too deep")
        if not isinstance(found, dict):
            cause = f" ({found})" if isinstance(found, str) and text.startswith("{") else ""
            remedy = "write a whole object on each line, as `jq -c '.[]'` does for an array"
            raise InputError(path, f"this is no JSON object{cause}; {remedy}", line)
        yield line, found


class _Raw(NamedTuple):
    whole: dict[str, Any]  # the object on the line
    row: dict[str, Any]  # the candidate's own members


class JsonLines(Format):
    name = "JSON lines"

    def __init__(self, given: Fields) -> None:
        super().__init__()
        self._given = given
        self._numbers: Numbers | None = None
        self._list: str | None = None  # the member with a sentence's candidates
        self._parallel: list[str] = []  # if those are strings, every member that has an item for each

    def read(self, path: str, chunks: Iterable[Chunk]) -> Iterator[Record]:
        objects = json_objects(path, numbered_lines(chunks))
        sample = list(itertools.islice(objects, SAMPLE))
        numbers = self._numbers = self._numbers or self._survey(path, sample)
        for position, (line, whole) in enumerate(itertools.chain(sample, objects)):
            key = as_text(whole.get(self._id), self._id, path, line) if self._id else position
            references = references_in(whole, self._ref, path, line)
            if self._list and _is_blank(whole):
                yield Record(line, key, "", {}, _Raw(whole, {}), references)
            for row in self._rows(whole, path, line):
                text = as_text(row.get(self._text), self._text, path, line) if self._text else _dumped(row)
                yield Record(line, key, text, numbers.of(row, path, line), _Raw(whole, row), references)

    def write(self, sentences: Iterable[Ranked]) -> Iterator[str]:
        for ranked in sentences:
            whole, rows = ranked[0][1].whole, [raw.row | {TOTAL: total} for total, raw in ranked]
            if not self._list:
                yield from map(_dumped, rows)
            elif _is_blank(whole):
                yield _dumped(whole)
            elif self._parallel:
                lists = {name: [row[name] for row in rows] for name in (*self._parallel, TOTAL)}
                best = {one: _first(lists[many]) for one, many in _BEST.items() if one in whole and many in lists}
                yield _dumped(whole | lists | best)
            else:
                yield _dumped(whole | {self._list: rows})

    def _survey(self, path: str, sample: list[tuple[int, dict[str, Any]]]) -> Numbers:
        given, (line, first) = self._given, next((one for one in sample if not _is_blank(one[1])), sample[0])
        self._id, self._ref = (find_field(role, list(first), given, path, line) for role in ("id", "ref"))
        lists = [name for name, value in first.items() if isinstance(value, list) and name != self._ref]
        named = (name for name in lists if name == given.text or plain(name) in _LISTS.split())
        self._list = next(named, None)
        if self._list and self._id and not given.id and not re.fullmatch(r".*(id|key|utt)", plain(self._id)):
            self._id = None  # a source may occur twice, and here each line is a sentence anyway
        if not self._list:
            self._id = id_field([whole for _, whole in sample], list(first), given, path, line)
        full = [
            whole for _, whole in sample if isinstance(whole.get(self._list or ""), list) and whole[self._list or ""]
        ]
        if self._list and full and not isinstance(full[0][self._list][0], dict):
            sizes = [len(whole[self._list]) for whole in full]
            self._parallel = [name for name in lists if [_size(whole.get(name)) for whole in full] == sizes]
            self._parallel += [name for name in lists if name not in self._parallel and plain(name) == "scores"]
        rows = [row for line, whole in sample for row in self._rows(whole, path, line)]
        members = list(dict.fromkeys(name for row in rows or [first] for name in row))
        self._text = self._list if self._parallel else find_field("text", members, given, path, line)
        self.missing_texts = "" if self._text else "name their member with --field text=NAME"
        numbers = Numbers(rows, (self._id, self._text, self._ref), given, path, line)
        self.reserved, self.lists_every_feature = numbers.reserved, numbers.are_always_there
        return numbers

    def _rows(self, whole: dict[str, Any], path: str, line: int) -> list[dict[str, Any]]:
        if not self._list:
            return [whole]
        if _is_blank(whole):
            return []
        items = whole.get(self._list)
        if not isinstance(items, list) or not (self._parallel or all(isinstance(item, dict) for item in items)):
            raise InputError(path, f"{self._list} is no list of candidates; write each line like the first", line)
        for name in (name for name in self._parallel if _size(whole.get(name)) != len(items)):
            raise InputError(path, f"{name} doesn't match {self._list}; give it an item for each candidate", line)
        if self._parallel:
            return [{name: whole[name][i] for name in self._parallel} for i in range(len(items))]
        return items


def _is_blank(whole: Row) -> bool:
    """For a blank source, Sockeye writes no lists."""
    return whole.get("translation") == "" and "sentence_id" in whole and whole.get("score") == -math.inf


def _first(value: object) -> object:
    return _first(value[0]) if isinstance(value, list) and value else value


def _size(value: object) -> int | None:
    return len(value) if isinstance(value, list) else None


def _dumped(row: Row) -> str:
    return json.dumps(row, ensure_ascii=False)
