"""Tables in Parquet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from hftune.core.errors import InputError
from hftune.formats.files import Input
from hftune.formats.reading import Fields
from hftune.formats.tables.arrow import arrow_columns, as_list, put_table, serialised, take, with_index
from hftune.formats.tables.base import Batch, Row, TableFormat
from hftune.formats.tables.frames import Frame
from hftune.formats.tables.names import ANY_ID, SENTENCE_ID, TOTAL, find, matching
from hftune.formats.tables.spool import Spool

BATCH_BYTES = 1 << 20
OPEN_COLUMNS = 64  # Arrow holds up to a few megabytes for each column that it is reading
_COLUMN_BYTES = 1 << 13  # the least in a batch for each column


class Parquet(TableFormat):
    name, suffixes = "Parquet", (".parquet", ".pq")
    is_binary = True
    _table: pa.Table | None = None

    def batches(self, file: Input, is_text: Callable[[str], bool]) -> Iterator[Batch]:
        spool, start, kept = Spool(), 0, []
        for block in file.blocks:  # which may come from a pipe, while Parquet is read from its end
            spool.put(block)
        try:
            reader = pyarrow.parquet.ParquetFile(spool.file, buffer_size=1 << 16, pre_buffer=False)
            for part in _tables(reader):
                table = with_index(part, start, reader.metadata.num_rows)
                if self.keeps_rows:
                    kept.append(table)
                yield Batch(np.arange(start + 1, start + 1 + len(table)), arrow_columns(table, is_text))
                start += len(table)
            if kept:
                earlier = [] if self._table is None else [self._table]
                self._table = pa.concat_tables([*earlier, *kept], promote_options="permissive")
        except InputError:
            raise
        except (pa.ArrowException, OSError, ValueError) as error:
            cause = " ".join(str(error).split())
            raise InputError(file.name, f"this Parquet file can't be read ({cause}); write it again") from None

    def row(self, index: int) -> Row:
        assert self._table is not None
        named = zip(self._table.column_names, self._table.columns, strict=True)
        return {
            name: None if pa.types.is_temporal(one.type) else as_list(one.slice(index, 1).combine_chunks())[0]
            for name, one in named
        }

    def write(self, rows: Sequence[tuple[int, Mapping[str, Any]]]) -> bytes:
        assert self._table is not None
        table = take(self._table, [index for index, _ in rows])
        table = table.drop_columns([TOTAL] if TOTAL in table.column_names else [])
        for name in {name for _, changes in rows for name in changes} - {TOTAL}:
            old, at = table[name].to_pylist(), table.schema.get_field_index(name)
            new = [changes.get(name, cell) for (_, changes), cell in zip(rows, old, strict=True)]
            table = table.set_column(at, table.field(at), pa.array(new, table.field(at).type))
        return _bytes(table.append_column(TOTAL, pa.array([one.get(TOTAL) for _, one in rows])))


class ParquetOrFrame(Parquet):
    """Reads tables in memory too. It can't write those, so `write` returns its rows for `Frame.rewritten`."""

    _frame: Frame | None = None

    def __init__(self, given: Fields) -> None:
        self._ids = [name for ids in (given.id, given.ref_id) if ids for name in (ids, *ids.split(","))]

    def batches(self, file: Input, is_text: Callable[[str], bool]) -> Iterator[Batch]:
        if not isinstance(file.blocks, Frame):
            return super().batches(file, is_text)
        self.name, self._frame = "a table", file.blocks
        return self._frame.batches(is_text, self._is_id)

    def row(self, index: int) -> Row:
        return self._frame.row(index) if self._frame else super().row(index)

    def write(self, rows: Sequence[tuple[int, Mapping[str, Any]]]) -> Any:
        return rows if self._frame else super().write(rows)

    def _is_id(self, name: str) -> bool:
        return bool(matching([name], SENTENCE_ID, ANY_ID) or find(name, dict.fromkeys(self._ids)))


def _tables(reader: pyarrow.parquet.ParquetFile) -> Iterator[pa.Table]:
    """Yield the rows in batches. Of a wide table, all but the last few columns are first read into a spool."""
    schema, rows, spool = reader.schema_arrow, _batch_rows(reader.metadata), Spool()

    def read(columns: list[str] | None) -> Iterator[pa.Table]:
        return (pa.Table.from_batches([one]) for one in reader.iter_batches(rows, columns=columns, use_threads=False))

    names = schema.names
    paths = [reader.schema.column(i).path for i in range(reader.metadata.num_columns)]
    if len(names) <= OPEN_COLUMNS or paths != list(dict.fromkeys(names)):  # a name might select several columns
        yield from read(None)
        return
    *others, last = (names[i : i + OPEN_COLUMNS] for i in range(0, len(names), OPEN_COLUMNS))
    stored = [[put_table(spool, serialised(table)) for table in read(group)] for group in others]
    for table, *earlier in zip(read(last), *stored, strict=True):
        parts = [*(load() for load in earlier), table]
        yield pa.Table.from_arrays([column for part in parts for column in part.columns], schema=schema)


def _batch_rows(metadata: pyarrow.parquet.FileMetaData) -> int:
    """The number of rows that take about `BATCH_BYTES`, judging by the first group of rows."""
    if not metadata.num_row_groups:
        return 1
    group = metadata.row_group(0)
    size = sum(
        max(one.total_uncompressed_size, 8 * one.num_values) for one in map(group.column, range(group.num_columns))
    )
    return max(1, int(max(BATCH_BYTES, _COLUMN_BYTES * group.num_columns) * group.num_rows // max(size, 1)))


def parquet_bytes(frame: Frame) -> bytes:
    try:
        return _bytes(frame.arrow())
    except (pa.ArrowException, ValueError, OverflowError) as error:
        cause = " ".join(str(error).split())
        raise InputError(frame.source, f"Parquet can't hold this table ({cause}); leave out `output`") from None


def _bytes(table: pa.Table) -> bytes:
    out = pa.BufferOutputStream()
    pyarrow.parquet.write_table(table, out)
    return bytes(out.getvalue())
