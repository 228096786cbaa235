"""The same candidates in every format of lists, and the ways in which sentences meet their references."""

import csv
import io
import json
from pathlib import Path

import jiwer
import pytest

import hftune

from support.lists import (
    BEST,
    FAIRSEQ,
    FORMATS,
    GROUPS,
    KEYED,
    OUT,
    REFERENCES,
    ROWS,
    WEIGHTS,
    json_lines,
    table,
)


def write_lists(content, change=lambda text: text):
    for name, text in content.items() if isinstance(content, dict) else [("", content)]:
        Path("lists", name).parent.mkdir(parents=True, exist_ok=True)
        Path("lists", name).write_bytes(change(text).encode())


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same(cli, files, name, windows):
    files(w=WEIGHTS, keyed=KEYED, plain=OUT)
    write_lists(
        FORMATS[name],
        lambda text: "\ufeff\r\n" + text.replace("\r\n", "\n").replace("\n", "\r\n\r\n") if windows else text,
    )
    assert cli("rerank -w w lists")[1:] == (OUT, "")
    assert cli("rerank -w w lists --ids").out == "".join(f"{key}\t{text}\n" for key, text in BEST.items())
    firsts = [rows[0][1] for rows in GROUPS.values()]
    for ref in "keyed", "plain":
        result = hftune.tune("lists", ref, metric="wer", algo="mert", mert={"restarts": 0})
        assert (result.before, result.after) == (pytest.approx(100 * jiwer.wer(list(BEST.values()), firsts)), 0)
        assert (list(result.weights), result.n_candidates) == (["am", "lm"], len(ROWS))


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(("flag", "count"), [("--all", len(ROWS)), ("-k 1", len(BEST))])
def test_what_is_written_back_is_read_again_with_the_best_first(cli, files, name, flag, count):
    files(w=WEIGHTS, keyed=KEYED)
    write_lists(FORMATS[name])
    assert cli(f"rerank -w w lists {flag} -o again") == (0, "", "")
    assert "= 0.00 " in cli("eval --ref keyed --nbest again --metric wer").out
    assert hftune.tune("again", "keyed").n_candidates == count
    assert cli(f"rerank -w w again {flag} -o twice").status == 0
    if not isinstance(FORMATS[name], dict):
        assert Path("twice").read_text() == Path("again").read_text() == cli(f"rerank -w w lists {flag}").out


def test_other_fields_and_line_breaks_survive(cli, files):
    rows = [{"id": 0, "text": "a ||| b\nc", "lm": i, "meta": {"tags": ["x"]}, "sample": i} for i in (1, 2, 2)]
    files(w="lm 2", lists=json_lines(rows), table=table("id,text,lm,note", [(0, "a\nb", 1, 'x,"y"')]))
    assert list(map(json.loads, cli("rerank -w w lists --all").out.splitlines())) == [
        row | {"hftune_score": 2 * row["lm"]} for row in (rows[1], rows[2], rows[0])
    ]
    assert cli("rerank -w w lists").out == "a ||| b c\n"
    assert hftune.rerank("lists", "w") == ["a ||| b\nc"]
    assert list(csv.reader(io.StringIO(cli("rerank -w w table --all").out)))[1] == ["0", "a\nb", "1", 'x,"y"', "2.0"]


def test_a_folder_is_never_written_over(cli, files):
    files(w=WEIGHTS)
    write_lists(FORMATS["kaldi"])
    assert cli("rerank -w w lists --all").fails_with("name a new one with -o")
    assert cli("rerank -w w lists --all -o lists").fails_with("name a new one")
    assert cli("tune --nbest lists --ref w -o lists/lm").fails_with("one of the inputs")


def test_fairseq_brings_its_references(cli, files):
    files(log=FAIRSEQ, w="logprob 1\nscore 0\ntokens 0", cut=FAIRSEQ.partition("P-0")[0])
    assert cli("rerank -w w log").out == "\ntwo goats\n"
    assert "errors = 2 words = 3" in cli("eval --nbest log --metric wer").out
    lines = FAIRSEQ.splitlines()
    assert cli("rerank -w w log -k 1").out.splitlines() == [*map(str.strip, lines[9:14]), *lines[1:3], *lines[6:9]]
    assert cli("rerank -w w cut").fails_with("cut:12", "no P- line")


