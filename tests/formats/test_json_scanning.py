"""The scanner must accept what Python's parser accepts, and find the same values."""

import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import hftune
from hftune.core.errors import InputError
from hftune.core.strings import Strings
from hftune.formats.tables.cells import as_cells
from hftune.formats.tables.json_scanning import scan
from hftune.formats.tables.json_values import JsonValues
from hftune.formats.tables.objects import Values

SOUND = r'{"a": [1, -0.5e+3, {}, [], true], "\u00e9\"": {"b": null, "c": "é\n\ud800"}, "d": -Infinity, "e": NaN}'


def scanned(texts):
    ended = Strings.of(text + "\n" for text in texts)
    return scan(Strings(ended.data, ended.starts, ended.ends - 1))


def test_damaged_texts():
    for at in range(len(SOUND)):
        changed = [SOUND[:at] + new + SOUND[at + skip :] for new in ["", *'"\\,:]}0-.e\t\v'] for skip in (0, 1)]
        for text in map(str.strip, [SOUND[:at], *changed]):
            try:
                expected = [json.loads(text)]
            except ValueError:
                expected = []
            assert repr(JsonValues(*scanned([text])).tolist()) == repr(expected), text


def test_numbers_are_exact():
    rng = random.Random(0)
    texts = [repr(rng.gauss(0, 1) * 10.0 ** rng.randrange(-70, 15)) for _ in range(20_000)]
    texts += ["0", "-0.0", "1E-2", "1e-400", "0." + "3" * 30, *(str(2**53 + i) for i in range(100))]
    assert JsonValues(*scanned(texts)).cells().tobytes() == np.array(list(map(float, texts))).tobytes()


def test_columns_are_those_of_pythons_objects():
    texts = ['{"id": 1, "a": 1, "é": 2, "a": true}', "7", r'{"\u00e9": "x", "b": 1e9, "id": 18446744073709551617}']
    both = JsonValues(*scanned(texts)), Values(as_cells(list(map(json.loads, texts)), is_text=True))
    found, expected = (values.columns(lambda name: name == "id", "", 1) for values in both)
    assert repr(found) == repr(expected)


def test_the_last_of_a_repeated_feature_counts(files):
    maps = [[("lm", 5.0), ("lm", 1.0)], [("lm", 2.0)]]
    files(x='{"id": 0, "text": "a", "features": {"lm": 5, "lm": 1}}\n{"id": 0, "text": "b", "features": {"lm": 2}}')
    features = pa.array(maps, pa.map_(pa.string(), pa.float64()))
    pyarrow.parquet.write_table(pa.table({"id": [0, 0], "text": ["a", "b"], "features": features}), "y")
    assert hftune.rerank("x", {"lm": 1}) == hftune.rerank("y", {"lm": 1}) == ["b"]


def test_features_with_several_values(files):
    def rows(*features):
        return "".join(json.dumps({"id": 0, "text": str(one), "features": one}) + "\n" for one in features)

    first = {"tm": [0.5, 1], "lm": 1.5, "rare": [1, 2, 3]}
    files(x=rows(first, {"tm": [2, 0], "lm": 1}, {"lm": 0, "tm": [0, 0]}), y=rows(first, {"rare": [1]}, {}, {}))
    assert hftune.rerank("x", {"tm": [1, 0]}) == [str({"tm": [2, 0], "lm": 1})]
    assert hftune.rerank("x", {"tm": [1, 0], "rare": [0, 0, 1]}) == [str(first)]
    with pytest.raises(InputError, match="y:2: rare has 1 value here, but 3 before"):
        hftune.rerank("y", {"lm": 1})


@pytest.mark.parametrize("value", ["[" * 600 + "]" * 600, "1" * 5000], ids=["deep", "long"])
def test_limits(files, value):
    files(x=f'{{"id": 0, "text": "a", "lm": 1}}\n{{"id": 0, "text": "b", "lm": {value}}}\n')
    with pytest.raises(InputError, match=r"x:2: .*too large or too deep"):
        hftune.rerank("x", {"lm": 1})
