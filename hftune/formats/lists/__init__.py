"""Lists of candidates in any format, which is recognised from the content."""

import copy
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from hftune.errors import InputError
from hftune.formats.files import Chunk, FilePath, display, display_all, read_chunks
from hftune.formats.ids import SentenceIds
from hftune.formats.lists import fairseq, jsonl, speech, svmlight, table
from hftune.formats.lists.derived import Derived
from hftune.formats.lists.fields import Fields
from hftune.formats.lists.flat import Flat
from hftune.formats.lists.records import Format, RecordReader
from hftune.formats.nbest import FOREST, read_blocks
from hftune.formats.nbest_names import Namer
from hftune.spaces.nbest import NBest

_NBEST = re.compile(rb"[^\s|]+\s*\|\|\|")


class Block(Protocol):
    @property
    def nbest(self) -> NBest: ...

    def rescored(self, row: int, total: float) -> Any:
        """What the format needs to write the row back."""


class ListReader:
    """Reads once, a block at a time. The blocks share their feature names, and `ids` says what their sentences are."""

    def __init__(
        self,
        lists: Sequence[str] | NBest,
        per_sentence: int | None,
        fields: Fields,
        columns: Mapping[str, Sequence[FilePath]],
        derive: Iterable[str],
    ) -> None:
        self._lists, self._per_sentence, self._fields = lists, per_sentence, fields
        self._paths = [] if isinstance(lists, NBest) else lists
        self.source = lists.source if isinstance(lists, NBest) else display_all(lists)
        self._derived, self._namer = Derived(derive, columns, self._paths or [self.source]), Namer()
        self.ids = SentenceIds()
        self.format: Format | None = None  # None for `id ||| text ||| features`
        self._records: RecordReader | None = None

    @property
    def references(self) -> Mapping[int, Sequence[str]]:
        """Those that came with the candidates."""
        return self._records.references if self._records else {}

    def inputs(self) -> list[FilePath]:
        """Every file that it may read."""
        within = [file for path in self._paths if os.path.isdir(path) for file in speech.folder_files(Path(path))]
        return [*self._paths, *within, *self._derived.files]

    def __iter__(self) -> Iterator[tuple[NBest, Block | None]]:
        """Each block's table with the derived features."""
        if isinstance(self._lists, NBest):
            yield self._derived.add_to(replace(self._lists, names=copy.deepcopy(self._lists.names))), None
        for i, path in enumerate(self._paths):
            for block in self._blocks(path, is_first=i == 0):
                yield self._derived.add_to(replace(block.nbest, source=self.source)), block
        self._derived.finish(self.source)

    def _blocks(self, path: str, is_first: bool) -> Iterator[Block]:
        form: Format | None
        if os.path.isdir(path):
            form, chunks = speech.folder_format(Path(path)), iter(list[Chunk]())
        else:
            chunks = read_chunks(path)
            first = list(itertools.islice(chunks, 1))
            form, chunks = self._recognise(first[0].data.lstrip() if first else b""), itertools.chain(first, chunks)
        if isinstance(form, speech.Espnet) and self._derived.files:
            raise InputError(path, "no column can line up with folders; put a table of its scores beside each `text`")
        if is_first:
            self.format, self._records = form, RecordReader(self.source, form, self.ids) if form else None
        elif type(form) is not type(self.format):
            names = [one.name if one else "an n-best list" for one in (form, self.format)]
            raise InputError(display(path), f"this is {names[0]}, but the first is {names[1]}; merge only one kind")
        if self._records:
            return self._records.blocks(display(path), chunks)
        return read_blocks([path], lambda _: chunks, self._namer, self.ids)

    def _recognise(self, head: bytes) -> Format | None:
        """The reader of n-best lists has the messages for all that is no list."""
        first_line = head.partition(b"\n")[0].decode()
        if self._per_sentence:
            return Flat(self._per_sentence)
        if FOREST.match(first_line):
            return None
        if jsonl.BEGINNING.match(head):
            return jsonl.JsonLines(self._fields)
        if _NBEST.match(head):
            return None
        if svmlight.BEGINNING.match(head):
            return svmlight.SvmLight()
        if fairseq.SOMEWHERE.search(head):
            return fairseq.Fairseq()
        delimiter = table.delimiter_of(first_line, self._fields)
        return table.Table(self._fields, delimiter) if delimiter else None
