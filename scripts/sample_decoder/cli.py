"""Translate tokenised, lower-cased Spanish into English, and write n-best lists in Moses' format."""

import argparse
import gzip
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from .features import Vector, Words, format_features, format_number, parse_weights
from .kbest import kbest
from .language_model import LanguageModel
from .phrase_table import PhraseTable
from .search import Decoder

MODEL = Path(__file__).resolve().parents[2] / "sample_data" / "model"
PHRASES_FILE, LM_FILE = "phrases.gz", "lm.arpa.gz"
DEFAULT_K = 50


def load_decoder(model: Path, weights: Vector) -> Decoder:
    def lines(name: str) -> list[str]:
        return gzip.decompress((model / name).read_bytes()).decode().splitlines()

    return Decoder(PhraseTable(lines(PHRASES_FILE)), LanguageModel(lines(LM_FILE)), weights)


def nbest_lines(decoder: Decoder, sentences: Iterable[Words], k: int) -> Iterator[str]:
    for index, source in enumerate(sentences):
        for words, features, total in kbest(decoder.search(source), decoder.weights, k):
            yield f"{index} ||| {' '.join(words)} ||| {format_features(features)} ||| {format_number(total)}"


def _read_sentences(name: str) -> list[Words]:
    data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    if b"|||" in data:
        raise ValueError("the input contains '|||', which separates the fields of an n-best list")
    return [tuple(line.decode().split()) for line in data.splitlines()]


def main() -> None:
    parser = argparse.ArgumentParser(prog="sample_decoder", description=__doc__)
    parser.add_argument("--weights", required=True, type=Path, metavar="FILE", help="'Name= v v' lines; missing are 0")
    parser.add_argument("--input", default="-", metavar="FILE", help="one sentence a line (default: standard input)")
    parser.add_argument("--output", default="-", metavar="FILE", help="the n-best lists (default: standard output)")
    parser.add_argument("-k", default=DEFAULT_K, type=int, metavar="N", help="list size (default: %(default)s)")
    parser.add_argument("--model", default=MODEL, type=Path, metavar="DIR", help="default: sample_data/model")
    args = parser.parse_args()
    if args.k < 1:
        parser.error("-k must be at least 1")
    try:
        decoder = load_decoder(args.model, parse_weights(args.weights.read_text(encoding="utf-8")))
        sentences = _read_sentences(args.input)
        with nullcontext(sys.stdout.buffer) if args.output == "-" else open(args.output, "wb") as output:
            output.writelines(f"{line}\n".encode() for line in nbest_lines(decoder, sentences, args.k))
    except (OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")
