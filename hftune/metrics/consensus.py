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

from hftune.core.arrays import Floats, Ids, Ints
from hftune.core.kernel import kernel
from hftune.core.strings import Strings
from hftune.metrics.error_rates import SCORE_HINT
from hftune.metrics.ngrams import FREE, KEY, VALUE, count_once_more, find_slot
from hftune.metrics.tokens import Tokenizer, Tokens

_BATCH = 1 << 18  # bytes of text
_FIRST_SLOTS = 1 << 12  # of the table of n-grams, which grows when it is half full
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

    sums, sizes = np.zeros((len(texts), 2)), np.full((len(texts), 1), _MOST_OTHERS)
    for start, end in pairwise(first.tolist()):
        count, words = end - start, [texts[row].split() for row in range(start, end)]
        kept = min(count, _MOST_OTHERS)
        others = [i * count // kept for i in range(kept)]
        both: list[Sequence[Sequence[str]]] = [words, list(map(" ".join, words))]
        for j, units in enumerate(both):
            # Given one list twice, rapidfuzz measures each pair once.
            theirs = units if kept == count else [units[i] for i in others]
            sums[start:end, j] = cdist(units, theirs, scorer=Levenshtein.distance, score_hint=SCORE_HINT).sum(axis=1)
        sizes[start:end][others] = kept - 1
    return _ratio(sums, sizes)


AGREEMENTS = {"words": word_agreement, "chars": character_agreement, "edits": edit_distances}


def vote_shares(answers: Strings, first: Ints, p: Floats) -> Floats:
    """The share of a list's votes `p` for a candidate's answer, its own included. An empty answer gets none."""
    sentence = np.repeat(np.arange(len(first) - 1), np.diff(first))
    group = np.unique(sentence << 32 | answers.distinct()[1], return_inverse=True)[1]
    shares = _ratio(np.bincount(group, p)[group], np.bincount(sentence, p)[sentence])
    return np.asarray(shares * (answers.ends > answers.starts))[:, None]


def _f_scores(tokenizer: Tokenizer, texts: Strings, first: Ints, order: int, beta_squared: int) -> Floats:
    """(1 + β²)·m / (n + β²·r), where n counts a text's n-grams, and m and r are means over the others."""

    scores = np.empty((len(texts), order))

    def fill(bounds: Ints) -> None:
        tokens, local = tokenizer(texts.take(np.arange(bounds[0], bounds[-1]))), bounds - bounds[0]
        counts = np.maximum(0, np.diff(tokens.first)[:, None] - np.arange(order))
        matches, sizes = _shared_ngrams(tokens, local, order), np.diff(local)
        others = np.repeat(sizes - 1, sizes)[:, None]
        theirs = np.repeat(np.add.reduceat(counts, local[:-1]), sizes, axis=0) - counts
        scores[bounds[0] : bounds[-1]] = _ratio((1 + beta_squared) * matches, counts * others + beta_squared * theirs)

    sizes = np.add.reduceat(texts.ends - texts.starts, first[:-1]).cumsum() // _BATCH
    cuts = [0, *(np.flatnonzero(np.diff(sizes)) + 1).tolist(), len(sizes)]
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        list(threads.map(fill, (first[a : b + 1] for a, b in pairwise(cuts))))
    return scores


def _ratio(a: NDArray[Any], b: NDArray[Any]) -> Floats:
    return np.asarray(np.divide(a, b, out=np.zeros(a.shape), where=b > 0))


@kernel
def _shared_ngrams(texts: Tokens, first: Ints, order: int) -> Floats:
    """For each text and order, the sum of its clipped matches with the others of its list, in time linear in the list.

    A text's t-th occurrence of an n-gram matches in every text that has t or more, so those are counted beforehand.
    """
    at, words = texts
    matches, occurrence = np.zeros((first[-1], order)), np.empty(len(words), np.int32)
    prefix, ngram = np.full(len(words), -1, np.int32), np.empty(len(words), np.int32)
    table, used = np.full((_FIRST_SLOTS, 4), FREE, np.int64), np.empty(_FIRST_SLOTS // 2, np.int32)
    for s in range(len(first) - 1):
        for k in range(order):
            while True:
                n_used = _count(texts, first[s], first[s + 1], k, prefix, ngram, occurrence, table, used)
                if n_used >= 0:
                    break
                table, used = np.full((4 * len(table), 4), FREE, np.int64), np.empty(4 * len(used), np.int32)
            for c in range(first[s], first[s + 1]):
                shared = 0
                for i in range(at[c], at[c + 1] - k):
                    shared += table[occurrence[i], VALUE]
                    prefix[i] = ngram[i]
                matches[c, k] = shared
            for i in range(n_used):
                table[used[i], KEY] = table[used[i], VALUE] = FREE
    return matches


@kernel
def _count(
    texts: Tokens, start: int, end: int, k: int, prefix: Ids, ngram: Ids, occurrence: Ids, table: Ints, used: Ids
) -> int:
    """Count the (k + 1)-grams of some texts in an empty hash table. VALUE is the number of texts, less one.

    Writes the slots of each position's `ngram` and `occurrence`. Returns the number of slots `used`, or -1 if too many.
    """
    at, words = texts
    n_used = 0
    for c in range(start, end):
        stamp = k * len(at) + c
        for i in range(at[c], at[c + 1] - k):
            if n_used == len(used):
                return -1
            slot, key = find_slot(table, prefix[i], words[i + k])
            table[slot, KEY], ngram[i] = key, slot
            t = count_once_more(table, slot, stamp)
            if t > 1:
                slot, key = find_slot(table, slot, _REPEAT + t)
                table[slot, KEY] = key
            table[slot, VALUE] += 1
            occurrence[i], used[n_used] = slot, slot
            n_used += table[slot, VALUE] == 0
    return n_used
