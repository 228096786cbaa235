"""The features.dat and scores.dat of Moses' extractor, read as n-best lists whose texts are BLEU's statistics."""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hftune.core.errors import IF_CUT_SHORT, InputError, counted, quoted
from hftune.formats.files import Chunk, FilePath, display, numbered_lines, read_chunks
from hftune.formats.lists.nbest.reader import read_blocks
from hftune.spaces.lists.nbest import NBest

CHUNK_ROWS = 4096
_HEADER = re.compile(r"(FEATURES|SCORES)_TXT_BEGIN_0\s+([0-9]{1,9})\s+([0-9]{1,9})\s+([0-9]{1,9})\s*(.*)")
_STATISTICS = re.compile(r"(?:[0-9]{1,9}\s+){8}[0-9]{1,9}(?:\.[0-9]+)?")


class _SentenceRows(NamedTuple):
    line: int
    sentence: int
    width: int
    names: list[str]
    rows: list[tuple[int, str]]


def read_extracted(features: Sequence[str], scores: Sequence[str]) -> Iterator[NBest]:
    if len(features) != len(scores):
        found = f"{counted(len(features), 'file')} of features, but {len(scores)} of scores"
        raise InputError("settings", f"{found}; give each features.dat its scores.dat, in the same order")
    partners = iter(scores)
    return (block.nbest for block in read_blocks(features, lambda path: _as_list(display(path), next(partners))))


def _as_list(features: str, scores: str) -> Iterator[Chunk]:
    """Rewrite the two files as an n-best list. Each row keeps its line number, for error messages."""
    lines, first, last = list[str](), 1, 1
    for block, measured in itertools.zip_longest(_blocks(features, "FEATURES"), _blocks(scores, "SCORES")):
        if not block or not measured or (block.sentence, len(block.rows)) != (measured.sentence, len(measured.rows)):
            message = f"the sentences and their rows differ from those of {features}; pair files of the same run"
            raise InputError(scores, message, measured.line if measured else None)
        if [name.upper() for name in measured.names] != ["BLEU"]:
            message = f"these are statistics of {quoted(' '.join(measured.names))}; extract with --sctype BLEU"
            raise InputError(scores, message, measured.line)
        if len(block.names) != block.width:
            message = f"the header has {counted(len(block.names), 'name')} for {block.width} features; name each"
            raise InputError(features, message, block.line)
        template = _template(tuple(block.names))
        if len(lines) >= CHUNK_ROWS:
            yield Chunk(("".join(lines) + "\n").encode(), first)
            lines, first = [], last
        for (number, row), (stats_number, stats) in zip(block.rows, measured.rows, strict=True):
            if not _STATISTICS.fullmatch(stats):
                raise InputError(scores, f"{quoted(stats)} is not BLEU's 9 counts; extract it again", stats_number)
            values = row.split(None, block.width)
            if len(values) < block.width:
                raise InputError(features, f"the row lacks some of its {block.width} values; {IF_CUT_SHORT}", number)
            named = template % (*values, "")[: block.width + 1]
            lines.append("\n" * (number - last) + f"{block.sentence} ||| {' '.join(stats.split())} ||| {named}")
            last = number
    yield Chunk(("".join(lines) + "\n").encode(), first)


@functools.lru_cache(1)
def _template(names: tuple[str, ...]) -> str:
    """`TM_0 TM_1` becomes `TM= %s %s`, with room for the sparse features at the end."""
    groups = itertools.groupby(re.sub(r"_[0-9]+$", "", name) for name in names)
    return "".join(f"{name.replace('%', '%%')}= " + "%s " * len(list(members)) for name, members in groups) + "%s"


def _blocks(path: FilePath, kind: str) -> Iterator[_SentenceRows]:
    lines = ((number, line) for number, line in numbered_lines(read_chunks(path)) if line)
    for number, line in lines:
        if not (header := _HEADER.fullmatch(line)) or header[1] != kind:
            remedy = f"give a {kind.lower()}.dat that extractor wrote without --binary"
            raise InputError(display(path), f"{quoted(line)} is not a {kind}_TXT_BEGIN_0 header; {remedy}", number)
        rows = list(itertools.islice(lines, int(header[3])))
        if next(lines, (0, ""))[1] != f"{kind}_TXT_END_0":
            raise InputError(display(path), f"the block doesn't end after {header[3]} rows; {IF_CUT_SHORT}", number)
        yield _SentenceRows(number, int(header[2]), int(header[4]), header[5].split(), rows)
