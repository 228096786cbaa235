"""On lists an epoch runs compiled. It must equal the same visits made from Python, as they are on forests."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hftune.core.strings import Strings
from hftune.learners import online
from hftune.learners.arow import Arow
from hftune.learners.batch_mira import BatchMira
from hftune.learners.risk import Risk
from hftune.learners.sgd import Sgd
from hftune.metrics.error_rates import Wer
from hftune.metrics.metric import Measured
from hftune.spaces.features import FeatureNames
from hftune.spaces.lists.nbest import NBest
from hftune.spaces.lists.pool import Pool, measured_pool
from hftune.spaces.sparse import SparseRows

from support import Problem, dense

seeds = st.integers(0, 10**6)


@pytest.mark.parametrize(
    ("learner", "metric"),
    [
        (Sgd(), "wer"),
        (Arow(gain="sentence"), "bleu"),
        (BatchMira(background="model"), "bleu"),
        (Risk(entropy=0.1, cooling=0.5), "bleu"),
    ],
)
def test_a_compiled_epoch_equals_visits_from_python(learner, metric, monkeypatch):
    monkeypatch.setattr("hftune.core.views.WORTH_COMPILING", 0)
    p = Problem(1, sentences=30, most=20, integers=False)
    task = p.task(p.weights() / 10, epochs=3)
    if metric == "wer":
        wer = Wer([p.references])
        task = replace(
            task, metric=wer, corpus=measured_pool(p.table, wer, wer.measure(p.table.texts, p.table.sentence))
        )
    state, order = learner.begin(task), np.random.default_rng(0)
    for _ in range(3):
        learner.epoch(list(task.corpus.spaces), state, order)
    *_, compiled = learner.train(task)
    assert type(learner).View in [signature[0].instance_class for signature in online._visit_all.signatures]
    assert not np.allclose(compiled, task.start)
    np.testing.assert_allclose(compiled, state.mean(), rtol=1e-10)


def test_a_subclass_may_be_any_python(monkeypatch):
    monkeypatch.setattr("hftune.core.views.WORTH_COMPILING", 0)
    visited = []

    class Counting(Sgd, frozen=True):
        def update(self, visit, state):
            visited.append(repr(visit.fear))
            super().update(visit, state)

    p = Problem(2)
    *_, ours = Counting().train(p.task(np.ones(5), epochs=2))
    monkeypatch.undo()
    *_, plain = Sgd().train(p.task(np.ones(5), epochs=2))
    assert len(visited) == 10
    np.testing.assert_allclose(ours, plain)


@given(seeds)
def test_indicators_that_most_of_a_list_has_rank_as_any_feature(seed):
    rng = np.random.default_rng(seed)
    sentence = np.repeat(np.arange(6), rng.integers(1, 9, 6))
    h = (rng.random((len(sentence), 8)) < rng.random((6, 8))[sentence] ** 2) * rng.choice(
        [1, 1, 1, 2, -1.0], (len(sentence), 8)
    )
    rows, ids = np.nonzero(h)
    features = SparseRows(np.searchsorted(rows, np.arange(len(h) + 1)), ids.astype(np.int32), h[rows, ids])
    table = NBest("random", FeatureNames(size=8), sentence, Strings.of([""] * len(h)), features)
    stats, w = rng.integers(3, size=(len(h), 2)).astype(float), rng.integers(-3, 4, 8).astype(float)
    pool = Pool(table, Measured(stats, np.zeros(len(h), bool)), quality := stats @ [3, 1])
    lists = [np.flatnonzero(sentence == s) for s in range(6)]
    best = [max(rows, key=lambda row: (h[row] @ w, -quality[row])) for rows in lists]
    np.testing.assert_array_equal(pool.rank(w).best_stats(), stats[best])

    expected, gradient = pool.expectation(w)
    p = [np.exp(h[rows] @ w) / np.exp(h[rows] @ w).sum() for rows in lists]
    np.testing.assert_allclose(expected, [own @ stats[rows] for own, rows in zip(p, lists, strict=True)], atol=1e-12)
    covariance = sum(
        (own * (stats[rows, 0] - own @ stats[rows, 0])) @ h[rows] for own, rows in zip(p, lists, strict=True)
    )
    np.testing.assert_allclose(gradient(np.tile([1.0, 0], (6, 1))), covariance, atol=1e-10)


@given(seeds)
def test_a_pickled_space_has_only_its_own_rows_and_searches_alike(seed):
    p = Problem(seed)
    w, gain = p.weights(), p.metric.gain("document")
    for space, rows in zip(p.pool.spaces, p.rows, strict=True):
        sent = pickle.loads(pickle.dumps(space))
        assert len(sent.layout.quality) == len(rows)
        for ours, theirs in zip(space.search(w, gain, -1.0, 1.0), sent.search(w, gain, -1.0, 1.0), strict=True):
            np.testing.assert_array_equal(dense(ours.features, 5), dense(theirs.features, 5))
            assert ours.gain == theirs.gain
