"""chrF, the error rates, mixtures and plug-ins."""

import json
import pickle
import shutil
from pathlib import Path

import jiwer
import numpy as np
import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st

import hftune
from hftune.core.strings import Strings
from hftune.formats.lists.nbest.reader import read_nbest
from hftune.learners import ALGORITHMS
from hftune.metrics import METRICS
from hftune.metrics.choice import choose_metric
from hftune.metrics.metric import Measured, reported_score
from hftune.metrics.text_metric import TextMetric

from support import BAD_WEIGHTS, NBEST, REF, ROOT, SAMPLE
from support.loop import ONLINE, records, set_up

WORDS = ["a", "b", "ab", "A", "é", "ΟΔΟΣ", "日本", "a,", "(b", "(a)", ".", "...", "\u00a0", "\t", ""]
lines = st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join)
REFS = [(SAMPLE / name).read_text().splitlines() for name in ("tune.ref", "tune.ref2")]

PEERS = {
    "bleu": lambda outputs, refs: sacrebleu.corpus_bleu(outputs, refs, force=True).score,
    "chrf": lambda outputs, refs: sacrebleu.corpus_chrf(outputs, refs).score,
    "chrf++": lambda outputs, refs: sacrebleu.corpus_chrf(outputs, refs, word_order=2).score,
    "ter": lambda outputs, refs: sacrebleu.corpus_ter(outputs, refs).score,
    "wer": lambda outputs, refs: 100 * jiwer.wer(refs[0], outputs),
    "cer": lambda outputs, refs: 100 * jiwer.cer(refs[0], outputs),
}


def ours(name, outputs, references, lowercase=False):
    metric = pickle.loads(pickle.dumps(choose_metric(name, references, "13a", lowercase)))
    return reported_score(metric, metric.measure(Strings.of(outputs), np.arange(len(outputs))).stats)


@given(st.lists(st.tuples(lines, lines, lines), min_size=1, max_size=3), st.sampled_from([0, 2]), st.booleans())
def test_chrf_is_sacrebleus(rows, word_order, lowercase):
    outputs, *references = map(list, zip(*rows, strict=True))
    expected = sacrebleu.CHRF(word_order=word_order, lowercase=lowercase).corpus_score(outputs, references).score
    assert ours("chrf" + "+" * word_order, outputs, references, lowercase) == pytest.approx(expected, abs=1e-9)


@settings(max_examples=60)
@given(st.lists(st.tuples(lines, lines), min_size=1, max_size=3), st.sampled_from(["wer", "cer", "ter"]))
def test_error_rates_are_jiwers_and_sacrebleus(rows, name):
    # jiwer splits words at plain spaces alone.
    rows = [(" ".join(a.split()), " ".join(b.split())) if name == "wer" else (a, b) for a, b in [*rows, ("a", "b")]]
    outputs, reference = map(list, zip(*rows, strict=True))
    assert ours(name, outputs, [reference]) == pytest.approx(PEERS[name](outputs, [reference]))


def test_several_references_and_letter_case_in_error_rates():
    references = [["a b c d"], ["x Y"]]
    assert ours("wer", ["x y z"], references) == pytest.approx(100 * 2 / 3)
    assert ours("wer", ["x y z"], references, lowercase=True) == pytest.approx(100 * 1 / 3)
    assert ours("ter", ["x y z"], references) == pytest.approx(PEERS["ter"](["x y z"], references))


@pytest.mark.parametrize(
    ("name", "algo"),
    [*(("wer", algo) for algo in ALGORITHMS), *(("chrf", algo) for algo in ALGORITHMS), ("cer", "mira")],
)
def test_every_learner_gains_and_reports_the_real_score(name, algo):
    lists, start = SAMPLE / "tune.nbest.gz", SAMPLE / "start.weights"
    options = {"mert": {"restarts": 0}} if algo == "mert" else {"epochs": 4}
    result = hftune.tune(lists, REFS[:1], start, metric=name, algo=algo, **options)
    assert result.before == pytest.approx(PEERS[name](hftune.rerank(lists, start), REFS[:1]))
    assert result.after == pytest.approx(PEERS[name](hftune.rerank(lists, result.weights), REFS[:1]))
    sign = -1 if result.lower_is_better else 1
    assert (sign < 0) == (name != "chrf")
    assert sign * result.before + 0.1 < sign * result.after < sign * result.oracle


