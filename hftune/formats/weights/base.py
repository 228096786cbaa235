"""What every format of weights offers."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hftune.core.errors import InputError, quoted
from hftune.spaces.features import DERIVED
from hftune.spaces.lists.nbest import MAX_VALUE

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
A_NUMBER = re.compile(NUMBER)

Values = Mapping[str, Sequence[float]]


class Entry(NamedTuple):
    values: tuple[float, ...]
    source: str
    lines: tuple[int, ...] = ()

    def error(self, message: str) -> InputError:
        return InputError(self.source, message, self.lines[0] if self.lines else None)


class WeightsFile(NamedTuple):
    source: str
    text: str
    first_line: str  # that is neither blank nor a comment
    unwritten: Mapping[Path, str]  # texts that are about to be saved, for a file that refers to others


class Weights(ABC):
    """Named weights, and the means to write new ones in the same format."""

    source: str
    entries: dict[str, Entry]
    suffix = ""  # of the file that a decoder is given

    @staticmethod
    @abstractmethod
    def read(file: WeightsFile) -> "Weights | None":
        """The file's weights, or None if it has another format."""

    @abstractmethod
    def render(self, values: Values) -> str:
        """The same text with these entries changed or added, and all others kept."""

    def files(self, values: Values, path: Path) -> dict[Path, str]:
        """What to write, in order, to save the weights at `path`."""
        return {path: self.render(values)}

    def values(self) -> dict[str, Sequence[float]]:
        return {name: entry.values for name, entry in self.entries.items()}

    def derived(self) -> list[str]:
        """The features that count and that hftune must add to the lists."""
        return [
            name
            for name, entry in self.entries.items()
            if ")" in name and DERIVED.fullmatch(name) and any(entry.values)
        ]

    def updated(self, values: Values) -> "Weights":
        """A copy with these entries changed or added, for looking up. Only the original can be written."""
        other = copy.copy(self)
        other.entries = self.entries | {name: Entry(tuple(new), self.source) for name, new in values.items()}
        return other


def parse_weight(value: object, name: str, source: str, line: int | None) -> float:
    text = str(value).strip()
    if not A_NUMBER.fullmatch(text) or abs(weight := float(text)) > MAX_VALUE:
        remedy = f"write a finite number such as -0.5, within ±{MAX_VALUE:g}"
        raise InputError(source, f"{name} has the weight {quoted(text)}; {remedy}", line)
    return weight


def add_entry(entries: dict[str, Entry], name: str, entry: Entry) -> None:
    if name in entries:
        lines = entries[name].lines[:1] + entry.lines[:1]
        where = f", on lines {lines[0]} and {lines[1]}" if len(lines) == 2 else ""
        raise entry.error(f"{name} is set twice{where}; keep one")
    entries[name] = entry
