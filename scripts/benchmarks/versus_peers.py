"""hftune beside Moses' tuners and cdec's k-best search, in one run on the same files, as a Markdown table.

    python scripts/benchmarks/versus_peers.py FOLDER --moses BIN [--lists LISTS] [--algo mert]
    python scripts/benchmarks/versus_peers.py FOLDER --cdec BIN

For Moses, FOLDER is as for learners.py, with a moses.ini and tokenised text, and BIN has extractor, mert, kbmira and
pro. Their times include extractor's. That of pro covers only drawing its pairs, for which scikit-learn's logistic
regression then stands in for MegaM.

For cdec, FOLDER has start.weights, the forests as text in test/, and test.forests: the input with which cdec reads its
own binary copies, a line such as `<seg id="0">::forest:: test.bin/0.bin.gz</seg>` for each.
"""

import argparse
import contextlib
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from learners import HFTUNE, Cost, cost, score, split_options

_SAME_WORK = {
    "mert": ["--set=mert.restarts=20"],
    "batch-mira": ["--epochs=60"],
    "auto": [],  # beside kbmira, each with its defaults
    "pro": ["--set=pro.samples=5000"],
}


def row(task: str, runs: list[tuple[Cost, Cost]], scores: str = "") -> str:
    """The medians of alternating runs of hftune and its peer."""
    ours, theirs = (Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True))
    pairs = (f"{a:.{places}f} / {b:.{places}f}" for a, b, places in zip(ours, theirs, (2, 2, 0), strict=True))
    return f"| {task} | {theirs.wall / ours.wall:.1f} | {' | '.join(pairs)} | {scores} |"


def together(costs: list[Cost]) -> Cost:
    wall, cpu, megabytes = zip(*costs, strict=True)
    return Cost(sum(wall), sum(cpu), max(megabytes))


def moses(programs: Path, folder: Path, lists: Path, algos: list[str], seed: int, runs: int) -> Iterator[str]:
    files, ini = sorted(lists.glob("tune*.nbest*")), folder / "moses.ini"
    tune, test = ([*split_options(lists, folder, split, False), "--tokenize=none"] for split in ("tune", "test"))
    with ProcessPoolExecutor(1) as pool:  # since a child's peak memory is never less than its parent's
        dense = pool.submit(_dense_weights, files[0], ini).result()
    Path("dense").write_text("".join(f"{name}= {value}\n" for name, value in dense))
    Path("init.opt").write_text(f"{' '.join(str(v) for _, v in dense)}\n{'0 ' * len(dense)}\n{'1 ' * len(dense)}\n")
    references, numbers = ",".join(map(str, sorted(folder.glob("tune.ref*")))), range(len(files))
    extractor = [f"{programs}/extractor", "--scconfig=case:true", "-r", references]
    extraction = [[*extractor, "-n", str(files[i]), "-S", f"{i}.s", "-F", f"{i}.f"] for i in numbers]
    each = [f"--{kind}file={i}.{kind[0]}" for i in numbers for kind in ("f", "sc")]
    joined = [f"--{kind}file=" + ",".join(f"{i}.{kind[0]}" for i in numbers) for kind in ("f", "sc")]
    peers = {
        "mert": ["mert", *joined, "-d", str(len(dense)), "--ifile=init.opt", "-n", "20"],
        "batch-mira": ["kbmira", *each, "--dense-init=dense", "-o", "kbmira.out"],
        "pro": ["pro", *each, "-o", "pro.out"],
    }
    peers["auto"] = peers["batch-mira"]
    for algo in algos:
        command = [*HFTUNE, "tune", *tune, f"--algo={algo}", f"--init={ini}", f"--seed={seed}", "--output=ours.ini"]
        command += _SAME_WORK[algo]
        steps = [*extraction, [f"{programs}/{peers[algo][0]}", *peers[algo][1:], "-r", str(seed)]]
        cost(command)  # compiles the kernels
        costs = [(cost(command), together(list(map(cost, steps)))) for _ in range(runs)]
        values, sparse = _result(algo, len(dense))
        named = [f"{name}= {value}" for (name, _), value in zip(dense, values, strict=True)]
        Path("theirs").write_text("\n".join([*named, *sparse]))
        yield row(f"`{algo}`", costs, " / ".join(f"{score(test, Path(w)):.2f}" for w in ("ours.ini", "theirs")))


def _dense_weights(lists: Path, ini: Path) -> list[tuple[str, float]]:
    from hftune.formats.lists.nbest.reader import read_nbest
    from hftune.formats.weights import read_weights

    start = read_weights(ini).values()
    return [(name, value) for name, _ in read_nbest([lists]).names.groups for value in start.get(name, ())]


def _result(algo: str, width: int) -> tuple[list[str], list[str]]:
    """The dense values, and the lines for sparse features."""
    if algo == "mert":
        return Path("weights.txt").read_text().split(), []
    if algo != "pro":
        lines = Path("kbmira.out").read_text().splitlines()
        return [line.split()[1] for line in lines[:width]], lines[width:]
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import LogisticRegression

    rows, vectorizer = [line.split() for line in Path("pro.out").read_text().splitlines()], DictVectorizer()
    x = vectorizer.fit_transform(dict(zip(row[1::2], map(float, row[2::2]), strict=True)) for row in rows)
    fitted = LogisticRegression(fit_intercept=False, max_iter=30).fit(x, [row[0] for row in rows])
    weights = dict(zip(vectorizer.feature_names_, map(str, fitted.coef_[0]), strict=True))
    return [weights.pop(f"F{i}", "0") for i in range(width)], [f"{name} {value}" for name, value in weights.items()]


def cdec(programs: Path, folder: Path, runs: int) -> Iterator[str]:
    Path("cdec.ini").write_text("formalism=rescore\n")
    weights = str(folder / "start.weights")
    ours = [*HFTUNE, "decode-nbest", "-w", weights, "-k", "100", str(folder / "test")]
    theirs = [f"{programs}/cdec", "-c", "cdec.ini", "-w", weights, "-i", str(folder / "test.forests"), "-k", "100"]
    cost(ours)
    yield row("`decode-nbest -k 100`", [(cost(ours), cost([*theirs, "--quiet"])) for _ in range(runs)])
    ours, theirs = [*ours, "--unique"], [*theirs, "--quiet", "--unique_k_best"]
    yield row("the same with `--unique`", [(cost(ours), cost(theirs)) for _ in range(runs)])


def main() -> None:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=path)
    for name in "--moses", "--cdec", "--lists":
        parser.add_argument(name, type=path)
    parser.add_argument("--algo", action="append", choices=_SAME_WORK)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    print("| hftune / peer | Times sooner | Wall s | CPU s | Peak MB | Test BLEU |\n" + "|---" * 6 + "|", flush=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        algos = args.algo or list(_SAME_WORK)
        for line in (
            moses(args.moses, args.folder, args.lists or args.folder, algos, args.seed, args.runs) if args.moses else ()
        ):
            print(line, flush=True)
        for line in cdec(args.cdec, args.folder, args.runs) if args.cdec else ():
            print(line, flush=True)


if __name__ == "__main__":
    main()
