"""The output of fairseq-generate and fairseq-interactive: lines `S-7`, `T-7`, `H-7`, `D-7` and `P-7` among the log."""

import itertools
import re
from collections.abc import Iterable, Iterator, Set

from hftune.core.errors import IF_CUT_SHORT, InputError
from hftune.formats.files import Input, numbered_lines
from hftune.formats.lists.base import Ranked
from hftune.formats.lists.records import Record, RecordFormat
from hftune.formats.reading import Reading
from hftune.formats.tables.recognition import table_kind
from hftune.formats.values import parse_value, parse_values

_HYPOTHESIS = re.compile(r"(?m)^H-[0-9]+[ \t]+[-+0-9]")
_LINE = re.compile(r"([A-Z])-([0-9]{1,18})(?:_[0-9]+)?(?:[ \t]+(.*))?", re.DOTALL)
_OF_SENTENCE = "STWC"  # the source, the reference, the time and the constraints


_Lines = list[tuple[int, re.Match[str]]]  # each with its number; a match has the kind, the sentence and the value


class Fairseq(RecordFormat):
    name = "a log of fairseq"
    _kinds: Set[str] = frozenset()  # of the first candidate's lines

    @classmethod
    def recognises(cls, file: Input, reading: Reading) -> bool:
        """A source sentence may be the name of a field, so it takes two such names to make the file a table."""
        return bool(_HYPOTHESIS.search(file.head.lstrip())) and not table_kind(file, reading.field, 2, or_suffix=True)

    def records(self, file: Input) -> Iterator[Record]:
        path = file.name
        shared: dict[int, _Lines] = {}
        own: _Lines = []
        last = -1  # the sentence of `own`
        for number, text in numbered_lines(file.chunks()):
            if not (match := _LINE.fullmatch(text)):
                continue
            kind, sentence = text[0], int(match[2])
            if kind in _OF_SENTENCE:
                shared.setdefault(sentence, []).append((number, match))
            elif kind == "H":
                if own:
                    yield self._record(path, last, own, shared.setdefault(last, []))
                own, last = [(number, match)], sentence
            elif sentence == last:
                own.append((number, match))
            else:
                raise InputError(path, f"no H-{sentence} comes before this line; give the log unsorted", number)
        if own:
            yield self._record(path, last, own, shared.setdefault(last, []))

    def write(self, sentences: Iterable[Ranked]) -> Iterator[str]:
        for _, ranked in sentences:
            shared, _ = ranked[0][1]
            yield from dict.fromkeys(match.string for _, match in shared)
            yield from (line for _, (_, own) in ranked for line in own)

    def _record(self, path: str, sentence: int, own: _Lines, shared: _Lines) -> Record:
        lines, number = {match[1]: (at, match[3] or "") for at, match in own}, own[0][0]
        self._kinds = self._kinds or lines.keys() & {"D", "P"}
        if not self._kinds <= lines.keys():
            message = f"the candidate has no {min(self._kinds - lines.keys())}- line, unlike the first; {IF_CUT_SHORT}"
            raise InputError(path, message, number)
        _, scored = lines.get("D", lines["H"])
        score, text = [*scored.split(None, 1), "", ""][:2]
        features = {"score": parse_value(score, "score", path, number, self.names)}
        if "P" in self._kinds:
            at, values = lines["P"]
            scores = parse_values(values.split(), itertools.repeat("logprob"), path, at, self.names)
            features["logprob"], features["tokens"] = sum(scores), len(scores)
        self.roles["text"] = "D-" if "D" in self._kinds else "H-"
        references = tuple(match[3] or "" for _, match in shared if match[1] == "T")[-1:]
        return Record(number, sentence, text, features, (shared, tuple(match.string for _, match in own)), references)
