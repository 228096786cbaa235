"""Each format of forests: the same small example, its variants, and its faults."""

import gzip
import json
import re
from pathlib import Path

import numpy as np
import pytest

from hftune.formats import files as files_module
from hftune.formats.forests import sections
from hftune.formats.forests.reader import ForestReader

from support import ROOT
from support.forests import json_line, parse_nbest

CDEC = """\
[X_0] ||| ferry ||| fähre ||| LM=-1 TM=-2
[X_0] ||| boat ||| fähre ||| LM=-2 TM=-3 LT:fähre:boat=1
[X_1] ||| the ||| die ||| LM=-0.5
[S_2] ||| [X_1] [X_0] leaves ||| [1] [2] fährt ||| LM=-1
[Goal_3] ||| [S_2] ||| [1]
"""
MOSES = """\
# target ||| features ||| source-covered
4 5
# node 0
1
<s> |||  ||| 0
# node 1
1
[0] the  ||| LM=-0.500000 TM=0.000000  ||| 1
# node 2
2
[1] ferry leaves  ||| LM=-2.000000 TM=-2.000000  ||| 3
[1] boat leaves  ||| LM=-3.000000 TM=-3.000000 LT:fähre:boat=1  ||| 3
# node 3
1
[2] </s> |||  ||| 3
"""
CDEC_JSON = (
    '{"rules":[1,"[X] ||| fähre ||| ferry",2,"[X] ||| fähre ||| boat",3,"[X] ||| die ||| the",'
    '4,"[S] ||| [X,1] [X,2] fährt ||| [2] [1] leaves"],"features":["LM","TM"],'
    '"edges":[{"tail":null,"feats":[0,-1,1,-2],"rule":1},{"tail":[],"feats":[0,-2,1,-3,"LT:fähre:boat",1],"rule":2}],'
    '"node":{"in_edges":[0,1]},"edges":[{"tail":[],"feats":[0,-0.5],"rule":3}],"node":{"in_edges":[2],"cat":"X"},'
    '"edges":[{"tail":[0,1],"spans":[0,3,-1,-1],"feats":[0,-1],"rule":4}],"node":{"in_edges":[3],"cat":"Goal"}}\n'
)
EDGES = [
    {"head": 9, "target": ["the", 5, "leaves"], "features": {"LM": -1.5}, "source": 2},
    {"head": 5, "target": ["ferry"], "features": {"LM": -1, "TM": [-2]}, "source": 1},
    {"head": 5, "target": ["boat"], "features": {"LM": -2, "TM": -3, "LT:fähre:boat": 1}, "source": 1},
    {"head": 7, "target": []},
]
JSONL = json_line(EDGES, 9)
SLF = """\
# a comment
VERSION=1.0
N=5 L=5
I=0 t=0.0
I=1 t=0.1
I=2 t=0.2
I=3 t=0.3
I=4 t=0.4
J=0 S=0 E=1 W=the a=0 l=-0.5
J=1 S=1 E=2 W=ferry a=-2 l=-1
J=2 S=1 E=2 W=boat a=-3 l=-2
J=3 S=2 E=3 W=leaves a=0 l=-1
J=4 S=3 E=4 W=!NULL
"""
KALDI = """\
utt1
0 1 the 0.5,0,1_2
1 2 ferry 1,2,3
1 2 boat 2,3,
2 3 leaves
3 1,0,

"""
TEXTS = {"cdec": CDEC, "moses": MOSES, "cdec-json": CDEC_JSON, "jsonl": JSONL, "slf": SLF, "kaldi": KALDI}
WEIGHTS = "LM 1\nTM 2\nl 1\na 2\ngraph 1\nacoustic 2\n"
EXPECTED = [("the ferry leaves", -6.5), ("the boat leaves", -9.5)]
FORMATS = pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)


@pytest.fixture
def decode(cli, files):
    def call(text, options="", weights=WEIGHTS):
        files(forest=text, weights=weights)
        return cli(f"decode-nbest -w weights forest {options}")

    return call


def outputs(outcome):
    assert outcome.status == 0, outcome.err
    return [(text, total) for _, text, _, total in parse_nbest(outcome.out)]


