import gzip
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import sacrebleu

import hftune
from hftune.config.schema import Config
from hftune.config.settings import make_config, read_settings

from support import BAD_WEIGHTS, NBEST, REF, ROOT, SAMPLE, WEIGHTS

HFTUNE = [sys.executable, "-m", "hftune"]
TUNE = "tune --nbest nbest --ref ref --init bad"


def bleu_of(*rows):
    texts = [NBEST.splitlines()[row].split(" ||| ")[1] for row in rows]
    return round(sacrebleu.corpus_bleu(texts, [REF.splitlines()]).score, 2)


@pytest.fixture(autouse=True)
def inputs(files):
    files(nbest=NBEST, ref=REF, good=WEIGHTS, bad=BAD_WEIGHTS)


def test_help_loads_no_heavy_library():
    for command in ([], ["tune"], ["rerank"], ["eval"]):
        done = subprocess.run([sys.executable, "-X", "importtime", *HFTUNE[1:], *command, "-h"], capture_output=True)
        assert b"Example" in done.stdout
        assert not any(name in done.stderr for name in (b"numba", b"sacrebleu", b"numpy"))


def test_help_names_the_real_default_learner(cli):
    assert f"[default: {Config().algo}]" in " ".join(cli("tune --help").out.split())


def test_weights_go_to_stdout_and_the_summary_to_stderr(cli, files):
    tuned = cli(TUNE)
    files(tuned=tuned.out)
    assert cli("rerank -w tuned nbest") == (0, REF, "")
    assert tuned.err.splitlines()[4:7] == [f"  before   {bleu_of(0, 3)}", "  after   100.00", "  oracle  100.00"]


def test_a_pipeline_through_stdin_in_an_ascii_locale():
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    packed = gzip.compress(NBEST.replace("cat", "chaté").encode())
    best = subprocess.run([*HFTUNE, "rerank", "-w", "good"], input=packed, capture_output=True, env=env).stdout
    assert best.decode() == REF.replace("cat", "chaté")
    scored = subprocess.run([*HFTUNE, "eval", "--ref", "ref", "--json"], input=REF.encode(), capture_output=True)
    assert json.loads(scored.stdout).items() >= {"name": "BLEU", "score": 100, "system": "<stdin>"}.items()


def test_head_ends_quietly():
    command = [*HFTUNE, "rerank", "--all", "-w", SAMPLE / "start.weights", SAMPLE / "tune.nbest.gz"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"0 ||| ")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_rerank_prints_the_top_or_everything_with_new_totals(cli, files):
    lines = [f"{line} ||| 0-0\n" for line in NBEST.splitlines()]
    files(nbest="".join(reversed(lines)), more="".join(lines[:2]), w="LM= 1\nTM= 0 0\n")
    expected = [
        "0 ||| the cat sat on the mat ||| LM= -3 TM= -2 -2.5 w_the= 2 ||| -3.0 ||| 0-0",
        "0 ||| the cat sat on a mat ||| LM= -4 TM= -1 -2 ||| -4.0 ||| 0-0",
        "1 ||| a dog ran in the park ||| LM= -5 TM= -2 -1 w_the= 1 ||| -5.0 ||| 0-0",
        "1 ||| a dog ran in park ||| LM= -6 TM= -0.5 -1 ||| -6.0 ||| 0-0",
    ]
    assert cli("rerank -w w --all nbest more").out.splitlines() == expected
    assert cli("rerank -w w -k 1 more nbest").out.splitlines() == expected[::2]


def test_a_tie_goes_to_the_earlier_file(cli, files):
    files(a="0 ||| first ||| LM= 1\n", b="0 ||| second ||| LM= 1\n")
    assert (cli("rerank -w good a b").out, cli("rerank -w good b a").out) == ("first\n", "second\n")


def test_eval_scores_weights_first_candidates_and_oracle(cli):
    def scores(options):
        found = json.loads(cli(f"eval --ref ref --nbest nbest --json {options}").out)
        return {one["system"]: round(one["score"], 2) for one in (found if isinstance(found, list) else [found])}

    assert scores("") == {"first candidates": bleu_of(0, 2)}
    assert scores("--oracle") == {"oracle": 100}
    assert scores("-w bad --oracle") == {"bad": bleu_of(0, 3), "oracle": 100}


@pytest.mark.parametrize(
    "options",
    [
        "--nbest run1 run2 --ref ref.0 ref.1",
        "--nbest run? --ref ref.*",
        "--nbest=run1 run2 --ref ref.0 --ref ref.1",
        "--ref ref.0 ref.1 --nbest run1 run2 c.yaml",
    ],
)
def test_several_files_whether_or_not_the_shell_expands_them(cli, files, options):
    lines = NBEST.splitlines(keepends=True)
    files(run1="".join(lines[:3]), run2="".join(lines[1:]), **{"ref.0": REF, "ref.1": REF, "c.yaml": "epochs: 1"})
    summary = cli(f"tune {options}").err
    assert "2 sentences, 4 candidates" in summary
    assert "nrefs:2" in summary


