"""Synthetic lists or forests of any size and format, for measuring how time and memory grow.

    python scripts/benchmarks/make_pool.py FOLDER --sentences 10000 --candidates 1000 --features 1000000

It writes tune.ref, and tune.FORMAT for each format. A candidate is its reference with a quarter of the words replaced,
and its first dense feature tells of those errors. A forest or lattice has an edge for each word of each candidate.
"""

import argparse
import itertools
import json
import string
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

_VOCABULARY = 30_000


class Shape(NamedTuple):
    sentences: int = 1000
    candidates: int = 100
    words: int = 12
    dense: int = 14
    sparse: int = 8  # of each candidate
    features: int = 10_000  # the most distinct sparse ones


class Candidate(NamedTuple):
    words: list[str]
    dense: list[float]
    sparse: list[int]
    total: float  # falls down the list, whatever the features are

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def named(self) -> dict[str, float]:
        return {f"F{j}": value for j, value in enumerate(self.dense)} | {f"s_{j}": 1 for j in self.sparse}


class Sentence(NamedTuple):
    id: int
    reference: list[str]
    candidates: list[Candidate]


class Edge(NamedTuple):
    head: int
    tails: tuple[int, ...]
    word: str  # empty if there are tails
    features: dict[str, float]


Lines = Iterator[tuple[str, str]]  # each with its file within the format's folder, or "" if the format is one file


def sentences(shape: Shape, seed: int) -> Iterator[Sentence]:
    """The references are the same for any seed."""
    letters = itertools.islice(itertools.product(string.ascii_lowercase, repeat=4), _VOCABULARY)
    vocabulary = np.array(["".join(word) for word in letters], object)
    references = np.random.default_rng(0).integers(_VOCABULARY, size=(shape.sentences, shape.words))
    rng, k, band = np.random.default_rng(seed + 1), shape.candidates, shape.features // max(1, shape.sparse)
    for s, reference in enumerate(references):
        is_wrong = rng.random((k, shape.words)) < 0.25
        words = np.where(is_wrong, rng.integers(_VOCABULARY, size=is_wrong.shape), reference)
        dense = rng.normal(size=(k, shape.dense))
        dense[:, 0] -= is_wrong.sum(axis=1) / shape.words**0.5
        sparse = band * np.arange(shape.sparse) + (band * rng.random((k, shape.sparse))).astype(int)
        columns = vocabulary[words], dense.round(4), sparse, -rng.random(k).cumsum().round(4)
        yield Sentence(s, vocabulary[reference].tolist(), [*map(Candidate, *(one.tolist() for one in columns))])


def nbest(sentence: Sentence) -> Lines:
    template = "".join(f"F{j}= %s " for j in range(len(sentence.candidates[0].dense)))
    template += "s_%s= 1 " * len(sentence.candidates[0].sparse)
    for one in sentence.candidates:
        yield "", f"{sentence.id} ||| {one.text} ||| {template % (*one.dense, *one.sparse)}||| {one.total}"


def svmlight(sentence: Sentence) -> Lines:
    for one in sentence.candidates:
        values = " ".join(f"{j}:{value}" for j, value in enumerate(one.dense, 1))
        yield "", f"0 qid:{sentence.id} {values} # {one.text}"


def fairseq(sentence: Sentence) -> Lines:
    for one in sentence.candidates:
        yield from (("", f"{kind}-{sentence.id}\t{one.dense[0]}\t{one.text}") for kind in "HD")
        yield "", f"P-{sentence.id}\t{' '.join(map(str, one.dense))}"


def delimited(mark: str, sentence: Sentence) -> Lines:
    if not sentence.id:
        yield "", mark.join(["id", "text", *sentence.candidates[0].named()])
    for one in sentence.candidates:
        yield "", mark.join(map(str, [sentence.id, one.text, *one.dense]))


def rows(sentence: Sentence) -> list[dict[str, Any]]:
    return [{"id": sentence.id, "text": one.text, **one.named()} for one in sentence.candidates]


def jsonl(sentence: Sentence) -> Lines:
    return (("", json.dumps(row)) for row in rows(sentence))


def token_scores(sentence: Sentence) -> Lines:
    for one in sentence.candidates:
        yield "", json.dumps({"id": sentence.id, "text": one.text, "F0": one.dense[0], "lp": one.dense[1:]})


def flat(sentence: Sentence) -> Lines:
    return (("", "\t".join([one.text, *map(str, one.dense)])) for one in sentence.candidates)


def column(sentence: Sentence) -> Lines:
    return (("", str(one.total)) for one in sentence.candidates)


def speech(file: str, key: str, sentence: Sentence) -> Lines:
    for rank, one in enumerate(sentence.candidates, 1):
        for table, value in [("text", one.text), *one.named().items()]:
            yield file.format(rank=rank, table=table), f"{key.format(id=sentence.id, rank=rank)} {value}"


def word_edges(sentence: Sentence) -> Iterator[Edge]:
    """The choices for each word, whose position is the head."""
    for i, right in enumerate(sentence.reference):
        for j, one in enumerate(sentence.candidates):
            noise = sentence.candidates[(i + j) % len(sentence.candidates)].dense
            first = round(noise[1] - (one.words[i] != right), 4)
            yield Edge(i, (), one.words[i], one._replace(dense=[first, *noise[2:]]).named())