def test_a_mixture_subtracts_error_rates(cli, files):
    files(nbest=NBEST, ref=REF, w=BAD_WEIGHTS, **{"c.yaml": "metric: [BLEU:0.5, chrf++, 'ter: 2']\n"})
    outputs, references = hftune.rerank("nbest", "w"), [REF.splitlines()]
    bleu, chrf, ter = (PEERS[name](outputs, references) for name in ("bleu", "chrf++", "ter"))
    summary = cli("tune c.yaml --nbest nbest --ref ref --init w").err
    assert "0.5*BLEU+1*chrF2++-2*TER on the tuning data" in summary
    assert f"before  {0.5 * bleu + chrf - 2 * ter:6.2f}\n  after   150.00" in summary


def test_only_the_ratio_of_a_mixtures_weights_matters():
    config = ROOT / "configs" / "sample.yaml"
    small, large = (hftune.tune(config=config, metric=f"bleu:{w},wer:{w}", epochs=2) for w in (1 / 64, 64))
    assert small.improved
    assert small.text() == large.text()


def test_eval_takes_several_metrics(cli, files):
    files(nbest=NBEST, ref=REF, w=BAD_WEIGHTS)
    outputs = hftune.rerank("nbest", "w")
    files(out="\n".join(outputs))
    flags, expected = (
        " ".join(f"--metric {name}" for name in PEERS),
        [f(outputs, [REF.splitlines()]) for f in PEERS.values()],
    )
    for what in "out", "out --confidence --samples 100", "--nbest nbest -w w", "--nbest nbest -w w --oracle":
        scores = [one["score"] for one in json.loads(cli(f"eval {what} --ref ref {flags} --json").out)]
        assert scores[:6] == pytest.approx(expected)
    assert scores[6:] == pytest.approx([100, 100, 100, 0, 0, 0])
    assert cli("eval ref --ref ref --metric WER").out == "ref: WER|nrefs:1|case:mixed = 0.00 (errors = 0 words = 12)\n"


@pytest.mark.parametrize(
    ("flags", "part"),
    [
        ("--metric meteor", "chrf++, ter"),
        ("--metric bleu:1,wer:-1", "subtracted"),
        ("--metric bleu:x", "positive weight"),
        ("--metric bleu --metric wer", "bleu,wer"),
    ],
)
def test_bad_metrics(cli, flags, part):
    assert cli(f"tune --nbest nbest --ref ref {flags}").fails_with(part)


def test_forests_fall_to_their_k_best_and_the_summary_says_so(cli, tmp_path):
    outcome = cli(
        "tune --metric cer --set search_k=20 --epochs 3", ROOT / "configs" / "sample-forests.yaml", "-o", tmp_path / "w"
    )
    outputs = hftune.rerank(hftune.Forests(SAMPLE / "tune.forests.jsonl.xz"), tmp_path / "w")
    assert "tuned on the 20 best texts of each forest" in outcome.err
    assert f"after   {ours('cer', outputs, REFS):6.2f}" in outcome.err
    assert "warning" not in outcome.err


@pytest.mark.parametrize("mode", [{}, {"decoder": {"command": ONLINE, "online": True}, "workers": 2}])
def test_the_loop_keeps_the_lowest_error_rate(files, mode):
    set_up(24, metric="wer", algo="mira", mira={"eta": 1}, iterations=2, **mode)
    result = hftune.tune(config="c.yaml")
    assert 0 < result.after == min(record["score"] for record in records("hftune.run")) < result.before


class Recall(TextMetric):
    """The share of the first reference's distinct words that a text has."""

    name, width = "Recall", 2

    def measure_batch(self, texts, sentence):
        pairs = [(set(t.split()), set(self.by_sentence[s][0].split())) for t, s in zip(texts, sentence, strict=True)]
        stats = np.array([(len(ours & theirs), len(theirs)) for ours, theirs in pairs], float)
        return Measured(stats, stats[:, 0] == stats[:, 1])

    def scores(self, totals):
        return 100 * totals[:, 0] / np.maximum(totals[:, 1], 1e-9)


