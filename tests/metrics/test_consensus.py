"""Consensus on lists whose n-grams outgrow the first hash table, and on long texts."""

import random
from collections import Counter

import numpy as np
from rapidfuzz.distance import Levenshtein

from hftune.core.strings import Strings
from hftune.metrics.consensus import edit_distances, word_agreement

FIRST = np.array([0, 3, 6, 9])


def lists():
    rng = random.Random(0)
    return [[list(map(str, rng.choices(range(30), k=length))) for _ in range(3)] for length in (9, 1000, 9)]


def check(function, formula):
    found = function(Strings.of(" ".join(words) for one in lists() for words in one), FIRST)
    np.testing.assert_allclose(found, [formula(one[i], one[:i] + one[i + 1 :]) for one in lists() for i in range(3)])


def test_word_agreement():
    def precision(a, b, n):  # the lengths are equal, so this is F1 too
        ours, theirs = (Counter(tuple(words[i : i + n]) for i in range(len(words) - n + 1)) for words in (a, b))
        return (ours & theirs).total() / ours.total()

    check(word_agreement, lambda a, others: [np.mean([precision(a, b, n) for b in others]) for n in (1, 2, 3, 4)])


def test_edit_distances():
    def distances(a, b):
        return Levenshtein.distance(a, b), Levenshtein.distance(" ".join(a), " ".join(b))

    check(edit_distances, lambda a, others: np.mean([distances(a, b) for b in others], axis=0))
