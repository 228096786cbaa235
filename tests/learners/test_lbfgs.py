import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from hftune.learners.lbfgs import minimise
from hftune.learners.limits import Bounds


def logistic_problem(rng, size):
    x = rng.normal(size=(60, size)) @ (np.eye(size) + rng.normal(size=(size, size))) + rng.normal(size=size)

    def objective(v):
        losses = np.logaddexp(0, -x @ v)
        return losses.mean() + 0.01 * v @ v / 2, x.T @ np.expm1(-losses) / len(x) + 0.01 * v

    return objective


@pytest.mark.parametrize("penalty", [0, 0.05])
@pytest.mark.parametrize("is_bounded", [False, True])
@given(st.integers(0, 10**6), st.integers(1, 15))
def test_the_minimum_is_scipys(penalty, is_bounded, seed, size):
    rng = np.random.default_rng(seed)
    objective, l1 = logistic_problem(rng, size), penalty * rng.integers(2, size=size)
    lower, upper = rng.choice([-np.inf, -0.1, 0, 0.05], size), rng.choice([np.inf, 0.05, 0.3], size)
    lower, upper = (lower, upper) if is_bounded else (np.full(size, -np.inf), np.full(size, np.inf))

    def in_parts(parts):
        """With v = plus − minus for parts of at least 0, the penalty is smooth."""
        value, gradient = objective(parts[:size] - parts[size:])
        return value + np.tile(l1, 2) @ parts, np.concatenate([l1 + gradient, l1 - gradient])

    box = optimize.Bounds(np.append(lower, -upper).clip(0), np.append(upper, -lower).clip(0))
    theirs = optimize.minimize(in_parts, box.lb, jac=True, bounds=box, method="L-BFGS-B", tol=1e-14)
    ours = minimise(objective, rng.normal(size=size), l1, Bounds(lower, upper) if is_bounded else None, 500, 1e-13)
    assert ((lower <= ours) & (ours <= upper)).all()
    assert objective(ours)[0] + l1 @ abs(ours) <= theirs.fun + 1e-8


def test_rosenbrocks_valley_is_followed_to_its_end():
    def objective(v):
        return optimize.rosen(v), optimize.rosen_der(v)

    np.testing.assert_allclose(minimise(objective, np.full(10, -1.2), np.zeros(10), None, 200, 1e-15), 1, atol=1e-5)
