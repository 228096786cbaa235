"""What metrics other than BLEU share: their references, and gains that need nothing but the corpus score."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from hftune.arrays import Floats, Ints
from hftune.metrics.metric import Gain, GainKind, Measured
from hftune.metrics.subwords import Joiner
from hftune.strings import Strings

References = Sequence[Sequence[str]]  # one or more whole translations, each with a line per sentence

_BATCH = 1 << 13  # texts measured at a time, which bounds the memory for their pieces


class TextMetric(ABC):
    """A `Metric`."""

    name: str
    signature: str
    width: int
    sign = 1
    scale = 100.0  # of the scores

    def __init__(self, references: References, lowercase: bool) -> None:
        self.references, self.lowercase = references, lowercase
        lines = [line for lines in references for line in lines]
        self.joiner = Joiner(lines)
        self.mean_reference_length = max(1.0, sum(len(line.split()) for line in lines) / len(lines))

    def measure(self, texts: Strings, sentence: Ints) -> Measured:
        texts = self.joiner(texts)
        stats, exact = np.zeros((len(texts), self.width)), np.zeros(len(texts), np.bool_)
        for batch in (slice(start, start + _BATCH) for start in range(0, len(texts), _BATCH)):
            part = Strings(texts.data, texts.starts[batch], texts.ends[batch])
            stats[batch], exact[batch] = self.measure_joined(part, sentence[batch])
        return Measured(stats, exact)

    @abstractmethod
    def measure_joined(self, texts: Strings, sentence: Ints) -> Measured: ...

    @abstractmethod
    def scores(self, totals: Floats) -> Floats: ...

    def details(self, total: Floats) -> str:
        return ""

    def gain(self, kind: GainKind, decay: float = 1.0) -> Gain:
        return ScoreGain(self, 0.0 if kind == "sentence" else decay)

    def _case(self) -> str:
        return f"nrefs:{len(self.references)}|case:{'lc' if self.lowercase else 'mixed'}"


class ScoreGain:
    """Chiang's B(d) for any metric: the sentence's effect on a decaying document, times the words in both.

    That puts it in units of words, as BLEU's is, so a learning rate means about the same. With no memory, it is the
    sentence's own score.
    """

    def __init__(self, metric: TextMetric, decay: float) -> None:
        self._metric, self._decay = metric, decay
        self.o, self.observed = np.zeros(metric.width + 1), 0  # the document's statistics, and then its sentences

    def __call__(self, stats: Floats) -> Floats:
        document, sentences = self.o[:-1], self.o.item(-1)
        scores = self._metric.scores(np.vstack([stats + document, document]))
        return np.asarray(
            (sentences + 1) * self._metric.mean_reference_length / self._metric.scale * (scores[:-1] - scores[-1])
        )

    def observe(self, stats: Floats) -> None:
        self.observed += 1
        self.o = self._decay * (self.o + np.append(stats, 1))
