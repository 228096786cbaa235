import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hftune.spaces.envelope import upper_envelope
from hftune.spaces.sparse import SparseVector

from support import Problem, dense

seeds = st.integers(0, 10**6)


@given(seeds)
def test_searches_equal_enumeration(seed):
    p = Problem(seed)
    w, gain = p.weights(), p.metric.gain("document", 0.9)
    scores, gains = p.h @ w, gain(p.stats)

    def assert_is(candidate, row):
        assert dense(candidate.features, len(w)) @ w == scores[row]
        assert candidate.gain == pytest.approx(gains[row])

    for s, (space, rows) in enumerate(zip(p.pool.spaces, p.rows, strict=True)):
        for mu, found in zip((-2.0, 0.0, 1.0), space.search(w, gain, -2.0, 0.0, 1.0), strict=True):
            assert_is(found, p.argmax(rows, scores - mu * gains))
        three_best = sorted(rows, key=lambda row: (-scores[row], p.quality[row]))[:3]
        assert_is(space.local_oracle(w, gain, 3), max(three_best, key=gains.__getitem__))
        references = [row for row in rows if p.table.texts[row] == p.references[s]]
        if references:
            assert_is(space.reference(w, gain), p.argmax(references, scores))
        else:
            assert space.reference(w, gain) is None


def test_envelope_vector():
    a, s = np.array([[0, 2, 0, -1, -1, -4], [-1, 0, 1, 0.5, 1, 2]])
    winners, starts = np.zeros(12, np.int64), np.zeros(6)
    n = upper_envelope(a, s, np.zeros(6), winners, starts, np.zeros(6))
    assert ["ABCDEF"[line] for line in winners[:n]] == list("ABCF")
    assert starts[:n].tolist() == [-np.inf, -2, 2, 4]


@pytest.mark.parametrize("seed", range(5))
def test_an_envelope_with_many_winners(seed):
    rng = np.random.default_rng(seed)
    s = rng.integers(-400, 400, 2000).astype(float)
    a, quality = -(s**2 // 8) - rng.integers(2, size=len(s)), rng.integers(2, size=len(s)).astype(float)
    winners, starts = np.zeros(2 * len(s), np.int64), np.zeros(len(s))
    n = upper_envelope(a, s, quality, winners, starts, np.zeros(len(s)))
    assert n > 100
    assert (np.diff(starts[:n]) > 0).all()
    gammas = np.concatenate([starts[1:n] - 1e-6, starts[1:n] + 1e-6])
    expected = [np.lexsort((quality, -(a + gamma * s)))[0] for gamma in gammas]
    assert [*winners[: n - 1], *winners[1:n]] == expected


@given(seeds, st.booleans())
def test_envelope_equals_the_best_candidates_between_all_crossings(seed, integers):
    p = Problem(seed, sentences=3, most=10, integers=integers)
    w, u = p.weights(), p.weights()
    a, s = p.h @ w, p.h @ u
    crossings = {(a[i] - a[j]) / (s[j] - s[i]) for rows in p.rows for i in rows for j in rows if s[i] != s[j]}
    points = np.array(sorted(crossings | {min(crossings, default=0) - 2, max(crossings, default=0) + 2}))
    envelope = p.pool.rank(w).envelope(u)
    for gamma in (points[:-1] + points[1:]) / 2:
        expected = sum(p.stats[p.argmax(rows, a + gamma * s)] for rows in p.rows)
        np.testing.assert_array_equal(envelope.totals[np.searchsorted(envelope.breakpoints, gamma)], expected)


@given(seeds)
def test_spread_is_the_median_over_the_sentences_in_which_a_feature_varies(seed):
    p = Problem(seed)
    for j, spread in enumerate(p.pool.feature_spreads()):
        deviations = [p.h[rows, j] - p.h[rows, j].mean() for rows in p.rows if np.ptp(p.h[rows, j])]
        each = sorted((d**2).sum() / abs(d).sum() for d in deviations)
        assert spread == pytest.approx(each[(len(each) - 1) // 2] if each else 0)


def test_a_subset_has_its_own_relations_and_the_spreads_of_the_whole():
    pool = Problem(0).pool
    assert pool.relations.sentences == 5
    part = pool.subset(np.array([1, 3]))
    assert part.relations.sentences == 2
    assert part.feature_spreads() is pool.feature_spreads()


@given(*[st.lists(st.integers(-2, 2), min_size=6, max_size=6).map(lambda v: np.array(v, float))] * 3)
def test_sparse_arithmetic_equals_dense(a, b, gamma):
    x, y = (SparseVector(np.flatnonzero(v).astype(np.int32), v[v != 0]) for v in (a, b))
    assert x.minus(y).ids.tolist() == np.flatnonzero(a - b).tolist()
    np.testing.assert_array_equal(dense(x.plus(y, 3.0), 6), a + 3 * b)
    assert (x.dot(b), x.inner(y, gamma)) == (a @ b, a @ (gamma * b))