def test_sockeye_with_a_blank_source(cli, files):
    blank = {"score": float("-inf"), "sentence_id": 1, "translation": ""}
    full = {"sentence_id": 2, "score": 0.2, "translation": "a", "scores": [[0.2], [0.4]], "translations": ["a", "b"]}
    files(lists=json_lines([blank, full]), w="scores 1")
    assert cli("rerank -w w lists").out == "\nb\n"
    best = full | {"score": 0.4, "translation": "b", "scores": [[0.4]], "translations": ["b"], "hftune_score": [0.4]}
    assert list(map(json.loads, cli("rerank -w w lists -k 1").out.splitlines())) == [blank, best]


def test_ranking_files_tune_on_their_labels(cli, files):
    lines = ["0 qid:40 1:1 2:0.5 # d1", "2 qid:40 2:0.9 7:1 # d2", "1 qid:9 1:0.2 2:0.7", "0 qid:9 1:0.9 2:0.1"]
    files(lists="# by a model\n" + "\n".join(lines))
    assert "after   1.5000" in cli("tune --nbest lists --algo ranksvm -o w").err
    assert "label" not in Path("w").read_text()
    assert cli("rerank -w w lists") == (0, f"d2\n{lines[2]}\n", "")
    assert cli("rerank -w w lists --all").out.splitlines() == [lines[i] for i in (1, 0, 2, 3)]
    assert cli("tune --nbest lists --ref w").fails_with("no texts")


def test_values_of_ranking_files_that_python_reads(cli, files):
    files(good="1 qid:1 1:+.5 # a\n0 qid:1\u00a01:6e-1 # b\n", bad="1 qid:1 1:2\n0 qid:1 1:2x\n", w='{"1": 1}')
    assert cli("rerank -w w good").out == "b\n"
    assert cli("rerank -w w bad").fails_with("bad:2", "1 is '2x'")


def test_plain_text(cli, files):
    files(lists="a\n\nb c\nd\ne\n\n\n\n", nemo="a\t-1\n\t-2\nb\t-3\nc\t-2.5\n", ref="a\nc\n", w="count(words) -1")
    assert cli("rerank -w w lists --per-sentence 2").out == "\nd\n\n"
    assert cli("rerank -w w lists --per-sentence 2 --all").out == "\na\nd\nb c\n\ne\n"
    assert cli("rerank -w w lists").fails_with("lists:1", "--per-sentence")
    assert cli("rerank -w w nemo --per-sentence 3").fails_with("4 lines", "3 candidates")
    files(uneven="a\tn/a\nb\t-1\n")
    assert cli("tune --nbest uneven --per-sentence 1 --ref ref").fails_with("uneven:1", "F0 is 'n/a'")
    result = hftune.tune(hftune.Lists("nemo", per_sentence=2), "ref", metric="wer")
    assert (result.after, list(result.weights)) == (0, ["F0"])


@pytest.mark.parametrize(
    ("ids", "lines"),
    [
        ([2, 0, 3], "b\na\nc\n"),
        ([2, 1, 4], "b\na\nc\n"),
        ([1000, 20, 300], "a\nb\nc\n"),
        ([1, "01", "x"], "a\nb\nc\n"),
    ],
)
def test_the_order_of_ids(cli, files, ids, lines):
    files(w="lm 1", lists=table("id,text,lm", zip(ids, "abc", [0, 0, 0], strict=True)))
    assert cli("rerank -w w lists") == (0, lines, "")


@pytest.mark.parametrize("name", REFERENCES)
def test_keyed_references_serve_lists_and_outputs(cli, files, name):
    files(w=WEIGHTS, lists=FORMATS["csv"], ref=REFERENCES[name])
    files(out=cli("rerank -w w lists --ids").out)
    for outcome in cli("eval --metric wer --ref ref --nbest lists -w w"), cli("eval out --metric wer --ref ref"):
        assert "= 0.00 " in outcome.out


