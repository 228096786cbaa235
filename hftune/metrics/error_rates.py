"""WER, CER and TER. The statistics are the edits to the nearest reference, and the references' mean length."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import sacrebleu

from hftune.arrays import Floats, Ints
from hftune.metrics.metric import Measured, References
from hftune.metrics.text_metric import TextMetric
from hftune.strings import Strings


class ErrorRate(TextMetric):
    width, sign = 2, -1
    unit = "words"

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.references, self.lowercase)

    def measure_joined(self, texts: Strings, sentence: Ints) -> Measured:
        stats = self._edits_and_lengths(texts, sentence.tolist())
        return Measured(stats, stats[:, 0] == 0)

    @abstractmethod
    def _edits_and_lengths(self, texts: Strings, sentence: list[int]) -> Floats: ...

    def scores(self, totals: Floats) -> Floats:
        """Against empty references, each edit counts as one in one, so that fewer are still better."""
        return np.asarray(-100 * totals[:, 0] / np.where(totals[:, 1] > 0, totals[:, 1], 1))

    def details(self, total: Floats) -> str:
        return f"(errors = {total[0]:.0f} {self.unit} = {total[1]:.12g})"


class Wer(ErrorRate):
    name = "WER"

    def __init__(self, references: References, lowercase: bool) -> None:
        super().__init__(references, lowercase)
        self.signature = self._case()
        self._pieces = [[self.split(line) for line in lines] for lines in references]
        self._lengths = np.mean([list(map(len, lines)) for lines in self._pieces], axis=0)

    def split(self, text: str) -> Sequence[str]:
        return (text.lower() if self.lowercase else text).split()

    def _edits_and_lengths(self, texts: Strings, sentence: list[int]) -> Floats:
        from rapidfuzz.distance import Levenshtein  # BLEU needn't wait for it
        from rapidfuzz.process import cpdist

        ours = [self.split(text) for text in texts]
        edits = [cpdist(ours, [lines[s] for s in sentence], scorer=Levenshtein.distance) for lines in self._pieces]
        return np.column_stack([np.min(edits, axis=0), self._lengths[sentence]])


class Cer(Wer):
    """Spaces count, except at the ends."""

    name, unit = "CER", "characters"

    def split(self, text: str) -> Sequence[str]:
        return (text.lower() if self.lowercase else text).strip()


class Ter(ErrorRate):
    """sacrebleu's, which ignores letter case."""

    name = "TER"

    def __init__(self, references: References, lowercase: bool) -> None:
        super().__init__(references, lowercase)
        self._peer = sacrebleu.TER(references=[lines[:1] for lines in references])
        self.signature = str(self._peer.get_signature())

    def _edits_and_lengths(self, texts: Strings, sentence: list[int]) -> Floats:
        pairs = list(zip(texts, sentence, strict=True))
        scores = {(t, s): self._peer.sentence_score(t, [lines[s] for lines in self.references]) for t, s in set(pairs)}
        return np.array([(scores[pair].num_edits, scores[pair].ref_length) for pair in pairs], np.float64)
