import itertools

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from hftune.core.strings import Strings
from hftune.formats.lists.nbest.reader import read_nbest
from hftune.metrics.bleu import Bleu
from hftune.metrics.metric import corpus_score
from hftune.metrics.oracle import oracle_rows
from hftune.metrics.subwords import join_subwords

from support import SAMPLE, Problem, plain_bleu, read_lines

PIECES = [
    *"aAb19.,-'()&;/ΣÉ中文。",
    " ",
    " ",
    " ",
    "\t",
    "\r",
    "\xa0",
    "\u2028",
    "\x1c",
    "&amp;",
    "&quot;",
    "<skipped>",
]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)


def assert_equal_to_sacrebleu(outputs, sentence, references, *tokenizers, lowercase=False):
    known = {}  # by tokens: decoders repeat their texts, and most of those are tokenised already
    for tokenize in tokenizers:
        ours = Bleu(references, tokenize, lowercase).measure(Strings.of(outputs), np.asarray(sentence)).stats
        peer = sacrebleu.BLEU(lowercase, tokenize=tokenize, references=references)
        reference_tokens = [tuple(map(peer._preprocess_segment, lines)) for lines in zip(*references, strict=True)]
        theirs = []
        for text, s in zip(outputs, sentence, strict=True):
            key = peer._preprocess_segment(text), reference_tokens[s]
            if key not in known:
                known[key] = peer._compute_segment_statistics(key[0], peer._ref_cache[s])
            theirs.append(known[key])
        np.testing.assert_array_equal(ours, np.array(theirs)[:, [2, 3, 4, 5, 6, 7, 8, 9, 1]])


@pytest.mark.parametrize("tokenize", ["13a", "none", "intl", "zh", "char"])
@given(st.lists(texts, min_size=1, max_size=4), st.lists(texts, min_size=1, max_size=3), st.booleans())
def test_statistics_equal_sacrebleus(tokenize, outputs, references, lowercase):
    outputs = [*outputs, references[0], references[-1] + " a"]
    references = [[line] for line in references]
    assert_equal_to_sacrebleu(outputs, [0] * len(outputs), references, tokenize, lowercase=lowercase)


def test_statistics_of_the_sample_with_two_references():
    table = read_nbest([SAMPLE / "tune.nbest.gz"])
    references = [read_lines(SAMPLE / "tune.ref"), read_lines(SAMPLE / "tune.ref2")]
    assert_equal_to_sacrebleu(list(table.texts), table.sentence, references, "13a")


@pytest.mark.parametrize(
    ("folder", "lists", "refs"),
    [
        ("moses-dense", "tune.run*.gz", "tune.ref"),
        ("moses-dense", "test.run*.gz", "test.ref"),
        ("public/joshua/bn-en", "output.gold.gz", "reference.en.*"),
        ("public/joshua/zmert", "cand_database.txt", "ref.*"),
        ("public/moses-mert/example", "NBEST", "REF.*"),
    ],
)
def test_statistics_of_every_real_candidate(data, folder, lists, refs):
    table = read_nbest(sorted((data / folder).glob(lists)))
    references = [read_lines(path) for path in sorted((data / folder).glob(refs))]
    assert_equal_to_sacrebleu(list(table.texts), table.sentence, references, "13a", "none")


@given(st.lists(st.tuples(*[st.lists(st.sampled_from("abc"), max_size=7).map(" ".join)] * 2), min_size=1, max_size=3))
def test_corpus_score_equals_sacrebleus_even_without_matches(pairs):
    outputs, references = zip(*pairs, strict=True)
    metric = Bleu([references])
    stats = metric.measure(Strings.of(outputs), np.arange(len(pairs))).stats
    peer = sacrebleu.BLEU()
    expected = peer.corpus_score(outputs, [references])
    assert corpus_score(metric, stats) == pytest.approx(expected.score, abs=1e-9)
    assert str(expected).endswith(" " + metric.details(stats.sum(axis=0)))
    assert metric.signature == str(peer.get_signature())


def test_a_reference_is_recognised_but_not_a_mixture_of_two():
    metric = Bleu([["a b c d e f"], ["z b c d e y"]])
    outputs = Strings.of(["a b c d e f", "z b c d e y", "a b c d e y", "a b c d e"])
    assert metric.measure(outputs, np.zeros(4, np.int64)).is_reference.tolist() == [True, True, False, False]


O = np.array([8, 6, 4, 2, 10, 9, 8, 7, 11], float)  # noqa: E741
B = np.array([[4, 2, 1, 0, 5, 4, 3, 2, 6]], float)


def test_oracle_document_vector():
    gain = Bleu([["a"]]).gain("document", decay=0.9)
    gain.o[:] = O
    assert gain(B)[0] == pytest.approx(-0.62105238, abs=1e-6)
    gain.observe(B[0])
    np.testing.assert_allclose(gain.o, [10.8, 7.2, 4.5, 1.8, 13.5, 11.7, 9.9, 8.1, 15.3])


def test_background_gain():
    gain = Bleu([["a"]]).gain("background", decay=0.5)
    gain.o[:] = O
    assert gain(B)[0] == pytest.approx(17 * 0.41328004, abs=1e-6)
    gain.observe(B[0])
    np.testing.assert_allclose(gain.o, O / 2 + B[0])


def test_sentence_bleu_adds_one_to_every_order_and_not_to_the_brevity_penalty():
    gain = Bleu([["one two three"]]).gain("sentence")
    assert gain(B)[0] == pytest.approx(3 * (5 / 6 * 3 / 5 * 2 / 4 * 1 / 3) ** 0.25 * np.exp(1 - 6 / 5))


def test_gains_stay_finite_when_the_document_decays_to_nothing():
    gain = Bleu([["a"]]).gain("document", decay=0.1)
    for _ in range(400):
        gain.observe(np.array([1, 0, 0, 0, 1, 0, 0, 0, 1.0]))
    assert np.isfinite(gain(np.vstack([B, np.zeros(9)]))).all()


def test_oracle_is_at_or_just_below_brute_force():
    gaps = []
    for seed in range(40):
        p = Problem(seed, sentences=4, most=4)
        best = max(corpus_score(p.metric, p.stats[list(rows)]) for rows in itertools.product(*p.rows))
        gaps.append(best - corpus_score(p.metric, p.stats[oracle_rows(p.metric, p.stats, p.table.first_rows())]))
    assert min(gaps) >= 0
    assert np.count_nonzero(gaps) <= 2


def test_plain_bleu_of_the_tests_matches_the_vector():
    assert plain_bleu(O) == pytest.approx(0.47538527, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "joined"),
    [("fer@@ ry lea@@ ves@@", "ferry leaves"), ("▁the ▁fer ry .", "the ferry."), ("@@ -1 +1 @@", "@@ -1 +1 @@")],
)
def test_join_subwords(text, joined):
    assert join_subwords([text]) == [joined]


def test_pieces_are_scored_as_they_are_against_references_in_pieces(caplog):
    stats = Bleu([["fer@@ ry boat"]], "none").measure(Strings.of(["fer@@ ry"]), np.zeros(1, np.int64)).stats
    assert stats[0, :2].tolist() == [2, 1]
    assert not caplog.records
