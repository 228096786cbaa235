"""Reading the n-best lists of Moses, cdec and Joshua, a block of lines at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Bytes, Hashes, Ids, Ints
from hftune.core.duplicates import Duplicates
from hftune.core.errors import IF_CUT_SHORT, InputError, quoted
from hftune.core.strings import Strings
from hftune.core.threads import map_ahead
from hftune.formats.files import Chunk, FilePath, Input, display, display_all, read_chunks
from hftune.formats.ids import SentenceIds
from hftune.formats.lists.base import TOTAL, Block, Format, Request
from hftune.formats.lists.nbest.features import Groups, bad_feature, scan_groups
from hftune.formats.lists.nbest.fields import NO_NUMBER, FieldSpans, split_fields
from hftune.formats.lists.nbest.names import NBestIndexer
from hftune.formats.reading import Reading
from hftune.spaces.lists.nbest import MAX_SENTENCES, NBest, merge

_FOREST = re.compile(r'\[\w+\] \|\|\||# target \|\|\||VERSION=|\{.*"(edges|rules)"')
_BEGINNING = re.compile(r"\s*[^\s|]+\s*\|\|\|")
_SPAN_MARKER = re.compile(r" \|\d+-\d+\|(?= |$)")


class NBestLists(Format):
    name = "an n-best list"
    infers_fields = False
    drops_duplicates = True

    @classmethod
    def recognises(cls, file: Input, reading: Reading) -> bool:
        """Forests count too, so that `read` can tell the user to give them with --forests."""
        head = file.head.lstrip()
        return bool(_BEGINNING.match(head) or _FOREST.match(head.partition("\n")[0]))

    def read(self, files: Iterable[Input], request: Request) -> Iterator[Block]:
        # The lists of several iterations repeat many lines, which needn't be parsed again.
        indexer, repeats = NBestIndexer(keeps_gaps=True), None if request.repeats else Duplicates()
        self.names = indexer.names
        for file in files:
            for block in _read_file(file.name, file.chunks(), self.source, indexer, self.ids, repeats):
                yield Block(block.with_totals() if request.totals else block.nbest, block.rescored)
        indexer.finish()


@dataclass(frozen=True, eq=False)
class NBestBlock:
    """Consecutive lines of a list. Blocks that are read together share their feature names, which keep growing."""

    nbest: NBest
    chunk: Chunk
    fields: FieldSpans

    def rescored(self, row: int, total: float) -> str:
        """The row's line with a new total."""
        data, fields = self.chunk.data, self.fields
        head = data[fields.start[row] : fields.features_end[row]].decode().rstrip()
        tail = data[fields.total_end[row] : fields.end[row]].decode().rstrip()
        return f"{head} ||| {total!r} {tail}".rstrip()

    def with_totals(self) -> NBest:
        """The candidates with the feature TOTAL, where the lines have a finite number for it."""
        data, nbest = np.frombuffer(bytearray(self.chunk.data), np.uint8), self.nbest
        groups, fault = scan_groups(data, self.fields.features_end + len("|||"), self.fields.total_end)
        if fault >= 0 or len(groups.values) != len(nbest):
            return nbest
        if not (at := next((at for name, at in nbest.names.groups if name == TOTAL), None)):
            nbest.names.add(TOTAL, 1)
            at = nbest.names.groups[-1][1]
        features = nbest.features.with_columns(at.start, groups.values[:, None])
        return replace(nbest, features=features.entries(~np.isnan(features.values) | (features.ids != at.start)))


def read_nbest(paths: Sequence[FilePath]) -> NBest:
    """All the lists as one table, without duplicates."""
    return merge(block.nbest for block in read_blocks(paths))


def read_blocks(
    paths: Sequence[FilePath], read: Callable[[FilePath], Iterable[Chunk]] = read_chunks
) -> Iterator[NBestBlock]:
    """Read a decoder's lists a block at a time. The ids must be line numbers, and the values finite."""
    source, indexer = display_all(paths), NBestIndexer()
    return (block for path in paths for block in _read_file(display(path), read(path), source, indexer))


class _Split(NamedTuple):
    chunk: Chunk
    data: Bytes
    fields: FieldSpans


def _read_file(
    name: str,
    chunks: Iterable[Chunk],
    source: str,
    indexer: NBestIndexer,
    ids: SentenceIds | None = None,
    repeats: Duplicates | None = None,
) -> Iterator[NBestBlock]:
    """Yield the blocks of one file. With `ids`, the sentences may have names in place of numbers."""
    for (chunk, data, fields), groups, fault, names in map_ahead(_scan, _lines(name, chunks, ids, repeats), 1):
        if fault >= 0:
            raise InputError(name, bad_feature(chunk.data[fault:].split(None, 1)[0]), chunk.line_at(fault))
        features = indexer.rows(name, chunk, fields, groups, names)
        texts = _texts(data, fields.text_start, fields.text_end)
        yield NBestBlock(NBest(source, indexer.names, fields.sentence, texts, features), chunk, fields)


