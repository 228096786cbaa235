"""The sample decoder, checked against brute force and against the lists it made."""

import gzip
import importlib
import itertools
import math
import random
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SAMPLE = ROOT / "sample_data"
START = (SAMPLE / "start.weights").read_text(encoding="utf-8")

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "scripts")
    features, kbest, language_model, phrase_table, search = (
        importlib.import_module(f"sample_decoder.{name}")
        for name in ("features", "kbest", "language_model", "phrase_table", "search")
    )

TINY_TEXT = ["the red house", "the house is red", "a red home", "the home", "it is the red house"]
TINY_TABLE = [
    "la ||| the ||| -0.1 -0.2 -0.3 -0.4 ||| 0-0",
    "la ||| it ||| -1.1 -0.7 -1.9 -2.2 ||| 0-0",
    "casa ||| house ||| -0.2 -0.1 -0.5 -0.6 ||| 0-0",
    "casa ||| a home ||| -0.9 -0.3 -1.2 -2.4 ||| 0-1",
    "roja ||| red ||| -0.3 -0.3 -0.1 -0.1 ||| 0-0",
    "la casa ||| the house ||| -0.4 -0.3 -0.2 -1.0 ||| 0-0 1-1",
    "la casa ||| home ||| -1.4 -2.3 -1.7 -1.1 ||| 1-0",
    "casa roja ||| red house ||| -0.1 -0.4 -0.1 -0.7 ||| 0-1 1-0",
]


def lines(name):
    data = (SAMPLE / name).read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode().splitlines()


def head(split, size=3):
    return "".join(f"{line}\n" for line in lines(f"{split}.src")[:size])


def parse(text):
    """Read `Name= v v` groups without the decoder's help."""
    vector = {}
    for token in text.split():
        if token.endswith("="):
            name, position = token[:-1], itertools.count()
        else:
            vector[name, next(position)] = float(token)
    return vector


@pytest.fixture
def run(tmp_path):
    def run(weights, source, *options):
        path = tmp_path / "weights"
        path.write_text(weights, encoding="utf-8")
        command = [sys.executable, ROOT / "scripts" / "sample_decoder", "--weights", path, *options]
        return subprocess.run(command, input=source, capture_output=True, encoding="utf-8", check=False)

    return run


def rows(result):
    assert result.returncode == 0, result.stderr
    return [line.split(" ||| ") for line in result.stdout.splitlines()]


def all_derivations(table, source, limit, todo, position=0):
    """Every segmentation, order and choice of phrases, as (words, phrase features, distortion)."""
    if not todo:
        yield (), [], 0
    for start, end in itertools.combinations(range(len(source) + 1), 2):
        span, jump = set(range(start, end)), abs(start - position)
        if span <= todo and jump <= limit and (start == min(todo) or end - min(todo) <= limit):
            for phrase in table.translations(source[start:end]):
                for words, vectors, distortion in all_derivations(table, source, limit, todo - span, end):
                    yield phrase.target + words, [phrase.features, *vectors], distortion - jump


@pytest.mark.parametrize("limit", [0, 2, 4])
@pytest.mark.parametrize("seed", range(4))
def test_kbest_matches_enumeration(seed, limit):
    table = phrase_table.PhraseTable(TINY_TABLE)
    lm = language_model.LanguageModel(language_model.estimate(tuple(text.split()) for text in TINY_TEXT))
    draw = random.Random(seed)
    weights = {feature: draw.uniform(-1, 1) for feature in parse(START + "WT_casa~house= 0 WD_la= 0 WI_a= 0")}
    source = ("la", "casa", "roja", "desconocida")

    best = {}
    for words, vectors, distortion in all_derivations(table, source, limit, set(range(len(source)))):
        lm_score, _ = lm.score(("<s>",), (*words, "</s>"))
        vectors = [*vectors, {("LM0", 0): lm_score, ("Distortion0", 0): distortion}]
        score = sum(weights.get(feature, 0) * value for vector in vectors for feature, value in vector.items())
        best[words] = max(score, best.get(words, -math.inf))

    goal = search.Decoder(table, lm, weights, beam=10_000, distortion_limit=limit).search(source)
    for k in (1, 5, 10_000):
        found = kbest.kbest(goal, weights, k)
        assert [t.total for t in found] == pytest.approx(sorted(best.values(), reverse=True)[:k])
        assert {t.words: t.total for t in found} == pytest.approx({t.words: best[t.words] for t in found})
        assert len({t.words for t in found}) == len(found)


