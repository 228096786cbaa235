"""An online decoder for benchmarks. It takes a fixed time over a sentence, and reranks its stored list.

python scripts/replay_decoder.py sample_data/tune.nbest.gz SECONDS
"""

import gzip
import json
import re
import sys
import time
from collections import defaultdict

Features = dict[str, list[float]]


def candidate(line: str) -> tuple[str, Features]:
    _, text, features, *_ = line.split("|||")
    groups = re.findall(r"(\S+)= ((?:[-+.\deE]+(?: |$))+)", features)
    return text.strip(), {name: list(map(float, values.split())) for name, values in groups}


def main() -> None:
    lines, seconds = defaultdict[int, list[str]](list), float(sys.argv[2])
    with gzip.open(sys.argv[1], "rt", encoding="utf-8") as file:
        for line in file:
            lines[int(line.partition("|||")[0])].append(line)
    weights: Features = {}

    def score(one: tuple[str, Features]) -> float:
        return sum(
            w * h for name, values in one[1].items() for w, h in zip(weights.get(name, ()), values, strict=False)
        )

    for request in map(json.loads, sys.stdin.buffer):
        done = time.monotonic() + seconds
        weights |= {name: w if isinstance(w, list) else [w] for name, w in request["weights"].items()}
        best = sorted(map(candidate, lines[request["id"]]), key=score, reverse=True)[: request["k"]]
        answer = json.dumps({"id": request["id"], "candidates": [{"text": t, "features": h} for t, h in best]})
        time.sleep(max(0, done - time.monotonic()))
        print(answer, flush=True)


if __name__ == "__main__":
    main()
