"""Which fields of a table hold the texts and the references. docs/formats.md has the rules."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hftune.core.arrays import Ints, offsets
from hftune.core.errors import quoted
from hftune.formats.reading import Reading
from hftune.formats.tables import names
from hftune.formats.tables.cells import Cells, as_text, labels
from hftune.formats.tables.column import TableColumn, runs
from hftune.formats.tables.objects import steps
from hftune.formats.tables.table import Table
from hftune.formats.values import looks_like_number

_OTHER_REFERENCE = re.compile(".+_ref(erence)?")
_TOTAL_LABEL = re.compile(r"(grand |sub)?totals?|sum|mean|average|avg|summe|gesamt", re.IGNORECASE)


def given_text(table: Table, reading: Reading, among: Mapping[str, TableColumn]) -> str | None:
    """The field named by --field text, with its whole path or that within a candidate. None for a list of objects."""
    name = reading.field.text or ""
    reading.applied.add("field.text")
    path, prefix = ".".join(steps(name)), f"{table.list_name}."
    if table.list_name and names.find(path, [table.list_name]) and table.list_name not in table.inner:
        return None
    return names.find(name, among) or names.find(path.removeprefix(prefix), among) or table.field(name, among)


def text_field(table: Table, sentence: Ints, taken: Sequence[str], must_be_named: bool) -> str | None:
    """Find the field with the candidates' texts, preferring those that differ within a `sentence`."""
    if table.list_name in table.inner:
        return table.list_name
    free = {name: table.inner[name] for name in text_fields(table, taken)}
    prose = [name for name in free if free[name].has_prose]
    varying = [name for name, column in free.items() if _varies(column, sentence)]
    is_evident = set(prose).intersection(varying) or names.matching(varying, names.OUTPUT, names.ANY_TEXT)
    pool = varying if is_evident else list(free)
    prose = [name for name in pool if name in prose]
    unknown = [name for name in prose if not names.has_role(name) and not _is_constant(free[name])]
    found, generic = names.matching(pool, names.OUTPUT), names.matching(pool, names.ANY_TEXT)
    if (text := names.find("text", pool)) and not _has_nemo_prediction(table):
        found = [text, *found] if found or is_evident else [text, *unknown]  # `text` may be a source or a reference
    found = [name for name in found if not _is_numeric(free[name])] or found
    found = found or [name for name in generic if name in prose] or generic[:1]
    if found and found[0] in generic and found[0] != text:
        found += unknown
    if not found and not must_be_named:
        found = unknown or prose or [name for name in varying if not _is_numeric(free[name])]
    return _only(table, table.inner, found, "text", "text")


def text_fields(table: Table, taken: Sequence[str]) -> list[str]:
    """The candidates' fields that hold strings and have no other role."""
    others = {*taken, *names.matching(table.inner, names.SOURCE, names.REFERENCE, names.TARGET, names.NOTE)}
    return [name for name, cells in table.inner.items() if name not in others and _has_text(cells)]


def _only(table: Table, columns: Mapping[str, TableColumn], found: Sequence[str], noun: str, role: str) -> str | None:
    if not all(columns[name].equals(columns[found[0]]) for name in found):
        raise table.fault(f"the {noun} may be {' or '.join(found)}; choose with --field {role}=NAME")
    return found[0] if found else None


def _has_nemo_prediction(table: Table) -> bool:
    """Whether the table has NeMo's `pred_text`, beside which `text` is the reference."""
    return any(names.plain(name).startswith("pred_text") for name in table.outer)


def _has_text(column: TableColumn) -> bool:
    return column.is_object and any(as_text(cell) is not None for cell in column)


def _varies(column: TableColumn, sentence: Ints) -> bool:
    """Whether any cell differs from the first of its sentence."""
    first, is_seen = np.empty(sentence.max() + 1, object), np.zeros(sentence.max() + 1, np.bool_)
    for at, cells in column.batches():
        present, rows = np.unique(sentence[at], return_index=True)
        is_new = ~is_seen[present]
        first[present[is_new]], is_seen[present] = cells[rows[is_new]], True
        if (cells != first[sentence[at]]).any():
            return True
    return False


def _is_constant(column: TableColumn) -> bool:
    return len(column) > 1 and all((cells == column[0]).all() for _, cells in column.batches())


def _is_numeric(column: TableColumn) -> bool:
    return all(not text or looks_like_number(text) for text in map(as_text, column))


