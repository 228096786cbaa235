"""What the formats share that are read a candidate at a time."""

import itertools
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hftune.arrays import offsets
from hftune.errors import InputError, counted
from hftune.formats.files import Chunk
from hftune.formats.ids import SentenceIds
from hftune.formats.named_features import Features, WrongWidth, feature_rows
from hftune.spaces.features import FeatureNames
from hftune.spaces.nbest import MAX_SENTENCES, NBest
from hftune.strings import Strings

_BATCH = 4096


class Record(NamedTuple):
    line: int
    id: str | int  # an int counts lines of output from 0
    text: str
    features: Features
    raw: Any  # all that the format needs to write it back
    references: Sequence[str] = ()


Ranked = Sequence[tuple[float, Any]]  # a sentence's totals, each with its `raw`, best first


class Format(ABC):
    """One object reads all the files that are merged, and then writes them back."""

    name: str
    missing_texts = ""  # if the candidates have none, what to do about it
    lists_every_feature = True  # or leaves out zeros
    default_metric = ""  # if there are no references

    def __init__(self) -> None:
        self.reserved: dict[str, str] = {}  # numbers that are tuned only on request, each with any reason to give

    @abstractmethod
    def read(self, path: str, chunks: Iterable[Chunk]) -> Iterator[Record]: ...

    def write(self, sentences: Iterable[Ranked]) -> Iterator[str]:
        return (raw for ranked in sentences for _, raw in ranked)


class RecordBlock(NamedTuple):
    nbest: NBest
    records: list[Record]

    def rescored(self, row: int, total: float) -> Any:
        return self.records[row].raw


class RecordReader:
    """Makes tables of records. `names`, `ids` and `references` grow as it goes."""

    def __init__(self, source: str, form: Format, ids: SentenceIds) -> None:
        self.names, self.references = FeatureNames(is_ordered=False), dict[int, Sequence[str]]()
        self._source, self._format, self._ids = source, form, ids
        self._index: dict[str, int] = {}

    def blocks(self, path: str, chunks: Iterable[Chunk]) -> Iterator[RecordBlock]:
        records, block = self._format.read(path, chunks), None
        while batch := list(itertools.islice(records, _BATCH)):
            yield (block := RecordBlock(self._table(path, batch), batch))
        if block is None:
            raise InputError(path, "there are no candidates; check the program that wrote them")

    def _table(self, path: str, records: list[Record]) -> NBest:
        try:
            texts, ids = Strings.of(one.text for one in records), Strings.of(str(one.id) for one in records)
        except UnicodeEncodeError as error:
            line = next(one.line for one in records if error.object in (one.text, one.id))
            raise InputError(path, "the text holds half of a surrogate pair; remove or complete it", line) from None
        if isinstance(records[0].id, str):
            sentence = self._ids.number(ids, path)
        else:
            for far in (one for one in records if int(one.id) >= MAX_SENTENCES):
                raise InputError(path, f"there are more than {MAX_SENTENCES:,} sentences; split the lists", far.line)
            sentence = np.array([one.id for one in records], np.int64)
        for s, record in zip(sentence.tolist(), records, strict=True):
            if record.references and self.references.setdefault(s, record.references) != record.references:
                message = f"id {record.id} had another reference before; give each sentence an id of its own"
                raise InputError(path, message, record.line)
        self._name(records)
        self.names.is_complete = self._format.lists_every_feature
        first = offsets(np.array([len(at) for _, at in self.names.groups], np.int64))
        try:
            features = feature_rows([one.features for one in records], self._index, first)
        except WrongWidth as error:
            before = len(self.names.groups[self._index[error.name]][1])
            found = f"{error.name} has {counted(error.width, 'value')} here, but {before} before"
            raise InputError(path, f"{found}; give it the same number always", records[error.row].line) from None
        return NBest(self._source, self.names, sentence, texts, features)

    def _name(self, records: list[Record]) -> None:
        counts, is_first = Counter(name for one in records for name in one.features), not self._index
        for features in (one.features for one in records if not one.features.keys() <= self._index.keys()):
            for name, value in features.items():
                if name not in self._index:
                    self._index[name] = len(self.names.groups)
                    self.names.add(name, len(value) if isinstance(value, list) else 1)
        everywhere = {name for name, count in counts.items() if count == len(records)} - self._format.reserved.keys()
        self.names.universal -= self._index.keys() - everywhere
        self.names.universal |= everywhere if is_first else set()
