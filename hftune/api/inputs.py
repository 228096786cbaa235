"""The forms in which the API takes lists, forests, weights and text."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hftune.arrays import Ints
from hftune.errors import InputError, listed, log
from hftune.formats.files import FilePath, expand
from hftune.formats.nbest import read_blocks
from hftune.formats.segments import Segments
from hftune.formats.weights import read_weights
from hftune.formats.weights.base import Weights
from hftune.formats.weights.mapping import JsonWeights
from hftune.spaces.nbest import NBest

if TYPE_CHECKING:
    from hftune.formats.forests import ForestReader

Files = FilePath | Sequence[FilePath]
Lists = Files | NBest
Text = FilePath | Sequence[str]  # a file, or a string for each sentence
References = FilePath | Sequence[Text]
AnyWeights = FilePath | Mapping[str, float | Sequence[float]]


@dataclass(frozen=True)
class Forests:
    """Files, folders or globs of forests or lattices. `words` is the symbol table of Kaldi's."""

    files: Files
    words: FilePath | None = None
    firsts: Sequence[int] = ()  # for a sharded decoder's outputs, the first sentence of each

    def reader(self) -> "ForestReader":
        from hftune.formats.forests import ForestReader  # work on lists needn't wait for six readers to load

        if not self.files:
            raise InputError("forests", "none were given; name a file or a folder, or `forests` in a config")
        return ForestReader(_several(self.files), self.words, self.firsts)


Candidates = Lists | Forests


def paths(files: Files) -> list[str]:
    if not files:
        raise InputError("nbest", "no n-best lists were given; name them with --nbest or --forests, or in a config")
    return expand(_several(files))


def _several(files: Files) -> Sequence[FilePath]:
    return [files] if isinstance(files, str | os.PathLike) else files


def load_parts(nbest: Lists) -> Iterable[NBest]:
    return [nbest] if isinstance(nbest, NBest) else (block.nbest for block in read_blocks(paths(nbest)))


def missing_sentences(sentence: Ints, source: str, count: int = 0) -> Ints:
    """The ids that `sentence` lacks, of all up to its highest and below `count`."""
    present = np.zeros(max(count, sentence.max(initial=-1) + 1), np.bool_)
    present[sentence] = True
    missing = np.flatnonzero(~present)
    if len(missing):
        log.warning(f"{source} has no candidates for id {listed(missing.tolist())}; the output there is empty")
    return missing


def load_weights(weights: AnyWeights) -> Weights:
    if not isinstance(weights, Mapping):
        return read_weights(weights)
    items = [(name, list(value) if isinstance(value, tuple) else value, None) for name, value in weights.items()]
    return JsonWeights("weights", items)


def load_text(text: Text, name: str) -> Segments:
    return Segments.read(text) if isinstance(text, str | os.PathLike) else Segments(name, list(text))


def load_references(ref: References) -> list[Segments]:
    references: list[Segments] = []
    for text in [ref] if isinstance(ref, str | os.PathLike) else ref:
        files_or_lines: Sequence[Text] = expand([text]) if isinstance(text, str | os.PathLike) else [text]
        references += [load_text(one, "ref") for one in files_or_lines]
    if not references:
        raise InputError("ref", "no references were given; name a file with --ref, or `ref` in a config")
    for reference in references:
        if not reference.without_padding():
            raise InputError(reference.source, "there is no text; give a reference for each sentence, a line each")
    return references
