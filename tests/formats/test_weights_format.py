import json
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import hftune
from hftune.formats.lists.nbest.reader import read_nbest
from hftune.formats.weights import read_weights
from hftune.formats.weights.base import NUMBER
from hftune.formats.weights.vector import WeightVector

from support import BAD_WEIGHTS, NBEST, REF

INI = """\
# a comment with 1 number
[feature]
KENLM name=LM order=4

[weight]
UnknownWordPenalty0= 1
LM= 1e-1  # the language model
TM=\t1 +2.

[distortion-limit]
6
"""
# All of these say LM = 0.1 and TM = (1, 2).
FORMATS = {
    "moses.ini": INI,
    "moses.ini from Windows": INI.replace("\n", "\r\n").replace("[weight]", "[Weight]"),
    "moses": "LM= 0.1\nTM= 1 2\n",
    "one line": "LM= .1 TM= 1 2\n",
    "kbmira": "LM= 0.1\nTM= 1\nTM= 2\n",
    "show-weights": "LM= 0.1\nUnknownWordPenalty0 UNTUNEABLE\nTM= 1 2\nWT=\n",
    "typed": "# mine\n\n  LM = 0.1 \r\n\r\nTM=1\t2\r\n",
    "cdec": "LM 0.1\nTM_1 1\nTM_2 2\n",
    "from 0": "LM 0.1\nTM_0 1\nTM_1 2\n",
    "joshua": "feature-function = LanguageModel -lm_order 5\ntop_n = 10\nLM 0.1\nTM 1 2\n",
    "unnamed": "0.1 1 2 0\n",
    "unnamed with comments": "# LM, TM and w_the\n0.1 1 2 0 # by mert\n",
    "init.opt": "0.1 1 2 0\n0 0 0 0\n1 1 1 1\n",
    "yaml": "# mine\nLM: 1e-1\nTM: [1, 2]\n",
    "old moses": "LM: 0.1\nTM: 1 2\n",
    "json": '{\n\t"LM": 1e-1,\n\t"TM": [1, 2]\n}',
}


def vector(path, nbest="nbest"):
    return WeightVector(read_weights(path), read_nbest([nbest]).names, nbest).checked().tolist()


def flat(result):
    return [v for value in result.weights.values() for v in (value if isinstance(value, list) else [value])]


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("name", FORMATS)
def test_weights_are_read_and_go_back_with_all_digits(files, name, bom):
    files(nbest=NBEST, ref=REF, init=bom + FORMATS[name])
    assert vector("init") == [0.1, 1, 2, 0]
    result = hftune.tune("nbest", "ref", "init", output="out")
    assert result.after == 100
    assert vector("out") == flat(result)
    text = Path("out").read_bytes().decode()
    if name == "json":
        assert json.loads(text) == result.weights
    elif name in ("yaml", "old moses"):
        assert yaml.safe_load(text) == result.weights
    else:
        without_new = re.sub(r"(?m)^w_the.*\n", "", text)
        assert re.sub(NUMBER, "N", without_new) == re.sub(NUMBER, "N", FORMATS[name])


def test_an_ini_keeps_everything_but_the_tuned_weights(files):
    files(nbest=NBEST, ref=REF, init=INI)
    w = hftune.tune("nbest", "ref", "init", output="out").weights
    tuned = f"LM= {w['LM']}  # the language model\nTM=\t{w['TM'][0]} {w['TM'][1]}\nw_the= {w['w_the']}\n"
    assert Path("out").read_text() == INI.replace("LM= 1e-1  # the language model\nTM=\t1 +2.\n", tuned)


def test_an_inis_weight_file_is_read_and_a_new_one_written(files):
    ini = "[weight-file]\nsparse\n" + INI.replace("[weight]\n", "[weight]\nw_both= 3\n")
    sparse = "w_the -1\nw_unseen 0.5\nw_both 7\nw_== 2\n"
    files(nbest=NBEST, ref=REF, init=ini, sparse=sparse)
    assert vector("init") == [0.1, 1, 2, -1]
    assert read_weights("init").entries["w_both"].values == (3,)
    result = hftune.tune("nbest", "ref", "init", output="out")
    assert vector("out") == flat(result)
    (written,) = Path.cwd().glob("out.*.sparse")
    assert Path("out").read_text().startswith(f"[weight-file]\n{written}\n")
    assert written.read_text() == sparse.replace("-1", str(result.weights["w_the"]))
    assert Path("sparse").read_text() == sparse
    files(printed=result.text(), copy=Path("out").read_text())
    hftune.tune("nbest", "ref", "init", output="out", algo="sgd")
    assert vector("printed") == vector("copy") == flat(result) != vector("out")


def test_a_weight_file_beside_its_ini_stays_in_reach(files):
    Path("model").mkdir()
    files(nbest=NBEST, ref=REF, **{"model/ini": f"[weight-file]\nsparse\n{INI}", "model/sparse": "w_unseen 2\n"})
    files(printed=hftune.tune("nbest", "ref", "model/ini").text())
    assert read_weights("printed").entries["w_unseen"].values == (2,)


