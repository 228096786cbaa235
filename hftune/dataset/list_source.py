"""Reading lists: to rerank them, to write them back in a new order, or to measure them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from hftune.core.arrays import Floats
from hftune.core.duplicates import Duplicates
from hftune.core.errors import InputError
from hftune.dataset.held_out import with_held_out
from hftune.dataset.list_loading import measured_lists, without_answers
from hftune.dataset.lists import ListDataset
from hftune.dataset.references import Scoring
from hftune.dataset.sentences import Sentences
from hftune.dataset.source import BestTexts, TuningRequest
from hftune.formats.files import FilePath
from hftune.formats.lists.base import Block, Ranked, Request
from hftune.formats.lists.reader import ListReader
from hftune.formats.reading import Reading
from hftune.formats.segments import Segments
from hftune.metrics.subwords import Pieces
from hftune.models.model import Model
from hftune.spaces.features import FeatureNames
from hftune.spaces.lists.nbest import NBest
from hftune.spaces.sparse import SparseRows


class ListSource:
    """A `Source`."""

    key: ClassVar[str] = "nbest"
    has_order: ClassVar[bool] = True
    may_hold_references: ClassVar[bool] = True

    def __init__(self, lists: Sequence[str] | NBest, reading: Reading, model: Model) -> None:
        self.reader, self.model = ListReader(lists, reading, model.needed_features()), model
        self._readers = [self.reader]

    @property
    def roles(self) -> dict[str, str]:
        """After reading, the fields that were taken for the id, the text and the metric."""
        return self.reader.format.roles

    def inputs(self) -> list[FilePath]:
        return [path for reader in self._readers for path in reader.inputs()]

    def best_texts(self, find_subwords: bool) -> BestTexts:
        highest, texts, pieces = dict[int, float](), dict[int, str](), Pieces()
        for part, _, scores in self.scored_blocks(Request()):
            if find_subwords:
                pieces.add(part.texts)
            rows = part.best_rows(scores)
            for row, s, score in zip(rows.tolist(), part.sentence[rows].tolist(), scores[rows].tolist(), strict=True):
                if score > highest.get(s, -math.inf):
                    highest[s], texts[s] = score, part.texts[row]
        present = np.fromiter(texts, np.int64)
        sentences, lines = Sentences.of(self.reader.format, present)
        return BestTexts(sentences, dict(zip(lines(present).tolist(), texts.values(), strict=True)), pieces)

    def ranked(self, top: int | None) -> Iterator[Ranked]:
        """Each sentence's `top` best candidates, or all, ready to be written back."""
        reader, ranked, duplicates = self.reader, dict[int, list[tuple[float, Any]]](), Duplicates()
        for part, block, scores in self.scored_blocks(Request(write_back=True)):
            if block is None:
                raise InputError("arrays", "they have no format to write back; use rerank")
            sentence = part.sentence
            rows = duplicates.new(part.hashes()) if reader.format.drops_duplicates else np.arange(len(part))
            rows = rows[np.lexsort((-scores[rows], sentence[rows]))]
            for group in np.split(rows, np.flatnonzero(np.diff(sentence[rows])) + 1) if len(rows) else []:
                lines = ranked.setdefault(int(sentence[group[0]]), [])
                lines += [(scores.item(row), block.rescored(row, scores.item(row))) for row in group[:top]]
                if top:
                    lines[:] = _best_first(lines)[:top]
        every = np.union1d(np.fromiter(ranked, np.int64), np.arange(len(reader.format.ids) or reader.format.ids.count))
        in_order = every[np.argsort(Sentences.of(reader.format, every)[1](every))].tolist()
        return (Ranked(s, _best_first(ranked.get(s, []))) for s in in_order)

    def for_scoring(
        self, references: Sequence[Segments], scorings: Sequence[Scoring]
    ) -> tuple[list[ListDataset], Floats]:
        datasets = measured_lists(self.reader, references, scorings)
        return datasets, self._check_model(datasets[0].names)

    def for_tuning(self, request: TuningRequest) -> tuple[ListDataset, ListDataset]:
        (data,) = measured_lists(self.reader, request.references, [request.scoring], request.progress)
        data = without_answers(data, self.reader, request.named)
        self.reader.describe(data.names, data.left_out)
        if not request.held_out:
            return data, data
        # Held-out lists have the same layout and features, and their columns are the files beside them.
        reading = self.reader.reading
        reading = replace(reading, column={}, derive=[f"column({name})" for name in reading.column])
        self._readers.append(ListReader(request.held_out, reading, [name for name, _ in data.names.kept()]))
        everything = with_held_out(data, self._readers[-1], request)
        return replace(data, names=everything.names, table=replace(data.table, names=everything.names)), everything

    def scored_blocks(self, request: Request) -> Iterator[tuple[NBest, Block | None, Floats]]:
        """Each block with its scores. The model is checked after the last."""
        blocks, missing = self.reader.blocks(request), self.reader.reading.missing
        if missing == "last":  # the value that ranks last depends on a sentence's whole list
            parts, raw = zip(*blocks, strict=True)
            features = SparseRows.concatenate([part.features for part in parts])
            part = replace(parts[0], sentence=np.concatenate([part.sentence for part in parts]), features=features)
            scores = np.split(self.model.scores(part, missing), np.cumsum(list(map(len, parts)))[:-1])
            yield from zip(parts, raw, scores, strict=True)
        else:
            for part, block in blocks:
                yield part, block, self.model.scores(part)
        self.reader.chosen([name for name, _ in part.names.kept()])
        self._check_model(part.names)

    def _check_model(self, names: FeatureNames) -> Floats:
        """Run the model's `check`, and note what was read."""
        counts = self.model.check(names, self.reader.source, self.reader.reading.missing)
        unused = [name for name, at in names.kept() if not counts[at.start : at.stop].any()] if counts.any() else []
        self.reader.describe(names, unused)
        return counts


def _best_first(lines: list[tuple[float, Any]]) -> list[tuple[float, Any]]:
    return sorted(lines, key=lambda line: -line[0])
