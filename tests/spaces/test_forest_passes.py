"""Every pass over a forest, against the enumeration of its derivations."""

import itertools
import math
from collections import Counter, namedtuple

import numba
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from hftune.core.strings import Strings
from hftune.learners.learner import Task
from hftune.learners.mert import Mert
from hftune.metrics.bleu import Bleu
from hftune.metrics.metric import corpus_score
from hftune.spaces.forest.derivations import chosen, unfold
from hftune.spaces.forest.envelope import envelope
from hftune.spaces.forest.expectation import expectations
from hftune.spaces.forest.forest import union
from hftune.spaces.forest.kbest import kbest
from hftune.spaces.forest.pool import ForestPool
from hftune.spaces.forest.reranking import match_tables, rerank
from hftune.spaces.forest.space import ForestSpace, SearchSettings
from hftune.spaces.lists.nbest import NBest
from hftune.spaces.lists.pool import Pool
from hftune.spaces.space import FEAR, HOPE, ONE_BEST

from support import Problem, dense
from support.forests import N_FEATURES, derivations, random_edges, read

ALL = 10_000


class Case:
    def __init__(self, seed, folder, integers=True):
        self.rng = np.random.default_rng(seed)
        graph = random_edges(self.rng, integers)
        (self.forest,) = read(folder, graph)
        self.graph, self.all = self.forest.graph, derivations(*graph)
        self.h, self.texts = np.array([d.h for d in self.all]), [d.text for d in self.all]
        self.w, self.u = self.rng.integers(-3, 4, (2, N_FEATURES)).astype(float)
        self.reference = " ".join(self.rng.choice(list("abc"), 6)) if seed % 2 else self.rng.choice(self.texts)
        self.metric = Bleu([[self.reference]], "none")
        self.stats = self.metric.measure(Strings.of(self.texts), np.zeros(len(self.texts), np.int64)).stats
        self.gain = self.metric.gain("document", 0.9)
        self.gain.observe(np.array([8.0, 6, 4, 2, 10, 9, 8, 7, 11]))

    def space(self, method):
        return ForestSpace(self.forest, 0, self.metric, self.w, SearchSettings(method, ALL))

    def spelled(self, trees):
        found = unfold(self.graph, trees)
        rows = self.forest.features_of(found)
        return [(text, tuple(dense(rows.row(d), N_FEATURES))) for d, text in enumerate(self.forest.texts(found))]

    def has(self, candidate):
        """Whether it is a derivation, with that derivation's exact statistics."""
        same = np.isclose(self.h, dense(candidate.features, N_FEATURES)).all(axis=1)
        return (self.stats[same] == candidate.stats).all(axis=1).any()


@pytest.fixture
def cases(tmp_path):
    return lambda count=150, integers=True: (Case(seed, tmp_path, integers) for seed in range(count))


def test_viterbi(cases):
    for case in cases():
        text, score = case.forest.best(case.w)
        assert score == max(case.h @ case.w)
        assert any(d.text == text and d.h @ case.w == score for d in case.all)


@pytest.mark.parametrize("k", [1, 7, ALL])
def test_kbest(cases, k):
    for case in cases():
        trees, scores = kbest(case.graph, case.forest.edge_scores(case.w), k, unique=False)
        found = case.spelled(trees)
        assert scores.tolist() == sorted(case.h @ case.w, reverse=True)[:k] == [h @ case.w for _, h in found]
        assert Counter(found) <= Counter((d.text, tuple(d.h)) for d in case.all)
        assert found[0][0] == case.forest.best(case.w)[0]


@pytest.mark.parametrize("k", [3, ALL])
def test_unique_kbest(cases, k):
    for case in cases():
        best = {d.text: d.h @ case.w for d in sorted(case.all, key=lambda d: d.h @ case.w)}
        trees, scores = kbest(case.graph, case.forest.edge_scores(case.w), k, unique=True)
        found = dict(case.spelled(trees))
        assert scores.tolist() == sorted(best.values(), reverse=True)[:k] == [best[text] for text in found]
        assert scores.tolist() == [h @ case.w for h in found.values()]


def test_partition_function_and_expectations(cases):
    for case in cases():
        forest, p, gains = case.forest, softmax(case.h @ case.w), case.h @ case.u
        sums = expectations(case.graph, forest.edge_scores(case.w), forest.edge_scores(case.u))
        assert sums.log_z == pytest.approx(logsumexp(case.h @ case.w))
        assert sums.gain == pytest.approx(p @ gains)
        assert forest.features.weighted_sum(sums.q, N_FEATURES) == pytest.approx(p @ case.h, abs=1e-9)
        assert forest.features.weighted_sum(sums.c, N_FEATURES) == pytest.approx(
            p * (gains - p @ gains) @ case.h, abs=1e-8
        )


