"""Ranking candidates by weights times features."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hftune.api.inputs import AnyWeights, Candidates, Files, Forests, load_parts, load_weights, missing_sentences, paths
from hftune.arrays import Floats
from hftune.errors import InputError, log
from hftune.formats.nbest import read_blocks
from hftune.formats.weights.base import Weights
from hftune.formats.weights.vector import WeightVector
from hftune.metrics import subwords
from hftune.spaces.features import FeatureNames
from hftune.spaces.nbest import Duplicates, NBest


class _Model:
    """Follows the features as they are read. Without weights, all candidates tie."""

    def __init__(self, weights: Weights | None) -> None:
        self._weights = weights
        self._vector: WeightVector | None = None

    def w(self, names: FeatureNames, source: str) -> Floats:
        if self._weights is None:
            return np.zeros(names.size)
        self._vector = self._vector or WeightVector(self._weights, names, source)
        return self._vector.so_far()

    def scores(self, part: NBest) -> Floats:
        return part.features.dot(self.w(part.names, part.source))

    def check(self) -> None:
        if self._weights and self._vector and not self._vector.checked().any():
            log.warning(f"{self._weights.source}: every weight is zero, so each sentence's first candidate wins")


class Choice(NamedTuple):
    source: str
    texts: dict[int, str | None]  # by sentence id, and None where a decoder says that it has no output


def choose(candidates: Candidates, weights: Weights | None) -> Choice:
    """Each sentence's best text. Only that is kept in memory, whatever the order of the ids."""
    model, highest, texts = _Model(weights), dict[int, float](), dict[int, str | None]()
    if isinstance(candidates, Forests):
        reader = candidates.reader()
        source = reader.source
        for s, forest in reader:
            text, score = forest.best(model.w(reader.names, source)) if forest else (None, -math.inf)
            if s not in highest or score > highest[s]:
                highest[s], texts[s] = score, text
    else:
        for part in load_parts(candidates):
            source, scores = part.source, model.scores(part)
            rows = part.best_rows(scores)
            for row, s, score in zip(rows.tolist(), part.sentence[rows].tolist(), scores[rows].tolist(), strict=True):
                if score > highest.get(s, -math.inf):
                    highest[s], texts[s] = score, part.texts[row]
    model.check()
    return Choice(source, texts)


def in_order(choice: Choice) -> list[str]:
    count, found = max(choice.texts) + 1, [sentence for sentence, text in choice.texts.items() if text is not None]
    missing_sentences(np.array(found, np.int64), choice.source, count)
    return [choice.texts.get(sentence) or "" for sentence in range(count)]


def rerank(nbest: Candidates, weights: AnyWeights, *, join_subwords: bool = False) -> list[str]:
    """The best text of each sentence, in order of id. A tie goes to the earlier candidate."""
    outputs = in_order(choose(nbest, load_weights(weights)))
    return list(map(subwords.join_subwords, outputs)) if join_subwords else outputs


def rescore(nbest: Files, weights: AnyWeights, *, top: int | None = None) -> Iterator[str]:
    """The lines of the merged lists with new totals, best first within each sentence: the `top` best, or all."""
    if top is not None and top < 1:
        raise InputError("top", f"can't be {top}; give 1 or more, or None for all")
    model, duplicates = _Model(load_weights(weights)), Duplicates()
    ranked: dict[int, list[tuple[float, str]]] = {}
    for block in read_blocks(paths(nbest)):
        scores, sentence = model.scores(block.nbest), block.nbest.sentence
        rows = duplicates.new_rows(block.nbest)
        rows = rows[np.lexsort((-scores[rows], sentence[rows]))]
        for group in np.split(rows, np.flatnonzero(np.diff(sentence[rows])) + 1) if len(rows) else []:
            lines = ranked.setdefault(int(sentence[group[0]]), [])
            lines += [(scores.item(row), block.rescored(row, scores.item(row))) for row in group[:top]]
            if top:
                lines[:] = _best_first(lines)[:top]
    model.check()
    return (line for s in sorted(ranked) for _, line in _best_first(ranked[s]))


def _best_first(lines: list[tuple[float, str]]) -> list[tuple[float, str]]:
    return sorted(lines, key=lambda line: -line[0])
