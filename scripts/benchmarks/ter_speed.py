"""CPU time for TER's statistics, beside sacrebleu's, and whether they are equal. Exits with 1 if any differ.

python scripts/benchmarks/ter_speed.py tune.nbest.gz tune.ref [tune.ref2 ...] [--sample 1000] [--join 50]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import sacrebleu

from hftune.core.strings import Strings
from hftune.formats.lists.nbest.reader import read_nbest
from hftune.metrics.error_rates import Ter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("nbest", type=Path)
    parser.add_argument("references", nargs="+", type=Path)
    parser.add_argument("--sample", type=int, help="measure only so many texts, drawn at random")
    parser.add_argument("--join", type=int, default=1, help="make each text of so many candidates, drawn at random")
    options = parser.parse_args()

    table = read_nbest([options.nbest])
    files = [path.read_text(encoding="utf-8").split("\n") for path in options.references]
    # Each pair of a text and its sentence counts once, so that neither side gains from repeats.
    pairs = list(dict.fromkeys(zip(table.texts, table.sentence.tolist(), strict=True)))
    order = np.random.default_rng(0).permutation(len(pairs))[: len(pairs) // options.join * options.join]
    groups = order.reshape(-1, options.join)[: options.sample].tolist()
    texts = [" ".join(pairs[i][0] for i in group) for group in groups]
    references = [[" ".join(lines[pairs[i][1]] for i in group) for group in groups] for lines in files]

    Ter([["a b"]]).measure(Strings.of(["b a"]), np.arange(1))  # loads the kernels
    start = time.process_time()
    ours = Ter(references).measure(Strings.of(texts), np.arange(len(texts))).stats
    middle = time.process_time()
    scores = list(map(sacrebleu.TER().sentence_score, texts, zip(*references, strict=True)))
    our_time, their_time = middle - start, time.process_time() - middle

    differing = np.count_nonzero((ours != [(score.num_edits, score.ref_length) for score in scores]).any(axis=1))
    print(
        f"{len(texts):,} texts, {ours[:, 1].mean():,.0f} words per reference: hftune {our_time:.3f} s, "
        f"sacrebleu {their_time:.1f} s, {their_time / our_time:,.0f} times as long; {differing} differ"
    )
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