@pytest.mark.parametrize("integers", [True, False])
def test_envelope(cases, integers):
    for case in cases(integers=integers):
        forest, a, s = case.forest, case.h @ case.w, case.h @ case.u
        trees, starts = envelope(case.graph, forest.edge_scores(case.w), forest.edge_scores(case.u), forest.source)
        winners = np.array([h for _, h in case.spelled(trees)])
        assert starts[0] == -np.inf
        assert (np.diff(starts) >= 0).all()
        # The maximum is convex, so a line that reaches it at both ends of an interval does so throughout.
        for h, ends in zip(winners, itertools.pairwise([-1e5, *starts[1:], 1e5]), strict=True):
            for gamma in ends:
                assert h @ case.w + gamma * h @ case.u == pytest.approx(max(a + gamma * s), abs=1e-7)


def test_a_corpus_of_forests_has_the_envelope_of_its_enumerated_lists(tmp_path):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        graphs = [random_edges(rng, integers=False) for _ in range(4)]
        listed = [(s, d) for s, graph in enumerate(graphs) for d in derivations(*graph)]
        table = NBest.from_arrays([s for s, _ in listed], [d.text for _, d in listed], [d.h for _, d in listed], "wxyz")
        metric, (w, u) = Bleu([["a b c a b"] * 4], "none"), rng.normal(size=(2, N_FEATURES))
        measured = metric.measure(table.texts, table.sentence)
        lists = Pool(table, measured, metric.gain("sentence")(measured.stats)).rank(w)
        forests = ForestPool(read(tmp_path, *graphs), metric, w, SearchSettings("rerank", 1)).rank(w)
        expected, found = lists.envelope(u), forests.envelope(u)
        # Derivations that use the same edges in another order tie, and may differ in their k-grams of two or more.
        for gamma in rng.normal(size=30) * 3:
            ours, theirs = (e.totals[np.searchsorted(e.breakpoints, gamma)] for e in (found, expected))
            assert ours[[0, 4, 5, 8]].tolist() == theirs[[0, 4, 5, 8]].tolist()


def test_unique_kbest_passes_over_many_repeats(tmp_path):
    edges = [{"head": 0, "target": []}]
    edges += [{"head": i + 1, "target": [i, *"a" * j], "features": {"f": j}} for i in range(30) for j in range(4)]
    (forest,) = read(tmp_path, (edges, 30))
    assert kbest(forest.graph, forest.edge_scores(np.ones(1)), 50, unique=True)[1].tolist() == [*range(90, 40, -1)]


@pytest.mark.parametrize("seed", range(10))
def test_mert_finds_derivations_beyond_its_first_lists(tmp_path, seed):
    """With one free weight, the last line search must reach the best score of any value of it."""
    rng = np.random.default_rng(seed)
    graphs = [random_edges(rng, integers=False) for _ in range(4)]
    for edges, _ in graphs:  # without a second tail, no two derivations tie
        for edge in edges:
            tails = [x for x in edge["target"] if isinstance(x, int)]
            edge["target"] = [*tails[:1], *(x for x in edge["target"] if isinstance(x, str))]
    metric, start, listed = (
        Bleu([["a b c a b"] * 4], "none"),
        rng.normal(size=N_FEATURES),
        [derivations(*g) for g in graphs],
    )

    def score(w):
        texts = Strings.of(max(own, key=lambda d: d.h @ w).text for own in listed)
        return corpus_score(metric, metric.measure(texts, np.arange(4)).stats)

    pool, rates = ForestPool(read(tmp_path, *graphs), metric, start, SearchSettings("rerank", 1)), np.eye(N_FEATURES)[0]
    task, mert = Task(pool, metric, start, rates, pool.is_dense, None, rng, jobs=1), Mert(restarts=2, directions=0)
    found = list(mert.train(task))
    assert len(found) == mert.rounds(task)
    assert score(found[-1]) == max(map(score, found))
    assert score(found[-1]) + mert.tolerance >= max(score(found[-1] + step * rates) for step in np.linspace(-9, 9, 99))


def objective(h, gains, w, temperature, tau):
    """E[B] + τH"""
    log_p = h @ w / temperature - logsumexp(h @ w / temperature)
    return np.exp(log_p) @ (gains - tau * log_p)


def finite_differences(h, gains, w, temperature, tau):
    steps = 1e-5 * np.eye(len(w))
    return [
        (objective(h, gains, w + d, temperature, tau) - objective(h, gains, w - d, temperature, tau)) / 2e-5
        for d in steps
    ]


@pytest.mark.parametrize(("temperature", "tau"), [(1, 0), (3, 0), (2, 0.7)])
def test_risk_gradient_on_forests(cases, temperature, tau):
    for case in cases(60, integers=False):
        space, w = case.space("linear"), case.w / 3
        every = unfold(case.graph, kbest(case.graph, case.forest.edge_scores(w), ALL, unique=False)[0])
        rows = case.forest.features_of(every)
        h = np.array([dense(rows.row(d), N_FEATURES) for d in range(len(case.all))])
        gains = np.add.reduceat(space.edge_gains(case.gain)[every.edges], every.first_edge[:-1])
        gradient = dense(space.covariance(w, case.gain, temperature, tau), N_FEATURES) / temperature
        assert gradient == pytest.approx(finite_differences(h, gains, w, temperature, tau), abs=1e-5)


