"""The base class of formats that are read one candidate at a time."""

import itertools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from hftune.core.arrays import Floats, Ints, offsets
from hftune.core.errors import InputError
from hftune.core.strings import Strings
from hftune.formats.files import Input
from hftune.formats.lists.base import Block, Format, Request
from hftune.spaces.lists.nbest import MAX_SENTENCES, NBest
from hftune.spaces.sparse import SparseRows

_BATCH = 4096


class Record(Struct, gc=False):  # or the garbage collector would take a third of the time
    line: int  # its number
    id: str | int  # an int counts lines of output from 0
    text: str
    features: Any  # what `entries` needs for it: unless that is overridden, a dict of floats
    raw: Any  # what `write` needs for it: unless that is overridden, the text of its line
    references: Sequence[str] = ()


class RecordFormat(Format):
    @abstractmethod
    def records(self, file: Input) -> Iterator[Record]:
        """Yield the candidates of one file, in order."""

    def entries(self, records: list[Record], path: str) -> tuple[Ints, Strings, Floats]:
        """The number of features of each record, and all their names and values."""
        every = [one.features for one in records]
        names = Strings.of(list(itertools.chain.from_iterable(every)))
        values = np.fromiter(itertools.chain.from_iterable(map(dict.values, every)), np.float64, len(names))
        return np.array(list(map(len, every))), names, values

    def read(self, files: Iterable[Input], request: Request) -> Iterator[Block]:
        index: dict[str, int] = {}
        for file in files:
            records, block = self.records(file), None
            while batch := list(itertools.islice(records, _BATCH)):
                yield (block := self._block(file.name, batch, index))
            if block is None:
                raise InputError(file.name, "there are no candidates; check the program that wrote them")

    def _block(self, path: str, records: list[Record], index: dict[str, int]) -> Block:
        if isinstance(records[0].id, str):
            sentence = self.ids.number(Strings.of([str(one.id) for one in records]), path)
        else:
            if far := next((one for one in records if not 0 <= int(one.id) < MAX_SENTENCES), None):
                raise InputError(path, f"sentences count from 0 up to {MAX_SENTENCES:,}; split the lists", far.line)
            sentence = np.array([one.id for one in records], np.int64)
        for s, record in zip(sentence.tolist(), records, strict=True):
            if record.references and self.references.setdefault(s, record.references) != record.references:
                message = f"id {record.id} had another reference before; give each sentence an id of its own"
                raise InputError(path, message, record.line)
        texts, features = Strings.of([one.text for one in records]), self._features(path, records, index)
        return Block(NBest(self.source, self.names, sentence, texts, features), lambda row, total: records[row].raw)

    def _features(self, path: str, records: list[Record], index: dict[str, int]) -> SparseRows:
        """The records' features. Their new names are added to `index` and `names`."""
        (sizes, every, values), is_first = self.entries(records, path), not index
        distinct, numbers = every.distinct()
        names = list(distinct)
        for name in (name for name in names if name not in index):
            index[name] = len(index)
            self.names.add(name, 1)
        everywhere = set(itertools.compress(names, np.bincount(numbers) == len(records)))
        kept = {name for name in self.names.universal if name in everywhere or name not in index}
        self.names.universal = everywhere if is_first else kept
        return SparseRows(offsets(sizes), numbers, values).renumbered(np.fromiter(map(index.get, names), np.int32))