@FORMATS
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.rstrip(),
        lambda text: "\n\n" + text.replace("\n", " \n\n"),
        lambda text: text if text[0] == "{" else text.replace(" ", " \t"),
        lambda text: gzip.compress(text.encode()),
    ],
    ids=["clean", "windows", "no-last-line-end", "blank-rows", "spacing", "gzip"],
)
def test_formats_agree_however_they_are_saved(decode, text, saved):
    outcome = decode(saved(text))
    assert (outputs(outcome), outcome.err) == (EXPECTED, "")


@pytest.mark.parametrize("text", [CDEC, MOSES, CDEC_JSON, JSONL])
def test_features_and_source_coverage(decode, text):
    assert [features for _, _, features, _ in parse_nbest(decode(text).out)] == [
        {"LM": -2.5, "TM": -2},
        {"LM": -3.5, "TM": -3, "LT:fähre:boat": 1},
    ]
    ((_, forest),) = ForestReader(["forest"])
    assert forest.source.sum() == (5 if text == MOSES else 4)  # 3 words, and the second choice's


@FORMATS
@pytest.mark.parametrize("chunk", [1, 100, 1 << 20])
def test_a_file_may_hold_several_forests(decode, monkeypatch, text, chunk):
    monkeypatch.setattr(files_module, "_CHUNK_BYTES", max(chunk, 80))
    rows = parse_nbest(decode(text + text.replace("ferry", "ship") + "\n" * chunk * (chunk < 999) + text, "-k 1").out)
    assert [row[:2] for row in rows] == [(0, "the ferry leaves"), (1, "the ship leaves"), (2, "the ferry leaves")]


@pytest.mark.parametrize(
    "text",
    [f"the ferry leaves\n{CDEC}\nthe ferry leaves\n{CDEC}\n", f"{CDEC_JSON}{{}}\n" * 2, f"{KALDI}utt2\n\n" * 2],
    ids=["cdec", "cdec-json", "kaldi"],
)
def test_a_failed_sentence_keeps_its_line(cli, files, text):
    files(forest=text, weights=WEIGHTS)
    outcome = cli("rerank -w weights --forests forest")
    assert outcome.out == "the ferry leaves\n\n" * 2
    assert "no candidates for id 1, 3" in outcome.err


