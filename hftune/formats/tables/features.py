"""Which fields of a table are features."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Bools, Floats, Ints
from hftune.core.errors import counted, quoted
from hftune.formats.tables import names
from hftune.formats.tables.cells import NESTED
from hftune.formats.tables.column import TableColumn
from hftune.formats.tables.feature_values import FeatureValues
from hftune.formats.tables.table import Table
from hftune.formats.values import gap, is_unclear
from hftune.spaces.features import DERIVED, FeatureNames

_FEW_ROWS = 10


class _Field(NamedTuple):
    name: str
    candidates: Ints | None  # those that have it, or None if all do
    cells: TableColumn
    is_sparse: bool  # whether a candidate without it has 0
    is_default: bool  # whether it is a feature without being asked for, if it holds numbers


class _Member(NamedTuple):
    """A member of an object whose values need no more checks."""

    name: str
    number: int
    width: int
    is_universal: bool
    is_default: bool


def read_features(
    table: Table, taken: Collection[str], chosen: Sequence[str], asked: Collection[str], known: FeatureNames
) -> tuple[FeatureValues, list[str]]:
    """Return the features, with NaN for missing values, and the fields left out. Adds the features to `known`.

    The `taken` fields have other roles. If any are `chosen`, only those and the `asked` ones are features.
    """
    asked = {names.plain(name) for name in (*asked, *chosen)}
    found, left_out, known.is_complete = FeatureValues(table), list[str](), True
    for field in _fields(table, taken, chosen, asked):
        name = _feature_name(field.name)
        if not (field.is_default or names.plain(name) in asked):
            left_out.append(field.name)
        elif isinstance(field, _Member):
            found.member_positions[field.number] = known.size
            known.is_complete &= field.is_universal
            _check_name(table, field.name, name, known)
            known.add(name, field.width)
            if field.is_universal:
                known.universal.add(name)
        elif not _add_field(table, field, name, names.plain(name) in asked, known, found):
            left_out.append(field.name)
    return found, left_out


def _add_field(
    table: Table, field: _Field, name: str, is_asked: bool, known: FeatureNames, found: FeatureValues
) -> bool:
    """Add the field to `known` and `found` if it is a feature, and return whether it is."""
    values = field.cells.numbers(is_asked or not table.form.is_typed, table.form.decimal_mark)
    count, candidates, is_gap = len(table.row), field.candidates, np.asarray(np.isnan(values).any(axis=1))
    if field.is_sparse and 2 * len(values) > count and ((values < 0) | (values % 1 > 0)).any():
        field = field._replace(is_sparse=False)  # most candidates have it, and it isn't a count
    known.is_complete &= not field.is_sparse or len(values) == count
    if not is_asked and not _is_feature(field, values, is_gap, count, is_typed=table.form.is_typed):
        _check_widths(table, field)
        return False
    _check_name(table, field.name, name, known)
    if is_gap.any():
        _check_widths(table, field)
        for at in [int(is_gap.argmax()), *_unclear(field.cells, is_gap)[:1]]:
            cell, row = field.cells[at], table.row[at if candidates is None else candidates[at]]
            known.add_gap(name, gap(None if cell is NESTED else cell, field.name, *table.place(row)))
    if len(values) < count and (not field.is_sparse or is_gap.any()):
        whole = np.full((count, values.shape[1]), 0.0 if field.is_sparse else np.nan)
        whole[candidates] = values
        if not field.is_sparse:
            known.add_gap(name, gap(None, field.name, *table.place(table.row[np.isnan(whole[:, 0]).argmax()])))
        values = whole
    if candidates is None and not field.cells.is_object and not is_gap.any():
        found.add_column(known.size, field.cells)
    else:
        found.add(known.size, candidates if len(values) < count else None, values)
    known.add(name, values.shape[1])
    if len(values) == count:
        known.universal.add(name)
    return True


def _check_name(table: Table, field: str, name: str, known: FeatureNames) -> None:
    if not name or name in known.universal:
        raise table.fault(f"{quoted(field)} is empty or occurs twice; give each feature a name of its own")


def _feature_name(field: str) -> str:
    """A name that weights files can hold: without spaces, and unlike that of a derived feature."""
    name = "_".join(field.split()).encode(errors="backslashreplace").decode()
    return f"{name}_" if DERIVED.fullmatch(name) else name


def _is_sparse(group: str) -> bool:
    return names.plain(group) != "scores"


def _fields(
    table: Table, taken: Collection[str], chosen: Sequence[str], asked: Collection[str]
) -> Iterator[_Field | _Member]:
    groups = {group for group, _ in table.members.names}
    chosen_groups = {names.find(name, groups) for name in chosen}
    only = chosen_groups if chosen else {name for name in groups if names.plain(name) == "features"}
    columns = dict(table.inner)
    if table.list_name:  # a field of the row is the same for all its candidates
        wanted = [name for name in table.outer if names.plain(name) in asked or len(table.row) == len(table.line)]
        columns = {name: table.repeated(name) for name in wanted if name != table.list_name} | columns
    arrays = [name for name in columns if names.plain(name) == "features" and name not in groups]
    for group, name in table.members.names:
        if group in only:
            columns.pop(name, None)
    for name, cells in columns.items():
        if name not in taken and name not in groups and name != names.TOTAL:
            is_default = not only and (not arrays or name in arrays) and not names.matching([name], names.SOURCE)
            yield _Field(name, None, cells, False, is_default)
    yield from _members(table, only, {names.plain(name) for name in columns if name not in groups})


def _members(table: Table, only: Collection[str | None], seen: Collection[str]) -> Iterator[_Field | _Member]:
    """The members of objects. `only` has the groups that are features, if not all are; `seen` has the other fields."""
    summary, count = table.members.summary(), len(table.row)
    is_sparse = np.array([_is_sparse(group) for group, _ in table.members.names], np.bool_)
    is_sparse &= (2 * summary.counts <= count) | ~(summary.has_negative | summary.has_fraction)
    is_universal = summary.counts == count
    # With a fraction, it can't be an id or a counter.
    columns = table.members.columns(~(summary.are_numbers & (is_sparse | (is_universal & summary.has_fraction))))
    has_paths = any("." in name for name in seen)
    for number, (group, name) in enumerate(table.members.names):
        if not has_paths or names.plain(f"{group}.{name}") not in seen:
            is_default = group in only or not only
            name = f"{group}.{name}" if not _is_sparse(group) and names.plain(name) in seen else name
            if number in columns:
                yield _Field(name, *columns.pop(number), _is_sparse(group), is_default)
            else:
                yield _Member(name, number, summary.widths.item(number) or 1, is_universal.item(number), is_default)


def _is_feature(field: _Field, values: Floats, is_gap: Bools, count: int, is_typed: bool) -> bool:
    """Whether the field has a number for most candidates, and isn't just an id or a counter."""
    if field.is_sparse:
        return not is_gap.all()
    if names.matching([field.name], names.IDENTIFIER) and (values[~is_gap] % 1 == 0).all():
        return False
    if count > _FEW_ROWS and values[0, 0] in (0, 1) and (np.diff(values[:, 0]) == 1).all():  # it counts the rows
        return False
    written = np.count_nonzero(~is_gap) + (0 if is_typed else len(_unclear(field.cells, is_gap)))
    return bool(2 * written >= count)


def _unclear(column: TableColumn, is_gap: Bools) -> list[int]:
    """The indices of the gaps with a number whose decimal mark is unclear."""
    gaps = itertools.compress(enumerate(column), is_gap) if column.holds(str) else ()
    return [i for i, cell in gaps if isinstance(cell, str) and is_unclear(cell)]


def _check_widths(table: Table, field: _Field) -> None:
    if field.candidates is None or not field.is_sparse:
        return
    widths = [len(cell) if isinstance(cell, list) else 1 for cell in field.cells]
    if len(set(widths)) > 1:
        at = next(i for i, width in enumerate(widths) if width != widths[0])
        found = f"{field.name} has {counted(widths[at], 'value')} here, but {widths[0]} before"
        raise table.error(table.row[field.candidates[at]], f"{found}; give it the same number always")
