"""References and system outputs: a line per sentence."""

from typing import NamedTuple

from hftune.errors import InputError, counted
from hftune.formats.files import FilePath, display, read_lines


class Segments(NamedTuple):
    source: str
    lines: list[str]
    ids: tuple[str, ...] = ()  # if they came as a mapping

    @staticmethod
    def read(path: FilePath) -> "Segments":
        return Segments(display(path), read_lines(path))

    def without_padding(self) -> int:
        """The number of lines, less any blank ones at the end."""
        count = len(self.lines)
        while count and not self.lines[count - 1].strip():
            count -= 1
        return count

    def aligned(self, count: int, noun: str, other: str, hint: str = "") -> list[str]:
        """Exactly `count` lines, as many as `other` has sentences. A blank line is a sentence, unless past the end."""
        if not self.without_padding() <= count <= len(self.lines):
            found = f"{counted(len(self.lines), noun)}, but {other} has {counted(count, 'sentence')}"
            raise InputError(self.source, f"{found}; {hint or 'give one line for each sentence'}")
        return self.lines[:count]
