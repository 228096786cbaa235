"""Normalising texts for scoring."""

import json
import pickle
import sys
from pathlib import Path
from unittest import mock

import jiwer
import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

import hftune
from hftune.core.strings import Strings
from hftune.dataset.references import Scoring
from hftune.metrics import normalized
from hftune.metrics.normalized import load_normalizer, normalize

from support.forests import json_line

REFS = [
    "MISTER SMITH DOESN'T OWN TWENTY ONE WELL KNOWN HORSES",
    "THE COLOUR OF THE SEA WAS GREY THAT DAY",
    "UM WE LEFT AT ONCE",
    "[NOISE]",
    "...",
    "IT IS A LONG WAY HOME",
]
OUTPUTS = [
    " Mr. Smith doesn't own 21 well-known horses.",
    "The color of the sea was gray, that day!",
    "We left (quickly) at once.",
    "Thank you.",
    "Oh?",
    "It's a long\nway home.",
]
PEERS = {
    "wer": lambda outputs, refs: 100 * jiwer.wer(refs, outputs),
    "cer": lambda outputs, refs: 100 * jiwer.cer(refs, outputs),
    "bleu": lambda outputs, refs: sacrebleu.corpus_bleu(outputs, [refs]).score,
    "chrf": lambda outputs, refs: sacrebleu.corpus_chrf(outputs, [refs]).score,
    "ter": lambda outputs, refs: sacrebleu.corpus_ter(outputs, [refs]).score,
}
NBEST = "0 ||| the boat Leaves now ||| f= 1\n0 ||| The boat, leaves. ||| f= 0\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("“Don’t,” she said—'well-known' boys' toys!", "don't she said well known boys toys"),
        ("U.S. and/or wait...what… 3.5 of 1,000.", "us and or wait what 3.5 of 1000"),
        ("¿STRAßE? Cafe\u0301 $5 + 5% a_b", "strasse café $5 + 5 ab"),
        ("你好，世界。 नमस्ते।", "你好世界 नमस्ते"),
    ],
)
def test_punctuation(text, expected):
    assert normalize("punctuation", text) == expected


@given(st.lists(st.text("aΣß1.'’-_/…e\u0301  \t\xa0\u2000", max_size=12), max_size=5))
def test_removing_punctuation_by_words_and_in_batches_changes_nothing(texts):
    with mock.patch("hftune.core.strings._BLOCK", 16):
        found = normalized._normalize_texts("punctuation", Strings.of(texts))
    assert list(found) == [normalize("punctuation", text) for text in texts]


@pytest.mark.parametrize("name", ["punctuation", "whisper-english", "whisper-basic"])
def test_scores_equal_those_of_normalised_texts(name, caplog):
    if name == "punctuation":
        steps = [jiwer.SubstituteRegexes({"-": " ", "'": "Q"}), jiwer.RemovePunctuation(), jiwer.ToLowerCase()]
        function = lambda text: jiwer.Compose(steps)(text).replace("nqt", "n't").replace("tqs", "t's")  # noqa: E731
    elif name == "whisper-basic":
        function = pytest.importorskip("whisper_normalizer.basic").BasicTextNormalizer()
    else:
        function = pytest.importorskip("whisper_normalizer.english").EnglishTextNormalizer()
    outputs, refs = ([" ".join(function(text).split()) for text in side] for side in (OUTPUTS, REFS))
    assert "" in refs
    expected = {metric: peer(outputs, refs) for metric, peer in PEERS.items()}
    scores = hftune.evaluate(OUTPUTS, ref=[REFS], metric=[*PEERS, "bleu,wer:2"], normalize=name)
    assert [one.score for one in scores] == pytest.approx([*expected.values(), expected["bleu"] - 2 * expected["wer"]])
    assert all(one.signature.count(f"|normalize:{name}") == 1 for one in scores)
    assert not caplog.records
    (compared,) = hftune.compare(OUTPUTS, ref=[REFS], metric="wer", normalize=name)
    assert compared.score == pytest.approx(expected["wer"])
    copy = pickle.loads(pickle.dumps(Scoring("cer,wer", normalize=name).against([REFS])))
    total = copy.measure(Strings.of(OUTPUTS), np.arange(len(REFS))).stats.sum(axis=0, keepdims=True)
    assert copy.scores(total)[0] == pytest.approx(-expected["cer"] - expected["wer"])


