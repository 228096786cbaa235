"""A set of sentences that the loop decodes, with their references, and scoring the decoder's output for them."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hftune.core.errors import Ambiguous
from hftune.dataset.dataset import Dataset
from hftune.dataset.readings import reading_of
from hftune.dataset.references import references_of
from hftune.dataset.sentences import Sentences
from hftune.formats.segments import Segments
from hftune.formats.weights.base import Weights
from hftune.loop.decoders.input import DecoderInput, Shard
from hftune.loop.decoders.output import DecodedLists
from hftune.loop.runner import output_of
from hftune.loop.settings import LoopSettings
from hftune.loop.totals import Finding
from hftune.metrics.metric import Metric, References


class Decode(NamedTuple):
    """One pass of the decoder."""

    folder: Path
    weights: Weights
    is_ours: bool = True  # or else it belongs to the run that this one goes on from


class Decoded(NamedTuple):
    metric: Metric
    score: float  # of the decoder's own best outputs
    digest: str  # of the candidates and their order, but not their totals
    outscored: int = 0  # sentences whose first candidate isn't the best under the weights
    totals: Finding = Finding()


class DecodingSet(ABC):
    """`name` is "tune" or "held-out". It can score and pool the outputs once `pair` has seen the first."""

    def __init__(self, name: str, source: DecoderInput, files: list[Segments], settings: LoopSettings) -> None:
        self.name, self.source, self.files, self._settings = name, source, files, settings
        self._reading = settings.decoding.output.reading
        source.match(files[0] if files else None, self._reading)
        with contextlib.suppress(Ambiguous):  # fail before decoding, unless the output's ids may still matter
            if (
                files
                and source.items
                and (source.ids or not reading_of(files[0], "--ref-format", self._sentences(), self._reading).ids)
            ):
                references_of(self._sentences(), files, self._reading)

    def pair(self, first: Decode) -> None:
        """Find each sentence's references, given the ids and the texts of the first output."""
        table, ids, *_ = self.lists(first)
        if self._settings.decoding.decoder.forests or self._settings.online_group:  # others are checked shard by shard
            self.source.check_order(ids, Shard(0, self.source.items))
        self.source.learn(ids)
        rows = table.first_rows()[:-1]
        texts = dict(zip(self.source.lines(ids, table.source).tolist(), table.texts.take(rows), strict=True))
        self.sentences = self._sentences()._replace(texts=lambda: [texts.get(s, "") for s in range(self.source.size)])
        self.references: References = references_of(self.sentences, self.files, self._reading) if self.files else []

    def output(self, decode: Decode) -> Path:
        return output_of(decode.folder / self.name)

    def complete(self, decode: Decode) -> None:
        """Add to a new output what its weights need to rank it as the decoder did."""
        return None

    def has_new_rest(self, decodes: Sequence[Decode]) -> bool:
        """Whether the last decode changed whether the unprinted part of the totals is carried."""
        return False

    def has_other_totals(self, one: Decode, other: Decode) -> bool:
        """Whether two decodes with the same candidates give them different totals."""
        return False

    @abstractmethod
    def lists(self, decode: Decode) -> DecodedLists:
        """The candidates with the decoder's own ids, best first: all, or the best few of forests."""

    @abstractmethod
    def score(self, decodes: Sequence[Decode]) -> Decoded:
        """Score the last decode."""

    @abstractmethod
    def dataset(self, decodes: Sequence[Decode]) -> Dataset:
        """The candidates of these decodes, or of those within the window, merged."""

    def _sentences(self) -> Sentences:
        source = self.source
        has_labels = bool(source.ids) and list(source.ids) != [str(s) for s in range(source.size)]
        return Sentences(source.source, source.size, source.ids if has_labels else (), not has_labels, source.id_field)
