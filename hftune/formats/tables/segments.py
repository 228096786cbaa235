"""References or outputs in a table."""

from collections.abc import Sequence

import numpy as np

from hftune.core.errors import quoted
from hftune.formats.files import Input
from hftune.formats.reading import Reading
from hftune.formats.segments import Texts
from hftune.formats.tables import ids, names, texts
from hftune.formats.tables.cells import as_text, labels
from hftune.formats.tables.recognition import table_format
from hftune.formats.tables.table import Table


def read_references(file: Input, kind: str, reading: Reading, their_id: str) -> Texts:
    """Read a table of references. Rows may share an id. `their_id` is the id field of the other side."""
    table = Table(table_format(kind, reading.field), [file], "references", reading)
    if not (fields := texts.reference_fields(table, reading, is_of_references=True)):
        raise table.fault(f"none of {table.all_names()} is known as the reference; say --field ref=NAME")
    found, run = texts.references_by_row(table, fields)
    rows = [found[i] for i in run.tolist()]
    texts.check_no_totals(table, (i for i, row in enumerate(rows) if not "".join(row).strip()))
    if not all(rows):
        raise table.error([*map(bool, rows)].index(False), f"{fields[0]} is missing, or not text; give it a string")
    if reading.field.ref_id:
        reading.applied.add("field.ref_id")
    elif reading.field.id and all(names.find(name, table.outer) for name in reading.field.id.split(",")):
        reading.applied.add("field.id")
        their_id = reading.field.id
    key = ids.row_key(table, reading.field.ref_id, their_id, may_be_document=False)
    return _by_id(table, key, rows, "reference", fields)


def read_outputs(file: Input, kind: str, reading: Reading) -> Texts:
    table = Table(table_format(kind, reading.field), [file], "outputs", reading)
    reading.applied.update(["missing", "field.id"])
    text = texts.given_text(table, reading, table.outer | table.inner) if reading.field.text else None
    key = ids.row_key(table, reading.field.id, "", may_be_document=not reading.by_order)
    taken = [*(key.fields if key else ()), *filter(None, [names.find(reading.field.ref or "", table.inner)])]
    if not (text := text or texts.text_field(table, np.arange(len(table.row)), taken, must_be_named=True)):
        raise table.fault(f"none of {table.all_names()} is known as the output; say --field text=NAME")
    column = (table.outer | table.inner)[text]
    row = table.row if text in table.inner else np.arange(len(table.line))
    if (again := np.flatnonzero(np.diff(row) == 0)).size:
        raise table.error(row[again[0]], "this row has several candidates; give the file to --nbest")
    found = [""] * len(table.line)
    texts.check_texts(table, column, row, text, reading)
    for at, cell in zip(row.tolist(), column, strict=True):
        found[at] = as_text(cell) or ""
    texts.check_no_totals(table, (i for i, one in enumerate(found) if not one.strip()))
    outputs = _by_id(table, key, [(one,) for one in found], "text", [text])
    for label, several in zip(outputs.ids, outputs.texts, strict=False):
        if key and len(several) > 1:
            first, *_, last = np.flatnonzero(key.group == key.labels.index(label)).tolist()
            unknown = {name: one for name, one in table.outer.items() if not names.has_role(name)}
            tags = {name: labels([one[first], one[last]]) for name, one in unknown.items()}
            tag = next((f"{name}={a}" for name, (a, b) in tags.items() if a != b and a[:1].isalpha()), "FIELD=VALUE")
            remedy = f"give lists to --nbest, or choose rows with --where {tag}, or other ids with --field id=NAME"
            remedy += ", or say --by-order" if ids.row_key(table, reading.field.id, "", False) is None else ""
            raise table.error(last, f"the {key.name} {quoted(label)} occurs twice; {remedy}")
    if reading.field.text:
        return outputs
    is_vague = not names.matching([text], names.OUTPUT) and names.plain(text) != "text" and text != table.list_name
    others = [name for name in texts.text_fields(table, [*taken, text]) if is_vague or table.inner[name].has_prose]
    others = [name for name in others if not table.inner[name].equals(column)]
    return outputs._replace(other_texts=others)


def _by_id(table: Table, key: ids.Key | None, rows: Sequence[Sequence[str]], noun: str, taken: Sequence[str]) -> Texts:
    source, kind, role = table.sources[0], table.form.name, f"{noun} `{', '.join(taken)}`"
    others = {names.plain(name): labels(cells) for name, cells in table.outer.items() if name not in taken}
    others = {name: texts for name, texts in others.items() if len(set(texts)) == len(texts)}
    if not key:
        return Texts(source, list(rows), description=f"{kind}, with {role}", other_keys=others)
    key.check_labels(table)
    found: dict[str, dict[tuple[str, ...], None]] = {}
    for group, row in zip(key.group.tolist(), rows, strict=True):
        found.setdefault(key.labels[group], {})[tuple(row)] = None
    joined: list[Sequence[str]] = [[text for row in several for text in row] for several in found.values()]
    return Texts(source, joined, list(found), key.name, f"{kind}, with id `{key.name}`, {role}", other_keys=others)
