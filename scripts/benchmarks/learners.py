"""Time, peak memory and held-out score of each learner, as a Markdown table.

The folder holds tune*.nbest*, tune.ref*, test*.nbest*, test.ref*, and moses.ini or start.weights if there are starting
weights. With --forests, the folders tune and test, or tune.forests* and test.forests*, stand for the lists.
Each run is a whole `hftune tune` process, from the text to the written weights, with a warm kernel cache.
Other options, such as `--tokenize none` or `--set mira.eta=0.1`, go to `hftune tune`.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from hftune.learners import ALGORITHMS

HFTUNE = [sys.executable, "-m", "hftune"]


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


class Run(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    tune: float
    test: float


def split_options(lists: Path, folder: Path, split: str, forests: bool) -> list[str]:
    option, pattern = ("--forests", f"{split}.forests*") if forests else ("--nbest", f"{split}*.nbest*")
    candidates = [lists / split] if forests and (lists / split).is_dir() else sorted(lists.glob(pattern))
    found = {option: candidates, "--ref": sorted(folder.glob(f"{split}.ref*"))}
    if not all(found.values()):
        sys.exit(f"benchmark: needs {lists / pattern} and {folder / split}.ref*")
    return [f"{option}={path}" for option, paths in found.items() for path in paths]


def score(data: list[str], weights: Path | None) -> float:
    command = [*HFTUNE, "eval", "--json", *data, *([f"--weights={weights}"] if weights else [])]
    return float(json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["score"])


def megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def cost(command: list[str], timeout: float | None = None) -> Cost:
    """What the command takes. After `timeout` seconds it is killed, and TimeoutError is raised."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        timer = threading.Timer(timeout or threading.TIMEOUT_MAX, process.kill)
        timer.daemon = True
        timer.start()
        log = process.stderr.read()
        timer.cancel()
        timer.join()
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    if status and timeout and wall >= timeout:
        raise TimeoutError(command)
    if status:
        sys.exit(log)
    return Cost(wall, usage.ru_utime + usage.ru_stime, megabytes(usage))


def row(name: str, runs: list[Run]) -> str:
    wall, cpu, megabytes, tune, test = zip(*runs, strict=True)
    tests = f"{mean(test):.2f} ({', '.join(f'{one:.2f}' for one in test)})"
    return f"| {name} | {mean(tune):.2f} | {tests} | {mean(wall):.1f} | {mean(cpu):.1f} | {max(megabytes):.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lists", type=Path, help="take the n-best lists from this folder instead")
    parser.add_argument("--forests", action="store_true", help="tune and test on forests")
    parser.add_argument("--algo", action="append", choices=ALGORITHMS, help="repeat for several (default: all)")
    parser.add_argument("--seeds", type=int, default=3, help="run seeds 1 to N (default: 3)")
    parser.add_argument("--tokenize", default="13a")
    parser.add_argument("--metric", default="bleu")
    args, extra = parser.parse_known_args()

    scoring = f"--tokenize={args.tokenize}", f"--metric={args.metric}"
    tune, test = (
        [*split_options(args.lists or args.folder, args.folder, split, args.forests), *scoring]
        for split in ("tune", "test")
    )
    init = next((path for name in ("moses.ini", "start.weights") if (path := args.folder / name).exists()), None)
    print("| learner | tune | test (each seed) | wall s | CPU s | peak MB |\n|---|---|---|---|---|---|")
    print(f"| start | {score(tune, init):.2f} | {score(test, init):.2f} | | | |", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        weights = Path(scratch, "weights")
        for algo in args.algo or ALGORITHMS:
            command = [*HFTUNE, "tune", f"--algo={algo}", *tune, *([f"--init={init}"] if init else []), *extra]
            command.append(f"--output={weights}")
            warm_up = ["--epochs=1", "--set=mert.restarts=0", "--set=expected.steps=1"]
            cost([*command, *warm_up])  # compiles the kernels
            runs = [
                Run(*cost([*command, f"--seed={seed}"]), score(tune, weights), score(test, weights))
                for seed in range(1, args.seeds + 1)
            ]
            print(row(algo, runs), flush=True)


if __name__ == "__main__":
    main()
