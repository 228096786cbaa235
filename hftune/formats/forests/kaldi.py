"""Kaldi's text archives of lattices: a key, then arcs `from to word graph,acoustic` and final states, then a blank."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import cast

import numpy as np

from hftune.core.arrays import Bools, Floats, Ids, Ints
from hftune.core.errors import IF_CUT_SHORT, InputError, quoted
from hftune.core.strings import Strings
from hftune.formats.files import Chunk, FilePath
from hftune.formats.forests.base import ForestFormat
from hftune.formats.forests.lattice import NO_SCORE, NO_STATE, Arcs, lattice
from hftune.formats.forests.numerals import real_numbers, whole_numbers
from hftune.formats.forests.paths import SYMBOL_TABLE
from hftune.formats.forests.raw_forest import Place, RawForest, numbered
from hftune.formats.forests.sections import sections
from hftune.formats.reading import Reading
from hftune.formats.symbols import Symbols, read_symbols

_GAP, _STATE, _COSTS = rb"[ \t\r\f\v]", rb"[0-9]{1,18}+", rb"[^\s,]++,[^\s,]++(?:,[0-9_]*+)?+"
_WORD = rb"(?:[0-9]++%b++[^\s,]++(?!\S)|\S++)" % _GAP  # a lattice that isn't compact has a transition id before it
# An arc or a final state, with the end of its line.
_LINE = rb"%b(?:%b++%b%b++%b)?(?:%b++%b)?%b*+\n" % (_STATE, _GAP, _STATE, _GAP, _WORD, _GAP, _COSTS, _GAP)
_LINES = re.compile(rb"(?:\s*+%b)*+\s*+" % _LINE)
# A key may begin with a digit, or be a number, but then it must follow a blank line.
_KEY = rb"%b*+(?:[0-9]++%b*+\n|(?!%b)\S)" % (_GAP, _GAP, _LINE)
_BEFORE_KEY = re.compile(rb"\n(?:(?=%b*+[^\s0-9])|%b*+\n(?=%b))" % (_GAP, _GAP, _KEY))
_FIRST_LINE = re.compile(rb"\s*+(?:(?=%b)(.*)\n)?" % _KEY)
_LINE_FEED, _COMMA = b"\n,"
_SCORES = "graph", "acoustic"
_END = -1  # a state after all final ones


class KaldiLattices(ForestFormat):
    beginning = re.compile(
        rb"([^\s#][^|\n]*+\n\s*+)+?[0-9]+[ \t]+([0-9]+[ \t]+[0-9]+\s*\n|(\S+[ \t]+){0,3}[-+.\w]+,[-+.\w]+)"
    )
    is_lattice = True

    def __init__(self, reading: Reading, keys: list[str]) -> None:
        super().__init__(reading, keys)
        self._read_symbols = cache(read_symbols)

    def companion(self, path: str) -> FilePath | None:
        """The symbol table given with --words, or else the one beside the file."""
        beside = os.path.join(os.path.dirname(path), SYMBOL_TABLE)
        return self.reading.words or (beside if path != "-" and os.path.isfile(beside) else None)

    def read(self, path: str, chunks: Iterable[Chunk]) -> Iterator[RawForest | None]:
        self.reading.applied.add("words")
        symbols = self._read_symbols(os.fspath(table)) if (table := self.companion(path)) else None
        for section in sections(path, chunks, _BEFORE_KEY):
            key = cast(re.Match[bytes], _FIRST_LINE.match(section.data))
            valid = cast(re.Match[bytes], _LINES.match(section.data, key.end()) if key[1] else key).end()
            if valid < len(section.data):
                text = section.data[valid : section.data.index(b"\n", valid)].decode().rstrip(" \t\r")
                form = "`from to word graph,acoustic,ids` after a line with the utterance's key"
                raise InputError(path, f"{quoted(text)} is not an arc, {form}; {IF_CUT_SHORT}", section.line_at(valid))
            self.keys.append(key[1].decode().rstrip(" \t\r"))
            yield _raw_forest(path, Chunk(section.data[key.end() - 1 :], section.line_at(key.end() - 1)), symbols)


def _raw_forest(path: str, text: Chunk, symbols: Symbols | None) -> RawForest | None:
    """The lattice of valid lines. The text begins with the end of the key's line, which stands for the first arc."""
    data = np.frombuffer(bytearray(text.data), np.uint8)
    line_ends = np.flatnonzero(data == _LINE_FEED)
    first, tokens = Strings(data, line_ends[:-1], line_ends[1:]).words()
    rows, is_closed = np.flatnonzero(np.diff(first)), len(first) > 1 and first[-1] == first[-2]
    if not len(rows):
        if not is_closed:
            raise InputError(path, f"no lattice follows the key; {IF_CUT_SHORT}", text.first_line)
        return None

    def column(positions: Ints) -> Strings:
        return Strings(data, tokens.starts[positions], tokens.ends[positions])

    lines, first, last = text.first_line + 1 + rows, first[rows], first[rows + 1] - 1
    is_arc = last - first > 1
    has_costs, costs = _costs(path, lines, column(last), last - first != 2)
    starts, ends = whole_numbers(column(first)), np.where(is_arc, whole_numbers(column(first + is_arc)), _END)
    states, ids = numbered(np.concatenate([[_END], starts, ends]))
    starts, ends = ids[1:].astype(np.int64).reshape(2, -1)
    if not is_closed and (is_missing := ends > starts.max()).any():
        row = is_missing.argmax()
        raise InputError(path, f"the state {states[ends[row]]} is missing; {IF_CUT_SHORT}", lines.item(row))
    words = np.zeros(len(rows), np.int32)
    spellings, words[is_arc] = _words(path, lines[is_arc], column((last - has_costs)[is_arc]), symbols)
    # A dead end is written as a final state of infinite cost.
    kept = np.append(0, np.flatnonzero(is_arc | (costs != np.inf).any(axis=1)))
    arcs = Arcs(starts[kept], ends[kept], words[kept], np.tile([0, 1], (len(kept), 1)), -costs[kept])
    arcs.starts[0], arcs.ends[0], arcs.words[0], arcs.labels[0] = NO_STATE, starts[0], 0, NO_SCORE
    return lattice(
        Place(path, lines.item(-1), np.append(text.first_line, lines[kept[1:]])), arcs, 0, spellings, _SCORES
    )


