import bz2
import gzip
import lzma
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hftune import InputError
from hftune.formats import files as file_module
from hftune.formats.lists.nbest.reader import read_nbest
from hftune.formats.numbers import parse_number

from support import NBEST, REF, WEIGHTS

reusing_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def contents(*paths):
    """The table as plain Python: (id, text, {name: values}) without zeros."""
    table, rows = read_nbest(paths), []
    for i, text in enumerate(table.texts):
        vector = np.zeros(table.names.size)
        vector[table.features.row(i).ids] = table.features.row(i).values
        features = {name: vector[at].tolist() for name, at in table.names.groups if vector[at].any()}
        rows.append((table.sentence[i], text, features))
    return rows


def parse(text):
    return parse_number(np.frombuffer(bytearray(f"{text}\n".encode()), np.uint8), 0)


@given(st.floats(-1e100, 1e100).filter(lambda x: x == 0 or abs(x) > 1e-250), st.sampled_from(["r", "g", "f", "+E"]))
def test_numbers_are_within_rounding_of_pythons(x, style):
    text = repr(x) if style == "r" else format(x, style)
    value, end = parse(text)
    assert end == len(text)
    assert value == pytest.approx(float(text), rel=5e-16, abs=0)


@given(st.integers(-(10**15) + 1, 10**15 - 1), st.integers(-22, 22))
def test_short_numbers_are_exact(digits, exponent):
    assert parse(f"{digits}e{exponent}")[0] == float(f"{digits}e{exponent}")


@given(
    st.from_regex(r"[-+]?0{0,20}[0-9]{0,7}\.[0-9]{1,8}", fullmatch=True),
    st.sampled_from(["", " 1", ":", "/", "é", "."]),
)
def test_decimals_are_exact_and_end_at_any_other_byte(text, rest):
    assert parse(text + rest) == (float(text), len(text))


@pytest.mark.parametrize(
    ("line", "text", "features"),
    [
        ("0 ||| a b  ||| LM= -1 TM= 1 2 WT_=~== 3 ||| 0", "a b", {"LM": [-1], "TM": [1, 2], "WT_=~=": [3]}),
        ("0||| a ||| d: 1 2 lm: 3 ||| 0", "a", {"d": [1, 2], "lm": [3]}),
        ("0 ||| a ||| LM=-1.5 LT:é_x=2 a=b=1e+06 ||| 0", "a", {"LM": [-1.5], "LT:é_x": [2], "a=b": [1e6]}),
        ("0 ||| a ||| LM=-1;Glue=2 ||| 0", "a", {"LM": [-1], "Glue": [2]}),
        ("0 ||| a | b ||| -1 .5", "a | b", {"F0": [-1], "F1": [0.5]}),
        ("0 ||| a ||| 1 2 ||| 3 ||| 0-1=0-1 4=4 ||| 0-0", "a", {"F0": [1], "F1": [2]}),
        ("0 ||| a ||| 0-0 1-1 ||| F0= -1 ||| -1", "a", {"F0": [-1]}),
        ("0 ||| a ||| 0.9,0.1 0.2,0.8 ||| WordScores= -1 -2 ||| F0= -3 ||| -1", "a", {"F0": [-3]}),
        ("0 |||  |||  ||| F0= -1 ||| -1", "", {"F0": [-1]}),
        ("0 ||| a b |0-1| c |2-2|  ||| 4gram= 1 ||| 1", "a b c", {"4gram": [1]}),
        ("0 ||| the norm |0-1| is |x| ||| LM= 1 ||| 1", "the norm |0-1| is |x|", {"LM": [1]}),
    ],
)
def test_dialects(files, line, text, features):
    files(nbest=line)
    assert contents("nbest") == [(0, text, features)]


