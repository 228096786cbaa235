"""WER, CER and TER. The statistics are the edits to the nearest reference, and the references' mean length."""

from abc import abstractmethod
from array import array
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from hftune.core.arrays import Floats, Ints
from hftune.core.strings import Strings
from hftune.core.views import inherits_view, kernel_view
from hftune.metrics.checks import COMMON_CHECKS, punctuation, spaces_for_error_rates
from hftune.metrics.metric import Measured, References
from hftune.metrics.supplied import mean_scores
from hftune.metrics.ter import count_edits
from hftune.metrics.text_metric import TextMetric
from hftune.metrics.tokens import Tokenizer

SCORE_HINT = 32  # has rapidfuzz widen a band from so many edits, which is faster for long texts that are alike


@kernel_view("sign")
class ErrorRate(TextMetric):
    width, sign, chance_score = 2, -1, -85.0
    unit = "words"

    def __init__(self, references: References, tokenize: str = "13a", lowercase: bool = False) -> None:
        super().__init__(references, tokenize, lowercase)
        self._lengths = np.array([sum(len(self.split(one)) for one in own) / len(own) for own in self.by_sentence])

    def split(self, text: str) -> Sequence[str]:
        return (text.lower() if self.lowercase else text).split()

    def measure_batch(self, texts: Strings, sentence: Ints) -> Measured:
        edits = np.min(self._edits(texts, sentence), axis=0)
        return Measured(np.column_stack([edits, self._lengths[sentence]]), edits == 0)

    @abstractmethod
    def _edits(self, texts: Strings, sentence: Ints) -> list[Ints]:
        """The edits of each text, to each of `_translations` in turn."""

    def scores(self, totals: Floats) -> Floats:
        """Minus the edits per 100 units. Empty references count as one unit, so that fewer edits are still better."""
        return mean_scores(totals, -100)

    def details(self, total: Floats) -> str:
        return f"(errors = {total[0]:.0f} {self.unit} = {total[1]:.12g})"


@inherits_view
class Wer(ErrorRate):
    name = "WER"

    def __init__(self, references: References, tokenize: str = "13a", lowercase: bool = False) -> None:
        super().__init__(references, tokenize, lowercase)
        self._tokens = Tokenizer("none", str, lowercase)
        self._references = [self._units(Strings.of(lines)) for lines in self._translations()]
        self.checks.append(punctuation)
        if self.unit == "words":
            self.checks.insert(0, spaces_for_error_rates)

    def _edits(self, texts: Strings, sentence: Ints) -> list[Ints]:
        from rapidfuzz.distance import Levenshtein  # imported late, as forests load this module for BLEU too
        from rapidfuzz.process import cpdist

        ours, numbers = self._units(texts), sentence.tolist()
        theirs = ([lines[s] for s in numbers] for lines in self._references)
        return [cpdist(ours, lines, scorer=Levenshtein.distance, score_hint=SCORE_HINT) for lines in theirs]

    def _units(self, texts: Strings) -> list[Sequence[object]]:
        """Each text's word ids, in the kind of array that rapidfuzz reads without making objects."""
        first, ids = self._tokens(texts)
        words = array("i", ids.tobytes())
        return [words[start:end] for start, end in pairwise(first.tolist())]


@inherits_view
class Cer(Wer):
    """The character error rate. Spaces count, except at the ends."""

    name, unit, chance_score = "CER", "characters", -65.0

    def split(self, text: str) -> Sequence[str]:
        return (text.lower() if self.lowercase else text).strip()

    def _units(self, texts: Strings) -> list[Sequence[object]]:
        return list(map(self.split, texts))


@inherits_view
class Ter(ErrorRate):
    """sacrebleu's translation edit rate, which ignores letter case."""

    name, uses_threads = "TER", True

    def __init__(self, references: References, tokenize: str = "13a", lowercase: bool = False) -> None:
        import sacrebleu

        super().__init__(references, tokenize, lowercase)
        self.signature = self._signature_of(sacrebleu.TER())
        self.checks = [spaces_for_error_rates, *COMMON_CHECKS]
        self._tokens = Tokenizer("none", str, lowercase=True)
        self._references = [self._tokens(Strings.of(lines)) for lines in self._translations()]

    def _edits(self, texts: Strings, sentence: Ints) -> list[Ints]:
        ours = self._tokens(texts)
        return [count_edits(ours, sentence, theirs) for theirs in self._references]
