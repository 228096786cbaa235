import numpy as np
import pytest
import sacrebleu

import hftune
from hftune.learners import ALGORITHMS

from support import ROOT, SAMPLE, Problem, read_lines

CONFIG = ROOT / "configs" / "sample.yaml"
QUICK = {"mert": {"restarts": 2}}


def sample_bleu(split, weights):
    references = [read_lines(SAMPLE / f"{split}.{name}") for name in ("ref", "ref2")]
    outputs = hftune.rerank(SAMPLE / f"{split}.nbest.gz", weights)
    return sacrebleu.corpus_bleu(outputs, references, tokenize="none", force=True).score


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_reported_scores_are_real_and_carry_over_to_new_sentences(tmp_path, algo):
    result = hftune.tune(config=CONFIG, algo=algo, output=tmp_path / "w", **QUICK)
    assert result.before == pytest.approx(sample_bleu("tune", SAMPLE / "start.weights"))
    assert result.after == pytest.approx(sample_bleu("tune", tmp_path / "w"))
    assert result.before < result.after < result.oracle
    assert sample_bleu("test", tmp_path / "w") > sample_bleu("test", SAMPLE / "start.weights") + 1


@pytest.mark.parametrize("config", ["chiang2012", "kbmira", "single-best-mira"])
def test_the_literatures_settings_tune_the_sample(config):
    data = SAMPLE / "tune.nbest.gz", SAMPLE / "tune.ref", SAMPLE / "start.weights"
    result = hftune.tune(*data, config=ROOT / "configs" / f"{config}.yaml")
    assert result.after > result.before + 1


@pytest.mark.parametrize("algo", ["mert", "arow"])
def test_the_seed_alone_decides_the_result(algo):
    one, two, other = (
        hftune.tune(config=CONFIG, algo=algo, epochs=2, seed=seed, jobs=jobs, **QUICK).text()
        for seed, jobs in [(5, 1), (5, 3), (6, 1)]
    )
    assert one == two != other


def tune_arrays(p, h, start, rows=slice(None), **settings):
    names = [f"f{j}" for j in range(len(start))]
    nbest = hftune.NBest.from_arrays(p.table.sentence[rows], np.array(list(p.table.texts))[rows], h[rows], names)
    result = hftune.tune(nbest, [p.references], dict(zip(names, start, strict=True)), epochs=5, **QUICK, **settings)
    return result, np.array(list(result.weights.values()))


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_units_the_length_of_the_start_and_the_lists_order_do_not_matter(algo):
    p = Problem(1, sentences=40, integers=False)
    p.h[:, 1] += p.quality
    start, units = np.array([1, -0.1, 0.5, 0, 0.2]), np.array([1000, 1, 0.001, 1, 1000])
    result, w = tune_arrays(p, p.h, start, algo=algo)
    assert result.improved
    np.testing.assert_allclose(tune_arrays(p, p.h * units, start / units, algo=algo)[1] * units, w, rtol=1e-6)
    np.testing.assert_allclose(tune_arrays(p, p.h, 50 * start, algo=algo)[1], 50 * w, rtol=1e-6)
    np.testing.assert_allclose(tune_arrays(p, p.h, start, p.rng.permutation(len(p.h)), algo=algo)[1], w, rtol=1e-6)


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_never_worse_than_the_start(algo, caplog):
    kept = 0
    for seed in range(25):
        p = Problem(seed)
        start = tune_arrays(p, p.h, np.ones(5), algo="mert")[1] if seed % 2 else p.weights()
        caplog.clear()
        result, w = tune_arrays(p, p.h, start, algo=algo)
        assert result.after >= result.before
        assert result.improved != ("they are kept" in caplog.text)
        if not result.improved:
            kept += 1
            np.testing.assert_array_equal(w, start)
    assert kept


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_a_feature_that_is_constant_within_sentences_keeps_its_weight(algo):
    p = Problem(2, sentences=30, integers=False)
    p.h[:, 0], p.h[:, 1] = 0.1 * p.table.sentence, p.quality
    result, w = tune_arrays(p, p.h, np.array([0.7, 0, 1, 1, 1]), algo=algo)
    assert result.improved
    assert w[0] == 0.7


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_one_candidate_a_sentence_leaves_nothing_to_tune(algo):
    nbest = hftune.NBest.from_arrays([0, 1], ["a b c d", "e"], [[1.0], [2.0]], ["LM"])
    result = hftune.tune(nbest, [["a b c d", "f"]], {"LM": 3}, algo=algo)
    assert (result.improved, result.weights) == (False, {"LM": 3})


def test_mert_leaves_many_sparse_features_alone_and_says_so(caplog):
    weights = hftune.tune(config=CONFIG, algo="mert", **QUICK).weights
    assert not any(value for name, value in weights.items() if "_" in name)
    assert "only the dense features" in caplog.text


@pytest.mark.parametrize(
    ("ids", "features"), [([0], [[1], [2]]), ([0, -1], [[1], [2]]), ([0, 0.5], [[1], [2]]), ([0, 0], [[1], [np.nan]])]
)
def test_bad_arrays_are_refused(ids, features):
    with pytest.raises(hftune.InputError):
        hftune.NBest.from_arrays(ids, ["a", "b"], features, ["LM"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.parametrize("exponents", [(-300, 0), (-180, 0), (-100, 99), (0, 99)])
def test_features_of_wild_sizes_give_weights_that_can_be_read_back(algo, exponents):
    p = Problem(3, sentences=30, integers=False)
    p.h[:, 0] *= 10 ** p.rng.uniform(*exponents, 30)[p.table.sentence]
    result, w = tune_arrays(p, p.h, np.ones(5), algo=algo)
    assert result.after >= result.before
    assert (abs(w) <= 1e100).all()


def test_settings_may_be_numpy_numbers():
    plain = hftune.tune(config=CONFIG, algo="sgd", epochs=1, sgd={"eta": 0.5})
    assert (
        hftune.tune(config=CONFIG, algo="sgd", epochs=np.int64(1), sgd={"eta": np.float64(0.5)}).text() == plain.text()
    )


@pytest.mark.parametrize("algo", ["arow", "mert", "pro"])
def test_a_pool_on_disk_and_without_blocks_gives_the_same(monkeypatch, tmp_path, algo):
    lines = read_lines(SAMPLE / "tune.nbest.gz")
    (tmp_path / "lists").write_text("\n".join(lines[::2] + lines[1::2]))
    settings = {"config": CONFIG, "algo": algo, "epochs": 1, "mert": {"restarts": 0}}
    expected = hftune.tune(tmp_path / "lists", **settings)
    monkeypatch.setattr("hftune.core.spill.IN_MEMORY", 1000)
    monkeypatch.setattr("hftune.spaces.lists.nbest._PIECE", 999)
    assert hftune.tune(tmp_path / "lists", **settings).weights == expected.weights
    monkeypatch.setattr("hftune.spaces.lists.layout.LARGE", 0)
    assert hftune.tune(tmp_path / "lists", **settings).after == pytest.approx(expected.after, abs=0.5)
