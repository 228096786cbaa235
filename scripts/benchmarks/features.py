"""Time and peak memory of each feature, on a synthetic input and one ten times as large, as a Markdown table.

Each cell gives small / large, and the factor between them. The command line is measured as a whole process. For the API
it is the call alone, in a process that has made it on a tiny input. Its memory is the peak during the call less what
was in use before it, which only Linux can tell. On a busy machine, factors vary by a third without `--repeats`.
Lists have 2,000 sentences of 50 candidates at the large size, with 14 dense features, and forests 500 of 202 edges.
"""

import argparse
import gc
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from learners import HFTUNE, Cost, cost

import hftune
from hftune.core.memory import release_freed_memory
from hftune.formats import FOREST_FORMATS, LIST_FORMATS
from hftune.learners import ALGORITHMS
from hftune.metrics import METRICS

_TINY, _SMALL, _LARGE = 50, 10, 1  # by which a size is divided
_ITERATIONS = 3
_LISTS = {"sentences": 2000, "candidates": 50, "sparse": 0}
_FORESTS = {"sentences": 500, "candidates": 15, "dense": 6, "sparse": 1}
_SPARSE = _LISTS | {"sparse": 8}
# In each, the first size is the one that grows.
_SHAPES = {
    "100,000 sentences × 5": {"sentences": 100_000, "candidates": 5, "sparse": 0},
    "20 sentences × 20,000": {"candidates": 20_000, "sentences": 20, "sparse": 0},
    "500 dense features": {"dense": 500, "sentences": 200, "candidates": 50, "sparse": 0},
    "30 of a million sparse features": {"sparse": 30, "features": 1_000_000, "sentences": 200, "candidates": 50},
    "texts of 2,000 words": {"words": 2000, "sentences": 100, "candidates": 20, "sparse": 0},
}
_FIRST_FEATURE = {"svmlight": "1", "fairseq": "score", "forests.slf": "a", "forests.kaldi": "acoustic"}
_WIDTHS = {"consensus(words)": 4, "consensus(edits)": 2}
_DERIVED = (
    *("count(words)", "count(chars)", "F0/count(words)", "rank(list)", "standardised(F0)", "votes(text)"),
    *("votes(text:F0)", "consensus(words)", "consensus(chars)", "consensus(edits)"),
)


class Row(NamedTuple):
    """Both the command and the call run in the inputs' folder."""

    name: str
    shape: dict[str, int]  # make_pool.py's options at the large size
    files: Sequence[str]  # as it names them
    command: Sequence[str]
    call: Callable[[Any], object]  # of what `load` returns
    load: Callable[[], object] = lambda: None
    weights: dict[str, Any] | None = None  # for weights.json
    iterations: int = 1  # by which times are divided


def flags(options: dict[str, Any]) -> list[str]:
    return [
        f"--set={key}={value}" if "." in key else f"--{key.replace('_', '-')}={value}" for key, value in options.items()
    ]


def candidates(form: str) -> tuple[str, Callable[[], Any]]:
    """The option that names the file, and what loads it for the API."""
    if form.startswith("forests"):
        return f"--forests=tune.{form}", lambda: hftune.Forests(f"tune.{form}")
    return f"--nbest=tune.{form}", lambda: f"tune.{form}"


def rerank(name: str, form: str = "nbest", shape: dict[str, int] = _LISTS, derived: str = "", **options: Any) -> Row:
    option, load = candidates(form)
    command = ["rerank", "-w", "weights.json", option.removeprefix("--nbest="), *flags(options)]
    weights = {name: [1] * _WIDTHS.get(name, 1) for name in (_FIRST_FEATURE.get(form, "F0"), derived) if name}
    return Row(
        name, shape, [f"tune.{form}"], command, lambda one: hftune.rerank(one, "weights.json", **options), load, weights
    )


def tune(name: str, form: str = "nbest", shape: dict[str, int] = _SPARSE, **options: Any) -> Row:
    option, load = candidates(form)
    command = ["tune", option, "--ref=tune.ref", "--init=weights.json", "--output=tuned.json", *flags(options)]

    def call(lists: Any) -> None:
        hftune.tune(lists, "tune.ref", "weights.json", output="tuned.json", **options)

    return Row(name, shape, [f"tune.{form}"], command, call, load, {"F0": 1, "F1": 1})


def oracle(metric: str) -> Row:
    ref = [] if metric.startswith("max=") else ["tune.ref"]
    command = ["eval", "--oracle", "--nbest=tune.nbest", f"--metric={metric}", *(f"--ref={one}" for one in ref)]
    return Row(
        f"metric `{metric}`, `eval --oracle`",
        _LISTS,
        ["tune.nbest"],
        command,
        lambda _: hftune.evaluate_nbest("tune.nbest", ref=ref, oracle=True, metric=metric),
    )