def test_a_new_metric_needs_only_its_class_and_its_name(cli, files, monkeypatch):
    monkeypatch.setitem(METRICS, "recall", f"{__name__}:Recall")
    files(nbest=NBEST, ref=REF, w=BAD_WEIGHTS)
    assert cli("eval ref --ref ref --metric recall").out == "ref: Recall|nrefs:1|case:mixed = 100.00\n"
    assert hftune.tune("nbest", "ref", "w", metric="recall").after == 100
    assert hftune.tune("nbest", "ref", "w", metric="recall,bleu").after == pytest.approx(200)


@pytest.mark.parametrize("name", PEERS)
def test_the_chance_score_lies_between_those_of_unrelated_and_real_outputs(name):
    metric = choose_metric(name, [REFS[0][:20]], "13a", False)
    scores = [metric.sign * ours(name, outputs, metric.references) for outputs in ([""] * 20, REFS[1][:20])]
    assert scores[0] < metric.chance_score < scores[1]


def test_a_plugin(cli, files, monkeypatch):
    code = "def gap(text, references):\n    print(1)\n    return 10 * abs(len(text) - len(references[0]))\n"
    files(
        nbest=NBEST,
        ref=REF,
        w=BAD_WEIGHTS,
        **{"mine.py": code + "gap.lower_is_better = True\nbad = lambda *_: 1 / 0\n"},
    )
    Path("mine-1.2.dist-info").mkdir()
    Path("mine-1.2.dist-info/METADATA").write_text("Name: mine\nVersion: 1.2\n")
    Path("mine-1.2.dist-info/entry_points.txt").write_text("[hftune.metrics]\nlength_gap = mine:gap\nbad = mine:bad\n")
    monkeypatch.syspath_prepend(Path.cwd())
    _, weights, summary = cli("tune --nbest nbest --ref ref --init w --metric length_gap")
    assert weights.startswith("LM= ")
    assert "length_gap on the tuning data (nrefs:1|case:mixed|version:1.2)\n" in summary
    assert "\n  before   30.00\n  after     0.00" in summary
    assert cli("eval ref --ref ref --metric bad").fails_with("mine:bad", "ZeroDivisionError", "id 0")


def test_the_cases_with_wer(cli, files):
    shutil.copytree(ROOT / "tests" / "data" / "cases", ".", dirs_exist_ok=True)
    scored = cli("eval --metric wer --ref empty-reference/ref --nbest empty-reference/nbest -w empty-reference/weights")
    assert scored.out.endswith("= 8.00 (errors = 2 words = 25)\n")
    result = hftune.tune("kaldi-costs/nbest", "kaldi-costs/ref", metric="wer")
    assert result.after == 0
    assert 6 < result.weights["lm_cost"] / result.weights["ac_cost"] < 20


@pytest.mark.parametrize("name", ["chrf", "chrf++", "ter", "wer", "cer"])
def test_every_candidate_of_a_real_list(data, name):
    folder = data / "public" / "joshua" / "zmert"
    table, reference = read_nbest(sorted(folder.glob("cand*"))), min(folder.glob("ref*")).read_text().splitlines()
    metric = choose_metric(name, [reference], "13a", False)
    scores = metric.sign * metric.scores(metric.measure(table.texts, table.sentence).stats)
    expected = [PEERS[name]([text], [[reference[s]]]) for text, s in zip(table.texts, table.sentence, strict=True)]
    np.testing.assert_allclose(scores, expected, atol=1e-9)


def test_librispeechs_known_errors(data):
    folder = data / "public" / "espnet-librispeech"
    grid = {"asr": 1, "lm": 0.25, "oov": -6, "words": -0.75}
    lists, ref = folder / "dev_other.nbest.gz", folder / "dev_other.ref"
    scores = hftune.evaluate_nbest(lists, grid, ref=ref, metric="wer", oracle=True)
    assert [score.verbose_score for score in scores] == [f"(errors = {n} words = 50948)" for n in (8222, 6632)]