def _lines(name: str, chunks: Iterable[Chunk], ids: SentenceIds | None, repeats: Duplicates | None) -> Iterator[_Split]:
    """The checked fields of each chunk that has any. With `repeats`, lines that came before are left out."""
    has_totals = None
    for (chunk, data, found), position, hashes in map_ahead(partial(_split, hashed=bool(repeats)), chunks, 1):
        fields = _checked(name, chunk, data, found, position, ids)
        if not len(fields.sentence):
            continue
        totals = fields.total_end > fields.features_end
        has_totals = totals[0] if has_totals is None else has_totals
        if has_totals and not totals.all():
            message = f"the line has no total, unlike the first; {IF_CUT_SHORT}"
            raise InputError(name, message, chunk.line_at(fields.start[totals.argmin()]))
        if repeats:
            new = repeats.new(hashes)
            fields = FieldSpans(*(column[new] for column in fields))
        if len(fields.sentence):
            yield _Split(chunk, data, fields)
    if has_totals is None:
        raise InputError(name, "there are no candidates; check that the decoder wrote its n-best list here")


def _split(chunk: Chunk, hashed: bool) -> tuple[_Split, int, Hashes]:
    """The lines' fields, where splitting stopped, and if wanted a hash of each line without its total."""
    data = np.frombuffer(bytearray(chunk.data), np.uint8)  # writable, like every array that kernels get
    fields, position = split_fields(data)
    hashes = Strings(data, fields.start, fields.features_end).hashes() if hashed else np.empty(0, np.uint64)
    return _Split(chunk, data, fields), position, hashes


def _scan(lines: _Split) -> tuple[_Split, Groups, int, tuple[Strings, Ids]]:
    """The features, the position of any fault in them, and their distinct names."""
    groups, fault = scan_groups(lines.data, lines.fields.features_start, lines.fields.features_end)
    return lines, groups, fault, Strings(lines.data, groups.name_start, groups.name_end).distinct()


def _checked(
    name: str, chunk: Chunk, data: Bytes, fields: FieldSpans, position: int, ids: SentenceIds | None
) -> FieldSpans:
    """Return the fields with labels numbered, or raise an error for a bad line. Splitting stopped at `position`."""
    written, is_faulty = Strings(data, fields.start, fields.id_end), fields.sentence == NO_NUMBER
    if ids is not None and len(written) and not ids.are_lines:
        ids.are_lines = not len(ids) and bool(re.fullmatch(r"[-+]?[.0-9]*|\[\w+\]", written[0]))
        if not ids.are_lines:
            is_faulty = np.diff(written.words()[0]) != 1
            fields = fields._replace(sentence=ids.number(written, name))
    position = fields.start[is_faulty.argmax()] if is_faulty.any() else position
    if position == len(data):
        return fields
    line = chunk.data[position : chunk.data.index(b"\n", position)].decode().rstrip()
    if _FOREST.match(line):
        message = "this is a forest or a lattice, not an n-best list; give it with --forests"
    elif line.startswith(("FEATURES_", "SCORES_")):
        message = "this is from Moses' extractor, not an n-best list; give its files to tune's --features and --scores"
    elif is_faulty.any():
        numbers = f"number the sentences from 0, up to {MAX_SENTENCES - 1:,}"
        remedy = numbers if ids is None else f"{numbers}, name each with one word, or say --per-sentence K"
        message = f"{quoted(written[is_faulty.argmax().item()])} is not a sentence id; {remedy}"
    else:
        message = f"{quoted(line)} is not an n-best line; write `id ||| text ||| features ||| total`"
        if ids is not None and chunk.first_line == 1 and not len(written):
            message += ", or name a table's fields with --field; "
            message += "give Kaldi's tables by their folder, and plain text or CTranslate2's --per-sentence K"
    raise InputError(name, message, chunk.line_at(position))


def _texts(data: Bytes, starts: Ints, ends: Ints) -> Strings:
    texts = Strings(data, starts, ends)
    # Moses' -report-segmentation follows every phrase, and so the text, with its source span: `a truck |7-8|`.
    if not ((data[ends - 1] == ord("|")) & (ends > starts)).any():
        return texts
    return Strings.of(_SPAN_MARKER.sub("", text) if re.search(r" \|\d+-\d+\|$", text) else text for text in texts)
