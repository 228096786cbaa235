"""Folders of tables, whose lines are `key value`.

Kaldi:   text, ac_cost, lm_cost, ... with keys `utterance-rank`
ESPnet:  1best_recog/text, 1best_recog/score, 2best_recog/text, ... with keys `utterance`
"""

import contextlib
import itertools
import os
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from hftune.core.errors import InputError, quoted
from hftune.formats.files import Input, NotText, numbered_lines, read_chunks
from hftune.formats.lists.base import Ranked
from hftune.formats.lists.records import Record, RecordFormat
from hftune.formats.reading import Reading
from hftune.formats.symbols import read_symbols
from hftune.formats.values import looks_like_number, parse_value
from hftune.formats.writing import write_folder

_TEXTS = ("words_text", "text", "trans", "words")  # the first that is there; `words` may hold only their numbers
_NO_SCORES = (*_TEXTS, "token", "token_int", "ali")
_RANK = re.compile(r"([0-9]+)best_recog")

_Table = dict[str, tuple[int, str]]  # by key, its line and value


class _Raw(Struct, gc=False):
    utterance: str
    values: dict[str, str]  # by table


class Folder(RecordFormat):
    """The base of the formats whose lists are folders of tables."""

    is_folder = True
    _scores: list[str] | None = None  # the tables of scores in the first folder

    @abstractmethod
    def _place(self, utterance: str, rank: int, table: str) -> tuple[str, str]:
        """The file and the key under which a candidate's value in this table is written."""

    def files(self, sentences: Iterable[Ranked]) -> dict[str, str]:
        """The text of each file of a new folder."""
        lines = defaultdict(list)
        for rank, raw in ((rank, raw) for _, ranked in sentences for rank, (_, raw) in enumerate(ranked, 1)):
            for table, value in raw.values.items():
                file, key = self._place(raw.utterance, rank, table)
                lines[file].append(f"{key} {value}".rstrip() + "\n")
        return {file: "".join(texts) for file, texts in lines.items()}

    def save(self, sentences: Iterable[Ranked], path: Path) -> None:
        write_folder(path, self.files(sentences))

    def _records(self, folder: Path, has_ranks: bool) -> Iterator[Record]:
        words = self.reading.words
        if not (text_file := _text_file(folder, ("words", *_TEXTS) if words else _TEXTS)):
            raise InputError(folder, "there is no file `text`; check that the decoder finished")
        texts, symbols = _read(text_file), read_symbols(os.fspath(words)) if words else None
        self.roles["text"] = text_file.name
        self.reading.applied.add("words")
        tables = {_stem(file): (str(file), _read(file)) for file in _tables(folder, texts) if file != text_file}
        scores = [name for name, (_, table) in tables.items() if name not in _NO_SCORES and _is_numeric(table)]
        if texts and self._scores is None:
            self._scores = scores
        if texts and (odd := {*scores} ^ {*(self._scores or ())}):
            raise InputError(folder, f"only some of the folders have scores in `{min(odd)}`; give all the same tables")
        text_name, feature_names = _stem(text_file), {name: "_".join(name.split()) for name in scores}
        for key, (line, text) in texts.items():
            utterance, _, rank = key.rpartition("-") if has_ranks else (key, "", "1")
            if not utterance or not rank.isdecimal():
                raise InputError(text_file, f"{quoted(key)} has no rank; write keys as `utterance-1`", line)
            features, values = {}, {text_name: text}
            for name, (file, table) in tables.items():
                if found := table.get(key):
                    values[name] = found[1]
                if (feature := feature_names.get(name)) is not None:
                    at, value = found or (line, None)
                    features[feature] = parse_value(value, feature, file if found else str(text_file), at, self.names)
            if symbols:
                text = " ".join(symbols.word(one, str(text_file), line) for one in text.split() if one != "0")
            yield Record(line, utterance, text, features, _Raw(utterance, values))


class Kaldi(Folder):
    name = "Kaldi's tables"

    @classmethod
    def recognises(cls, file: Input, reading: Reading) -> bool:
        return bool(_text_file(Path(file.name)))

    def records(self, file: Input) -> Iterator[Record]:
        return self._records(Path(file.name), has_ranks=True)

    def _place(self, utterance: str, rank: int, table: str) -> tuple[str, str]:
        return table, f"{utterance}-{rank}"


class Espnet(Folder):
    name = "ESPnet's folders"
    takes_columns = False

    @classmethod
    def recognises(cls, file: Input, reading: Reading) -> bool:
        return bool(_rank_folders(Path(file.name)))

    @classmethod
    def files_in(cls, folder: Path) -> list[Path]:
        return [file for one in _rank_folders(folder) for file in one.iterdir()]

    def records(self, file: Input) -> Iterator[Record]:
        for folder in _rank_folders(Path(file.name)):
            yield from self._records(folder, has_ranks=False)

    def _place(self, utterance: str, rank: int, table: str) -> tuple[str, str]:
        return f"{rank}best_recog/{table}", utterance


def _rank_folders(folder: Path) -> list[Path]:
    """The folders 1best_recog, 2best_recog, ..., by job and then by rank. ESPnet keeps them in logdir/output.N."""
    levels = ([folder], *(folder.glob("*/" * depth + "*best_recog") for depth in range(3)))
    found = next(filter(None, ([one for one in level if _RANK.fullmatch(one.name)] for level in levels)), [])
    return sorted(found, key=lambda one: re.sub("[0-9]+", lambda number: number[0].zfill(20), str(one)))


def _stem(file: Path) -> str:
    return re.sub(r"(\.txt)?(\.(gz|xz|bz2))?$", "", file.name)


def _text_file(folder: Path, names: Iterable[str] = _TEXTS) -> Path | None:
    files = {_stem(file): file for file in sorted(folder.iterdir(), reverse=True) if file.is_file()}
    return next((files[name] for name in names if name in files), None)


def _tables(folder: Path, texts: _Table) -> Iterator[Path]:
    """The files that begin with a candidate's key."""
    for file in sorted(folder.iterdir()):
        if file.is_file() and not re.search(r"^\.|(~|\.bak|\.orig)$", file.name):
            with contextlib.suppress(NotText):
                keys = (text.split()[0] for _, text in numbered_lines(read_chunks(file)) if text.split())
                if next(keys, "") in texts:
                    yield file


def _read(file: Path) -> _Table:
    table: _Table = {}
    for line, text in numbered_lines(read_chunks(file)):
        if not (cells := text.split(None, 1)):
            continue
        if table.setdefault(key := cells[0], (line, cells[1] if len(cells) > 1 else ""))[0] != line:
            raise InputError(
                file, f"{quoted(key)} is on line {table[key][0]} too; give each candidate its own key", line
            )
    return table


def _is_numeric(table: _Table) -> bool:
    half, numbers = (len(table) + 1) // 2, (value for _, value in table.values() if looks_like_number(value))
    return len(list(itertools.islice(numbers, half))) == half