@FORMATS
def test_a_file_that_is_cut_short(decode, text):
    whole = text.replace("[Goal_3] ||| [S_2] ||| [1]", "").replace("[S_2]", "[Goal_2]").encode().rstrip()
    for cut in range(1, len(whole)):
        outcome = decode(whole[:cut])
        for name in "forest", "weights":  # overwriting makes some file systems wait for the disk
            Path(name).unlink()
        # What is left of a line may be a whole one, such as a final state or an edge with a shorter number.
        if outcome.status or whole[cut - 1 : cut] == b"\n" or (text[0] in "{#" and text != SLF):
            assert outcome.fails_with("forest")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (CDEC.replace("||| the |||", "||| [S_2] |||"), ["forest:3:", "cycle"]),
        (CDEC.replace("[X_1] [X_0]", "[X_1] [X_7]"), ["forest:4:", "[X_7]", "missing"]),
        (CDEC[: CDEC.index("[S_2]")], ["forest:3:", "Goal"]),
        (CDEC.replace("TM=-3", "TM=nan"), ["forest:2:", "finite"]),
        (CDEC.replace("TM=-3", "TM=-inf"), ["forest:2:", "finite"]),
        (CDEC.replace("TM=-3", "LM=-3"), ["forest:2:", "LM occurs twice"]),
        (CDEC.replace("TM=-3", "TM=-3 4"), ["forest:2:", "name=v"]),
        (MOSES.replace("[0] the", "[2] the"), ["forest:8:", "cycle"]),
        (MOSES.replace("[0] the", "[4] the"), ["forest:8:", "[4]", "missing"]),
        (MOSES[: MOSES.index("# node 3")], ["forest:12:", "3 nodes, of 4"]),
        (MOSES.replace("\n2\n", "\n3\n"), ["forest:10:", "2 edges, not 3"]),
        (MOSES.replace("TM=-2.000000", "TM=1e999"), ["forest:11:", "finite"]),
        (CDEC_JSON.replace('"tail":[0,1]', '"tail":[0,2]'), ["forest:1: edges[3]", "cycle"]),
        (CDEC_JSON.replace('"tail":[0,1]', '"tail":[0,5]'), ["forest:1: edges[3]", "node 5 is missing"]),
        (CDEC_JSON.replace("-0.5", "NaN"), ["forest:1: edges[2]", "finite"]),
        (CDEC_JSON.replace('"rule":3', '"rule":8'), ["edges[2]", "rule is missing"]),
        (JSONL + JSONL.replace('["boat"]', "[9]"), ["forest:2: edges[2]", "cycle"]),
        (JSONL.replace('["boat"]', "[4]"), ["forest:1: edges[2]", "node 4 is missing"]),
        (JSONL.replace('"goal": 9, ', ""), ["forest:1:", "no goal"]),
        (JSONL.replace('"goal": 9', '"goal": 8'), ["forest:1:", "no goal"]),
        (JSONL + JSONL.replace("-1.5", "NaN"), ["forest:2:", "finite"]),
        (JSONL.replace("-1.5", "-Infinity"), ["forest:1:", "finite"]),
        (JSONL.replace("-1.5", "1e200"), ["edges[0]", "finite"]),
        (JSONL.replace('"source"', '"sauce"'), ["forest:1:", "sauce"]),
        (JSONL.replace('"LM"', '"L M"'), ["'L M' is not a feature name"]),
        (json_line(EDGES, 9, version=2, nodes=[]), ["version 2", "upgrade"]),
        (json_line(EDGES, 9, id=10**9), ["not a sentence id"]),
        (JSONL.replace("boat", "|||"), ["`|||`"]),
        (SLF.replace("S=1 E=2 W=boat", "S=2 E=1 W=boat"), ["forest:11:", "cycle"]),
        (SLF.replace("S=2 E=3", "S=2 E=7"), ["forest:12:", "node 7 is missing"]),
        (SLF.replace("N=5", "end=0 start=4 N=5"), ["no derivation reaches the goal"]),
        (SLF[: SLF.index("J=4")], ["forest:12:", "4 links", "L=5"]),
        (SLF.replace("I=3", "I=1"), ["forest:7:", "node 1 is defined twice"]),
        (SLF.replace("S=2 E=3", "S=2"), ["forest:12:", "E= is missing"]),
        (SLF.replace("W=boat", "boat"), ["forest:11:", "'boat' is not a field"]),
        (KALDI + KALDI.replace("2,3,", "2,x,"), ["forest:11:", "'2,x' are not two costs"]),
        (KALDI.replace("1 2 boat", "1 x boat"), ["forest:4:", "not an arc"]),
        (KALDI[: KALDI.index("2 3 leaves")], ["forest:3:", "state 2 is missing"]),
        (SLF.replace("a=-3", "a=nan"), ["forest:11:", "finite"]),
        (SLF.replace("a=-3", "a=-3,5"), ["forest:11:", "point"]),
        (KALDI.replace("1 2 boat", "2 1 boat"), ["forest:4:", "cycle"]),
        (KALDI.replace("3 1,0,\n", ""), ["forest:5:", "goal"]),
        (KALDI.replace("2,3,", "2,inf,"), ["forest:4:", "finite"]),
        (b"utt1 \0B\xd6\xfd\xb2~", ["ark,t:"]),
        ("0 ||| a ||| LM=1\n", ["n-best list"]),
        ("the ferry leaves\n", ["format is unknown"]),
        ("\n", ["no forest"]),
    ],
)
def test_faults_are_named_with_their_place(decode, text, parts):
    outcome = decode(text)
    assert outcome._replace(out="").fails_with("forest", *parts)


def test_a_cdec_forest_without_a_goal_is_refused_beside_those_with_one(cli, files):
    other = CDEC[: CDEC.index("[Goal")]
    files(w=WEIGHTS, whole=CDEC, other=other, another=other)
    outcome = cli("rerank -w w --forests other another")
    assert outcome.out == "the ferry leaves\n" * 2
    assert outcome.err.count("Taking [S_2] as its root") == 1
    assert cli("rerank -w w --forests whole other").fails_with("other:4:", "[Goal]")
    outcome = cli("rerank -w w --forests other whole")
    assert (outcome.status, outcome.out) == (1, "")
    assert "error: other:4:" in outcome.err