VARIANTS = {
    "crlf": lambda t: t.replace("\n", "\r\n"),
    "bom": lambda t: "\ufeff" + t,
    "joined files with boms": lambda t: t.replace("\n", "\n\ufeff"),
    "blank rows": lambda t: "\n" + t.replace("\n", "\n \t\n"),
    "no final line end": str.rstrip,
    "tight": lambda t: t.replace(" ||| ", "|||").replace("= ", "="),
    "loose": lambda t: re.sub(r"(?m)^", "  ", t.replace(" ||| ", "\t|||\t").replace("= ", " = ")),
    "repeated": lambda t: t + t.replace("LM= -4 TM= -1 -2", "TM= -1 -2.0 w_the= 0 LM= -4"),
    "gzip": lambda t: gzip.compress(t.encode()),
    "bzip2": lambda t: bz2.compress(t.encode()),
    "xz": lambda t: lzma.compress(t.encode()),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_list_as_people_save_it_equals_the_clean_one(files, variant):
    files(clean=NBEST, other=VARIANTS[variant](NBEST))
    assert contents("other") == contents("clean")


candidates = st.tuples(
    st.integers(0, 3),
    st.text("ab é=", max_size=4).map(str.strip),
    st.dictionaries(st.sampled_from([f"s_{i}" for i in range(40)]), st.sampled_from([1.0, -2.5]), max_size=40),
)


@reusing_folder
@given(st.lists(candidates, min_size=2, max_size=30), st.integers(1, 400))
def test_merging_equals_plain_python_for_any_block_size(files, monkeypatch, rows, chunk_bytes):
    monkeypatch.setattr(file_module, "_CHUNK_BYTES", chunk_bytes)
    lines = [f"{s} ||| {text} ||| {' '.join(f'{k}={v}' for k, v in h.items())} ||| 0\n" for s, text, h in rows]
    files(one="".join(lines[:-1]), two="".join(lines[1:]))
    distinct = [row for i, row in enumerate(rows) if row not in rows[:i]]
    expected = [(s, text, {k: [v] for k, v in h.items()}) for s, text, h in sorted(distinct, key=lambda row: row[0])]
    assert contents("one", "two") == expected


@pytest.mark.parametrize("chunk_bytes", [10, 1 << 20])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("just some text", "not an n-best line"),
        ("1 ||| text", "not an n-best line"),
        ("-1 ||| a ||| LM= 1 TM= 1 1 ||| 0", "not a sentence id"),
        ("utt1 ||| a ||| LM= 1 TM= 1 1 ||| 0", "not a sentence id"),
        (f"{'9' * 30} ||| a ||| LM= 1 TM= 1 1 ||| 0", "up to 9,999,999"),
        ("1 ||| a ||| LM= nan TM= 1 1 ||| 0", "finite"),
        ("1 ||| a ||| LM=-inf TM= 1 1 ||| 0", "finite"),
        ("1 ||| a ||| LM= 1e999 TM= 1 1 ||| 0", "finite"),
        ("1 ||| a ||| LM= -1,5 TM= 1 1 ||| 0", "with a point"),
        ("1 ||| a ||| LM=1,X=2 TM= 1 1 ||| 0", "spaces between"),
        ("1 ||| a ||| LM= 1 TM= 1 1 X= 1\xa0Y= 2 ||| 0", "X has no value"),
        ("1 ||| a ||| LM= 1 TM= 1 ||| 0", "TM has 1 value here, but 2"),
        ("1 ||| a ||| LM= 1 TM= 1 1 LM= 2 ||| 0", "LM occurs twice"),
        ("1 ||| a ||| LM= 1 TM= 1 1", "cut short"),
        ("1 ||| a ||| b ||| LM= 1 TM= 1 1 ||| 0", "`|||` in the text"),
        ("1 ||| a ||| 5 ||| LM= 1 TM= 1 1 ||| 0", "unnamed"),
        ("1 ||| a ||| 1 1 1 ||| 0", "unnamed"),
        ("1 ||| caf\udce9 ||| LM= 1 TM= 1 1 ||| 0", "UTF-8"),
    ],
)
def test_a_bad_line_is_named(files, cli, monkeypatch, chunk_bytes, line, cause):
    monkeypatch.setattr(file_module, "_CHUNK_BYTES", chunk_bytes)
    files(nbest=f"{NBEST}\n{line}\n".encode(errors="surrogateescape"), weights=WEIGHTS)
    assert cli("rerank -w weights nbest").fails_with("nbest:6: ", cause)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no candidates"),
        (" \n\n", "no candidates"),
        (NBEST.encode("utf-16-le"), "UTF-16"),
        (NBEST.encode("utf-16"), "UTF-16"),
        (gzip.compress(NBEST.encode())[:-12], "cut short"),
        (gzip.compress(NBEST.encode())[:12] + b"\xff" * 60, "damaged"),
        (lzma.compress(NBEST.encode())[:30] + b"\xff" * 60, "damaged"),
        (gzip.compress(b"x" * (17 << 20), 1), "longer than 16 MiB"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named(files, cli, content, cause):
    files(nbest=content, ref=REF)
    assert cli("tune --nbest nbest --ref ref").fails_with("nbest", cause)


@pytest.mark.parametrize(("lost", "line"), [("LM= -4 ", 1), ("LM= -5 ", 3)])
def test_a_dense_feature_missing_from_a_line_is_pointed_out(files, cli, lost, line):
    files(nbest=NBEST.replace(lost, ""), weights=WEIGHTS)
    assert cli("rerank -w weights nbest").fails_with(f"nbest:{line}: LM has no value", "--missing last")


@settings(reusing_folder, max_examples=1000)
@given(st.lists(st.sampled_from([*"0 =:;-.e\n\r|", "|||", "0 ||| a ||| ", " ||| ", "LM= ", "F0=", "1 ", "é"])))
def test_any_text_is_read_or_refused(files, pieces):
    files(nbest="0 ||| a ||| " + "".join(pieces))
    try:
        table = read_nbest(["nbest"])
    except InputError as error:
        assert re.fullmatch(r"nbest:\d+: .+", str(error))
    else:
        assert (table.features.ids < table.names.size).all()