@pytest.mark.parametrize(("temperature", "tau"), [(1, 0), (2, 0.7)])
def test_risk_gradient_on_lists(temperature, tau):
    for seed in range(20):
        problem = Problem(seed, integers=False)
        w, gain = problem.weights() / 3, problem.metric.gain("document")
        for space, rows in zip(problem.pool.spaces, problem.rows, strict=True):
            expected = finite_differences(problem.h[rows], gain(problem.stats[rows]), w, temperature, tau)
            gradient = dense(space.covariance(w, gain, temperature, tau), len(w)) / temperature
            assert gradient == pytest.approx(expected, abs=1e-6)


def test_linear_bleu_has_its_published_value():
    gain = Bleu([["a"]]).gain("document", 0.9)
    gain.o = np.array([8.0, 6, 4, 2, 10, 9, 8, 7, 11])
    assert gain.slope() @ [4, 2, 1, 0, 5, 4, 3, 2, 6] == pytest.approx(-0.85786291, abs=1e-6)


def test_reranking_counts_the_unclipped_matches_of_what_it_finds(cases):
    for case in cases():
        tokens, references = case.metric.tokens(case.forest.vocabulary), case.metric.reference_tokens(0)
        tables = match_tables(case.graph, tokens, references, np.ones(case.graph.n_nodes))
        found = rerank(case.graph, tables, case.forest.edge_scores(case.w), case.gain.formula(), -5.0)
        ((text, h),) = case.spelled(chosen(case.graph, found.choice[None]))
        words, reference = text.split(), f" {case.reference} "
        kgrams = [[" ".join(words[i : i + k]) for i in range(len(words) - k + 1)] for k in (1, 2, 3, 4)]
        matches = [sum(f" {kgram} " in reference for kgram in some) for some in kgrams]
        assert found.b[found.choice[-1]].tolist() == [*matches, *map(len, kgrams), len(reference.split())]
        assert found.score[-1] == h @ case.w


@pytest.mark.parametrize("method", ["rerank", "linear", "kbest"])
def test_hope_and_fear_are_derivations_measured_exactly(cases, method):
    exact = []
    for case in cases(integers=False):
        w = case.w / 10
        hope, fear, one_best = found = case.space(method).search(w, case.gain, HOPE, FEAR, ONE_BEST)
        assert all(case.has(d) and d.gain == case.gain(d.stats[None])[0] for d in found)
        assert one_best.features.dot(w) == pytest.approx(max(case.h @ w))
        assert fear.gain <= one_best.gain + 1e-9 <= hope.gain + 2e-9 or not w.any()
        exact.append(hope.features.dot(w) + hope.gain == pytest.approx(max(case.h @ w + case.gain(case.stats))))
    assert all(exact) if method == "kbest" else np.mean(exact) > 0.5


def test_bold_and_local_targets(cases):
    for case in cases(integers=False):
        space, scores = case.space("rerank"), case.h @ case.w
        spelling = [score for text, score in zip(case.texts, scores, strict=True) if text == case.reference]
        reference = space.reference(case.w, case.gain)
        assert (reference is not None) == bool(spelling)
        if reference:
            assert case.has(reference)
            assert reference.features.dot(case.w) == pytest.approx(max(spelling))
        assert space.local_oracle(case.w, case.gain, ALL).gain == max(case.gain(case.stats))


def test_a_union_has_the_derivations_of_all(tmp_path):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        graphs, w = [random_edges(rng) for _ in range(3)], rng.integers(-3, 4, N_FEATURES).astype(float)
        forest = union(read(tmp_path, *graphs))
        trees, scores = kbest(forest.graph, forest.edge_scores(w), ALL, unique=False)
        expected = Counter((d.text, d.h @ w) for graph in graphs for d in derivations(*graph))
        assert Counter(zip(forest.texts(unfold(forest.graph, trees)), scores, strict=True)) == expected


def test_a_deep_forest_with_astronomically_many_derivations_of_few_strings(tmp_path):
    depth = 20_000
    edges = [{"head": 0, "target": [word], "features": {"f": value}} for word, value in (("a", 0), ("b", -1e5))]
    for head, value in itertools.product(range(1, depth + 1), (0, -1)):
        edges.append({"head": head, "target": [head - 1, "c"], "features": {"f": value}})
    (forest,) = read(tmp_path, (edges, depth))
    scores = forest.edge_scores(np.ones(1))
    trees, totals = kbest(forest.graph, scores, 10, unique=True)
    assert list(forest.texts(unfold(forest.graph, trees))) == ["a" + " c" * depth, "b" + " c" * depth]
    assert totals.tolist() == [0, -1e5]
    assert kbest(forest.graph, scores, 3, unique=False)[1].tolist() == [0, -1, -1]
    assert expectations(forest.graph, 0 * scores, scores).log_z == pytest.approx((depth + 1) * math.log(2))
    assert envelope(forest.graph, scores, scores, scores)[1][-1] == pytest.approx(-1)


def test_the_semirings_methods_hide_no_field_of_other_programs():
    assert numba.njit(lambda pair: pair.weight + pair.times)(namedtuple("Pair", "weight times")(1, 2.5)) == 3.5
