"""Corpus BLEU, equal to sacrebleu's."""

import numpy as np
import sacrebleu

from hftune.core.arrays import Floats, Ints, offsets
from hftune.core.errors import InputError
from hftune.core.kernel import kernel
from hftune.core.strings import Strings
from hftune.core.views import kernel_view
from hftune.metrics.checks import spaces_for_bleu
from hftune.metrics.gains import BleuGain, bleu
from hftune.metrics.metric import GainKind, Measured, Metric, References
from hftune.metrics.ngrams import LENGTH, ORDER, REFERENCE_LENGTH, WIDTH, count_ngrams
from hftune.metrics.text_metric import TextMetric
from hftune.metrics.tokens import Tokenizer, Tokens


class BleuFormulas(Metric):
    """BLEU's score and gains, whoever counted the statistics."""

    name, width, chance_score = "BLEU", WIDTH, 5.0

    def scores(self, totals: Floats) -> Floats:
        return _corpus_bleu(totals)

    def details(self, total: Floats) -> str:
        b = total.astype(np.int64).tolist()
        score = sacrebleu.BLEU.compute_bleu(b[:ORDER], b[ORDER : 2 * ORDER], b[LENGTH], b[REFERENCE_LENGTH], "exp")
        return str(score).split(maxsplit=3)[3]

    def gain(self, kind: GainKind, decay: float = 1.0) -> BleuGain:
        return BleuGain(kind, decay, self.mean_reference_length)


@kernel_view("sign")
class Bleu(BleuFormulas, TextMetric):
    """BLEU against references, with one of sacrebleu's tokenisers."""

    uses_threads = True

    def __init__(self, references: References, tokenize: str = "13a", lowercase: bool = False) -> None:
        super().__init__(references, tokenize, lowercase)
        try:
            sacrebleu_metric = sacrebleu.BLEU(lowercase, tokenize=tokenize)
        except RuntimeError:
            remedy = f"install it with `pip install 'sacrebleu[{tokenize[:2]}]'`"
            raise InputError("tokenize", f"the {tokenize} tokeniser is missing; {remedy}") from None
        self.signature = self._signature_of(sacrebleu_metric)
        if tokenize in ("13a", "none", "intl"):
            self.checks.insert(0, spaces_for_bleu)
        self.tokens = Tokenizer(tokenize, sacrebleu_metric.tokenizer, lowercase)
        self._references = self.tokens(Strings.of(line for lines in self.by_sentence for line in lines))
        self._first_ref = offsets(np.array(list(map(len, self.by_sentence))))
        self.mean_reference_length = len(self._references.ids) / self._first_ref.item(-1)

    def measure_batch(self, texts: Strings, sentence: Ints) -> Measured:
        stats, exact = np.zeros((len(texts), WIDTH)), np.zeros(len(texts), np.bool_)
        count_ngrams(self.tokens(texts), sentence, self._references, self._first_ref, stats, exact)
        return Measured(stats, exact)

    def reference_tokens(self, sentence: int) -> Tokens:
        first = self._references.first[self._first_ref[sentence] : self._first_ref[sentence + 1] + 1]
        return Tokens(first - first[0], self._references.ids[first[0] : first[-1]])


class CountedBleu(BleuFormulas):
    """BLEU of candidates that another program has measured. Each text is its statistics: m₁ n₁ ... m₄ n₄ ρ."""

    signature = "Moses' extractor"

    def __init__(self, texts: Strings) -> None:
        self.mean_reference_length = float(self.measure(texts, np.empty(0, np.int64)).stats[:, REFERENCE_LENGTH].mean())

    def measure(self, texts: Strings, sentence: Ints) -> Measured:
        b = np.loadtxt((text or "0 " * WIDTH for text in texts), ndmin=2)
        matches, totals, reference_length = b[:, :-1:2], b[:, 1::2], b[:, -1]
        exact = (matches == totals).all(axis=1) & (totals[:, 0] == reference_length)
        return Measured(np.column_stack([matches, totals, reference_length]), exact)


@kernel
def _corpus_bleu(b: Floats) -> Floats:
    scores = np.zeros(len(b))
    for i in range(len(b)):
        if b[i, 0] > 0 and b[i, 2 * ORDER - 1] > 0:
            precisions = smoothed = 1.0
            for k in range(ORDER):
                # sacrebleu's default smoothing: orders without a match count 1/2, 1/4, ... of one.
                if b[i, k] == 0:
                    smoothed /= 2
                precisions *= (b[i, k] if b[i, k] > 0 else smoothed) / b[i, ORDER + k]
            scores[i] = 100 * bleu(precisions, b[i, LENGTH], b[i, REFERENCE_LENGTH])
    return scores