def test_only_whispers_own_rules_apply():
    pytest.importorskip("whisper_normalizer")
    assert normalize("whisper-english", "Kinda the cause, won't it?") == "kinda the cause will not it"


def test_each_distinct_text_is_normalised_once(monkeypatch):
    seen = []
    monkeypatch.setattr(normalized, "load_normalizer", lambda name: lambda text: seen.append(text) or text)
    normalize.cache_clear()
    hftune.evaluate(["a", "a", "b"], ref=[["c", "b", "c"]], metric=["wer", "bleu,chrf"], normalize="punctuation")
    normalize.cache_clear()
    assert sorted(seen) == ["a", "b", "c"]


def test_pieces_are_joined_first():
    outputs = ["The fer@@ ry.", "A bo@@ at!"]
    assert hftune.evaluate(outputs, ref=[["the ferry", "a boat"]], metric="wer", normalize="punctuation")[0].score == 0


def test_tuning_leaves_the_texts_as_they_are(cli, files):
    files(nbest=NBEST, ref="THE BOAT LEAVES\n", w="f= 1\n")
    summary = cli("tune --nbest nbest --ref ref --init w --metric wer --normalize punctuation -o t --report r.html").err
    assert "(nrefs:1|case:lc|normalize:punctuation)\n" in summary
    assert "\n  before   33.33\n  after     0.00" in summary
    assert cli("rerank -w t nbest").out == "The boat, leaves.\n"
    assert "THE BOAT LEAVES" in Path("r.html").read_text()


@pytest.mark.parametrize("metric", ["wer", "bleu"])
def test_lists_stand_in_for_forests(files, metric):
    edges = [
        {"head": 0, "target": text.split(), "features": {"f": f}}
        for f, text in enumerate(["A well-known boat!", "a b"])
    ]
    files(forest=json_line(edges, 0), ref="a well known boat\n")
    result = hftune.tune(hftune.Forests("forest"), "ref", {"f": 1}, metric=metric, normalize="punctuation", algo="mira")
    assert (result.after, result.k_best) == (pytest.approx(100 if metric == "bleu" else 0), 100)


def test_the_loop(files):
    def decode(weights):
        rows = [{"id": 0, "text": text, "f": f} for f, text in enumerate(["The boat, leaves.", "the boat leaves now"])]
        return sorted(rows, key=lambda row: -row["f"] * weights["f"])

    settings = {"decoder": decode, "ref": [["THE BOAT LEAVES"]], "init": {"f": 1}, "metric": "wer", "algo": "mert"}
    assert hftune.tune(**settings, normalize="punctuation").after == 0
    assert json.loads(Path("hftune.run/hftune-run.json").read_text())["settings"]["normalize"] == "punctuation"
    with pytest.raises(hftune.InputError, match="has normalize 'punctuation', not 'none'"):
        hftune.tune(**settings)


def test_warnings_name_it(caplog):
    outputs, refs = ["Now it’s here."] * 5, [["now it's here"] * 5]
    hftune.evaluate(outputs, ref=refs, metric="wer")
    assert ["--normalize punctuation" in message for message in caplog.messages] == [True] * 3
    caplog.clear()
    hftune.evaluate([f"<s> {text}</s>" for text in outputs], ref=refs, metric="wer", normalize="punctuation")
    (warning,) = caplog.messages
    assert "have <s>, </s>" in warning


def test_faults(cli, files, monkeypatch):
    files(out="a\n", ref="?!\n", nbest=NBEST)
    assert cli("eval out --ref ref --normalize punctuation").fails_with("leaves nothing of the references")
    assert cli("tune --nbest nbest --ref ref --set normalize=whisper").fails_with("whisper-english")
    assert "no text is scored" in cli("eval --nbest nbest --metric max=f --normalize punctuation").err
    monkeypatch.setitem(sys.modules, "whisper_normalizer.basic", None)
    load_normalizer.cache_clear()
    assert cli("eval out --ref out --normalize whisper-basic").fails_with("pip install")