def _costs(path: str, lines: Ints, last: Strings, may_be_costs: Bools) -> tuple[Bools, Floats]:
    """Whether each line's last token is its costs, and the two costs, which are otherwise 0."""
    commas = np.append(np.flatnonzero(last.data == _COMMA), len(last.data))
    following = np.searchsorted(commas, last.starts)
    has_costs, costs = may_be_costs & (commas[following] < last.ends), np.zeros((len(lines), 2))
    comma, second = commas[following[has_costs]], commas[following[has_costs] + 1]
    starts, ends = [last.starts[has_costs], comma + 1], [comma, np.minimum(second, last.ends[has_costs])]
    texts = Strings(last.data, np.column_stack(starts).ravel(), np.column_stack(ends).ravel())
    if len(numbers := real_numbers(texts)) < len(texts):
        row = len(numbers) // 2
        pair = quoted(f"{texts[2 * row]},{texts[2 * row + 1]}")
        raise InputError(path, f"{pair} are not two costs; {IF_CUT_SHORT}", lines[has_costs].item(row))
    costs[has_costs] = numbers.reshape(-1, 2)
    return has_costs, costs


def _words(path: str, lines: Ints, labels: Strings, symbols: Symbols | None) -> tuple[list[str], Ids]:
    """The distinct words after the empty one, and each label's position among them."""
    vocabulary, ids = labels.distinct()
    words = list(vocabulary)
    if all(map(str.isdigit, words)):  # among words, a numeral is one too
        first_lines = lines[np.diff(np.maximum.accumulate(ids), prepend=-1) > 0].tolist()
        pairs = zip(words, first_lines, strict=True)
        words = ["" if one == "0" else symbols.word(one, path, line) if symbols else one for one, line in pairs]
    return ["", *words], ids + 1
