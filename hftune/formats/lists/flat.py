"""Plain text with the same number of candidates for each sentence.

Scores may follow the text after tabs, as NeMo writes them, or precede it, as in CTranslate2's `score ||| text`.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from hftune.core.errors import InputError, counted
from hftune.formats.files import Input, split_lines
from hftune.formats.lists.records import Record, RecordFormat
from hftune.formats.reading import Reading
from hftune.formats.values import looks_like_number, parse_values

_Row = tuple[str, ...]  # a text and its scores; unlike lists, tuples cost the garbage collector nothing


class Flat(RecordFormat):
    name = "plain text"
    takes_per_sentence = True

    @classmethod
    def recognises(cls, file: Input, reading: Reading) -> bool:
        return bool(reading.per_sentence)

    def records(self, file: Input) -> Iterator[Record]:
        if not (k := self.reading.per_sentence):
            raise InputError(file.name, "plain text has no ids; give the lines of each sentence with --per-sentence K")
        self.reading.applied.add("per_sentence")
        lines = split_lines(file.text())
        mark, rows = _split(lines)
        full = [i for i, line in enumerate(lines) if line.strip()]
        # A blank line is an empty candidate, unless candidates have scores, or it follows the last sentence.
        count = full[-1] + 1 + -(full[-1] + 1) % k if full else 0
        kept = full if rows and len(rows[0]) > 1 else range(min(count, len(lines)))
        if len(kept) % k:
            found = f"{counted(len(kept), 'line')} don't make sentences of {k} candidates"
            raise InputError(file.name, f"{found}; check --per-sentence, and that the file is whole")
        if _most(lambda text: mark in text, _texts(rows)) and self.reading.format != "lines":
            remedy = "give a table its header and an n-best list no --per-sentence, or say --format lines"
            raise InputError(file.name, f"the lines have more cells than a text and its scores; {remedy}", 1)
        names = [f"F{j}" for j in range(len(rows[0]) - 1 if rows else 0)]
        for n, i in enumerate(kept):
            text, *scores = rows[i]
            features = dict(zip(names, parse_values(scores, names, file.name, i + 1, self.names), strict=True))
            yield Record(i + 1, n // k, text.strip(), features, lines[i])


def _split(lines: list[str]) -> tuple[str, list[_Row]]:
    """Return the separator, and each line's text and scores. Scores are the outer cells that are mostly numbers."""
    mark = "|||" if _most(lambda line: "|||" in line, list(filter(str.strip, lines))) else "\t"
    rows: list[_Row] = _split_last_numbers(lines) if mark == "\t" else [(line.rstrip(),) for line in lines]
    if _most(lambda text: _begins_with_number(text, mark), _texts(rows)):
        rows = [(*_text_and_score(text, mark), *scores) for text, *scores in rows]
    return mark, rows


def _text_and_score(line: str, mark: str) -> tuple[str, str]:
    """Split a line that begins with its score. CTranslate2 may add a score for each token, which is dropped."""
    score, text = line.split(mark, 1) if mark in line else ("", line)
    head, bars, rest = text.rpartition("|||")
    return head if bars and all(map(looks_like_number, rest.split())) else text, score


def _split_last_numbers(lines: list[str]) -> list[_Row]:
    """Each line's text, and its cells in the last columns that are mostly numbers. Those that it lacks are empty."""
    rows, count = [tuple(line.rstrip().split("\t")) for line in lines], 0
    while _most(
        lambda row: len(row) > count + 1 and looks_like_number(row[-count - 1]),  # noqa: B023
        [row for row in rows if row[0].strip() or "".join(row[: max(1, len(row) - count)]).strip()],
    ):
        count += 1
    ends = (max(1, len(row) - count) for row in rows)
    return [
        ("\t".join(row[:end]), *[""] * (count + end - len(row)), *row[end:])
        for row, end in zip(rows, ends, strict=True)
    ]


def _begins_with_number(text: str, mark: str) -> bool:
    cell, found, _ = text.partition(mark)
    return bool(found) and looks_like_number(cell)


def _texts(rows: list[_Row]) -> list[str]:
    return [row[0] for row in rows if row[0].strip()]


def _most(holds: Callable[[Any], bool], items: Sequence[Any]) -> bool:
    """Whether it holds for at least half of the items, and at least one."""
    half = (len(items) + 1) // 2
    return 0 < half == len(list(itertools.islice(filter(holds, items), half)))