@pytest.mark.parametrize("history", [(), ("<s>",), ("<s>", "the"), ("the", "red"), ("red", "the"), ("<unk>",)])
def test_language_model_sums_to_one(history):
    lm = language_model.LanguageModel(language_model.estimate(tuple(text.split()) for text in TINY_TEXT))
    vocabulary = {*" ".join(TINY_TEXT).split(), "</s>", "unseen"}
    assert sum(math.exp(lm.score(history, (word,))[0]) for word in vocabulary) == pytest.approx(1, abs=1e-3)


def test_totals_are_weights_times_features(run):
    text = "LM0= 0.731\nTranslationModel0= 0.1 -0.03 4.2e-1 0.25\nWordPenalty0= -1.37\nWT_.~.= 0.6\nWI_the= -0.4\n"
    weights, found = parse(text), rows(run(text, head("tune"), "-k", "20"))
    assert [row[0] for row in found] == [str(index) for index in range(3) for _ in range(20)]
    assert len({(row[0], row[1]) for row in found}) == len(found)
    assert found == sorted(found, key=lambda row: (row[0], -float(row[3])))
    for _, _, vector, total in found:
        expected = sum(weights.get(feature, 0) * value for feature, value in parse(vector).items())
        assert float(total) == pytest.approx(expected, abs=1e-8)


def test_dense_weights_change_the_output(run):
    wordy, terse = (
        rows(run(START.replace("WordPenalty0= 0", f"WordPenalty0= {weight}"), head("tune"), "-k", "1"))
        for weight in (-3, 3)
    )
    assert sum(len(row[1].split()) for row in terse) < sum(len(row[1].split()) for row in wordy)


@pytest.mark.parametrize("word", ["shop", "store"])
def test_sparse_weights_change_the_output(run, word):
    [row] = rows(run(f"{START}WT_tienda~{word}= 10\n", "ana trabaja en la tienda .\n", "-k", "1"))
    assert word in row[1].split()


@pytest.mark.parametrize("split", ["tune", "test"])
def test_committed_lists_are_the_decoders_output(run, split):
    expected = [line for line in lines(f"{split}.nbest.gz") if int(line.split()[0]) < 3]
    assert run(START, head(split)).stdout.splitlines() == expected


def test_splits_are_disjoint():
    sources = lines("corpus/train.src") + lines("tune.src") + lines("test.src")
    assert len(set(sources)) == len(sources)


def test_files_empty_lines_unknown_words_and_no_weights(run, tmp_path):
    source, output = tmp_path / "source", tmp_path / "output"
    source.write_text("\nx=#1\n" + head("test", 1), encoding="utf-8")
    assert rows(run("", "", "--input", source, "--output", output, "-k", "4")) == []
    found = [line.split(" ||| ") for line in output.read_text(encoding="utf-8").splitlines()]
    assert [row[:2] for row in found[:2]] == [["0", ""], ["1", "x=#1"]]
    assert [row[3] for row in found] == ["0"] * 6


@pytest.mark.parametrize("line", ["LM0 1", "LM0= 1 2", "LM0= one", "LM0= nan", "LM1= 1", "WI_the="])
def test_bad_weights_name_their_line(line):
    with pytest.raises(ValueError, match="line 3"):
        features.parse_weights(f"# comment\n\n{line}\n")


def test_bad_input_gives_one_line(run):
    result = run(START, "la ||| casa\n")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