def evaluation(flag: str = "", test: Any = None) -> Row:
    outputs = ["tune.out", "tune.1.out"]
    return Row(
        f"`{f'eval {flag}'.strip()}`, two outputs of 10,000 lines",
        {"sentences": 10_000, "candidates": 1, "sparse": 0},
        outputs,
        ["eval", *outputs, "--ref=tune.ref", *flag.split()],
        lambda _: (
            hftune.compare(*outputs, ref="tune.ref", test=test) if flag else hftune.evaluate(*outputs, ref="tune.ref")
        ),
    )


def decode_nbest(unique: bool) -> Row:
    command = ["decode-nbest", "-k", "100", *(["--unique"] if unique else [])]
    return Row(
        f"`{' '.join(command)}`",
        _FORESTS,
        ["tune.forests.jsonl"],
        [*command, "-w", "weights.json", "tune.forests.jsonl"],
        lambda _: sum(1 for _ in hftune.decode_nbest("tune.forests.jsonl", "weights.json", 100, unique=unique)),
        weights={"F0": 1},
    )


def loop() -> Row:
    """The decoder prints the prepared list whose number is in the name of the iteration's folder."""
    decoder = "folder=$(dirname {weights}); cat tune.${folder##*-00}.nbest"
    options = {"decoder.command": decoder, "iterations": _ITERATIONS, "restart": True, "algo": "sgd", "epochs": 1}
    files = [f"tune.{i + 1}.nbest" for i in range(_ITERATIONS)]
    command = ["tune", "--ref=tune.ref", "--init=weights.json", *(f"--set={k}={v}" for k, v in options.items())]

    def call(_: None) -> None:
        history = hftune.tune(None, "tune.ref", "weights.json", **options).loop  # type: ignore[arg-type]
        assert history and len(history.iterations) == _ITERATIONS

    name = f"decoder loop, each of {_ITERATIONS} iterations, with an epoch of `sgd`"
    return Row(name, _SPARSE, files, command, call, weights={"F0": 1, "F1": 1}, iterations=_ITERATIONS)


def all_rows() -> Iterator[Row]:
    for form in LIST_FORMATS:
        options: dict[str, Any] = {"per_sentence": _LISTS["candidates"]} if form == "lines" else {}
        shape = _LISTS | {"dense": 3} if form in ("espnet", "kaldi") else _LISTS
        yield rerank(f"lists `{form}`, `rerank`", form, shape, **options)
    for library in "pandas", "polars":
        yield rerank(f"lists in {library}, `rerank`", "parquet")._replace(
            command=[],
            load=lambda library=library: import_module(library).read_parquet("tune.parquet"),  # type: ignore[misc]
        )
    for form in FOREST_FORMATS:
        yield rerank(f"forests `{form}`, `rerank`", f"forests.{form}", _FORESTS)
    yield from map(oracle, [*METRICS, "bleu,chrf", "max=F1"])
    for algo in ALGORITHMS:
        yield tune(f"learner `{algo}`", shape=_LISTS if algo == "mert" else _SPARSE, algo=algo)
    yield tune("learner `ranksvm`, `rbf` kernel", shape=_LISTS, algo="ranksvm", **{"ranksvm.kernel": "rbf"})
    for algo in "mira", "arow", "risk":
        yield tune(f"learner `{algo}` on forests, 3 epochs", "forests.jsonl", _FORESTS, algo=algo, epochs=3)
    yield tune("learner `mert` on forests", "forests.jsonl", _FORESTS | {"sparse": 0}, algo="mert")
    options = {"algo": "mert", "mert.restarts": 0, "mert.directions": 4}
    yield tune("learner `mert` on forests, no restarts", "forests.jsonl", _FORESTS | {"sparse": 0}, **options)
    yield tune("learner `auto` on forests", "forests.jsonl", _FORESTS)
    for name in _DERIVED:
        yield rerank(f"derived `{name}`, `rerank`", derived=name)
    yield rerank("derived `token_mean(lp)`, `rerank`", "tokens.jsonl", derived="token_mean(lp)")
    yield rerank("derived `column(lm)`, `rerank`", derived="column(lm)")._replace(files=["tune.nbest", "tune.nbest.lm"])
    yield rerank("`rerank --all`")._replace(
        command=["rerank", "--all", "-w", "weights.json", "tune.nbest"],
        call=lambda lists: sum(1 for _ in hftune.rescore(lists, "weights.json")),
    )
    yield from (evaluation(), evaluation("--paired-bs", "bootstrap"), evaluation("--paired-ar", "randomisation"))
    yield from map(decode_nbest, (False, True))
    yield loop()
    yield tune("report, with learner `sgd`", algo="sgd", report="report.html")
    for name, shape in _SHAPES.items():
        yield tune(f"shape {name}, `auto`", shape=shape)
        yield rerank(f"shape {name}, `rerank`", shape=shape)


