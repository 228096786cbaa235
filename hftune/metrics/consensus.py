"""How well each candidate agrees with the others of its list. docs/reranking.md has the formulas.

`first` has the offset of each list among the texts.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hftune.core.arrays import Floats, Ints
from hftune.core.kernel import kernel
from hftune.core.strings import Strings, Vocabulary
from hftune.metrics.ngrams import FREE, KEY, VALUE, count_once_more, find_slot
from hftune.metrics.tokens import Tokenizer, Tokens

_BATCH = 1 << 20  # bytes of text
_MOST_OTHERS = 64  # for edit distances, which can't be summed over a list in one pass
_REPEAT = 1 << 31  # plus t stands for the t-th occurrence of an n-gram in a text, where a word would


def word_agreement(texts: Strings, first: Ints) -> Floats:
    """The F1 of the 1- to 4-grams of BLEU's usual tokens, a column for each order."""
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

    return _f_scores(Tokenizer("13a", Tokenizer13a(), False), texts, first, order=4, beta_squared=1)


def character_agreement(texts: Strings, first: Ints) -> Floats:
    """The mean F2 of the 1- to 6-grams of characters, as in chrF."""
    scores = _f_scores(Tokenizer("char", " ".join, False), texts, first, order=6, beta_squared=4)
    return np.asarray(scores.mean(axis=1, keepdims=True))


def edit_distances(texts: Strings, first: Ints) -> Floats:
    """The mean Levenshtein distance to the others: in words, and in characters."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    means = np.zeros((len(texts), 2))
    for start, end in pairwise(first.tolist()):
        count, words = end - start, [texts[row].split() for row in range(start, end)]
        others = np.arange(min(count, _MOST_OTHERS)) * count // min(count, _MOST_OTHERS)
        sizes = len(others) - np.isin(np.arange(count), others)
        both: list[Sequence[Sequence[str]]] = [words, list(map(" ".join, words))]
        for j, units in enumerate(both):
            distances = cdist(units, [units[i] for i in others.tolist()], scorer=Levenshtein.distance)
            means[start:end, j] = _ratio(distances.sum(axis=1), sizes)
    return means


AGREEMENTS = {"words": word_agreement, "chars": character_agreement, "edits": edit_distances}


def vote_shares(answers: Strings, first: Ints, p: Floats) -> Floats:
    """The share of a list's votes `p` for a candidate's answer, its own included. An empty answer gets none."""
    sentence = np.repeat(np.arange(len(first) - 1), np.diff(first))
    group = np.unique(sentence << 32 | Vocabulary().intern(answers), return_inverse=True)[1]
    shares = _ratio(np.bincount(group, p)[group], np.bincount(sentence, p)[sentence])
    return np.asarray(shares * (answers.ends > answers.starts))[:, None]


def _f_scores(tokenizer: Tokenizer, texts: Strings, first: Ints, order: int, beta_squared: int) -> Floats:
    """(1 + β²)·m / (n + β²·r), where n counts a text's n-grams, and m and r are means over the others."""

    def of_lists(bounds: Ints) -> Floats:
        tokens, local = tokenizer(texts.take(np.arange(bounds[0], bounds[-1]))), bounds - bounds[0]
        counts = np.maximum(0, np.diff(tokens.first)[:, None] - np.arange(order))
        slots = 1 << int(1.5 * np.diff(tokens.first[local]).max() + 1).bit_length()
        matches, sizes = _shared_ngrams(tokens, local, order, np.full((slots, 4), FREE, np.int64)), np.diff(local)
        others = np.repeat(sizes - 1, sizes)[:, None]
        theirs = np.repeat(np.add.reduceat(counts, local[:-1]), sizes, axis=0) - counts
        return _ratio((1 + beta_squared) * matches, counts * others + beta_squared * theirs)

    sizes = np.add.reduceat(texts.ends - texts.starts, first[:-1]).cumsum() // _BATCH
    cuts = [0, *(np.flatnonzero(np.diff(sizes)) + 1).tolist(), len(sizes)]
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        return np.vstack(list(threads.map(of_lists, (first[a : b + 1] for a, b in pairwise(cuts)))))


def _ratio(a: NDArray[Any], b: NDArray[Any]) -> Floats:
    return np.asarray(np.divide(a, b, out=np.zeros(a.shape), where=b > 0))


@kernel
def _shared_ngrams(texts: Tokens, first: Ints, order: int, table: Ints) -> Floats:
    """For each text and order, the sum of its clipped matches with the others of its list, in time linear in the list.

    A text's t-th occurrence of an n-gram matches in every text that has t or more, so those are counted beforehand,
    in the empty hash `table`, whose VALUE is their number less one.
    """
    at, words = texts
    matches = np.zeros((first[-1], order))
    ngram, occurrence = np.full(len(words), -1, np.int32), np.empty(len(words), np.int32)
    used, stamp = np.empty(len(table), np.int32), 0
    for s in range(len(first) - 1):
        for k in range(order):
            n_used = 0
            for c in range(first[s], first[s + 1]):
                stamp += 1
                for i in range(at[c], at[c + 1] - k):
                    slot, key = find_slot(table, ngram[i], words[i + k])
                    table[slot, KEY], ngram[i] = key, slot
                    t = count_once_more(table, slot, stamp)
                    if t > 1:
                        slot, key = find_slot(table, slot, _REPEAT + t)
                        table[slot, KEY] = key
                    table[slot, VALUE] += 1
                    occurrence[i], used[n_used] = slot, slot
                    n_used += table[slot, VALUE] == 0
            for c in range(first[s], first[s + 1]):
                shared = 0
                for i in range(at[c], at[c + 1] - k):
                    shared += table[occurrence[i], VALUE]
                matches[c, k] = shared
            for i in range(n_used):
                table[used[i], KEY] = table[used[i], VALUE] = FREE
    return matches
