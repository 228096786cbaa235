"""The ranking files of SVMlight and LETOR: `label qid:7 1:0.5 2:0.3 # comment`."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from hftune.core.arrays import Bytes, Floats, Ints
from hftune.core.errors import InputError, quoted
from hftune.core.kernel import kernel
from hftune.core.strings import Strings
from hftune.formats.files import Input, numbered_lines
from hftune.formats.lists.base import Block, Request
from hftune.formats.lists.records import Record, RecordFormat
from hftune.formats.named_features import are_last
from hftune.formats.numbers import parse_numbers
from hftune.formats.reading import Reading
from hftune.formats.values import parse_value
from hftune.spaces.lists.nbest import MAX_VALUE

_BEGINNING = re.compile(r"(?i)(#.*\n\s*)*+[-+0-9.e]+[ \t]+(qid:|[0-9]+:[-+.0-9e]+(?!\S))")
_QUERY = re.compile(r"(?i)qid:.")
_LABEL, _COLON = "label", ord(":")


class SvmLight(RecordFormat):
    name = "SVMlight's format"
    is_sparse = True
    default_metric = f"max={_LABEL}"

    @classmethod
    def recognises(cls, file: Input, reading: Reading) -> bool:
        return bool(_BEGINNING.match(file.head.lstrip()))

    def read(self, files: Iterable[Input], request: Request) -> Iterator[Block]:
        for block in super().read(files, request):
            self.names.universal.discard(_LABEL)  # no weight is expected for it
            yield block

    def records(self, file: Input) -> Iterator[Record]:
        path = file.name
        self.missing_texts = "leave out the references, to tune on the labels"
        for line, text in numbered_lines(file.chunks()):
            data, _, comment = text.partition("#")
            if not data.strip():
                continue
            label, query, pairs, *_ = *(data if data.isascii() else " ".join(data.split())).split(None, 2), "", ""
            if not _QUERY.match(query):
                raise InputError(path, f"{quoted(text)} has no query; write `label qid:7 1:0.5 2:0.3`", line)
            yield Record(line, query[4:], comment.strip() or text, f"{_LABEL}:{label} {pairs}\n", text)

    def entries(self, records: list[Record], path: str) -> tuple[Ints, Strings, Floats]:
        first, pairs = Strings.of([one.features for one in records]).words()
        owners, colons = (
            np.arange(len(records)).repeat(np.diff(first)),
            _last_colons(pairs.data, pairs.starts, pairs.ends),
        )
        colons[first[:-1]] = pairs.starts[first[:-1]] + len(_LABEL)
        names, texts = Strings(pairs.data, pairs.starts, colons), Strings(pairs.data, colons + 1, pairs.ends)
        is_faulty = (colons == pairs.starts) | ~are_last(owners, names.distinct()[1], len(names))
        if is_faulty.any():
            record = records[owners[is_faulty.argmax()]]
            raise InputError(
                path, f"{_fault(record.features.split())}; write `number:value` once for each", record.line
            )
        values = parse_numbers(texts.data, texts.starts, texts.ends)
        for i in np.flatnonzero(~(abs(values) <= MAX_VALUE)).tolist():
            values[i] = parse_value(texts[i], names[i], path, records[owners[i]].line, self.names)
        return np.diff(first), names, values


def _fault(pairs: list[str]) -> str:
    """Describe the first pair after the label that has no name, or one that came before."""
    seen = {"", _LABEL}
    for pair in pairs[1:]:
        if (name := pair.rpartition(":")[0]) in seen:
            break
        seen.add(name)
    return f"feature {name} occurs twice" if name else f"{quoted(pair)} is not a feature"


@kernel
def _last_colons(data: Bytes, starts: Ints, ends: Ints) -> Ints:
    """The position of each word's last colon, or its start if it has none."""
    colons = np.empty(len(starts), np.int64)
    for i in range(len(starts)):
        p = ends[i] - 1
        while p > starts[i] and data[p] != _COLON:
            p -= 1
        colons[i] = p
    return colons