def inputs(row: Row, divisor: int, root: Path) -> Path:
    """The folder with the row's inputs. Another process makes them, as a child's peak memory starts at its parent's."""
    (grown, size), *_ = row.shape.items()
    shape = row.shape | {grown: max(2, size // divisor)}
    folder = root / "-".join(f"{name}{size}" for name, size in sorted(shape.items()))
    for file in row.files:
        if not (folder / file).exists():
            seed, form = re.findall(r"tune\.(?:(\d+)\.)?(.*)", file)[0]
            script = Path(__file__).with_name("make_pool.py")
            subprocess.run(
                [sys.executable, script, folder, *flags(shape | {"format": form, "seed": seed or 0})], check=True
            )
    (folder / "weights.json").write_text(json.dumps(row.weights))
    return folder


def peak_megabytes(reset: bool = False) -> float:
    """This process's peak memory. A reset lowers it to what is in use, so that no earlier peak hides a later one."""
    if sys.platform != "linux":
        return float("nan")
    if reset:
        gc.collect()
        release_freed_memory()  # or a small call would fit in it, and seem to take none
        Path("/proc/self/clear_refs").write_text("5")
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def call_cost(row: Row, folder: Path) -> Cost:
    with chdir(folder):
        loaded = row.load()
        before = peak_megabytes(reset=True)
        wall, cpu = time.perf_counter(), sum(os.times()[2:4]) + time.process_time()
        row.call(loaded)
        wall, cpu = time.perf_counter() - wall, sum(os.times()[2:4]) + time.process_time() - cpu
    return Cost(wall, cpu, peak_megabytes() - before)


def warm_up(row: Row, root: Path) -> None:
    """Load the kernels, also those that only large inputs use."""
    with mock.patch("hftune.core.views.WORTH_COMPILING", 0):
        call_cost(row, inputs(row, _TINY, root))
    call_cost(row, inputs(row, _TINY, root))


def print_call_costs(row: Row, root: Path) -> None:
    warm_up(row, root)
    for divisor in _SMALL, _LARGE:
        print(json.dumps(call_cost(row, inputs(row, divisor, root))), flush=True)


def call_costs(row: Row, root: Path, timeout: float) -> list[Cost]:
    """The costs at each size, as far as they come in time."""
    command = [sys.executable, __file__, f"--inputs={root}", f"--call={row.name}"]
    try:
        done = subprocess.run(command, capture_output=True, timeout=timeout)
        if done.returncode:
            sys.exit(done.stderr.decode())
        printed = done.stdout
    except subprocess.TimeoutExpired as error:
        printed = error.stdout or b""
    return [Cost(*json.loads(line)) for line in printed.splitlines()]


def command_costs(row: Row, folders: list[Path], timeout: float) -> list[Cost]:
    costs = []
    with suppress(TimeoutError):
        for folder in folders:
            with chdir(folder):
                costs.append(cost([*HFTUNE, *row.command], timeout))
    return costs


def cells(runs: list[list[Cost]], iterations: int, timeout: float) -> list[str]:
    """The medians of the runs, each of which has a cost for each size."""

    def cell(values: list[float], form: str, has_factor: bool = True) -> str:
        shown = [*(format(value, form) for value in values), "timeout", "timeout"][:2]
        return " / ".join(shown) + (
            f" (×{values[1] / values[0]:.1f})" if has_factor and values[1:] and values[0] else ""
        )

    costs = [Cost(*map(statistics.median, zip(*one, strict=True))) for one in zip(*runs, strict=False)]
    if not costs:
        return [f"timeout at {timeout:g} s", "", ""]
    wall, cpu = [one.wall / iterations for one in costs], [one.cpu / iterations for one in costs]
    return [cell(wall, ".2f", False), cell(cpu, ".2f"), cell([one.megabytes for one in costs], ".1f")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="only the rows whose names match this expression")
    parser.add_argument("--skip", metavar="PATTERN", default="^$", help="leave out those that match this one")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for each process (default: 60)")
    parser.add_argument("--repeats", type=int, default=1, help="give the medians of so many runs (default: 1)")
    parser.add_argument("--inputs", type=Path, metavar="FOLDER", help="keep the inputs here, and use those it has")
    parser.add_argument("--call", help=argparse.SUPPRESS)
    parser.add_argument("--compile", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does
    rows = [row for row in all_rows() if re.search(args.pattern, row.name) and not re.search(args.skip, row.name)]
    if args.call:
        return print_call_costs(next(row for row in rows if row.name == args.call), args.inputs)
    if args.compile:
        for row in rows:
            warm_up(row, args.inputs)
        return
    with tempfile.TemporaryDirectory() as scratch:
        root = (args.inputs or Path(scratch)).resolve()
        cost([sys.executable, __file__, *sys.argv[1:], f"--inputs={root}", "--compile"])
        print("| Feature | Command: wall s | CPU s | peak MB | API: wall s | CPU s | added MB |\n" + "|---" * 7 + "|")
        for row in rows:
            folders = [inputs(row, divisor, root) for divisor in (_SMALL, _LARGE)]
            command = (
                cells(
                    [command_costs(row, folders, args.timeout) for _ in range(args.repeats)],
                    row.iterations,
                    args.timeout,
                )
                if row.command
                else [""] * 3
            )
            call = cells(
                [call_costs(row, root, args.timeout) for _ in range(args.repeats)], row.iterations, args.timeout
            )
            print(f"| {' | '.join([row.name, *command, *call])} |", flush=True)


if __name__ == "__main__":
    main()
