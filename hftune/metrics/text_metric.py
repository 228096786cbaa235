"""The base class of the metrics that compare a text with references."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from hftune.core.arrays import Ints
from hftune.core.strings import Strings
from hftune.core.threads import map_ahead
from hftune.metrics.checks import COMMON_CHECKS, letter_case
from hftune.metrics.metric import Measured, Metric, References, by_sentence
from hftune.metrics.preparer import Preparer


class TextMetric(Metric):
    """A subclass sets `name` and `width`, and defines `measure_batch` and `scores`.

    Its constructor takes the same arguments, and it must apply `lowercase` (and `tokenize`, if it wants to) itself.
    """

    keeps_breaks = False  # whether line breaks reach it, rather than spaces
    uses_threads = False  # whether batches are measured on several threads

    def __init__(self, references: References, tokenize: str = "13a", lowercase: bool = False) -> None:
        self._arguments: tuple[object, ...] = references, tokenize, lowercase
        self.references, self.lowercase = references, lowercase
        self.by_sentence = by_sentence(references, self.keeps_breaks)
        self.preparer = Preparer(self.by_sentence)
        self.checks = [*COMMON_CHECKS] if lowercase else [letter_case, *COMMON_CHECKS]
        counts = set(map(len, self.by_sentence))
        self._reference_count = counts.pop() if len(counts) == 1 else "var"
        self.signature = f"nrefs:{self._reference_count}|case:{'lc' if lowercase else 'mixed'}"

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle the arguments alone, as tokenisers can't be pickled."""
        return type(self), self._arguments, {"preparer": self.preparer}

    @cached_property
    def mean_reference_length(self) -> float:  # type: ignore[override]
        lengths = [len(line.split()) for lines in self.by_sentence for line in lines]
        return max(1.0, sum(lengths) / len(lengths))

    def measure(self, texts: Strings, sentence: Ints) -> Measured:
        texts = self.preparer(texts, sentence, self.checks, self.keeps_breaks)
        measured = Measured(np.zeros((len(texts), self.width)), np.zeros(len(texts), np.bool_))

        def fill(batch: tuple[slice, Strings]) -> None:
            at, part = batch
            measured.stats[at], measured.is_reference[at] = self.measure_batch(part, sentence[at])

        batches = texts.batches() if len(texts) else []
        list(map_ahead(fill, batches, threads=2 if self.uses_threads and len(batches) > 1 else 0))
        return measured

    @abstractmethod
    def measure_batch(self, texts: Strings, sentence: Ints) -> Measured:
        """Compare text i with `by_sentence[sentence[i]]`. Any subword pieces have been joined."""

    def _translations(self) -> list[list[str]]:
        """The references as whole translations. A sentence that has fewer repeats them, which keeps its best one."""
        return [[lines[i % len(lines)] for lines in self.by_sentence] for i in range(len(self.references))]

    def _signature_of(self, sacrebleu_metric: Any) -> str:
        sacrebleu_metric.num_refs = self._reference_count
        return str(sacrebleu_metric.get_signature())
