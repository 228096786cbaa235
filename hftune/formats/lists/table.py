"""Candidates in a table: a row for each, or a row for each sentence with a list of them."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from hftune.core.arrays import Ints
from hftune.core.errors import counted
from hftune.core.strings import Strings
from hftune.formats.files import Input
from hftune.formats.lists.base import Block, Format, Ranked, Request
from hftune.formats.reading import Reading
from hftune.formats.tables import ids, names, texts
from hftune.formats.tables.features import read_features
from hftune.formats.tables.fields import Field
from hftune.formats.tables.names import TOTAL
from hftune.formats.tables.recognition import or_plain_lines, table_format, table_kind
from hftune.formats.tables.reordering import Reorderer
from hftune.formats.tables.table import Table
from hftune.spaces.lists.nbest import NBest


class TableLists(Format):
    """Lists in any kind of table. `form` reads and writes the rows, and this class finds the roles of their fields."""

    selects_features = True
    takes_per_sentence = True

    def __init__(self, source: str, reading: Reading, kind: str) -> None:
        super().__init__(source, reading)
        self.form = table_format(kind, reading.field)
        self.name, self.suffixes, self.is_binary = self.form.name, self.form.suffixes, self.form.is_binary

    @classmethod
    def recognises(cls, file: Input, reading: Reading) -> bool:
        return bool(_kind(file, reading))

    @classmethod
    def for_file(cls, file: Input, source: str, reading: Reading) -> Self:
        return cls(source, reading, reading.format or _kind(file, reading))

    def read(self, files: Iterable[Input], request: Request) -> Iterator[Block]:
        may_be_plain = self.reading.per_sentence and not self.reading.format and not self.is_binary
        with or_plain_lines("--format") if may_be_plain else contextlib.nullcontext():
            yield from self._blocks(files, request)

    def _blocks(self, files: Iterable[Input], request: Request) -> Iterator[Block]:
        """Read and check the whole table, since any row may change the role of a field, and then yield its blocks."""
        self.form.keeps_rows, reading = request.write_back, self.reading
        table = Table(self.form, files, "candidates", reading, [*request.scores, *request.fields])
        self.name = self.form.name  # a table in memory says what it is once it is read
        if request.write_back:
            self.table = table
        if request.fields:  # features are derived from whole fields
            table.join_blocks()
        if not len(table.row):
            raise table.fault("there are no candidates; check the program that wrote them")
        sentence, taken = self._sentences(table)
        if request.references:
            refs = texts.reference_fields(table, reading, is_of_references=False)
        else:  # they would still show if the ids were wrong
            refs = [] if reading.field.id or reading.per_sentence else names.matching(table.outer, names.REFERENCE)
        if reading.field.text and (name := texts.given_text(table, reading, table.outer | table.inner)):
            text: str | None = name
        else:
            text = texts.text_field(table, sentence, [*taken, *refs], must_be_named=False)
        if text:
            column = table.inner[text] if text in table.inner else table.repeated(text)
            if (blank := texts.check_texts(table, column, table.row, text, reading)) and not table.list_name:
                texts.check_no_totals(table, itertools.compress(blank, np.bincount(sentence)[sentence[blank]] == 1))
        elif reading.per_sentence and not reading.format:
            raise table.fault(f"none of {table.all_names()} is known as the text; say --field text=NAME")
        else:
            self.missing_texts = f"name their field with --field text=NAME, out of {table.all_names()}"
        if refs:
            self._take_references(table, refs, sentence)
        roles = {"id": self.ids.field, "text": text, "reference": ", ".join(refs if request.references else [])}
        self.roles = {role: name for role, name in roles.items() if name}
        fields = {name: _field(table, name, refs) for name in request.fields}
        scores = set(map(names.plain, [*request.scores, *reading.field.features]))
        taken += [field.name for field in fields.values() if names.plain(field.name) not in scores]
        taken = [*taken, *refs, text or "", *reading.where, (text or "").partition(".")[0]]
        features, self.left_out = read_features(table, taken, reading.field.features, request.scores, self.names)
        self.groups = {group for group, _ in table.members.names}
        for block, (start, *_, stop) in enumerate(table.blocks):
            if text:
                found = [one for _, cells in column.batches(start, stop) for one in texts.texts_of(column, cells)]
            else:
                found = [f"line {line}" for line in table.line[table.row[start:stop]].tolist()]
            nbest = NBest(self.source, self.names, sentence[start:stop], Strings.of(found), features.rows(block))
            yield Block(nbest, functools.partial(_candidate, start), fields)

    def _sentences(self, table: Table) -> tuple[Ints, list[str]]:
        """Each candidate's sentence, and the fields that say so."""
        if k := self.reading.per_sentence:
            self.reading.applied.add("per_sentence")
            self._of_row = np.arange(len(table.line))
            if k == 1:
                return _group_in_file(table.file, 1, table)[table.row], []
            return _group_in_file(table.file[table.row], k, table), []
        if not (key := ids.sentence_key(table, self.reading)):
            self._of_row = _group_in_file(table.file, 1, table)
            self.ids.count = int(self._of_row.max()) + 1
            return self._of_row[table.row], []
        key.check_labels(table)
        self.ids.field, self.ids.are_sources = key.name, key.is_source
        self._of_row = key.group
        self.ids.number(Strings.of(key.labels).take(key.group[ids.run_starts(key.group)]), self.source)
        return key.group[table.row] if table.list_name else key.group, list(key.fields)

    def _take_references(self, table: Table, fields: list[str], sentence: Ints) -> None:
        """Store each sentence's references, which may be in all its rows or only in some."""
        found, run = texts.references_by_row(table, fields)
        rows, sentence = (table.row, sentence) if self.reading.per_sentence else (np.arange(len(run)), self._of_row)
        starts = ids.run_starts(run[rows], sentence)
        for row, s in zip(rows[starts].tolist(), sentence[starts].tolist(), strict=True):
            own = found[run[row]]
            if not any(self.references.get(s, ())):
                self.references[s] = own or self.references.get(s, ())
            elif any(own) and own != self.references[s]:
                remedy = "give each sentence an id of its own, and name it with --field id=NAME"
                raise table.error(row, f"this sentence had another reference before; {remedy}")

    def write(self, sentences: Iterable[Ranked]) -> Iterator[str] | bytes:
        index = self.table.index.tolist()
        if not self.table.list_name:
            return self.form.write([(index[i], {TOTAL: total}) for one in sentences for total, i in one.candidates])
        reorderer, first_rows = Reorderer(self.table), np.unique(self._of_row, return_index=True)[1]
        rows = [
            reorderer.changed(*zip(*ranked, strict=True)) if ranked else (index[first_rows[s]], {})
            for s, ranked in sentences
        ]
        return self.form.write(rows)


