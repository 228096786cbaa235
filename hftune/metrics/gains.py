"""Three ways to give a single sentence a BLEU score. Each keeps statistics o of the outputs so far.

document    Chiang (2012, §2.4): the sentence's effect on o, a decaying document of recent 1-best outputs.
background  Cherry and Foster (2012): the BLEU of a decaying o with the sentence, times their reference length.
sentence    Hopkins and May (2011): BLEU with one added to every m and n. Only its slope uses o, the outputs' mean.
"""

import math
from typing import NamedTuple, get_args

import numpy as np

from hftune.core.arrays import Floats
from hftune.core.kernel import kernel
from hftune.core.views import kernel_view
from hftune.metrics.metric import GainKind
from hftune.metrics.ngrams import LENGTH, ORDER, REFERENCE_LENGTH, WIDTH

_DOCUMENT, _BACKGROUND, _SENTENCE = range(3)  # in the order of `GainKind`


class Formula(NamedTuple):
    """A gain as it stands now, in the form that kernels take."""

    kind: int
    o: Floats
    scale: float
    baseline: float


@kernel_view("kind", "decay", "mean_reference_length", "o", "observed")
class BleuGain:
    """A `Gain` that a search in a forest can also use, by its formula or its slope."""

    def __init__(self, kind: GainKind, decay: float, mean_reference_length: float) -> None:
        self.kind, self.decay = get_args(GainKind).index(kind), float(decay)
        self.mean_reference_length = float(mean_reference_length)
        self.o, self.observed = np.ones(WIDTH), np.zeros(1, np.int64)

    def __call__(self, stats: Floats) -> Floats:
        return _gains(self.formula(), stats)

    def observe(self, stats: Floats) -> None:
        self.observed[0] += 1
        _observe(self.kind, self.decay, self.o, self.observed[0], stats)

    def formula(self) -> Formula:
        if self.kind == _DOCUMENT:
            return Formula(_DOCUMENT, self.o, self.o[LENGTH], _bleu_of_sum(self.o, np.zeros((1, WIDTH)), 0))
        if self.kind == _BACKGROUND:
            return Formula(_BACKGROUND, self.o, self.o[REFERENCE_LENGTH], 0.0)
        # The other two are in units of words; this scale keeps a learning rate's meaning the same.
        return Formula(_SENTENCE, self.o, self.mean_reference_length, 0.0)

    def slope(self) -> Floats:
        """The gradient by the statistics. B_lin(b) = slope · b adds over the parts of a candidate.

        scale · BLEU(o) · [ (1/K) Σ (m/m̄ − n/n̄) + I·(ρ̄·n₁/n̄₁² − ρ/n̄₁) ], where I = 1 if ρ̄ ≥ n̄₁
        """
        return self.formula().scale * _gradient(self.o)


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
def gain_of(gain: Formula, b: Floats, d: int) -> float:
    """The gain of row d."""
    kind, o, scale, baseline = gain
    if kind == _SENTENCE:
        precisions = 1.0
        for k in range(ORDER):
            precisions *= (b[d, k] + 1) / (b[d, ORDER + k] + 1)
        return scale * bleu(precisions, b[d, LENGTH], b[d, REFERENCE_LENGTH])
    # B(d) = n̄₁ · (BLEU(o + b(d)) − BLEU(o)) for the document, and G(d) = (ρ̄ + ρ) · BLEU(o + b(d)) for the background.
    return float(scale + (kind == _BACKGROUND) * b[d, REFERENCE_LENGTH]) * (_bleu_of_sum(o, b, d) - baseline)


@kernel
def _observe(kind: int, decay: float, o: Floats, count: int, b: Floats) -> None:
    for k in range(WIDTH):
        if kind == _DOCUMENT:
            o[k] = decay * (o[k] + b[k])
        elif kind == _BACKGROUND:
            o[k] = decay * o[k] + b[k]
        else:
            o[k] += (b[k] + 1 - o[k]) / (count + 1)


@kernel
def _gains(gain: Formula, b: Floats) -> Floats:
    gains = np.empty(len(b))
    for d in range(len(b)):
        gains[d] = gain_of(gain, b, d)
    return gains


@kernel
def _gradient(o: Floats) -> Floats:
    """The gradient of BLEU at o."""
    score, gradient = _bleu_of_sum(o, np.zeros((1, WIDTH)), 0), np.zeros(WIDTH)
    if score > 0:
        for k in range(ORDER):
            gradient[k], gradient[ORDER + k] = score / (ORDER * o[k]), -score / (ORDER * o[ORDER + k])
        if o[REFERENCE_LENGTH] >= o[LENGTH]:
            gradient[LENGTH] += score * o[REFERENCE_LENGTH] / o[LENGTH] ** 2
            gradient[REFERENCE_LENGTH] = -score / o[LENGTH]
    return gradient
