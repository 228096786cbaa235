"""Which fields of a table say what sentence a row belongs to. docs/formats.md has the rules."""

import re
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Ints
from hftune.core.errors import InputError, counted
from hftune.formats.reading import Reading
from hftune.formats.tables import names
from hftune.formats.tables.cells import is_prose, labels
from hftune.formats.tables.column import runs
from hftune.formats.tables.table import Table

_DOCUMENT = re.compile("doc(ument)?_?id|audio_filepath")  # ids of things that may hold several sentences
_ROW = re.compile("uuid|idx|request_?id")  # ids of things of which a sentence may have several


class Key(NamedTuple):
    """Fields that divide the rows into groups."""

    fields: tuple[str, ...]
    labels: list[str]  # by group
    group: Ints  # by row, numbered as they first appear
    size: int

    @staticmethod
    def of(table: Table, *fields: str) -> "Key":
        seen, group, start = dict[str, int](), np.empty(len(table.line), np.int64), 0
        for batch, lengths in runs([table.outer[name] for name in fields]):
            columns = [labels(cells.tolist()) for cells in batch]
            joined = ("|".join(row) if any(row) else "" for row in zip(*columns, strict=True))
            numbers = [seen.setdefault(text, len(seen)) for text in (columns[0] if len(fields) == 1 else joined)]
            group[start : (start := start + lengths.sum())] = np.repeat(numbers, lengths)
        return Key(fields, list(seen), group, len(seen))

    @property
    def name(self) -> str:
        return ",".join(self.fields)

    @property
    def is_source(self) -> bool:
        return bool(names.matching(self.fields[:1], names.SOURCE))

    def check_labels(self, table: Table) -> None:
        if "" in self.labels:
            row = int(np.argmax(self.group == self.labels.index("")))
            raise table.error(row, f"{self.name} is empty; give every row the id of its sentence")
        starts = run_starts(self.group)
        table.check_unicode(self.labels, starts[np.unique(self.group[starts], return_index=True)[1]])

    def parts(self, other: Ints) -> int:
        """The number of groups when the rows are divided by both this key and `other`."""
        starts = run_starts(self.group, other)
        return len(np.unique(self.group[starts] * (int(other.max()) + 1) + other[starts]))


def run_starts(*columns: Ints) -> Ints:
    """The first row, and those in which any column differs from the row before."""
    return np.flatnonzero(np.append(True, np.any([one[1:] != one[:-1] for one in columns], axis=0)))


def id_keys(table: Table, *kinds: re.Pattern[str]) -> list[Key]:
    extra = {"audio_filepath": ["offset"]} if "offset" in table.outer else {}  # NeMo's segments share their file
    keys = (Key.of(table, name, *extra.get(name, ())) for name in names.matching(table.outer, *kinds))
    return [key for key in keys if any(key.labels)]


def source_key(table: Table) -> Key | None:
    """A key of all the source fields, leaving out any that never changes, such as the name of the data set."""
    beside_lists = [re.compile("text")] if len(table.row) > len(table.line) else []
    keys = id_keys(table, names.SOURCE, *beside_lists)
    keys = [key for key in keys if key.name != table.list_name]
    fields = [key.name for key in keys if key.size > 1] or [key.name for key in keys]
    return Key.of(table, *fields) if fields else None


def sentence_key(table: Table, reading: Reading) -> Key | None:
    """The key that groups the candidates into sentences, or None if each row is a sentence with its list."""
    if reading.field.id:
        reading.applied.add("field.id")
        return _with_one_list(table, Key.of(table, *table.fields(reading.field.id)), reading)
    rows, key, source = len(table.line), _id(table), source_key(table)
    rows_are_candidates = len(table.row) <= rows
    key = key and _with_one_list(table, key, reading)
    if key and source and rows_are_candidates and 2 * source.size <= key.size and 3 * key.parts(table.file) > 2 * rows:
        # Few rows of a file share an id, and most share their source, so the id may number the candidates.
        is_doubtful = key.size < rows or _is_label(source)
        if not names.matching(key.fields, names.SENTENCE_ID):
            if is_doubtful or source.size == 1:
                raise _ambiguous(table, key, source)
            key = None
        elif not is_doubtful and source.size > 1:
            raise _ambiguous(table, key, source)
    elif key and source and rows_are_candidates and 1 < source.size < key.size and names.matching(key.fields, _ROW):
        raise _ambiguous(table, key, source)
    if key:
        if source and key.parts(source.group) > key.size:
            is_crossed = 2 * source.parts(key.group) > rows  # the id may number each source's samples
            raise _ambiguous(table, key, source if is_crossed else Key.of(table, *key.fields, *source.fields))
        _check_parts(table, key)
        if not rows_are_candidates and key.parts(table.file) < rows and names.matching(key.fields, _DOCUMENT, _ROW):
            found = f"rows with one {key.name} may be one sentence or several"
            raise table.fault(f"{found}; say --field id={key.name} for one, or --per-sentence 1 for one in each row")
        return key
    if table.list_name and not (rows_are_candidates and source and 2 * source.size <= rows):
        unknown = [name for name, column in table.outer.items() if not names.has_role(name) and column.has_prose]
        varying = (key for key in (Key.of(table, name) for name in unknown) if key.size > len(table.sources))
        _check_shards(table, source or next(varying, None))
        return None
    if not source:
        remedy = "say --field id=NAME, or --per-sentence K if each has K rows in turn"
        raise table.fault(f"none of {table.all_names()} is known as the sentence's id; {remedy}")
    _check_source(table, source)
    _check_parts(table, source)
    return source