@pytest.mark.parametrize(
    ("options", "n_refs", "systems"),
    [
        ("--ref ref ref2 hyp", 2, ["hyp"]),
        ("--ref ref.a refB hyp", 2, ["hyp"]),
        ("--ref ref hyp refined", 1, ["hyp", "refined"]),
        ("--ref ref ref", 1, ["ref"]),
        ("ref2 --ref ref", 1, ["ref2"]),
        ("hyp --ref en0 en1 refined", 3, ["hyp"]),
        ("--ref en0 --ref en1 hyp", 2, ["hyp"]),
    ],
)
def test_eval_tells_references_from_outputs(cli, files, options, n_refs, systems):
    files(**dict.fromkeys(["ref2", "ref.a", "refB", "hyp", "refined", "en0", "en1"], REF))
    labels = [line.split("|case")[0] for line in cli(f"eval {options}").out.splitlines()]
    assert labels == [f"{system}: BLEU|nrefs:{n_refs}" for system in systems]


def test_eval_reads_process_substitutions():
    command = ["bash", "-c", '"$0" -m hftune eval --ref <(cat ref) <(cat ref)', sys.executable]
    assert b"|nrefs:1|" in subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).stdout


def test_likely_slips_get_a_warning(cli, files):
    files(source="el gato\nun perro\n")
    assert "mira.eta has no effect" in cli(f"{TUNE} --set mira.eta=1").err
    assert "epochs has no effect" in cli(f"{TUNE} --algo mert --epochs 2").err
    assert "warning" not in cli(f"{TUNE} --algo mira --set mira.eta=1 --epochs 50").err
    assert "check that the references" in cli("tune --nbest nbest --ref source").err


@pytest.mark.parametrize("saved", ["\ufeff" + REF, REF.replace("\n", "\r\n"), REF.rstrip(), REF + "\n \n"])
def test_references_and_outputs_as_people_save_them(cli, files, saved):
    files(saved=saved)
    for command in ("eval --ref saved ref", "eval --ref ref saved", "eval --ref saved --nbest nbest -w good"):
        assert " = 100.00 " in cli(command).out


def test_only_a_line_feed_ends_a_reference(cli, files):
    files(saved=REF.replace(" on ", "\ron\u2028"))
    assert " = 100.00 " in cli("eval --ref saved ref").out


def test_lowercase(cli, files):
    files(upper=REF.upper())
    assert " = 0.00 " in cli("eval --ref upper ref").out
    assert " = 100.00 " in cli("eval --ref upper ref --lowercase").out


