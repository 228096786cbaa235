"""The ranking files of SVMlight and LETOR: `label qid:7 1:0.5 2:0.3 # comment`."""

import re
from collections.abc import Iterable, Iterator

from hftune.errors import InputError, quoted
from hftune.formats.files import Chunk, numbered_lines
from hftune.formats.lists.records import Format, Record
from hftune.formats.values import parse_value

BEGINNING = re.compile(rb"(?i)(#.*\n\s*)*+[-+0-9.e]+[ \t]+(qid:|[0-9]+:[-+.0-9e]+(?!\S))")
_LABEL = "label"


class SvmLight(Format):
    name = "SVMlight's format"
    missing_texts = "leave out the references, to tune on the labels"
    lists_every_feature = False
    default_metric = f"max={_LABEL}"

    def __init__(self) -> None:
        super().__init__()
        self.reserved = {_LABEL: ""}

    def read(self, path: str, chunks: Iterable[Chunk]) -> Iterator[Record]:
        for line, text in numbered_lines(chunks):
            data, _, comment = text.partition("#")
            if not data.strip():
                continue
            label, *pairs = data.split()
            if not pairs or not re.fullmatch(r"(?i)qid:.+", pairs[0]):
                raise InputError(path, f"{quoted(text)} has no query; write `label qid:7 1:0.5 2:0.3`", line)
            features = {_LABEL: parse_value(label, "the label", path, line)}
            for name, colon, value in (pair.rpartition(":") for pair in pairs[1:]):
                if not name or name in features:
                    found = f"feature {name} occurs twice" if name else f"{quoted(colon + value)} is no feature"
                    raise InputError(path, f"{found}; write `number:value` once for each", line)
                features[name] = parse_value(value, name, path, line)
            yield Record(line, pairs[0][4:], comment.strip() or text, features, text)
