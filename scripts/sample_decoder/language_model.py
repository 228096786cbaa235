"""A trigram model with interpolated Kneser-Ney smoothing, stored in ARPA format."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from .features import DECIMALS, Words

ORDER = 3
DISCOUNT = 0.75
START, END, UNKNOWN = "<s>", "</s>", "<unk>"


class LanguageModel:
    """Scores are natural logarithms, as in Moses; the file holds base 10."""

    def __init__(self, arpa: Iterable[str]) -> None:
        self._log_prob: dict[Words, float] = {}
        self._backoff: dict[Words, float] = {}
        self._cache: dict[tuple[Words, Words], tuple[float, Words]] = {}
        for line in arpa:
            fields = line.split("\t")
            if len(fields) > 1:
                ngram = tuple(fields[1].split())
                self._log_prob[ngram] = round(float(fields[0]) * math.log(10), DECIMALS)
                if len(fields) > 2:
                    self._backoff[ngram] = round(float(fields[2]) * math.log(10), DECIMALS)

    def score(self, state: Words, words: Words) -> tuple[float, Words]:
        """The log probability of `words` after `state`, and the state they leave."""
        key = state, words
        if (known := self._cache.get(key)) is not None:
            return known
        total = 0.0
        for word in words:
            ngram = (*state, word if (word,) in self._log_prob else UNKNOWN)
            while ngram not in self._log_prob:
                total += self._backoff.get(ngram[:-1], 0.0)
                ngram = ngram[1:]
            total += self._log_prob[ngram]
            # No longer history was seen, so none can matter later; short states recombine more often.
            state = ngram[1 - ORDER :]
        self._cache[key] = total, state
        return total, state

    def clear_cache(self) -> None:
        self._cache.clear()


def estimate(sentences: Iterable[Words]) -> Iterator[str]:
    """The lines of an ARPA file."""
    counts = _adjusted_counts(sentences)
    total: Counter[Words] = Counter()
    followers: Counter[Words] = Counter()
    for ngram, count in counts.items():
        total[ngram[:-1]] += count
        followers[ngram[:-1]] += 1
    backoff = {history: DISCOUNT * followers[history] / total[history] for history in total}

    uniform = 1 / (followers[()] + 1)
    prob: dict[Words, float] = {(START,): 1e-99, (UNKNOWN,): backoff[()] * uniform}
    for ngram in sorted(counts, key=len):
        history = ngram[:-1]
        lower = prob[ngram[1:]] if history else uniform
        prob[ngram] = (counts[ngram] - DISCOUNT) / total[history] + backoff[history] * lower

    by_order = {n: sorted(ngram for ngram in prob if len(ngram) == n) for n in range(1, ORDER + 1)}
    yield "\\data\\"
    yield from (f"ngram {n}={len(ngrams)}" for n, ngrams in by_order.items())
    for n, ngrams in by_order.items():
        yield from ("", f"\\{n}-grams:")
        for ngram in ngrams:
            line = f"{math.log10(prob[ngram]):.{DECIMALS}f}\t{' '.join(ngram)}"
            yield f"{line}\t{math.log10(backoff[ngram]):.{DECIMALS}f}" if ngram in backoff else line
    yield from ("", "\\end\\")


def _adjusted_counts(sentences: Iterable[Words]) -> Counter[Words]:
    """Occurrences for the longest n-grams; for their suffixes, the number of distinct words that precede them."""
    counts: Counter[Words] = Counter()
    for sentence in sentences:
        padded = (START, *sentence, END)
        counts.update(padded[max(0, end - ORDER) : end] for end in range(2, len(padded) + 1))
    for n in range(ORDER, 1, -1):
        counts.update([ngram[1:] for ngram in counts if len(ngram) == n])
    return counts