@pytest.mark.parametrize(
    ("command", "parts"),
    [
        ("tune --ref ref -o out", ["--nbest"]),
        ("tune --nbest nbest -o out", ["--ref"]),
        ("tune --nbest gone* --ref ref -o out", ["gone*", "No such file"]),
        ("tune --nbest .. --ref ref -o out", ["folder"]),
        ("tune --nbest nbest --ref long -o out", ["long", "3 references", "2 sentences"]),
        ("tune --nbest from1 --ref ref -o out", ["from 0, not 1"]),
        ("tune --nbest ref --ref nbest -o out", ["ref:1:", "not an n-best line"]),
        ("eval --ref ref long", ["2 references", "3 sentences"]),
        ("eval --ref long ref", ["3 references", "2 sentences"]),
        ("eval --ref ref -w good", ["--nbest"]),
        ("rerank nbest", ["--weights"]),
        (f"{TUNE} -o nbest", ["one of the inputs"]),
        ("tune c.yaml -o c.yaml", ["one of the inputs"]),
        ("tune c.yaml --init ini -o sparse", ["one of the inputs"]),
        (f"{TUNE} -o out --init good", ["--init", "one file"]),
        ("eval --ref dev.en0 dev.en1", ["reference or an output"]),
        (f"{TUNE} -o gone/out", ["gone/out"]),
        (f"{TUNE} -o out --algo best", ["'mert'"]),
        (f"{TUNE} -o out --epochs 0", ["--epochs", ">= 1"]),
        (f"{TUNE} -o out --set mira.eta=nan", ["mira.eta"]),
        (f"{TUNE} -o out --set mira.hope=wish", ["bold, local, mu"]),
        (f"{TUNE} -o out --set mert.restart=1", ["did you mean mert.restarts?"]),
        (f"{TUNE} -o out --set eta=1", ["mira.eta"]),
        (f"{TUNE} -o out --set seed", ["KEY=VALUE"]),
    ],
)
def test_mistakes_get_one_line_and_change_no_file(cli, files, command, parts):
    files(out="precious", long=REF + "more\n", from1=NBEST.replace("1 |||", "2 |||").replace("0 |||", "1 |||"))
    files(ini=f"[weight-file]\nsparse\n[weight]\n{WEIGHTS}", sparse="w_the 1\n", **{"c.yaml": "nbest: nbest\nref: ref"})
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cli(command).fails_with(*parts)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_failed_write_keeps_the_old_file(cli, files, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    files(out="precious")
    monkeypatch.setattr(os, "fsync", full)
    assert cli(f"{TUNE} -o out").fails_with("out", "No space")
    assert Path("out").read_text() == "precious"
    assert not list(Path().glob(".*"))


def test_output_follows_a_link_and_keeps_the_mode(cli, files):
    files(real="old")
    Path("real").chmod(0o600)
    Path("link").symlink_to("real")
    cli(f"{TUNE} -o link")
    assert Path("link").is_symlink()
    assert (Path("real").read_text(), stat.S_IMODE(Path("real").stat().st_mode)) == (cli(TUNE).out, 0o600)


def test_output_may_be_compressed_a_pipe_or_stdout(cli):
    cli(f"{TUNE} -o out.gz")
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        cli(f"{TUNE} -o pipe")
        assert pipe.read() == gzip.decompress(Path("out.gz").read_bytes()).decode() == cli(f"{TUNE} -o -").out


def test_config_paths_are_relative_to_it_and_flags_override_it(cli):
    Path("my [own] folder").mkdir()
    config = Path("my [own] folder/c.yaml")
    config.write_text("nbest: ../nb*\nref: [../ref]\ninit: ../bad\noutput: 2024\nAlgo: Batch_MIRA\nepochs:\n")
    assert cli("tune", config).err.startswith("batch-mira: ")
    assert cli("rerank nbest -w", config.with_name("2024")).out == REF
    assert cli("tune --algo sgd", config).err.startswith("sgd: ")


def test_config_values_as_people_type_them(files):
    files(c="\ufefftokenize: None\r\nlowercase: yes\r\nmira:\r\n  eta: 1e-3\r\n  local-k: 5\r\narow.lambda: .5\r\n")
    config = make_config(read_settings("c"))
    assert (config.tokenize, config.lowercase, config.section("mira").eta) == ("none", True, 0.001)
    assert (config.section("mira").local_k, config.section("arow").lambda_) == (5, 0.5)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("seed: 1\nepoch: 3\n", ["c:2:", "did you mean epochs?"]),
        ("mira:\n  mu: -1\n  eta: fast\n", ["c:3:", "mira.eta"]),
        ("seed: 1\nseed: 2\n", ["c:2:", "twice"]),
        ("seed: 1\n  jobs: 2\n", ["c:2:", "not YAML"]),
        ("seed: 1.5\n", ["c:1:", "int"]),
        ("algo: [mira]\n", ["c:1:", "algo"]),
        ("ref: &a [*a]\n", ["c:1:", "nested"]),
        ("- a\n", ["c:1:", "key: value"]),
    ],
)
def test_bad_configs_are_named(cli, files, text, parts):
    files(c=text)
    assert cli("tune c").fails_with(*parts)


def test_the_benchmark_prints_a_row_for_a_learner(files):
    files(**{f"{split}.{kind}": text for split in ("tune", "test") for kind, text in [("nbest", NBEST), ("ref", REF)]})
    command = [sys.executable, ROOT / "scripts" / "benchmarks" / "learners.py", ".", "--algo", "sgd", "--seeds", "1"]
    assert "| sgd | 100.00 | 100.00 (100.00) |" in subprocess.run(command, capture_output=True, text=True).stdout


def test_the_benchmark_of_features_prints_a_row():
    command = [sys.executable, ROOT / "scripts" / "benchmarks" / "features.py", "`eval`"]
    _, _, row = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert row.count(" / ") == 6 and "timeout" not in row


def test_cross_validation_scores_unseen_sentences():
    config = ROOT / "configs" / "sample.yaml"
    command = [sys.executable, ROOT / "scripts" / "benchmarks" / "cross_validate.py", config, "algo=sgd", "--repeats=1"]
    held_out = float(subprocess.run(command, capture_output=True, text=True).stdout.split()[0])
    assert 46.03 < held_out < hftune.tune(config=config, algo="sgd").after


@pytest.mark.parametrize(
    ("words", "offer"), [("tune --algo ran", "plain,ranksvm"), ("rerank -w t", "file,t"), ("ev", "eval")]
)
def test_shell_completion(words, offer):
    asked = {
        "_HFTUNE_COMPLETE": "bash_complete",
        "COMP_WORDS": f"hftune {words}",
        "COMP_CWORD": str(len(words.split())),
    }
    assert offer in subprocess.check_output([sys.executable, "-m", "hftune"], env=os.environ | asked, text=True)


@pytest.mark.parametrize("command", ["", "tune", "rerank", "eval", "decode-nbest", "mert-moses"])
def test_each_help_has_an_example(cli, command):
    assert f"  hftune {command}" in cli(f"{command} --help").out.partition("Example")[2]
