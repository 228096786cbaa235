"""Translate tokenised, lower-cased Spanish into English, and write n-best lists in Moses' format, or forests."""

import argparse
import gzip
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from .features import Vector, Words, format_features, format_number, parse_weights
from .forest import START_EDGES, format_forest
from .kbest import kbest
from .language_model import END, START, LanguageModel
from .online import serve
from .phrase_table import PhraseTable
from .pruning import prune
from .search import Decoder

MODEL = Path(__file__).resolve().parents[2] / "sample_data" / "model"
PHRASES_FILE, LM_FILE = "phrases.gz", "lm.arpa.gz"
DEFAULT_K = 50
DEFAULT_EDGES = 160  # as many as keep sample_data under 2 MB


def load_decoder(model: Path, weights: Vector) -> Decoder:
    def lines(name: str) -> list[str]:
        return gzip.decompress((model / name).read_bytes()).decode().splitlines()

    return Decoder(PhraseTable(lines(PHRASES_FILE)), LanguageModel(lines(LM_FILE)), weights)


def nbest_lines(decoder: Decoder, sentences: Iterable[Words], k: int) -> Iterator[str]:
    for index, source in enumerate(sentences):
        for words, features, total in kbest(decoder.search(source), decoder.weights, k):
            yield f"{index} ||| {' '.join(words)} ||| {format_features(features)} ||| {format_number(total)}"


def forest_lines(decoder: Decoder, sentences: Iterable[Words], edges: int) -> Iterator[str]:
    for index, source in enumerate(sentences):
        yield format_forest(index, prune(decoder.search(source), edges - START_EDGES))


def _read_sentences(name: str, forests: bool) -> list[Words]:
    data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    sentences = [tuple(line.decode().split()) for line in data.splitlines()]
    if forests and any(START in words or END in words for words in sentences):
        raise ValueError(f"the input contains '{START}' or '{END}', which a forest cannot hold")
    if not forests and b"|||" in data:
        raise ValueError("the input contains '|||', which separates the fields of an n-best list")
    return sentences


def main() -> None:
    parser = argparse.ArgumentParser(prog="sample_decoder", description=__doc__)
    parser.add_argument("--weights", required=True, type=Path, metavar="FILE", help="'Name= v v' lines; missing are 0")
    parser.add_argument("--input", default="-", metavar="FILE", help="one sentence a line (default: standard input)")
    parser.add_argument("--output", default="-", metavar="FILE", help="lists or forests (default: standard output)")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("-k", type=int, metavar="N", help=f"list size (default: {DEFAULT_K})")
    kind.add_argument("--forests", action="store_true", help="write forests as JSON lines instead of lists")
    kind.add_argument("--online", action="store_true", help="answer hftune's JSON-lines requests on standard input")
    parser.add_argument("--edges", type=int, metavar="N", help=f"most edges in a forest (default: {DEFAULT_EDGES})")
    parser.add_argument("--model", default=MODEL, type=Path, metavar="DIR", help="default: sample_data/model")
    args = parser.parse_args()
    if args.edges is not None and not args.forests:
        parser.error("--edges needs --forests")
    for option, size in ("-k", args.k), ("--edges", args.edges):
        if size is not None and size < 1:
            parser.error(f"{option} must be at least 1")
    try:
        decoder = load_decoder(args.model, parse_weights(args.weights.read_text(encoding="utf-8")))
        if args.online:
            return serve(decoder)
        sentences = _read_sentences(args.input, args.forests)
        if args.forests:
            lines = forest_lines(decoder, sentences, args.edges or DEFAULT_EDGES)
        else:
            lines = nbest_lines(decoder, sentences, args.k or DEFAULT_K)
        with nullcontext(sys.stdout.buffer) if args.output == "-" else open(args.output, "wb") as output:
            output.writelines(f"{line}\n".encode() for line in lines)
    except (OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: {error}")