@pytest.mark.parametrize("name", ["w_#", "w_=", "w_:", "w_a=1", "w_é\xa0x", "w_'\"", "null", "1"])
@pytest.mark.parametrize("init", ["moses.ini", "moses", "cdec", "yaml", "json"])
def test_odd_names_survive(files, name, init):
    files(nbest=NBEST.replace("w_the", name), ref=REF, init=FORMATS[init])
    result = hftune.tune("nbest", "ref", "init", output="out")
    assert result.weights[name] != 0
    assert vector("out") == flat(result)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("pos=NN: 0.5\n", "pos=NN"),
        ("top 1 score: 0.5\n", "top 1 score"),
        ("LM= 0.5 # note: mine\n", "LM"),
        ("[x]= 0.5\n", "[x]"),
        ("# SVMlight's\n1 0.5\n", "1"),
    ],
)
def test_the_first_name_does_not_hide_the_format(files, text, name):
    files(w=text)
    assert read_weights("w").values() == {name: (0.5,)}


def test_a_name_that_would_become_a_comment_is_refused(files, cli):
    files(nbest=NBEST.replace("w_the", "#the"), ref=REF, init=BAD_WEIGHTS)
    assert cli("tune --nbest nbest --ref ref --init init -o out").fails_with("'#the'", "JSON")


@pytest.mark.parametrize(
    ("features", "output", "pattern"),
    [
        ("A= {} B= 1", "out", r"A= \S+\nB= \S+\n"),
        ("A={} B=1", "out", r"A \S+\nB \S+\n"),
        ("{} 1", "out", r"\S+ \S+\n"),
        ("{} 1", "out.json", r'\{\n  "F0": \S+,\n  "F1": \S+\n\}\n'),
        ("A={} B=1", "out.yaml", r"A: \S+\nB: \S+\n"),
    ],
)
def test_without_init_the_lists_or_the_name_choose_the_format(files, features, output, pattern):
    lines = [f"0 ||| {text} ||| {features.format(i)}\n" for i, text in enumerate(["no", "a b c d"])]
    files(nbest="".join(lines), ref="a b c d\n")
    hftune.tune("nbest", "ref", output=output)
    assert re.fullmatch(pattern, Path(output).read_text())
    assert hftune.rerank("nbest", output) == ["a b c d"]


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("", ["no weights"]),
        ("LM= 1\nTM= 1 x\n", ["w:2:", "'x'"]),
        ("TM= 1 1\nLM= 0,5\n", ["w:2:", "0,5"]),
        ("LM= nan\n", ["w:1:", "finite"]),
        ("LM= 1e999\n", ["w:1:", "finite"]),
        ("LM= 1\nLM= 2\nTM= 1 1\n", ["w:1:", "lines 1, 2"]),
        ("LM=\nTM= 1 1\n", ["w:1:", "0 weights"]),
        ("LM 1\nTM_1 1\n", ["w:2:", "1 weight,", "2 values"]),
        ("LM 1\nTM_1 1\nTM_2 1\nTM_3 1\n", ["3 weights", "2 values"]),
        ("TM= 1 1\nlm= 1\n", ["w:2:", "letter case"]),
        ("Other= 1\n", ["none of the weights (Other)", "LM, TM"]),
        ("F0 1\nF1 1\nF2 1\nw_the 1\n", ["w:1:", "stand for LM, TM"]),
        ("1 2\n", ["2 weights", "4 features"]),
        ("[feature]\nDistortion\n", ["no [weight] section"]),
        ("[weight]\nLM= 1\nLM= 2\n", ["w:3:", "lines 2 and 3"]),
        ("[weight]\nLM= 1\n[x]= 2\nTM= 1 1\n", ["w:3:", "begins a section"]),
        ("[feature]\n[weight] LM= 1\nTM= 1 1\n", ["w:2:", "begins a section"]),
        ("[weight-file]\ngone\n[weight]\nLM= 1\n", ["w:2:", "gone"]),
        ('{"LM": 1,\n"LM": 2}', ["lines 1 and 2"]),
        ('{"LM": 1,\n"TM": }', ["w:2:", "JSON"]),
        ('{"TM": [1, 1],\n"LM": true}', ["w:2:", "LM"]),
        ('{"LM": NaN}', ["finite"]),
        ('{"LM": {"a": 1}}', ["LM"]),
        ("LM: 1\nTM: [1, 1]\nLM: 2\n", ["lines 1 and 3"]),
        ("LM: 1\nTM: [1, 1\n", ["not YAML"]),
        ("LM: 1\nTM: {a: 1}\n", ["w:2:", "TM"]),
        ("LM:\nTM: [1, 1]\n", ["w:1:", "LM"]),
    ],
)
def test_bad_weights_are_named(files, cli, text, parts):
    files(nbest=NBEST, w=text)
    assert cli("rerank -w w nbest").fails_with("error: w:", *parts)


def test_a_dense_feature_without_a_weight_is_pointed_out(files, cli):
    files(nbest=NBEST, w="LM= 1\n")
    assert cli("rerank -w w nbest")[1:] == (REF, "hftune: warning: w has no weight for TM; using 0\n")


@settings(max_examples=1000, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*'{}[]":=#,-&*!\n\r ', "LM", "TM", " 1", "[weight]\n", "[weight-file]\n", "\0"])))
def test_any_text_is_read_or_refused(files, pieces):
    files(w="".join(pieces))
    try:
        assert read_weights("w").entries
    except hftune.InputError as error:
        assert re.fullmatch(r".+: .+", str(error))
