"""Fixed and bounded weights, and penalties."""

import numpy as np
import pytest

import hftune
from hftune.learners import ALGORITHMS
from hftune.learners.limits import Bounds, Penalty, ProximalWeights
from hftune.spaces.sparse import SparseVector

from support import NBEST, REF, ROOT, Problem, dense
from support.loop import ONLINE, records, set_up

NAMES = [f"f{j}" for j in range(5)]


def tuned(algo, start, **settings):
    """Unbounded, the weights would be like (1, −2, 3, 0, 0)."""
    p = Problem(5, sentences=60, integers=False)
    h = np.column_stack([p.h, p.h @ [1, -2, 3, 0, 0]])
    lists = hftune.NBest.from_arrays(p.table.sentence, list(p.table.texts), h, [*NAMES, "reward"])
    result = hftune.tune(lists, None, dict(zip(NAMES, start, strict=True)), algo=algo, metric="max=reward", **settings)
    w = np.array(list(result.weights.values()))
    assert result.improved
    assert result.after == pytest.approx(np.mean([h[rows[(p.h[rows] @ w).argmax()], -1] for rows in p.rows]))
    return w


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_limits_hold_and_leave_the_rest_free(algo):
    assert tuned(algo, [0, 0, 0, 0, 0])[1] < 0
    w = tuned(algo, [0, 0, 0, 0, 0], nonnegative="f[01]")
    assert w[2] > w[0] > w[1] >= 0
    w = tuned(algo, [100, 0, 0, 7, 0], fixed=["f0", "f3"], nonnegative="f3", bounds={"f1": (-20, 10), "f2": "-inf, 50"})
    assert (w[0], w[3]) == (100, 7)
    assert -20 <= w[1] < 0 < w[2] <= 50
    w = tuned(algo, [0, 0, 0, 0, 0], bounds={"*": (-0.001, 0.001)})
    assert abs(w).max() <= 0.001
    assert w[1] < 0 < w[0] < w[2]


@pytest.mark.parametrize("settings", [{"workers": 3}, {"workers": 3, "parallel": "async"}])
def test_workers_keep_to_them(settings):
    assert tuned("mira", [1, 1, 0, 0, 0], bounds={"f1": (0.5, 2)}, l1=0.001, **settings)[1] >= 0.5


def test_mert_finds_the_best_within_bounds():
    p = Problem(6, sentences=30, integers=False)
    lists = hftune.NBest.from_arrays(p.table.sentence, list(p.table.texts), p.h[:, :2], ["a", "b"])
    grid = [hftune.evaluate_nbest(lists, {"a": 1, "b": b}, ref=[p.references])[0].score for b in np.linspace(2, 3, 30)]
    result = hftune.tune(lists, [p.references], {"a": 1, "b": 2}, algo="mert", fixed="a", bounds={"b": (2, 3)})
    assert result.after >= max(grid) > min(grid)
    assert 2 <= result.weights["b"] <= 3


def test_a_start_out_of_bounds_is_moved_in(caplog, files):
    files(lists=NBEST, ref=REF)
    assert hftune.tune("lists", "ref", {"LM": 1, "TM": [-0.1, 0.1]}, nonnegative="TM").weights["TM"] == [0, 0.1]
    assert "TM is out of bounds" in caplog.text


@pytest.mark.parametrize("decoder", [{}, {"command": ONLINE, "online": True}])
def test_a_decoder_never_gets_weights_out_of_bounds(files, decoder):
    set_up(algo="mira", decoder=decoder, bounds={"LM0": [0.6, 0.61]}, nonnegative="Distortion0")
    hftune.tune(config="c.yaml")
    assert all(0.6 <= record["weights"]["LM0"][0] <= 0.61 for record in records("hftune.run"))


def test_each_step_is_followed_by_the_textbook_shrinking_and_clipping():
    rng, rates, eta, (l1, l2) = np.random.default_rng(0), np.array([1, 4, 0.25, 0]), 0.1, (0.3, 0.5)
    bounds = Bounds(np.array([-np.inf, 0, -0.2, -np.inf]), np.array([0.3, np.inf, 0.2, np.inf]))
    for penalty in Penalty(l1, l2), Penalty():
        w = np.array([0.1, 0.1, 0.1, 5])
        weights, history = ProximalWeights(w, bounds, penalty, rates, eta), []
        for _ in range(50):
            x = SparseVector(np.sort(rng.choice(4, 2, replace=False)).astype(np.int32), 3 * rng.normal(size=2))
            weights.add(eta, rates, x)
            weights.end_step(rates)
            v = (w + eta * rates * dense(x, 4))[:3] / np.sqrt(rates[:3])
            v = np.sign(v) * np.maximum(0, abs(v) - eta * penalty.l1) / (1 + eta * penalty.l2)
            history.append(w := np.clip(np.append(v * np.sqrt(rates[:3]), 5), *bounds))
        np.testing.assert_allclose([weights.w, weights.mean()], [w, np.mean(history, axis=0)], atol=1e-12)


@pytest.mark.parametrize("algo", sorted({*ALGORITHMS} - {"mert"}))
def test_penalties_thin_out_and_shrink_a_sparse_model(algo):
    def sparse(**penalty):
        result = hftune.tune(config=ROOT / "configs" / "sample.yaml", algo=algo, **penalty)
        assert result.improved
        return np.array([value for name, value in result.weights.items() if "_" in name])

    free = sparse()
    assert np.count_nonzero(sparse(l1=0.03)) < 0.7 * np.count_nonzero(free)
    assert np.linalg.norm(sparse(l2=0.1)) < 0.9 * np.linalg.norm(free)


@pytest.mark.parametrize(
    ("flags", "part"),
    [
        ("bounds.LM=1", "two ends"),
        ("bounds.LM=nan,1", "two ends"),
        ("bounds.LM=2,1", "lower first"),
        ("bounds=0,1", "bounds.NAME"),
        ("bounds.AM=0,1", "no feature 'AM'"),
        ("nonnegative=AM", "no feature 'AM'"),
        ("bounds.LM=-2,-1 --set nonnegative=*", "no weight for LM"),
        ("l1=0.1 --algo mert", "another learner"),
    ],
)
def test_mistakes(cli, files, flags, part):
    files(lists=NBEST, ref=REF)
    assert cli(f"tune --nbest lists --ref ref --set {flags}").fails_with(part)