def _candidate(start: int, row: int, total: float) -> int:
    return start + row


def _field(table: Table, name: str, references: list[str]) -> Field:
    name = table.field(name, table.outer | table.inner)
    if name in references:
        raise table.fault(f"{name} is the reference, and would give the metric away; derive nothing from it")
    if name not in table.inner:
        raise table.fault(f"{name} has one value for all of a row's {table.list_name}; give a list with one for each")
    return Field(name, table.inner[name].cells(), lambda candidate: table.place(table.row[candidate]))


def _kind(file: Input, reading: Reading) -> str:
    """The kind of table, or "". With --per-sentence it takes more evidence, as plain text may begin with a name."""
    if reading.per_sentence:
        return table_kind(file, reading.field, 1 if reading.field.text else 2, or_single_words=True) or ""
    return table_kind(file, reading.field, 1, or_suffix=True) or ""


def _group_in_file(file: Ints, k: int, table: Table) -> Ints:
    """Number consecutive groups of k items, from 0 in each file. `file` has the file of each item."""
    counts = np.bincount(file)
    if (counts % k).any():
        found = f"{counted(int(counts[(counts % k).argmax()]), 'candidate')} don't make sentences of {k}"
        raise table.error(int((table.file == (counts % k).argmax()).argmax()), f"{found}; check --per-sentence")
    return (np.arange(len(file)) - np.searchsorted(file, file)) // k
