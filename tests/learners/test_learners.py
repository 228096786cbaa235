from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from hftune.learners.arow import Arow
from hftune.learners.averaging import AveragedWeights
from hftune.learners.batch_mira import BatchMira
from hftune.learners.mert import Mert, best_step
from hftune.learners.mira import Mira
from hftune.learners.perceptron import Perceptron
from hftune.learners.sgd import Sgd
from hftune.spaces.space import Envelope

from support import Problem, dense, plain_bleu
from support.learners import Constraints, seeds, sparse

VECTOR = Constraints([[1, 0], [0, 1]], [1, 0.8])


@pytest.mark.parametrize(
    ("eta", "alpha", "expected", "loss"),
    [(0.01, [0, 1], [0.01, 0], 0.99), (0.5, [0, 0.7, 0.3], [0.35, 0.15], 0.65), (2, [0.1, 0.5, 0.4], [1, 0.8], 0)],
)
def test_mira_vectors(eta, alpha, expected, loss):
    w, working_set = VECTOR.solve(Mira(epsilon=0.01), np.zeros(2), np.full(2, float(eta)))
    np.testing.assert_allclose(working_set.alpha, alpha, atol=1e-6)
    np.testing.assert_allclose(w, expected, atol=1e-6)
    assert VECTOR.violations(w).max() == pytest.approx(loss, abs=1e-6)


def test_arow_vector():
    arow, gamma = Arow(lambda_=0.01), np.array([1, 0.25])
    w, working_set = VECTOR.solve(arow, np.zeros(2), gamma)
    gamma = VECTOR.variances(arow, np.zeros(2), gamma)
    np.testing.assert_allclose(working_set.alpha, [0, 0.36, 0.64], atol=1e-6)
    np.testing.assert_allclose(w, [0.36, 0.16], atol=1e-6)
    np.testing.assert_allclose(dense(working_set.x(0), 2), [0.36, 0.64], atol=1e-6)
    np.testing.assert_allclose(gamma, [0.99870568, 0.24974426], atol=1e-8)


def solve_primal(space, w0, gamma):
    """min ½ (w − w₀)ᵀΓ⁻¹(w − w₀) + ξ subject to ξ ≥ v(d) for every d, by SLSQP."""
    matrix = np.column_stack([space.deltas, np.ones(len(space.deltas))])
    result = minimize(
        lambda z: ((z[:-1] - w0) ** 2 / gamma).sum() / 2 + z[-1],
        np.append(w0, space.violations(w0).max()),
        jac=lambda z: np.append((z[:-1] - w0) / gamma, 1),
        constraints={"type": "ineq", "fun": lambda z: matrix @ z - space.losses, "jac": lambda z: matrix},
        method="SLSQP",
        options={"ftol": 1e-14, "maxiter": 1000},
    )
    return result.x[:-1]


@given(seeds, st.sampled_from([0.01, 0.3, 3.0]), st.booleans())
def test_mira_and_arow_steps_equal_a_qp_solvers(seed, eta, is_arow):
    rng = np.random.default_rng(seed)
    space = Constraints(rng.integers(-2, 3, (12, 4)), rng.normal(1, 1, 12))
    w0, gamma = rng.normal(size=4), eta * (rng.uniform(0.1, 1, 4) if is_arow else np.ones(4))
    learner = Arow(epsilon=1e-9, lambda_=0.3) if is_arow else Mira(epsilon=1e-9)
    expected = solve_primal(space, w0, gamma)
    w, _ = space.solve(learner, w0, gamma)
    np.testing.assert_allclose(w, expected, atol=1e-5)
    if is_arow:
        shrunk = space.variances(learner, w0, gamma)
        np.testing.assert_allclose(1 / shrunk, 1 / gamma + 0.3 * ((expected - w0) / gamma) ** 2, rtol=1e-4)


@given(seeds, st.sampled_from([0.01, 10.0]))
def test_single_best_mira_has_the_closed_form_step(seed, eta):
    rng = np.random.default_rng(seed)
    space, w0 = Constraints(rng.normal(size=(5, 3)), rng.uniform(3, 4, 5)), rng.normal(size=3) / 10
    fear = space.violations(w0).argmax()
    delta, violation = space.deltas[fear], space.violations(w0)[fear]
    w, _ = space.solve(Mira(constraints=1), w0, np.full(3, eta))
    np.testing.assert_allclose(w, w0 + min(eta, violation / (delta @ delta)) * delta)


def test_a_fear_with_the_targets_features_moves_nothing():
    w, working_set = Constraints([[0, 0]], [1]).solve(Mira(), np.ones(2), np.ones(2))
    assert (w.tolist(), working_set.alpha.tolist()) == ([1, 1], [0, 1])