def reference_fields(table: Table, reading: Reading, is_of_references: bool) -> list[str]:
    """Find the fields with references. There may be several, such as ref1 and ref2."""
    columns = table.outer
    if given := reading.field.ref:
        reading.applied.add("field.ref")
        return table.fields(given)
    found = names.matching(columns, names.REFERENCE)
    found = found or [name for name in names.matching(columns, names.TARGET) if not _is_code(columns[name])]
    if found:
        found += [name for name in names.matching(columns, _OTHER_REFERENCE) if columns[name].has_prose]
        if len({re.sub(r"[._]?[0-9]+$|_[a-d]$", "", names.plain(name)) for name in found}) == 1:
            return found
    if not found and _has_nemo_prediction(table):
        found = [name for name in columns if names.plain(name) == "text"]
    if not found and is_of_references:
        textual = [name for name, column in columns.items() if _has_text(column) or column.holds(list)]
        textual = [name for name in textual if not names.matching([name], names.ANY_ID, names.NOTE)]
        if found := names.matching(textual, names.ANY_TEXT, names.OUTPUT):
            unknown = [name for name in textual if not names.has_role(name) and not _is_constant(columns[name])]
            found += [name for name in unknown if columns[name].has_prose]
    return [*filter(None, [_only(table, columns, found, "reference", "ref")])]


def _is_code(column: TableColumn) -> bool:
    """Whether all cells are the same short code, as for a target language."""
    return _is_constant(column) and bool(re.fullmatch(r"[a-z]{2,3}([-_]\w+)?", labels([column[0]])[0]))


def references_by_row(table: Table, fields: Sequence[str]) -> tuple[list[tuple[str, ...]], Ints]:
    """The references of each run of rows that have the same, and each row's run.

    Nulls are skipped, and so is a blank cell beside one that has text.
    """
    found, lengths = [], []
    for batch, own in runs([table.outer[name] for name in fields]):
        lengths.append(own)
        for cells in zip(*(cells.tolist() for cells in batch), strict=True):
            texts = [as_text(one) for cell in cells for one in (cell if isinstance(cell, list) else [cell])]
            present = tuple(text for text in texts if text is not None)
            found.append(present if table.form.is_typed else tuple(filter(str.strip, present)) or present[:1])
    table.check_unicode(["".join(texts) for texts in found], offsets(np.concatenate(lengths)))
    return found, np.repeat(np.arange(len(found)), np.concatenate(lengths))


def check_texts(table: Table, column: TableColumn, row: Ints, name: str, reading: Reading) -> list[int]:
    """Return the indices of the blank cells. A missing text is an error, unless --missing is given.

    `row` has each cell's row.
    """
    if not reading.missing:
        if column.types - {str} and (i := next((i for i, one in enumerate(column) if as_text(one) is None), -1)) >= 0:
            found = f"{name} is missing, or not text; give it a string, or say --missing last to take it as empty"
            raise table.error(row[i], found)
        if not table.has_list.all():
            remedy = "write each row like the others, or say --missing last to take it as empty"
            raise table.error(int(table.has_list.argmin()), f"{table.list_name} is not a list of candidates; {remedy}")
    blank = []
    for at, cells in column.batches():
        table.check_unicode(texts := texts_of(column, cells), row[at])
        if not all(map(str.strip, texts)):
            blank += [i for i, text in enumerate(texts, at.start) if not text.strip()]
    return blank


def texts_of(column: TableColumn, cells: Cells) -> list[str]:
    """A batch of the column as texts. A missing one is empty."""
    texts: list[str] = cells.tolist()
    return texts if column.types == {str} else [as_text(cell) or "" for cell in texts]


def check_no_totals(table: Table, rows: Iterable[int]) -> None:
    """Raise an error if any of these rows, each a sentence without text, says `Total` or is a final sum."""
    for row in () if table.form.is_typed else rows:
        for name, column in table.outer.items():
            if names.matching([name], names.REFERENCE, names.TARGET, names.SOURCE) and name != next(iter(table.outer)):
                continue
            cell = str(column[row])
            if _TOTAL_LABEL.fullmatch(cell.strip(" :")) or (row == len(column) - 1 and _ends_in_sum(column)):
                raise table.error(row, f"this is a row of totals, with no text and {name} {quoted(cell)}; delete it")


def _ends_in_sum(column: TableColumn) -> bool:
    if column.is_object or len(column) < 4 or np.count_nonzero((cells := column.cells())[:-1]) < 2:
        return False
    return bool(np.isclose(cells[-1], [cells[:-1].sum(), cells[:-1].mean()], atol=0).any() and np.ptp(cells[:-1]) > 0)
