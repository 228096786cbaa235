"""However a table is cut into batches and blocks, it must be read as it is whole."""

import csv
import io
import json
import random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import hftune
from hftune.core.errors import InputError
from hftune.core.strings import Strings
from hftune.formats import files as file_module
from hftune.formats.lists import extractor
from hftune.formats.lists.base import Request
from hftune.formats.lists.reader import ListReader
from hftune.formats.reading import Reading
from hftune.formats.tables import delimited_parts, json_rows, parquet, spool, table
from hftune.formats.tables.arrow import as_list
from hftune.spaces.lists.nbest import join_all

TEXTS = ["a b", "c é 語", 'he "said", x', "two\nlines " * 15, '"']
ODD = [None, "", "x", "1,5", "1,250", "1.250", 1e200, [1, 2], "Total", "a b c"]
DAMAGE = ['"', "\n", "\n\n", ",", "\t", "\r"]


def split(monkeypatch):
    monkeypatch.setattr(file_module, "_CHUNK_BYTES", 100)
    monkeypatch.setattr(delimited_parts, "COLUMN_BYTES", 1)
    monkeypatch.setattr(json_rows, "BATCH", 100)
    monkeypatch.setattr(json_rows, "_FIELD_BYTES", 1)
    monkeypatch.setattr(parquet, "BATCH_BYTES", 200)
    monkeypatch.setattr(parquet, "_COLUMN_BYTES", 1)
    monkeypatch.setattr(parquet, "OPEN_COLUMNS", 2)
    monkeypatch.setattr(table, "BLOCK", 9)
    monkeypatch.setattr(spool, "IN_MEMORY", 300)


def random_rows(rng, has_objects):
    rows = []
    for s in sorted(rng.choices(range(4), k=12)):
        row = {
            "id": s,
            "text": rng.choice(TEXTS),
            "ref": f"r {s}",
            "lm": round(rng.gauss(0, 3), 2),
            "model": "ab"[s % 2],
        }
        sparse = {f"w{rng.randrange(6)}": rng.choice([1.0, 0.5]) for _ in range(rng.randrange(4))}
        rows.append(row | ({"features": sparse | {"lm": row.pop("lm"), "n": -1.0 * s}} if has_objects else {}))
    return rows


def random_file(kind, rng):
    rows = random_rows(rng, has_objects=kind not in ("csv", "tsv") and rng.random() < 0.5)
    if kind == "parquet":
        pyarrow.parquet.write_table(pa.Table.from_pylist(rows), out := io.BytesIO(), row_group_size=5)
        return out.getvalue()
    row = rng.choice(rows)
    row.get("features", row)[rng.choice(["lm", "lm", "text"])] = rng.choice(ODD)
    if kind == "nested":
        rows = [
            {"id": s, "model": "ab"[s % 2], "candidates": [row for row in rows if row["id"] == s]} for s in range(4)
        ]
    if kind in ("jsonl", "nested"):
        return "".join(json.dumps(row) + "\n" for row in rows)
    out, delimiter = io.StringIO(), "\t" if kind == "tsv" else rng.choice(",;")
    csv.writer(out, delimiter=delimiter).writerows([rows[0], *map(dict.values, rows)])
    text = out.getvalue() * rng.choice([1, 1, 2])
    at = rng.randrange(30, len(text))
    return text[:at] + rng.choice(DAMAGE) + text[at:] if rng.random() < 0.4 else text


def outcome(path, where):
    try:
        reader = ListReader([path], Reading(missing="last", where=where), ["lm"])
        nbest = join_all(part for part, _ in reader.blocks(Request(references=True)))
        written = [] if path == "parquet" else list(hftune.rescore(path, {"lm": 1}, top=2, missing="last"))
    except InputError as error:
        return str(error)
    form, names, features = reader.format, nbest.names, [part.tobytes() for part in nbest.features]
    read = nbest.sentence.tolist(), list(nbest.texts), features, form.roles, form.references, form.left_out
    return read, names.groups, names.universal, names.gaps, names.is_complete, written


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "nested", "parquet"])
def test_batches_change_nothing(files, monkeypatch, kind):
    rng, refused = random.Random(kind), 0
    for _ in range(40):
        files(**{kind: random_file(kind, rng)})
        where = rng.choice([{}, {"model": "a"}])
        whole = outcome(kind, where)
        with monkeypatch.context() as patch:
            split(patch)
            assert outcome(kind, where) == whole
        refused += isinstance(whole, str)
    assert refused < 25


