"""Three ways to give a single sentence a BLEU score."""

import math

import numpy as np

from hftune.arrays import Floats
from hftune.kernel import kernel
from hftune.metrics.ngrams import LENGTH, ORDER, REFERENCE_LENGTH, WIDTH


class DocumentGain:
    """Chiang (2012, §2.4): a sentence's effect on o, a decaying document of recent 1-best outputs."""

    def __init__(self, decay: float) -> None:
        self.decay = decay
        self.o = np.ones(WIDTH)

    def __call__(self, stats: Floats) -> Floats:
        return _document_gain(self.o, stats)

    def observe(self, stats: Floats) -> None:
        self.o = self.decay * (self.o + stats)


class BackgroundGain:
    """Cherry and Foster (2012): the BLEU of a decaying background with the sentence, times their reference length."""

    def __init__(self, decay: float) -> None:
        self.decay = decay
        self.o = np.ones(WIDTH)

    def __call__(self, stats: Floats) -> Floats:
        return _background_gain(self.o, stats)

    def observe(self, stats: Floats) -> None:
        self.o = self.decay * self.o + stats


class SentenceGain:
    """BLEU with one added to every m and n (Hopkins and May 2011), on a scale from 0 to `scale`."""

    def __init__(self, scale: float) -> None:
        self.scale = scale

    def __call__(self, stats: Floats) -> Floats:
        return self.scale * _sentence_bleu(stats)

    def observe(self, stats: Floats) -> None:
        """It has no memory."""


@kernel
def bleu(precisions: float, length: float, reference_length: float) -> float:
    """BLEU from 0 to 1, given the product of the four precisions."""
    if not (precisions > 0 and length > 0):
        return 0.0
    mean = math.sqrt(math.sqrt(precisions))
    return mean if length >= reference_length else mean * math.exp(1 - reference_length / length)


@kernel
def _bleu_of_sum(o: Floats, b: Floats, row: int) -> float:
    matches = totals = 1.0
    for k in range(ORDER):
        matches *= o[k] + b[row, k]
        totals *= o[ORDER + k] + b[row, ORDER + k]
    return bleu(matches / totals, o[LENGTH] + b[row, LENGTH], o[REFERENCE_LENGTH] + b[row, REFERENCE_LENGTH])


@kernel
def _document_gain(o: Floats, b: Floats) -> Floats:
    """B(d) = n̄₁ · (BLEU(o + b(d)) − BLEU(o))"""
    without = _bleu_of_sum(o, np.zeros((1, WIDTH)), 0)
    gain = np.empty(len(b))
    for d in range(len(b)):
        gain[d] = o[LENGTH] * (_bleu_of_sum(o, b, d) - without)
    return gain


@kernel
def _background_gain(o: Floats, b: Floats) -> Floats:
    """G(d) = (ρ̄ + ρ) · BLEU(o + b(d))"""
    gain = np.empty(len(b))
    for d in range(len(b)):
        gain[d] = (o[REFERENCE_LENGTH] + b[d, REFERENCE_LENGTH]) * _bleu_of_sum(o, b, d)
    return gain


@kernel
def _sentence_bleu(b: Floats) -> Floats:
    gain = np.empty(len(b))
    for d in range(len(b)):
        precisions = 1.0
        for k in range(ORDER):
            precisions *= (b[d, k] + 1) / (b[d, ORDER + k] + 1)
        gain[d] = bleu(precisions, b[d, LENGTH], b[d, REFERENCE_LENGTH])
    return gain