@pytest.mark.parametrize("command", ["eval --nbest lists -w w", "eval out", "tune --nbest lists -o tuned"])
def test_a_subset_of_the_references_is_scored_only_on_request(cli, files, command):
    files(w=WEIGHTS, lists=FORMATS["csv"], ref=KEYED + "rec-d-1 more\n", out=KEYED)
    assert cli(f"{command} --metric wer --ref ref").fails_with("'rec-d-1'", "--subset")
    outcome = cli(f"{command} --metric wer --ref ref --subset")
    assert "= 0.00 " in outcome.out or "after     0.00" in outcome.err


def test_ids_are_never_scored_as_words_and_words_never_taken_for_ids(cli, files):
    words = "w1 w2 w3\nw2 w9\nw3 w1\n"
    files(ref=KEYED, out="".join(f"{BEST[key]}\n" for key in sorted(BEST)), short="two goats\n", words=words, empty="")
    outcome = cli("eval out --metric wer --ref ref")
    assert "= 0.00 " in outcome.out
    assert "paired by order" in cli.notes
    assert "= 0.00 " in cli("eval ref --metric wer --ref out").out
    assert "words = 7" in cli("eval words --metric wer --ref words").out
    assert cli("eval short --ref ref").fails_with("3 references", "1 sentence")
    assert cli("eval empty --ref ref").fails_with("3 references", "0 sentences")


def test_outputs_and_references_in_records_and_mappings(cli, files):
    manifest = json_lines({"audio_filepath": key, "text": text} for key, text in BEST.items())
    files(manifest=manifest, out=OUT, keyed=KEYED, wrong=table("id,text,ref", [(k, "x", v) for k, v in BEST.items()]))
    assert "= 0.00 " in cli("eval out --metric wer --ref manifest").out
    assert "= 100.00 " in cli("eval wrong --metric wer --ref keyed").out
    assert hftune.evaluate(BEST, ref=dict(sorted(BEST.items())), metric="wer")[0].score == 0
    assert hftune.evaluate(BEST, ref="keyed", metric="wer")[0].score == 0


def test_a_header_in_another_letter_case(cli, files):
    files(w=WEIGHTS, lists=table("ID,TEXT,AM,LM"))
    assert cli("rerank -w w lists") == (0, OUT, "")


def test_lists_that_lack_a_weighted_score(cli, files):
    files(w=WEIGHTS + "qe 1\n", table=FORMATS["csv"], lists=FORMATS["n-best"])
    assert cli("rerank -w w table").fails_with("w:3", "table has no qe")
    assert "lists has no qe" in cli("rerank -w w lists").err


def test_lattices_find_their_references_by_key(cli, files):
    lattices = "".join(f"{key}\n0 1 {word} 1,1,\n1\n\n" for key, word in [("u2", "b"), ("u1", "a")])
    files(lattices=lattices, ref="u1 a\nu2 b\n", w="graph 1\nacoustic 1\nwords 0")
    assert "= 0.00 " in cli("eval --forests lattices -w w --ref ref --metric wer").out
    assert cli("rerank -w w --forests lattices --ids").out == "u2\tb\nu1\ta\n"


def test_ids_of_rows_give_way_to_their_shared_prompts(cli, files):
    files(w=WEIGHTS, lists=table("id,prompt,output,am,lm", [(i, *row) for i, row in enumerate(ROWS)]))
    assert cli("rerank -w w lists").out == OUT


def test_fields_can_be_named(cli, files):
    files(w=WEIGHTS, ref=OUT, lists=table("clip,guess,am,lm,text", [(*row, "source") for row in ROWS]))
    assert cli("rerank -w w lists").fails_with("lists:1", "--field id=NAME")
    assert cli("rerank -w w lists --field id=clip --field text=guess").out == OUT
    assert (
        cli("tune --nbest lists --ref ref --field id=clip --field text=guess --field features=lm").out.count("\n") == 1
    )
    assert cli("rerank -w w lists --field colour=red").fails_with("unknown setting")


def test_the_answer_is_no_feature_unless_it_is_asked_for(files, caplog):
    files(ref=OUT, lists=table("id,text,am,lm,WER", [(*row, int(row[1] not in OUT.split("\n"))) for row in ROWS]))
    assert list(hftune.tune("lists", "ref").weights) == ["am", "lm"]
    assert "left out WER" in caplog.text
    assert list(hftune.tune("lists", "ref", {"WER": -1}).weights) == ["am", "lm", "WER"]