@given(seeds)
def test_lazy_mean_equals_the_mean_after_every_step(seed):
    rng = np.random.default_rng(seed)
    weights, history = AveragedWeights(rng.normal(size=5)), []
    for _ in range(12):
        for _ in range(rng.integers(3)):
            weights.add(rng.normal(), rng.random(5), sparse(rng.integers(-1, 2, 5)))
        weights.end_step(np.ones(5))
        history.append(weights.w.copy())
        np.testing.assert_allclose(weights.mean(), np.mean(history, axis=0), atol=1e-12)


def visits(p, epochs):
    rng = np.random.default_rng(0)
    return [(s, p.rows[s]) for _ in range(epochs) for s in rng.permutation(len(p.rows))]


@settings(max_examples=15)
@pytest.mark.parametrize("hope", ["mu", "bold", "local"])
@pytest.mark.parametrize("learner", [Perceptron, Sgd, Mira, Arow])
@given(seeds)
def test_online_learners_follow_the_paper(learner, hope, seed):
    p = Problem(seed, integers=False)
    start = p.rng.normal(size=5)
    w, gamma, o, history = start.copy(), np.full(5, 0.1), np.ones(9), []
    for s, rows in visits(p, epochs=2):
        gains = np.array([o[4] * (plain_bleu(o + b) - plain_bleu(o)) for b in p.stats])
        scores = p.h @ w
        one_best, fear = p.argmax(rows, scores), p.argmax(rows, scores - gains)
        target = {
            "mu": p.argmax(rows, scores + 2 * gains),
            "bold": max((r for r in rows if p.table.texts[r] == p.references[s]), key=scores.__getitem__, default=None),
            "local": max(sorted(rows, key=lambda r: -scores[r])[:3], key=gains.__getitem__),
        }[hope]
        if target is not None and learner in (Perceptron, Sgd):
            w = w + gamma * (p.h[target] - p.h[fear if learner is Sgd else one_best])
        elif target is not None:
            moved = solve_primal(Constraints(p.h[target] - p.h[rows], gains[target] - gains[rows]), w, gamma)
            if learner is Arow:
                gamma = 1 / (1 / gamma + Arow().lambda_ * ((moved - w) / gamma) ** 2)
            w = moved
        o = 0.9 * (o + p.stats[one_best])
        history.append(w)
        # MIRA often leaves two candidates level, and then rounding would decide a later search.
        if learner in (Mira, Arow) and len(history) == len(p.rows):
            break
    exact = {"epsilon": 1e-9} if learner in (Mira, Arow) else {}
    ours = learner(eta=0.1, hope=hope, mu=-2.0, local_k=3, decay=0.9, **exact)
    *_, last = ours.train(p.task(start, epochs=len(history) // len(p.rows)))
    np.testing.assert_allclose(last, np.mean(history, axis=0), atol=1e-5)


@settings(max_examples=30)
@given(seeds, st.sampled_from(["hope", "model"]))
def test_batch_mira_follows_cherry_and_foster(seed, background):
    p = Problem(seed, integers=False)
    start = p.rng.normal(size=5) / 10
    w, o, updates = start.copy(), np.ones(9), []
    for _, rows in visits(p, epochs=3):
        gains = np.array([(o[8] + b[8]) * plain_bleu(o + b) for b in p.stats])
        hope, fear, best = (p.argmax(rows, p.h @ w + sign * gains) for sign in (1, -1, 0))
        if gains[hope] > gains[fear]:
            delta = p.h[hope] - p.h[fear]
            if (v := gains[hope] - gains[fear] - w @ delta) > 0:
                w = w + min(0.02, v / (delta @ delta)) * delta
                updates.append(w)
            o = 0.999 * o + p.stats[hope if background == "hope" else best]
    *_, last = BatchMira(c=0.02, background=background).train(p.task(start, epochs=3))
    np.testing.assert_allclose(last, np.mean(updates or [start], axis=0), atol=1e-9)


def test_mert_steps_to_the_middle_of_the_best_interval():
    envelope = Envelope(np.array([-2.0, 2, 4]), None)
    assert best_step(envelope, np.array([1.0, 2, 9, 3])) == (3, 9)
    assert best_step(envelope, np.array([9.0, 2, 1, 3]))[0] < -2
    assert best_step(envelope, np.array([1.0, 2, 1, 3]))[0] > 4


def test_mert_ignores_an_interval_that_only_rounding_opened():
    assert best_step(Envelope(np.array([1, 1 + 1e-15]), None), np.array([1.0, 9, 2]))[1] == 2


@settings(max_examples=30)
@given(seeds)
def test_mert_reaches_the_best_score_of_any_two_weights(seed):
    p = Problem(seed, sentences=6)
    angles = np.linspace(0.001, 2 * np.pi, 400)  # small integer features leave no narrower cone
    totals = np.array([p.best_total(np.array([np.cos(t), np.sin(t), 0, 0, 0])) for t in angles])
    task = replace(p.task(np.zeros(5), None), rates=np.array([1.0, 1, 0, 0, 0]))
    found = np.array([p.best_total(w) for w in Mert(restarts=3, directions=4).train(task)])
    assert p.metric.scores(found).max() >= p.metric.scores(totals).max()
