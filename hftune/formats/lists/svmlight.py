"""The ranking files of SVMlight and LETOR: `label qid:7 1:0.5 2:0.3 # comment`."""

import itertools
import re
from collections.abc import Iterable, Iterator

from hftune.core.errors import InputError, quoted
from hftune.formats.files import Input, numbered_lines
from hftune.formats.lists.base import Block, Request
from hftune.formats.lists.records import Record, RecordFormat
from hftune.formats.reading import Reading
from hftune.formats.values import parse_values

_BEGINNING = re.compile(r"(?i)(#.*\n\s*)*+[-+0-9.e]+[ \t]+(qid:|[0-9]+:[-+.0-9e]+(?!\S))")
_QUERY = re.compile(r"(?i)qid:.")
_LABEL = "label"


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
            label, *pairs = data.split()
            if not pairs or not _QUERY.match(pairs[0]):
                raise InputError(path, f"{quoted(text)} has no query; write `label qid:7 1:0.5 2:0.3`", line)
            parts = map(str.rpartition, pairs[1:], itertools.repeat(":"))
            names, _, values = zip((_LABEL, "", label), *parts, strict=True)
            features = dict(zip(names, parse_values(values, names, path, line, self.names), strict=True))
            if "" in features or len(features) < len(names):
                raise InputError(path, f"{_fault(pairs[1:])}; write `number:value` once for each", line)
            yield Record(line, pairs[0][4:], comment.strip() or text, features, text)


def _fault(pairs: list[str]) -> str:
    """Describe the first pair that has no name, or one that came before."""
    seen = {"", _LABEL}
    for pair in pairs:
        if (name := pair.rpartition(":")[0]) in seen:
            break
        seen.add(name)
    return f"feature {name} occurs twice" if name else f"{quoted(pair)} is not a feature"
