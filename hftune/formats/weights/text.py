"""Weights as lines of `Name= v v` (Moses) or `name value` (cdec, Joshua). New values replace the old in place."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from hftune.core.errors import InputError, quoted
from hftune.formats.weights.base import A_NUMBER, NUMBER, Entry, Values, Weights, WeightsFile, add_entry, parse_weight
from hftune.spaces.lists.nbest import MAX_VALUE

Span = tuple[int, int]
Dialect = Literal["any", "ini", "sparse", "joshua"]

_VALUES = rf"(?P<values>{NUMBER}(?:\s+{NUMBER})*)(?=\s|$)"
# Names may hold `=`, so take the shortest that leaves whole numbers. `-show-weights` also lists names without values.
_ENTRY = re.compile(rf"\s*(?P<name>\S+?)(?:(?P<separator>\s*=\s*|\s+){_VALUES}|(?:=|\s+UNTUNEABLE)\s*$)", re.ASCII)
_SPARSE_ENTRY = re.compile(rf"\s*(?P<name>\S+)(?P<separator>\s+){_VALUES}", re.ASCII)
_NOTHING_MORE = re.compile(r"\s*(?:#|$)")
_BAD_NAME, _BAD_INI_NAME = re.compile(r"^#|\s", re.ASCII), re.compile(r"^\[|[#\s]", re.ASCII)  # as decoders read them
_JOSHUA_SETTING = re.compile(r"^\s*[\w-]+\s*=")


def lines_of(text: str) -> Iterator[tuple[int, Span]]:
    """The number and span of each line."""
    return enumerate((match.span() for match in re.finditer(r"(?m)^.*\n", text)), 1)


class TextWeights(Weights):
    """The entries on the given lines of `text`, or on all."""

    def __init__(
        self,
        source: str,
        text: str,
        dialect: Dialect = "any",
        lines: Iterable[tuple[int, Span]] | None = None,
        separator: str = " ",
    ) -> None:
        self.source, self.text, self.entries = source, text, {}
        self.newline = "\r\n" if "\r\n" in text else "\n"
        self.end = len(text)  # where new entries go
        self._dialect, self._separator = dialect, separator
        self._spans: dict[str, tuple[Span, ...]] = {}  # of each name, its values on each line
        for number, (start, end) in lines_of(text) if lines is None else lines:
            if not (dialect == "joshua" and _JOSHUA_SETTING.match(text[start:end])):
                self._read_line(number, start, end)

    @staticmethod
    def read(file: WeightsFile) -> Weights | None:
        is_joshua = re.search(r"(?m)^[ \t]*(feature[-_]function|tm)[ \t]*=[ \t]*[A-Za-z]{4}", file.text)
        return TextWeights(file.source, file.text, "joshua" if is_joshua else "any")

    def _read_line(self, number: int, position: int, end: int) -> None:
        pattern = _SPARSE_ENTRY if self._dialect == "sparse" else _ENTRY
        while not _NOTHING_MORE.match(self.text, position, end):
            match = pattern.match(self.text, position, end)
            if not match:
                found = quoted(self.text[position:end].strip())
                remedy = "write `Name= v v` or `name value`, with finite numbers such as -0.5"
                raise InputError(self.source, f"can't read {found} as a weight; {remedy}", number)
            position = match.end()
            if not self.entries and match["values"] and self._dialect != "ini":
                self._separator = match["separator"]
            if match["values"] or "UNTUNEABLE" not in self.text[match.end("name") : position]:
                self._add(number, match)

    def _add(self, number: int, match: re.Match[str]) -> None:
        name = match["name"]
        values = tuple(map(float, tokens := (match["values"] or "").split()))
        if values and max(map(abs, values)) > MAX_VALUE:
            values = tuple(parse_weight(token, name, self.source, number) for token in tokens)  # which refuses it
        last = self.entries[name] if name in self.entries and next(reversed(self.entries)) == name else None
        if last and self._dialect == "any" and len(values) == 1 and len(last.values) == len(last.lines):
            # kbmira's dense files repeat a name, a line for each of its values.
            self.entries[name] = Entry(last.values + values, self.source, (*last.lines, number))
        else:
            add_entry(self.entries, name, Entry(values, self.source, (number,)))
        self._spans[name] = (*self._spans.get(name, ()), match.span("values"))

    def render(self, values: Values) -> str:
        return apply_edits(self.text, self.edits(values))

    def edits(self, values: Values) -> list[tuple[Span, str]]:
        edits = [
            (span, repr(new))
            for name, entry in self.entries.items()
            if name in values
            for span, old, new in zip(self._value_spans(name), entry.values, values[name], strict=True)
            if new != old
        ]
        added = "".join(self._new_lines(name, values[name]) for name in values if name not in self.entries)
        return [*edits, ((self.end, self.end), added)]

    def _value_spans(self, name: str) -> list[Span]:
        return [token.span() for span in self._spans[name] for token in A_NUMBER.finditer(self.text, *span)]

    def _new_lines(self, name: str, values: Sequence[float]) -> str:
        if (_BAD_INI_NAME if self._dialect == "ini" else _BAD_NAME).search(name):
            raise InputError(self.source, f"a decoder can't read the name {quoted(name)} here; rename the feature")
        if len(values) > 1 and "=" not in self._separator:  # one value a line, numbered as in Moses' hypergraphs
            return "".join(self._new_lines(f"{name}_{i}", [value]) for i, value in enumerate(values, 1))
        separator = "= " if "=" in name and self._dialect != "sparse" else self._separator
        return f"{name}{separator}{' '.join(map(repr, values))}{self.newline}"


def apply_edits(text: str, edits: Iterable[tuple[Span, str]]) -> str:
    pieces, position = [], 0
    for (start, end), replacement in sorted(edits, key=lambda edit: edit[0]):
        pieces += [text[position:start], replacement]
        position = end
    return "".join(pieces) + text[position:]