def test_limits(decode, monkeypatch):
    doubling = [{"head": 0, "target": ["a"], "features": {"LM": 1}}]
    doubling += [{"head": i + 1, "target": [i, i]} for i in range(100)]
    assert decode(json_line(doubling, 100)).fails_with("more than 10,000,000")
    assert decode(CDEC, "-k 1000001").fails_with("1,000,000")
    monkeypatch.setattr(sections, "MAX_FOREST_BYTES", 100)
    assert decode(CDEC).fails_with("forest:1:", "prune")


def test_slf_words_on_nodes_escapes_long_names_and_base(decode):
    text = """\
base=10 NODES=4 LINKS=3
I=0 W=<s>
I=2 WORD=\\'KAY
I=1 W="f\\303\\244hre"
I=3 W='CAUSE
J=0 START=0 END=2 acoustic=-1 language=-2
J=1 S=2 E=1 a=-1 v=1 # said twice
J=2 S=1 E=3 a=-1
"""
    ((_, words, features, _),) = parse_nbest(decode(text).out)
    assert (words, features) == ("'KAY fähre 'CAUSE", pytest.approx({"a": -6.907755, "l": -4.60517, "words": 3}))


def test_slf_scores_on_a_link_replace_those_on_its_node(decode):
    text = 'N=3 L=2\nI=0 a=-9\nI=1 W = "New York" a=-1 l=-2\nI=2 r=-4 W=x\nJ=0 S=0 E=1 l=-3\nJ=1 S=1 E=2 W=<s>\n.\n'
    ((_, words, features, _),) = parse_nbest(decode(text).out)
    assert (words, features) == ("New York", {"a": -1, "l": -3, "r": -4, "words": 1})
    assert decode(text.replace("l=-2", "l=two")).fails_with("forest:3:", "'two' is not a number")
    assert decode("# nothing\n", "--format slf").fails_with("forest", "N= and L=")


@pytest.mark.parametrize("form", ["slf", "kaldi"])
def test_long_lattices_keep_every_digit_of_their_scores_and_states(files, monkeypatch, form):
    monkeypatch.setattr(files_module, "_CHUNK_BYTES", 10_000)
    scores, base = np.random.default_rng(0).normal(size=9000).tolist(), 10**18 - 10**4
    if form == "slf":
        text = f"N={len(scores) + 1} L={len(scores)}\n" + "".join(f"I={base + i}\n" for i in range(len(scores) + 1))
        text += "".join(f"J={i} S={base + i} E={base + i + 1} a={a}\n" for i, a in enumerate(scores))
    else:
        text = "key\n" + "".join(f"{base + i} {base + i + 1} <eps> {-a},0,\n" for i, a in enumerate(scores))
        text += f"{base + len(scores)}\n\n"
    files(forest=text * 2)
    assert [forest.features.values.tolist() for _, forest in ForestReader(["forest"])] == [scores] * 2


def test_kaldi_symbols_and_lattices_that_are_not_compact(decode, files):
    text = "7\n0 1 55 1 1,2\n1 2 56 0\n2 3 57 2\n2 4 58 1 0,0\n3 0.5,0\n4 Infinity,Infinity\n\n"
    assert outputs(decode(text)) == [("1 2", -5.5)]
    files(**{"words.txt": "<eps> 0\nthe 1\nferry 2\n", "other": "a 1\nboat 2\n", "short": "a 1\n"})
    assert outputs(decode(text)) == [("the ferry", -5.5)]
    assert outputs(decode(text, "--words other")) == [("a boat", -5.5)]
    assert decode(text, "--words short").fails_with("forest:4:", "short has no word 2")
    assert outputs(decode("key\n0 1 gate 1,0,\n1 2 2 1,0,\n2 3 0 1,0,\n3\n\n"))[0][0] == "gate 2 0"


def test_a_longer_name_takes_its_weights_in_either_form(decode):
    text = JSONL.replace("[-2]", "[-2, -4]").replace('"TM": -3', '"TM": [-3, 0]')
    expected = [("the boat leaves", -9.5), ("the ferry leaves", -10.5)]
    assert outputs(decode(text, weights="LM= 1\nTM= 2 1\n")) == expected
    assert outputs(decode(text, weights="LM 1\nTM_1 2\nTM_2 1\n")) == expected
    assert decode(text.replace("-4]", "-4, 1]"), weights="TM= 2 1\n").fails_with("weights:1:", "TM_3")
    assert decode(text, weights="LM 1\nTM_0 2\nTM_1 1\n")._replace(out="").fails_with("weights:2:", "count them from 1")