GOOD = '{"id": 1, "text": "a", "lm": 1}\n'


@pytest.mark.parametrize(
    ("content", "parts"),
    [
        ("id,text,lm\n1,a,1\n1,b,\n", ["lists:3", "lm has no value"]),
        ("id,text,lm\n1,a,1\n1,b,2\n1,c,n/a\n", ["lists:4", "'n/a'"]),
        ("id,text,lm\n1,a,nan\n", ["lists:2", "finite"]),
        ("id\ttext\tlm\n1\ta\t-1,500\n", ["lists:2", "decimals with a point"]),
        ("id,text,lm\n1,a, b,1\n", ["lists:2", "4 cells"]),
        ('id,text,lm\n1,"a,1\n1,b,2\n', ["lists:2", "not CSV"]),
        ("id,text,lm\n,a,1\n1,b,1\n", ["lists:2", "id is empty"]),
        ("id,text,lm,lm\n1,a,1,1\n", ["two columns"]),
        ("id,text,output,lm\n1,a,b,1\n", ["text or output", "--field text=NAME"]),
        ("id,text,lm\n", ["no candidates"]),
        ("id,text,ref,lm\n1,a,x,1\n1,b,y,1\n", ["lists:3", "another reference"]),
        (GOOD + '{"id": 1, "text": "b"}\n', ["lists:2", "lm has no value"]),
        (GOOD + '{"id": 1, "text": "b", "lm": -Infinity}\n', ["lists:2", "finite"]),
        (GOOD + '{"id": 1, "text": null, "lm": 1}\n', ["lists:2", "text is missing"]),
        (GOOD + '{"id": 1, "text": "\\ud83d", "lm": 1}\n', ["lists:2", "surrogate"]),
        ('{"id": 1, "lm": 1}\n' + GOOD, ["lists:1", "text is missing"]),
        (GOOD + '{"id": 1, "te', ["lists:2", "not a JSON object"]),
        (f"[{GOOD.strip()},", ["lists:1", "isn't closed"]),
        (
            '{"id":1,"text":"a","features":{"lm":[1,2]}}\n{"id":1,"text":"a","features":{"lm":[1]}}',
            ["lists:2", "1 value"],
        ),
        ('{"hyps": ["a", "b"], "lm": [1]}', ["lists:1", "lm has no value"]),
        ("1 1:0.5\n", ["lists:1", "no query"]),
        ("1 qid:1 1:0.5 1:2\n", ["lists:1", "occurs twice"]),
        ("u1 ||| a ||| lm= 1\nu 2 ||| a ||| lm= 1\n", ["lists:2", "not a sentence id"]),
        ({"text": "u-1 a\nu-2 b\n", "lm": "u-1 1\n"}, ["text:2", "lm has no value"]),
        ({"text": "u-1 a\nu-1 b\n", "lm": "u-1 1\n"}, ["text:2", "line 1 too"]),
        ({"text": "u a\n", "lm": "u 1\n"}, ["text:1", "no rank"]),
        (
            {"1best_recog/text": "u a\n", "1best_recog/lm": "u 1\n", "2best_recog/text": "u b\n"},
            ["2best_recog", "`lm`"],
        ),
    ],
)
def test_faulty_lists(cli, files, content, parts):
    files(w="lm 1")
    write_lists(content)
    assert cli("rerank -w w lists").fails_with(*parts)


@pytest.mark.parametrize(
    ("ref", "parts"),
    [(KEYED.partition("rec-c")[0], ["none for 'rec-c-1'"]), (KEYED + "rec-a-2 again\n", ["ref:4", "occurs twice"])],
)
def test_faulty_keyed_references(cli, files, ref, parts):
    files(lists=FORMATS["csv"], ref=ref)
    assert cli("tune --nbest lists --ref ref").fails_with(*parts)


def test_only_one_kind_is_merged(cli, files):
    files(w=WEIGHTS, one=table(rows=ROWS[::2]), two=table(rows=ROWS[1::2]), other=FORMATS["jsonl"])
    assert cli("rerank -w w one two").out == OUT
    assert cli("rerank -w w one other").fails_with("other", "JSON", "CSV")