def test_where_with_batches_that_lack_the_field(cli, files, monkeypatch):
    split(monkeypatch)
    tagged = '{"id": 0, "text": "yes", "lm": 1, "model": "a"}\n' * 5
    untagged = '{"id": 0, "text": "no", "lm": 2}\n' * 20
    files(early=tagged + untagged, late=untagged + tagged, w="lm 1")
    assert cli("rerank -w w early --where model=a").out == "yes\n"
    assert cli("rerank -w w late --where model=a").fails_with("the first rows have no model")


@pytest.mark.parametrize("skipped", ['"b", "candidates": [{"text": "no", "lm": 2}]', '"a", "candidates": []'])
def test_batches_without_candidates(files, monkeypatch, skipped):
    split(monkeypatch)
    others = f'{{"id": 0, "model": {skipped}}}\n' * 9
    files(x=others + '{"id": 0, "model": "a", "candidates": [{"text": "yes", "lm": 1}]}\n' + others)
    assert hftune.rerank("x", {"lm": 1}, where={"model": "a"}, missing="last") == ["yes"]


def test_rows_without_a_list_are_not_taken_for_candidates(cli, files, monkeypatch):
    split(monkeypatch)
    files(w="lm 1", x='{"id": 0, "candidates": null}\n' * 9 + '{"id": 1, "candidates": [{"text": "a", "lm": 1}]}')
    for option in "", "--missing last":
        assert cli(f"rerank -w w x {option}").fails_with("x:1: candidates is not a list")


def test_the_index_of_pandas_runs_through_the_batches(files, monkeypatch):
    split(monkeypatch)
    files()
    pd.DataFrame({"text": [f"t {i}" for i in range(50)], "lm": 0.5}, pd.RangeIndex(5, 105, 2, name="id")).to_parquet(
        "x"
    )
    assert hftune.rerank_by_id("x", {"lm": 1}) == {str(5 + 2 * i): f"t {i}" for i in range(50)}


def test_several_parquet_files_are_written_as_one(cli, files):
    files(w="lm 1")
    for name, lm in ("a", 1.5), ("b", 2.5):
        pyarrow.parquet.write_table(pa.table({"id": [0], "text": [name], "lm": [lm]}), name)
    assert cli("rerank -w w a b --all -o out.parquet").status == 0
    assert pyarrow.parquet.read_table("out.parquet")["text"].to_pylist() == ["b", "a"]


def test_no_room_for_a_table(cli, files, monkeypatch):
    split(monkeypatch)
    files(x="id,text,lm\n" + "0,a b,1\n" * 100, w="lm 1")
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.tempdir", "absent")
        assert cli("rerank -w w x").fails_with("can't hold the table", "TMPDIR")


@pytest.mark.parametrize("gap", [[], [None]])
def test_maps_within_lists(gap):
    kind = pa.list_(pa.struct({"text": pa.string(), "features": pa.map_(pa.string(), pa.float64())}))
    rows = [[{"text": "a", "features": {f"w{j}": 1.0 * i for j in range(i)}}] * (i % 3) + gap for i in range(6)]
    assert as_list(pa.array(rows, kind)[2:5]) == rows[2:5]


def test_texts_encoded_at_once():
    texts = ["", "é", "", "a 語😀", "b", ""]
    assert list(Strings.of(texts)) == texts


@pytest.mark.parametrize("rows", [1, 3, 4096])
def test_chunks_of_the_extractor_keep_the_lines(files, monkeypatch, rows):
    monkeypatch.setattr(extractor, "CHUNK_ROWS", rows)
    features = "".join(f"FEATURES_TXT_BEGIN_0 {s} 2 1 LM_0\n{s}.5\n\n{s}.25\nFEATURES_TXT_END_0\n" for s in range(5))
    counts = "4 4 3 3 2 2 1 1 4\n" * 2
    scores = "".join(f"SCORES_TXT_BEGIN_0 {s} 2 9 BLEU\n{counts}SCORES_TXT_END_0\n" for s in range(5))
    files(good=features, bad=features.replace("3.25", "nan"), scores=scores)
    nbest = join_all(extractor.read_extracted(["good"], ["scores"]))
    assert nbest.features.values.tolist() == [s + x for s in range(5) for x in (0.5, 0.25)]
    with pytest.raises(InputError, match="bad:19:"):
        list(extractor.read_extracted(["bad"], ["scores"]))