def _with_one_list(table: Table, key: Key, reading: Reading) -> Key:
    """Return the key, after checking that a `text` beside the lists isn't a second set of candidates."""
    text = names.find("text", table.outer) if table.list_name and not reading.field.text else None
    if text and text != table.list_name and key.parts(Key.of(table, text).group) > key.size:
        raise table.fault(f"the candidates may be {table.list_name} or {text}; choose with --field text=NAME")
    return key


def _id(table: Table) -> Key | None:
    """Choose among the id fields: a sentence id first, then one that rows share, then the one with the most values."""
    rows, specific, generic = len(table.line), id_keys(table, names.SENTENCE_ID), id_keys(table, names.ANY_ID)
    has_lists = len(table.row) > rows
    keys = specific or generic
    if not (key := max(keys, key=lambda one: (has_lists or 1 < one.size < rows, one.size), default=None)):
        return None
    for other in [*specific, *generic]:
        if key.size < key.parts(other.group) <= rows / 2:  # as when each document numbers its own segments
            raise _ambiguous(table, key, Key.of(table, *key.fields, *other.fields))
        coarse, fine = sorted([key, other], key=lambda one: one.size)
        is_settled = specific and key is coarse
        if not has_lists and not is_settled and fine.size == rows >= 2 * coarse.size:
            raise _ambiguous(table, coarse, fine)
    return key


def _is_label(source: Key) -> bool:
    """Whether the source may just name where the sentences come from, as `news` does."""
    return all(names.plain(name) in ("source", "src") for name in source.fields) and not is_prose(source.labels)


def _ambiguous(table: Table, one: Key, other: Key) -> InputError:
    found = f"by {one.name} there are {counted(one.size, 'sentence')}, and by {other.name} {other.size}"
    return table.fault(f"{found}; choose with --field id={one.name} or --field id={other.name}")


def _runs(table: Table, key: Key) -> Ints:
    """The length of each run of consecutive rows with the same label."""
    return np.diff(run_starts(key.group, table.file), append=len(key.group))


def _check_source(table: Table, source: Key) -> None:
    """Raise an error if several sentences may have the same source, which then can't serve as their id."""
    lengths, sizes = _runs(table, source), np.bincount(source.group)
    usual = int(np.bincount(sizes).argmax())
    is_apart = lengths.max() > 1 and len(lengths) > source.parts(table.file)
    if is_apart or (1 < usual < sizes.max() and not (sizes % usual).any()):
        found = f"rows with one {source.name} may be one sentence or several"
        remedy = f"say --field id={source.name} for one, or else --per-sentence K, or add ids"
        raise table.error(int(np.argmax(sizes[source.group])), f"{found}; {remedy}")


def _check_parts(table: Table, key: Key) -> None:
    """Raise an error if another field suggests that rows with the same label are several sentences."""
    is_document = bool(names.matching(key.fields, _DOCUMENT))
    for name, column in table.outer.items():
        if names.matching([name], names.OUTPUT, names.ANY_TEXT, names.CANDIDATES, names.NOTE):
            continue
        if is_document:
            may_be_label = column.is_object or all((cells == cells.round()).all() for _, cells in column.batches())
        else:
            may_be_label = column.has_prose
        if may_be_label:
            own, finer = Key.of(table, name), Key.of(table, *dict.fromkeys([*key.fields, name]))
            is_of_files = finer.size == key.parts(table.file) and own.size > len(table.sources)
            has_parts = table.list_name or _runs(table, finer).min() > 1
            if finer.size > key.size and has_parts and (is_document or key.is_source or is_of_files):
                raise _ambiguous(table, key, finer)


def _check_shards(table: Table, source: Key | None) -> None:
    """Raise an error unless all files have the same sentences, as files without ids are merged row by row."""
    counts = np.bincount(table.file)
    by_file = np.split(source.group if source else np.zeros(len(table.file)), np.cumsum(counts)[:-1])
    if not all(np.array_equal(one, by_file[0]) for one in by_file):
        remedy = "join them with `cat`" + (f", or say --field id={source.name}" if source else ", or add ids")
        raise table.error(int(counts[0]), f"these files have other sentences, and no ids; {remedy}")


def row_key(table: Table, given: str | None, their_id: str, may_be_document: bool) -> Key | None:
    """The key with the ids of references or outputs. `their_id` is the id field of the other side.

    A document's id that several rows share counts only with `may_be_document`.
    """
    if given or (their_id and all(names.find(name, table.outer) for name in their_id.split(","))):
        return Key.of(table, *table.fields(given or their_id))
    specific, generic = id_keys(table, names.SENTENCE_ID), id_keys(table, names.ANY_ID)
    if not may_be_document:
        generic = [key for key in generic if key.size == len(table.line) or not names.matching(key.fields, _DOCUMENT)]
    return max(specific or generic, key=lambda key: key.size, default=None)
