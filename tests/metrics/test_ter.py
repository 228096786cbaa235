"""TER's statistics are sacrebleu's, also where its beam and its limits on shifts decide them."""

import random
import subprocess
import sys

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from hftune.core.strings import Strings
from hftune.formats.lists.nbest.reader import read_nbest
from hftune.metrics.error_rates import Ter

from support import read_lines

PARTS = [*"aAb.ΣσςİiıßẞǅǆK", "i̇", "ΟΔΟΣ", "&amp;", *"   \t\n\r\x0b\x1c\x85\xa0\u2003\u2028\u3000\u200b\ufeff\0"]
lines = st.lists(st.sampled_from(PARTS), max_size=16).map("".join)


def theirs(text, references):
    score = sacrebleu.TER().sentence_score(text, [one for one in references if one is not None])
    return [score.num_edits, score.ref_length]


def check(texts, references, sentence=None):
    sentence = np.arange(len(texts)) if sentence is None else sentence
    stats, is_reference = Ter(references).measure(Strings.of(texts), sentence)
    expected = [theirs(text, [one[s] for one in references]) for text, s in zip(texts, sentence, strict=True)]
    assert stats.tolist() == expected
    assert is_reference.tolist() == [edits == 0 for edits, _ in expected]
    return expected


def check_words(pairs):
    texts, references = ([" ".join(map(str, words)) for words in side] for side in zip(*pairs, strict=True))
    return check(texts, [references])


def drawn(rng, vocabulary, length):
    return rng.choices(range(vocabulary), k=length)


def edited(rng, words, edits, longest):
    """A copy with phrases moved, dropped or repeated."""
    words = list(words)
    for _ in range(edits):
        start = rng.randint(0, len(words))
        span = slice(start, start + rng.randint(1, longest))
        phrase, kind = words[span], rng.choice(["move", "move", "drop", "repeat"])
        if kind != "repeat":
            del words[span]
        if kind != "drop":
            target = max(0, start + rng.randint(-60, 60))
            words[target:target] = phrase
    return words


@given(st.lists(st.tuples(lines, lines, st.none() | lines), min_size=1, max_size=3))
def test_case_white_space_and_several_references(rows):
    texts, *references = map(list, zip(*rows, strict=True))
    check(texts, references)


@pytest.mark.parametrize("vocabulary", [2, 3, 6])
def test_short_texts_with_many_ties(vocabulary):
    rng = random.Random(vocabulary)
    check_words([[drawn(rng, vocabulary, rng.randint(0, 14)) for _ in range(2)] for _ in range(200)])


@pytest.mark.parametrize(("vocabulary", "length", "longest"), [(2, 40, 4), (10, 50, 12), (500, 70, 30), (500, 150, 3)])
def test_longer_texts(vocabulary, length, longest):
    rng = random.Random(length)
    references = [drawn(rng, vocabulary, length) for _ in range(3)]
    check_words([(edited(rng, words, 3, longest), words) for words in references])


@pytest.mark.parametrize("short", [1, 2, 3, 7])
def test_very_unequal_lengths(short):
    rng = random.Random(short)
    lengths = [26, 27, 49 * short, 50 * short, 50 * short + 1, 53 * short, 130 * short]
    pairs = [(drawn(rng, 30, short), drawn(rng, 30, length)) for length in lengths]
    check_words([*pairs, *(pair[::-1] for pair in pairs)])


def test_the_edges_of_the_beam():
    texts = [[*range(n)] for n in (2, 4)]
    extra = [[-1] * k for k in (*range(30, 36), *range(46, 56), *range(98, 106))]
    check_words([(text, reference) for text in texts for more in extra for reference in (more + text, text + more)])


def test_the_longest_and_the_farthest_shift():
    words = list(range(53))
    check_words([(words[k:24] + words[:k], words[:24]) for k in (10, 11)])
    pairs = [([*words[1 : k + 1], 0], words[: k + 1]) for k in (50, 51)]
    check_words([*pairs, *(pair[::-1] for pair in pairs)])


def test_the_limit_on_shifts_counts_all_rounds():
    reference = list(range(72))
    text = [word for i in range(0, 72, 3) for word in (i + 1, i, i + 2)]
    (edits, _), *_ = check_words([(text, reference)])
    assert 24 < edits < 48  # some of the swaps are undone by one shift, and the rest take two edits


def test_a_target_that_repeats_counts_once_towards_the_limit():
    check_words([("000110110010100110111011", "111111100110110100100110")])


def test_a_target_within_the_shifted_phrase():
    check_words([("1100220", "201021"), ("13120", "100210011330")])


def test_real_candidates_with_four_references(data):
    folder = data / "public" / "joshua" / "zmert"
    table = read_nbest([folder / "cand_database.txt"])
    rows = np.arange(0, len(table.texts), 80)
    check(list(table.texts.take(rows)), list(map(read_lines, sorted(folder.glob("ref.?")))), table.sentence[rows])


@pytest.mark.parametrize("module", ["error_rates", "consensus"])
def test_sacrebleu_is_imported_only_when_used(module):
    script = f"import sys, hftune.metrics.{module}; sys.exit('sacrebleu' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
