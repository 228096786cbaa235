"""Time and peak memory of `rerank` and `tune` on the same synthetic candidates in each format, as a Markdown table.

Each figure is for a whole process. n-best text has wall seconds / CPU seconds / peak MB, and the other formats have
ratios to those. The formats take turns, and with several runs each figure is the median.
"""

import argparse
import contextlib
import csv
import io
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import msgspec
from learners import HFTUNE, cost

FILES = {
    "n-best": "lists.nbest",
    "CSV": "lists.csv",
    "JSON lines": "lists.jsonl",
    "Nested JSON": "nested.jsonl",
    "Parquet": "lists.parquet",
}
BATCH = 20_000  # candidates that are made at a time
WORDS = 5000


class Shape(NamedTuple):
    sentences: int
    candidates: int
    features: int = 14
    words: int = 15
    is_sparse: bool = False  # whether each word and each bigram is a feature too, which CSV can't hold
    commands: tuple[str, ...] = ("rerank", "expected")


SHAPES = {
    "usual": Shape(10_000, 20, commands=("rerank", "expected", "batch-mira")),
    "short-lists": Shape(100_000, 5, commands=("rerank",)),
    "long-lists": Shape(20, 20_000, commands=("rerank",)),
    "dense": Shape(1000, 20, features=500),
    "sparse": Shape(1000, 100, is_sparse=True),
    "long-texts": Shape(500, 10, words=2000),
    "large": Shape(10_000, 100, commands=("rerank",)),
}


def batches(shape: Shape) -> Iterator[tuple[list[str], list[dict[str, Any]]]]:
    """Yield the references and the rows of a few sentences at a time."""
    import numpy as np

    rng, vocabulary = np.random.default_rng(1), np.array([f"w{i}" for i in range(WORDS)], object)
    names, step = [f"f{j}" for j in range(shape.features)], max(1, BATCH // shape.candidates)
    for start in range(0, shape.sentences, step):
        ids = np.arange(start, min(start + step, shape.sentences))
        references = rng.integers(WORDS, size=(len(ids), shape.words))
        words = references.repeat(shape.candidates, axis=0)
        is_wrong = rng.random(words.shape) < 0.3
        words[is_wrong] = rng.integers(WORDS, size=is_wrong.sum())
        values = rng.normal(15 * (1 - is_wrong.mean(axis=1))[:, None], 9, (len(words), len(names))).round(4)
        rows = []
        for s, text, own in zip(ids.repeat(shape.candidates).tolist(), words, values.tolist(), strict=True):
            features = dict(zip(names, own, strict=True))
            if shape.is_sparse:
                sparse = [*(f"w_{a}" for a in text), *(f"b_{a}_{b}" for a, b in zip(text % 150, text[1:] % 150))]  # noqa: B905
                features = {"features": features | dict.fromkeys(sparse, 1)}
            rows.append({"id": s, "text": " ".join(vocabulary[text])} | features)
        yield [" ".join(vocabulary[one]) for one in references], rows


def as_text(rows: list[dict[str, Any]], shape: Shape, is_first: bool) -> dict[str, str]:
    """The rows in each format but Parquet."""

    def nbest(row: dict[str, Any]) -> str:
        features = row["features"].items() if shape.is_sparse else list(row.items())[2:]
        return f"{row['id']} ||| {row['text']} ||| {' '.join([f'{name}= {value}' for name, value in features])}\n"

    def json_line(value: object) -> str:
        return msgspec.json.format(msgspec.json.encode(value), indent=0).decode() + "\n"

    own = [{name: row[name] for name in row if name != "id"} for row in rows]
    lists = [{"candidates": own[i : i + shape.candidates]} for i in range(0, len(rows), shape.candidates)]
    texts = {"n-best": map(nbest, rows), "JSON lines": map(json_line, rows), "Nested JSON": map(json_line, lists)}
    if not shape.is_sparse:
        csv.writer(table := io.StringIO()).writerows([*([rows[0]] if is_first else []), *map(dict.values, rows)])
        texts["CSV"] = map(str, [table.getvalue()])
    return {FILES[name]: "".join(lines) for name, lines in texts.items()}


def write(folder: Path, shape: Shape) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    folder.mkdir(parents=True)
    sparse = pa.schema({"id": pa.int64(), "text": pa.string(), "features": pa.map_(pa.string(), pa.float64())})
    tables: list[pa.Table] = []
    for references, rows in batches(shape):
        for name, text in (as_text(rows, shape, not tables) | {"ref": "\n".join([*references, ""])}).items():
            with (folder / name).open("a", newline="") as file:
                file.write(text)
        tables.append(pa.Table.from_pylist(rows, sparse if shape.is_sparse else None))
    pyarrow.parquet.write_table(pa.concat_tables(tables), folder / FILES["Parquet"])
    (folder / "weights").write_text("".join(f"f{j} 1\n" for j in range(shape.features)))


def command(name: str, lists: Path) -> list[str]:
    if name == "rerank":
        return [*HFTUNE, "rerank", "-w", str(lists.parent / "weights"), str(lists)]
    return [*HFTUNE, "tune", "--algo", name, "--nbest", str(lists), "--ref", str(lists.parent / "ref")]


def cells(folder: Path, name: str, runs: int) -> Iterator[str]:
    files = [file for file in FILES.values() if (folder / file).exists()]
    turns = [{file: cost(command(name, folder / file)) for file in files} for _ in range(runs)]
    costs = {file: list(map(median, zip(*(turn[file] for turn in turns), strict=True))) for file in files}
    first, *others = (costs.get(file, []) for file in FILES.values())
    yield "{:.1f} / {:.1f} / {:.0f}".format(*first)
    for other in others:
        yield " / ".join(f"{own / base:.1f}" for own, base in zip(other, first, strict=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shape", action="append", choices=SHAPES, help="repeat for several (default: all)")
    parser.add_argument("--command", action="append", help="rerank, or a learner (default: a few for each shape)")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="keep the lists here, and use those that already are")
    args = parser.parse_args()
    print(f"| Shape | Command | {' | '.join(FILES)} |\n{'|---' * (len(FILES) + 2)}|")
    for name in args.shape or SHAPES:
        with contextlib.nullcontext(args.folder) if args.folder else tempfile.TemporaryDirectory() as root:
            if not (folder := Path(root, name)).exists():
                # In a process of its own, since a child's peak memory is never less than its parent's.
                with ProcessPoolExecutor(1) as pool:
                    pool.submit(write, folder, SHAPES[name]).result()
            for one in args.command or SHAPES[name].commands:
                print(f"| {name} | {one} | {' | '.join(cells(folder, one, args.runs))} |", flush=True)


if __name__ == "__main__":
    main()
