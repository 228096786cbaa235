"""A decoder like a CTC beam search: it lists the k best of a fixed set of texts by am + alpha·lm + beta·words."""

import argparse
import csv
import json
import os
import random
import sys
from functools import cache
from pathlib import Path

WORDS = "the a ferry train leaves stops at near seven noon dawn bridge".split()  # noqa: SIM905


@cache
def reference(utterance):
    rng = random.Random(f"reference {utterance}")
    return " ".join(rng.choices(WORDS, k=rng.randint(5, 9)))


@cache
def candidates(utterance, model="first"):
    """Each text with its am and lm. The am likes short texts, and both are noisy."""
    rng, found = random.Random(f"{model} {utterance}"), {}
    for _ in range(40):
        edits = [(word, rng.choice("kkkkkkkkksdi")) for word in reference(utterance).split()]
        words = [w for word, e in edits for w in {"k": [word], "s": [rng.choice(WORDS)], "d": [], "i": [word, "uh"]}[e]]
        errors = sum(edit != "k" for _, edit in edits)
        am, lm = -errors - 2 * len(words) + rng.gauss(0, 1.5), -20 - 2 * errors + rng.gauss(0, 1.5)
        found.setdefault(" ".join(words) or "uh", (round(am, 4), round(lm, 4)))
    return found


def decode(utterance, alpha, beta, model="first", k=8, normalise=False):
    rows = [
        {"text": t, "am": am, "lm": lm, "words": len(t.split())} for t, (am, lm) in candidates(utterance, model).items()
    ]
    for row in rows:
        total = row["am"] + alpha * row["lm"] + beta * row["words"]
        row["total"] = round(total / row["words"] if normalise else total, 4)
        row["reward"] = float(row["text"] == reference(utterance))
    return sorted(rows, key=lambda row: -row["total"])[:k]


def main():
    parser = argparse.ArgumentParser()
    for name in "--alpha", "--beta", "--lm-factor":
        parser.add_argument(name, type=float, default=1.0 if name == "--lm-factor" else 0.0)
    parser.add_argument("--weights")
    parser.add_argument("--input")
    parser.add_argument("--print", default="lm,total")
    parser.add_argument("--format", default="jsonl")
    for name in "--count", "--reverse", "--normalise":
        parser.add_argument(name, action="store_true")
    args = parser.parse_args()
    if args.weights:
        weights = dict(line.replace("=", "").split() for line in Path(args.weights).read_text().splitlines())
        args.alpha, args.beta = float(weights["lm"]), float(weights["words"])
    lines = [line for line in (Path(args.input).read_text() if args.input else sys.stdin.read()).splitlines() if line]
    if lines[0].startswith("{"):
        utterances = [json.loads(line)["utt"] for line in lines]
    elif "," in lines[0]:
        utterances = [row["utt"] for row in csv.DictReader(lines)]
    else:
        utterances = [Path(line.split()[-1]).stem for line in lines]
    model, printed = Path("model").read_text() if os.path.exists("model") else "first", args.print.split(",")
    with open("calls", "a") as calls:
        print(len(utterances), file=calls)
    writer = csv.writer(sys.stdout)
    if args.format == "csv":
        writer.writerow(["id", "text", *printed])
    for line, utterance in list(enumerate(utterances))[:: -1 if args.reverse else 1]:
        key, rows = (
            line if args.count else utterance,
            decode(utterance, args.alpha * args.lm_factor, args.beta, model, 8, args.normalise),
        )
        if args.format == "nested":
            print(json.dumps({"hypotheses": [{name: row[name] for name in ("text", *printed)} for row in rows]}))
        for row in rows:
            if args.format == "jsonl":
                print(json.dumps({"id": key} | {name: row[name] for name in ("text", *printed)}))
            elif args.format == "csv":
                writer.writerow([key, row["text"], *(row[name] for name in printed)])
            elif args.format == "nbest":
                features = " ".join(f"{name}= {row[name]}" for name in printed if name != "total")
                print(f"{key} ||| {row['text']} ||| {features}", *(["|||", row["total"]] if "total" in printed else []))


if __name__ == "__main__":
    main()
