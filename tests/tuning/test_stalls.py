"""Hopeless candidates, the length of the start, and recovery from a stall."""

import json

import numpy as np
import pytest

import hftune
from hftune.learners import ALGORITHMS
from hftune.tuning.balance import balancing_factor

from support import Problem

REWARD = {"metric": "max=reward"}


def lists_of(h, reward, size):
    names = [*(f"f{j}" for j in range(h.shape[1])), "reward"]
    return hftune.NBest.from_arrays(np.arange(len(h)) // size, ["x"] * len(h), np.column_stack([h, reward]), names)


def planted(seed, size=8, w=(1, -0.5, 0.3)):
    rng = np.random.default_rng(seed)
    h = rng.normal(size=(100 * size, 3))
    return h, h @ w + rng.normal(size=len(h)) / 2


def with_one_more(h, reward, feature, value, own_reward):
    """Each list of 8 with a copy of its first candidate, but for one feature and the reward."""
    extra = h[::8].copy()
    extra[:, feature] = value
    at = np.arange(8, len(h) + 1, 8)
    return lists_of(np.insert(h, at, extra, axis=0), np.insert(reward, at, own_reward), 9)


@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.parametrize(("init", "text"), [(None, "x"), ({"f0": 1, "f1": 1}, "a b c x"), ({"f0": 1}, "a b c d e")])
def test_a_hopeless_candidate_changes_no_weight(algo, init, text):
    def tuned(*arrays):
        lists = hftune.NBest.from_arrays(*arrays, ["f0", "f1", "f2"])
        return hftune.tune(
            lists, [["a b c d e f g h"] * 100], init, algo=algo, metric="wer", mert={"restarts": 0}, epochs=3
        )

    h, reward = planted(0)
    texts = np.array([" ".join("abcdefgh"[:n].ljust(8, "x")) for n in np.clip(4 + 2 * reward, 0, 8).astype(int)])
    ids, at, worse = np.arange(800) // 8, np.arange(8, 801, 8), h[::8] - [5000, 0, 0]
    clean = tuned(ids, texts, h)
    spoiled = tuned(np.insert(ids, at, ids[::8]), np.insert(texts, at, text), np.insert(h, at, worse, axis=0))
    assert clean.improved
    assert spoiled.weights == pytest.approx(clean.weights, rel=0.05 if algo == "auto" else 1e-6)


@pytest.mark.parametrize("algo", ["mira", "sgd"])
def test_a_dreadful_reward_in_each_list_slows_no_learner(algo, caplog):
    h, reward = planted(0)
    clean, spoiled = (
        hftune.tune(lists, None, {"f0": 1}, algo=algo, **REWARD)
        for lists in (lists_of(h, reward, 8), with_one_more(h, reward, 0, -5000, -1e6))
    )
    assert spoiled.after == pytest.approx(clean.after, abs=0.03)
    assert "line searches" not in caplog.text


@pytest.mark.parametrize("seed", range(3))
def test_outliers_that_win_are_kept(seed, caplog):
    """As the probabilities of a confident model are."""
    h, reward = planted(seed)
    h[:, 2] = np.where(np.arange(800) % 8 == 3, 1, 1e-5 * abs(h[:, 2]))
    reward[3::8] += 3
    result = hftune.tune(lists_of(h, reward, 8), algo="expected", **REWARD)
    assert result.after >= reward[3::8].mean() - 1e-9
    assert not caplog.text


@pytest.mark.parametrize("algo", ["auto", "mira", "pro"])
def test_hopeless_candidates_are_not_chosen_by_a_weight_of_the_other_sign(algo):
    h, reward = planted(2, w=(1, -0.5, -0.1))
    result = hftune.tune(with_one_more(h, reward, 2, -5000, -9), algo=algo, **REWARD)
    assert result.weights["f2"] > 0
    assert result.after > 0.9 * result.oracle - 0.1
    assert not result.estimate or result.estimate.gain > 0.9 * (result.after - result.before)


@pytest.mark.parametrize("seed", range(4))
def test_the_start_is_as_long_as_halves_the_distance_of_hope_and_fear(seed):
    p = Problem(seed, sentences=200, integers=False)
    scores = p.h @ (w := p.rng.normal(size=5) * 10.0 ** (3 * seed - 4))

    def distance(c):
        hopes, fears = ([p.argmax(rows, c * scores + sign * p.quality) for rows in p.rows] for sign in (1, -1))
        return (p.quality[hopes] - p.quality[fears]).sum()

    assert distance(balancing_factor(p.pool, w)) == pytest.approx(distance(0) / 2, rel=0.03)


@pytest.mark.parametrize("algo", ["auto", "expected", "mira", "mert"])
@pytest.mark.parametrize("limit", [{"fixed": "f0"}, {"bounds": {"f0": [0, 0.01]}}])
def test_holding_one_weight_only_sets_the_scale(algo, limit):
    lists, start = lists_of(*planted(4), 8), {"f0": 0.01, "f1": -1, "f2": 1}
    free, held = (hftune.tune(lists, None, start, algo=algo, **REWARD, **one) for one in ({}, limit))
    assert 0 < held.weights["f0"] <= 0.01
    assert held.after - held.before > 0.85 * (free.after - free.before)


def test_a_third_of_the_candidates_may_be_hopeless():
    h, reward = planted(5, size=12)
    is_hopeless = np.random.default_rng(0).random(len(h)) < 0.35
    h[is_hopeless], reward[is_hopeless] = -5000, -3
    lists = lists_of(h, reward, 12)
    best = hftune.evaluate_nbest(lists, {"f0": 1, "f1": -0.5, "f2": 0.3}, **REWARD)[0].score
    assert hftune.tune(lists, algo="mira", **REWARD).after > best - 0.05


def test_the_difference_of_nearly_equal_features_is_found():
    h, reward = planted(6)
    common = 30 * np.random.default_rng(0).normal(size=len(h))
    lists = lists_of(np.column_stack([common + h[:, 0], common, h[:, 1:]]), reward, 8)
    assert hftune.tune(lists, **REWARD).after > 0.93 * hftune.tune(lists_of(h, reward, 8), **REWARD).after


def test_a_stall_is_ended_by_line_searches(caplog):
    lists = lists_of(*planted(3), 8)
    stalled = hftune.tune(lists, None, {"f2": 1}, algo="sgd", sgd={"eta": 1e-12}, **REWARD)
    assert "line searches" in caplog.text
    assert stalled.after - stalled.before > 0.8 * (hftune.tune(lists, algo="mert", **REWARD).after - stalled.before)


def test_a_good_start_is_not_fitted_to_noise(caplog):
    start = {"f0": 1, "f1": -0.5, "f2": 0.3}
    result = hftune.tune(lists_of(*planted(3), 8), None, start, algo="sgd", sgd={"eta": 1e-12}, **REWARD)
    assert (result.improved, result.weights) == (False, start)
    assert "did not beat the starting weights" in caplog.text


def test_an_order_that_the_features_made_is_always_reached():
    rng = np.random.default_rng(0)
    h = rng.normal(size=(60, 40, 12))
    h = np.take_along_axis(h, np.argsort(-h @ rng.normal(size=12))[:, :, None], axis=1).reshape(-1, 12)
    reward = rng.random(len(h)) + 5 * (np.arange(len(h)) % 40 == 0) + 4 * (h[:, 0] > 1)
    result = hftune.tune(lists_of(h, reward, 40), algo="pro", **REWARD)
    assert result.after >= result.before


@pytest.mark.parametrize("algo", ["mira", "batch-mira", "arow", "sgd"])
def test_lattices_with_hopeless_arcs(data, algo):
    folder = data / "sphinx-lattices"
    lattices = hftune.Forests(folder / "lat")
    result = hftune.tune(lattices, folder / "text", folder / "start.json", metric="wer", algo=algo)
    assert result.after < 38.1 < 42 < result.before


def test_a_tiny_gain_on_long_derivations_is_a_stall(files):
    """Each of 100 words may be right or wrong, and joined in order or inverted. Weight A or B alone gains much."""
    rng, lines = np.random.default_rng(1), []

    def edge(head, target, a=0, b=0):
        values = rng.normal([-1, a, b]).tolist()
        return {"head": head, "target": target, "features": dict(zip(["LM", "A", "B"], values, strict=True))}

    for s in range(8):
        edges = [one for j in range(100) for one in (edge(j, [f"w{j}"], a=1), edge(j, ["x"]))]
        for j, left in enumerate([0, *range(101, 199)], 1):
            edges += [edge(100 + j, [left, j], b=2), edge(100 + j, [j, left])]
        lines.append(json.dumps({"id": s, "goal": 199, "edges": edges}))
    files(forests="\n".join(lines))
    references = [[" ".join(f"w{j}" for j in range(100))] * 8]
    result = hftune.tune(hftune.Forests("forests"), references, {"LM": 1, "A": 0.5, "B": 0.1})
    assert result.before < 12
    assert result.after > 25
