"""What metrics other than BLEU share that compare a text with references."""

from abc import abstractmethod

from hftune.arrays import Ints
from hftune.metrics.metric import Measured, References, in_batches
from hftune.metrics.score_gain import ScoredMetric
from hftune.metrics.subwords import Joiner
from hftune.strings import Strings


class TextMetric(ScoredMetric):
    """A `Metric`."""

    def __init__(self, references: References, lowercase: bool) -> None:
        self.references, self.lowercase = references, lowercase
        lines = [line for lines in references for line in lines]
        self.joiner = Joiner(lines)
        self.mean_reference_length = max(1.0, sum(len(line.split()) for line in lines) / len(lines))

    def measure(self, texts: Strings, sentence: Ints) -> Measured:
        return in_batches(self.measure_joined, self.joiner(texts), sentence, self.width)

    @abstractmethod
    def measure_joined(self, texts: Strings, sentence: Ints) -> Measured: ...

    def _case(self) -> str:
        return f"nrefs:{len(self.references)}|case:{'lc' if self.lowercase else 'mixed'}"
