"""Plain text with the same number of candidates for each sentence. Numbers after tabs are features, as NeMo writes."""

from collections.abc import Iterable, Iterator

from hftune.errors import InputError, counted
from hftune.formats.files import Chunk
from hftune.formats.lists.records import Format, Record
from hftune.formats.values import looks_like_number, parse_value


class Flat(Format):
    name = "plain text"

    def __init__(self, per_sentence: int) -> None:
        super().__init__()
        self._k = per_sentence

    def read(self, path: str, chunks: Iterable[Chunk]) -> Iterator[Record]:
        lines = (line.removesuffix("\r") for chunk in chunks for line in chunk.data.decode().split("\n")[:-1])
        names: list[str] = []
        count = last_full = 0  # blank lines wait, as those at the end are no candidates
        for count, line in enumerate(lines, 1):
            if line.strip():
                names = names if last_full else _names(line)
                yield from (self._record(path, blank, "", names) for blank in range(last_full + 1, count))
                yield self._record(path, count, line, names)
                last_full = count
        if (end := last_full + -last_full % self._k) > count:
            found = f"{counted(count, 'line')} don't make sentences of {self._k} candidates"
            raise InputError(path, f"{found}; check --per-sentence, and that the file is whole")
        yield from (self._record(path, blank, "", names) for blank in range(last_full + 1, end + 1))

    def _record(self, path: str, number: int, line: str, names: list[str]) -> Record:
        text, *values = line.rstrip().rsplit("\t", len(names))
        if not names and _names(line):
            raise InputError(path, "this line ends in a score, unlike the first; give every line one", number)
        values = [""] * (len(names) - len(values)) + values
        features = {name: parse_value(value, name, path, number) for name, value in zip(names, values, strict=True)}
        return Record(number, (number - 1) // self._k, text.strip(), features, line)


def _names(line: str) -> list[str]:
    cells, count = line.rstrip().split("\t"), 0
    while count + 1 < len(cells) and looks_like_number(cells[-1 - count]):
        count += 1
    return [f"F{i}" for i in range(count)]