def test_weights_counted_from_0_are_refused_for_a_name_on_few_edges(decode):
    edges = [{"head": 0, "target": ["a"], "features": {"TM": [1, 2]}}]
    edges += [{"head": i + 1, "target": [i], "features": {"LM": 1}} for i in range(3)]
    assert decode(json_line(edges, 3), weights="LM 1\nTM_0 2\nTM_1 1\n")._replace(out="").fails_with("count from 0")
    assert outputs(decode(json_line(edges, 3), weights="LM 1\nTM_0 9\nTM_1 2\nTM_2 1\n")) == [("a", 7)]


def test_weights_that_fit_nothing_give_no_output(decode):
    assert decode(CDEC * 30, weights="lm 1\n").fails_with("none of the weights")
    assert decode(CDEC, weights="1 2 3\n").fails_with("give each weight its name")


def test_ids_come_from_file_names_or_from_the_order(cli, files):
    def chosen(paths):
        return [line.split()[1] if line else "" for line in cli(f"rerank -w w --forests {paths}").out.splitlines()]

    files(w=WEIGHTS)
    for folder, pattern, text in (("a", "{}.gz", MOSES), ("b", "lat.{}", KALDI), ("c", "{}.lat", SLF)):
        Path(folder).mkdir()
        for n in (0, 2, 10):
            Path(folder, pattern.format(n)).write_bytes(gzip.compress(text.replace("ferry", f"w{n}").encode()))
    Path("a/weights").write_text(WEIGHTS)
    assert chosen("a") == chosen("a/*") == ["w0", "", "w2", *[""] * 7, "w10"]
    assert chosen("b") == chosen("b/lat.10 b/lat.0 b/lat.2") == chosen("c") == ["w0", "w2", "w10"]
    files(**{"a/2.gz.bak": MOSES, "c/2.lat~": SLF, "a/1.cfg": "\n"})
    assert (chosen("a")[:3], chosen("c")) == (["w0", "", "w2"], ["w0", "w2", "w10"])
    files(**{"a/2.old": MOSES, "b/notes": "from Monday\n"})
    assert cli("rerank -w w --forests a").fails_with("2.gz is sentence 2 too")
    assert cli("rerank -w w --forests b").fails_with("notes", "move the file away")
    assert cli("rerank -w w a").fails_with("folder", "--forests")
    files(one=json_line(EDGES, 9, id=1) + json_line(EDGES[2:3], 5, id=1), two=JSONL)
    assert chosen("one") == ["", "ferry"]
    assert cli("rerank -w w --forests one two").fails_with("two", "no sentence id")


def test_the_examples_in_the_docs_are_read(decode):
    examples = re.findall(r"```(?:text|json)\n(.*?)```", (ROOT / "docs" / "forests.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert [text for text, _ in outputs(decode(example))] == ["the ferry", "the boat"]


def test_decode_nbest_takes_the_other_commands_option(decode):
    assert outputs(decode(CDEC, "--forests")) == EXPECTED


def test_indented_json(decode):
    assert outputs(decode((json.dumps(json.loads(JSONL), indent=1) + "\n") * 2)) == EXPECTED * 2


def test_numbers_are_written_to_twelve_digits(decode):
    rng = np.random.default_rng(0)
    values = [*(rng.normal(size=500) * 10.0 ** rng.integers(-90, 90, 500)).tolist(), 1e12, 1e-5, 1 - 1e-15, 0.1 + 0.2]
    values += [round(value, digits) for digits, value in enumerate(rng.normal(size=12).tolist() * 2, 1)] + [-7, 1e100]
    edge = {"head": 0, "target": ["a"], "features": {"LM": 1} | {f"f{j}": value for j, value in enumerate(values)}}
    outcome = decode(json_line([edge], 0))
    assert list(parse_nbest(outcome.out)[0][2].values())[1:] == pytest.approx(values, rel=6e-12, abs=0)
    assert " f500=1e12 f501=0.00001 f502=1 f503=0.3 " in outcome.out