def forest_edges(sentence: Sentence) -> list[Edge]:
    """Further nodes add each word to those before it, on the right or the left. The last is the goal."""
    edges, n = [*word_edges(sentence)], len(sentence.reference)
    for i in range(1, n):
        tails = (n + i - 2 if i > 1 else 0, i)
        edges += [Edge(n + i - 1, tails, "", {"Glue": 1}), Edge(n + i - 1, tails[::-1], "", {"Swap": 1})]
    return edges


def nodes(sentence: Sentence) -> list[list[Edge]]:
    return [[*edges] for _, edges in itertools.groupby(forest_edges(sentence), lambda edge: edge.head)]


def pairs(edge: Edge) -> str:
    return " ".join(f"{name}={value}" for name, value in edge.features.items())


def moses_forest(sentence: Sentence) -> Lines:
    graph, n = nodes(sentence), len(sentence.reference)
    yield "", f"# target ||| features ||| source-covered\n{len(graph)} {sum(map(len, graph))}"
    for head, edges in enumerate(graph):
        yield "", str(len(edges))
        for edge in edges:
            target = edge.word or " ".join(f"[{tail}]" for tail in edge.tails)
            yield "", f"{target} ||| {pairs(edge)} ||| {max(1, head - n + 2)}"


def cdec_forest(sentence: Sentence) -> Lines:
    for edge in (edges := forest_edges(sentence)):
        sides = edge.word or " ".join(f"[X_{tail}]" for tail in edge.tails)
        head = "Goal" if edge.head == edges[-1].head else "X"
        yield "", f"[{head}_{edge.head}] ||| {sides} ||| {sides} ||| {pairs(edge)}"


def cdec_json_forest(sentence: Sentence) -> Lines:
    members, numbers = ['"is_sorted":true'], itertools.count()
    for edges in nodes(sentence):
        listed = [
            {
                "tail": edge.tails,
                "feats": [*itertools.chain(*edge.features.items())],
                "rule": f"[X] ||| {edge.word or '[X] [X]'} ||| {edge.word or '[1] [2]'}",
            }
            for edge in edges
        ]
        members += [f'"edges":{json.dumps(listed)}', f'"node":{{"in_edges":{[next(numbers) for _ in edges]}}}']
    yield "", f"{{{','.join(members)}}}"


def jsonl_forest(sentence: Sentence) -> Lines:
    edges = forest_edges(sentence)
    listed = [{"head": one.head, "target": one.tails or [one.word], "features": one.features} for one in edges]
    yield "", json.dumps({"id": sentence.id, "goal": edges[-1].head, "edges": listed})


def slf_lattice(sentence: Sentence) -> Lines:
    edges, n = [*word_edges(sentence)], len(sentence.reference) + 1
    yield "", f"VERSION=1.0\nN={n} L={len(edges)}"
    yield from (("", f"I={i} t={i}") for i in range(n))
    for j, (i, _, word, features) in enumerate(edges):
        yield "", f"J={j} S={i} E={i + 1} W={word} a={features['F0']} l={features['F1']}"


def kaldi_lattice(sentence: Sentence) -> Lines:
    yield "", f"utt{sentence.id}"
    for i, _, word, features in word_edges(sentence):
        yield "", f"{i} {i + 1} {word} {features['F1']},{-features['F0']},"
    yield "", f"{len(sentence.reference)} 0,0,\n"


WRITERS: dict[str, Callable[[Sentence], Lines]] = {
    "ref": lambda sentence: iter([("", " ".join(sentence.reference))]),
    "out": lambda sentence: iter([("", sentence.candidates[0].text)]),
    "nbest": nbest,
    "svmlight": svmlight,
    "fairseq": fairseq,
    "csv": partial(delimited, ","),
    "tsv": partial(delimited, "\t"),
    "jsonl": jsonl,
    "tokens.jsonl": token_scores,
    "lines": flat,
    "nbest.lm": column,
    "espnet": partial(speech, "{rank}best_recog/{table}", "utt{id}"),
    "kaldi": partial(speech, "{table}", "utt{id}-{rank}"),
    "forests.moses": moses_forest,
    "forests.cdec": cdec_forest,
    "forests.cdec-json": cdec_json_forest,
    "forests.jsonl": jsonl_forest,
    "forests.slf": slf_lattice,
    "forests.kaldi": kaldi_lattice,
}


def write(path: Path, form: str, data: Iterable[Sentence]) -> None:
    if form in ("json", "parquet"):
        import pyarrow.parquet

        table = [row for sentence in data for row in rows(sentence)]
        if form == "json":
            path.write_text(json.dumps(table))
        else:
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table), path)
        return
    with ExitStack() as stack:
        files = {}
        for name, line in itertools.chain.from_iterable(map(WRITERS[form], data)):
            if name not in files:
                (path / name).parent.mkdir(parents=True, exist_ok=True)
                files[name] = stack.enter_context((path / name).open("w"))
            files[name].write(line + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    for name, default in Shape._field_defaults.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"(default: {default})")
    formats = [*WRITERS, "json", "parquet"]
    parser.add_argument("--format", nargs="+", choices=formats, default=["nbest"], help="tables need --sparse 0")
    parser.add_argument("--seed", type=int, default=0, help="another gives other candidates, as tune.SEED.FORMAT")
    args = parser.parse_args()
    shape = Shape(*(getattr(args, name) for name in Shape._fields))
    args.folder.mkdir(parents=True, exist_ok=True)
    write(args.folder / "tune.ref", "ref", sentences(shape._replace(candidates=0), 0))
    for form in args.format:
        name = f"tune.{args.seed}.{form}" if args.seed else f"tune.{form}"
        write(args.folder / name, form, sentences(shape, args.seed))


if __name__ == "__main__":
    main()
