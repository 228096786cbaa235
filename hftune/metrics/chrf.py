"""chrF and chrF++ (Popović 2015, 2017), equal to sacrebleu's.

The statistics are, for each order, the candidate's n-grams, the reference's, and their matches. Of several references,
the one that gives the highest score counts.
"""

import string

import numpy as np
import sacrebleu

from hftune.core.arrays import Floats, Ints
from hftune.core.kernel import kernel
from hftune.core.strings import Strings
from hftune.core.views import inherits_view, kernel_view
from hftune.metrics.metric import Measured, References
from hftune.metrics.ngrams import count_matches
from hftune.metrics.text_metric import TextMetric
from hftune.metrics.tokens import Tokenizer, Tokens

_CHARACTER_ORDER = 6
_BETA_SQUARED = 4


@kernel_view("sign")
class Chrf(TextMetric):
    name, chance_score = "chrF2", 20.0
    word_order = 0

    def __init__(self, references: References, tokenize: str = "13a", lowercase: bool = False) -> None:
        super().__init__(references, tokenize, lowercase)
        self.signature = self._signature_of(sacrebleu.CHRF(word_order=self.word_order, lowercase=lowercase))
        self.width = 3 * (_CHARACTER_ORDER + self.word_order)
        self._units = [(Tokenizer("char", " ".join, lowercase), _CHARACTER_ORDER)]
        if self.word_order:
            self._units.append((Tokenizer("none", _split_punctuation, lowercase), self.word_order))
        self._tokens = [[tokens(Strings.of(lines)) for tokens, _ in self._units] for lines in self._translations()]

    def measure_batch(self, texts: Strings, sentence: Ints) -> Measured:
        ours = [(tokens(texts), order) for tokens, order in self._units]
        stats = np.array(
            [
                np.hstack([_stats(a, sentence, b, order) for (a, order), b in zip(ours, theirs, strict=True)])
                for theirs in self._tokens
            ]
        )
        best = stats[np.argmax([self.scores(one) for one in stats], axis=0), np.arange(len(texts))]
        return Measured(best, (best[:, 0::3] == best[:, 2::3]).all(axis=1) & (best[:, 1] == best[:, 2]))

    def scores(self, totals: Floats) -> Floats:
        return _f_scores(totals)


@inherits_view
class ChrfPlusPlus(Chrf):
    name, chance_score = "chrF2++", 18.0
    word_order = 2


def _split_punctuation(text: str) -> str:
    """Split one punctuation mark off the end of each word, or else off its start."""

    def split(word: str) -> str:
        if word[-1] in string.punctuation:
            return f"{word[:-1]} {word[-1]}"
        return f"{word[0]} {word[1:]}" if word[0] in string.punctuation else word

    return " ".join(map(split, text.split()))


def _stats(texts: Tokens, sentence: Ints, references: Tokens, order: int) -> Floats:
    theirs = np.maximum(0, np.diff(references.first)[sentence, None] - np.arange(order))
    ours = np.maximum(0, np.diff(texts.first)[:, None] - np.arange(order)) * (theirs > 0)
    return np.stack([ours, theirs, count_matches(texts, sentence, references, order)], axis=2).reshape(len(ours), -1)


@kernel
def _f_scores(b: Floats) -> Floats:
    """Each row's F-score, from the mean precision and recall of the orders that both sides have."""
    scores = np.zeros(len(b))
    for i in range(len(b)):
        precision = recall = orders = 0.0
        for k in range(0, b.shape[1], 3):
            if b[i, k] > 0 and b[i, k + 1] > 0:
                precision += b[i, k + 2] / b[i, k]
                recall += b[i, k + 2] / b[i, k + 1]
                orders += 1
        if precision > 0:
            precision, recall = precision / orders, recall / orders
            scores[i] = 100 * ((1 + _BETA_SQUARED) * precision * recall / (_BETA_SQUARED * precision + recall))
    return scores
