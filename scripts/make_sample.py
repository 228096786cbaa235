"""Regenerate sample_data/ from its grammar: the corpus, the decoder's model, starting weights, lists and forests."""

import argparse
import gzip
import lzma
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from sample_decoder import alignment, extraction, language_model
from sample_decoder.cli import DEFAULT_EDGES, DEFAULT_K, LM_FILE, PHRASES_FILE, forest_lines, load_decoder, nbest_lines
from sample_decoder.features import Words, parse_weights

SAMPLE = Path(__file__).resolve().parent.parent / "sample_data"
SEED = 1
TRAIN_SIZE, HELD_OUT_SIZE = 1200, 200
LENGTHS = range(6, 19)

# Moses' defaults with both penalties off. Its own, -1 and 0.2, suit this corpus so well that tuning has little to add.
START_WEIGHTS = """\
LM0= 0.5
TranslationModel0= 0.2 0.2 0.2 0.2
Distortion0= 0.3
WordPenalty0= 0
PhrasePenalty0= 0
"""

# The grammar file's header explains its notation.
GUARD = re.compile(r"(\w+)=(\w+) ")
FORM = re.compile(r"\{(\w+)(?::([^{}]*))?\}")
SYMBOL = re.compile(r"<(\w+)([^<>]*)>")
VARIATION = re.compile(r"\(([^()]*)\)")

T = TypeVar("T")


class Rule(NamedTuple):
    guards: dict[str, str]
    source: str
    target: str


class Example(NamedTuple):
    source: Words
    reference: Words
    second_reference: Words


class Grammar:
    def __init__(self, text: str, seed: int) -> None:
        self._random = random.Random(seed)
        self._values: dict[str, list[str]] = {}
        self._rules: dict[str, list[Rule]] = {}
        rules: list[Rule] = []
        for line in text.splitlines():
            if line.startswith("@"):
                name, *values = line[1:].split()
                self._values[name] = values
            elif line.startswith("["):
                rules = self._rules.setdefault(line.strip("[]"), [])
            elif line and not line.startswith("#"):
                guards = {}
                while guard := GUARD.match(line):
                    guards[guard[1]] = guard[2]
                    line = line[guard.end() :]
                source, target = line.split("=>")
                rules.append(Rule(guards, source.strip(), target.strip()))

    def examples(self) -> Iterator[Example]:
        """Endless examples. No source comes twice, which keeps the splits disjoint."""
        seen: set[Words] = set()
        while True:
            spanish, english = self._expand("Sentence", {})
            source = _spell_spanish(self._vary(spanish))
            if len(source) in LENGTHS and source not in seen:
                seen.add(source)
                yield Example(source, _spell_english(self._vary(english)), _spell_english(self._vary(english)))

    def _expand(self, symbol: str, attributes: dict[str, str]) -> tuple[str, str]:
        """Both sides of one derivation, with the free variation left open."""
        rule = self._draw([rule for rule in self._rules[symbol] if rule.guards.items() <= attributes.items()])
        source, target = self._inflect(rule.source, attributes), self._inflect(rule.target, attributes)
        children: dict[str, tuple[str, str]] = {}
        for name, settings in SYMBOL.findall(source + target):
            if name not in children:
                own = dict(attributes)
                for setting in settings.split():
                    key, _, value = setting.partition("=")
                    own[key] = value or self._draw(self._values[key])
                children[name] = self._expand(name.rstrip("12"), own)
        return SYMBOL.sub(lambda m: children[m[1]][0], source), SYMBOL.sub(lambda m: children[m[1]][1], target)

    def _inflect(self, text: str, attributes: dict[str, str]) -> str:
        def form(match: re.Match[str]) -> str:
            value = attributes[match[1]]
            if match[2] is None:
                return value
            return dict(zip(self._values[match[1]], match[2].split("/"), strict=True))[value]

        while FORM.search(text):
            text = FORM.sub(form, text)
        return text

    def _vary(self, text: str) -> str:
        while VARIATION.search(text):
            text = VARIATION.sub(lambda match: self._draw(match[1].split("|")), text)
        return " ".join(text.split())

    def _draw(self, choices: Sequence[T]) -> T:
        """Favour early choices, so that the corpus has common and rare words."""
        return self._random.choices(choices, [rank**-0.5 for rank in range(1, len(choices) + 1)])[0]


def _spell_spanish(text: str) -> Words:
    text = re.sub(r"\ba el\b", "al", text)
    text = re.sub(r"\bde el\b", "del", text)
    return tuple(re.sub(r"\by (?=h?i)", "e ", text).split())


def _spell_english(text: str) -> Words:
    return tuple(re.sub(r"\ba (?!used)(?=[aeiou])", "an ", text).split())


def write(path: Path, lines: Iterable[str]) -> None:
    data = "".join(f"{line}\n" for line in lines).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        if path.suffix == ".gz":
            # GzipFile, unlike gzip.compress, writes the same header on every platform and version of Python.
            with gzip.GzipFile(filename="", mode="wb", fileobj=file, mtime=0) as compressed:
                compressed.write(data)
        elif path.suffix == ".xz":
            file.write(lzma.compress(data, preset=6 | lzma.PRESET_EXTREME))
        else:
            file.write(data)


def write_model(train: Sequence[Example], folder: Path) -> None:
    pairs = [(example.source, example.reference) for example in train]
    aligned = [(*pair, tuple(sorted(links))) for pair, links in zip(pairs, alignment.align(pairs), strict=True)]
    write(folder / PHRASES_FILE, extraction.estimate(aligned))
    write(folder / LM_FILE, language_model.estimate(target for _, target in pairs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", default=SAMPLE, type=Path, metavar="DIR", help="default: sample_data")
    folder = parser.parse_args().output

    examples = Grammar((SAMPLE / "corpus" / "grammar.txt").read_text(encoding="utf-8"), SEED).examples()
    held_out = {split: list(islice(examples, HELD_OUT_SIZE)) for split in ("tune", "test")}
    train = list(islice(examples, TRAIN_SIZE))
    write(folder / "corpus" / "train.src", (" ".join(example.source) for example in train))
    write(folder / "corpus" / "train.ref", (" ".join(example.reference) for example in train))
    write_model(train, folder / "model")
    write(folder / "start.weights", START_WEIGHTS.splitlines())

    decoder = load_decoder(folder / "model", parse_weights(START_WEIGHTS))
    for name, split in held_out.items():
        for column, suffix in enumerate(("src", "ref", "ref2")):
            write(folder / f"{name}.{suffix}", (" ".join(example[column]) for example in split))
        sources = [example.source for example in split]
        write(folder / f"{name}.nbest.gz", nbest_lines(decoder, sources, DEFAULT_K))
        write(folder / f"{name}.forests.jsonl.xz", forest_lines(decoder, sources, DEFAULT_EDGES))


if __name__ == "__main__":
    main()
