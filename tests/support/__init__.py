"""Small problems, and slow but obvious answers to check the library against."""

from pathlib import Path

import numpy as np

from hftune.formats.files import read_text, split_lines
from hftune.learners.learner import Task
from hftune.metrics.bleu import Bleu
from hftune.spaces.lists.nbest import NBest, merge
from hftune.spaces.lists.pool import Pool
from hftune.spaces.sparse import SparseRows

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "sample_data"

NBEST = """\
0 ||| the cat sat on a mat ||| LM= -4 TM= -1 -2 ||| -7
0 ||| the cat sat on the mat ||| LM= -3 TM= -2 -2.5 w_the= 2 ||| -7.5
1 ||| a dog ran in the park ||| LM= -5 TM= -2 -1 w_the= 1 ||| -8
1 ||| a dog ran in park ||| LM= -6 TM= -0.5 -1 ||| -7.5
"""
REF = "the cat sat on the mat\na dog ran in the park\n"
WEIGHTS = "LM= 1\nTM= 0.1 0.1\n"  # choose REF
BAD_WEIGHTS = "LM= 0.1\nTM= 1 1\n"  # choose the others


class Problem:
    """Random lists with small integer features, so that sums are exact and ties are common."""

    def __init__(self, seed, sentences=5, features=5, most=8, integers=True):
        rng = self.rng = np.random.default_rng(seed)
        references = [" ".join(rng.choice(list("abcd"), 7)) for _ in range(sentences)]
        sentence = np.repeat(np.arange(sentences), rng.integers(1, most + 1, sentences))
        texts = [
            references[s] if rng.random() < 0.1 else " ".join(rng.choice(list("abcd"), rng.integers(0, 10)))
            for s in sentence
        ]
        h = rng.integers(-2, 3, (len(texts), features)) if integers else rng.normal(size=(len(texts), features))
        h[:, -2:] *= rng.random((len(texts), 2)) < 0.3  # the last two are sparse
        table = merge([NBest.from_arrays(sentence, texts, h, [f"f{j}" for j in range(features)])])
        self.h = table.features.values.reshape(-1, features)
        rows, ids = np.nonzero(self.h)
        listed = SparseRows(np.searchsorted(rows, np.arange(len(table) + 1)), ids.astype(np.int32), self.h[rows, ids])
        self.table = NBest("random", table.names, table.sentence, table.texts, listed)
        self.references = references
        self.metric = Bleu([references], "none")
        measured = self.metric.measure(table.texts, table.sentence)
        self.stats = measured.stats
        self.quality = self.metric.gain("sentence")(self.stats)
        self.pool = Pool(self.table, measured, self.quality)
        self.rows = [np.flatnonzero(table.sentence == s) for s in range(sentences)]

    def weights(self):
        return self.rng.integers(-3, 4, self.h.shape[1]).astype(float)

    def argmax(self, rows, values):
        """Ties go to the worse candidate."""
        return max(rows, key=lambda row: (values[row], -self.quality[row]))

    def best_total(self, w):
        return sum(self.stats[self.argmax(rows, self.h @ w)] for rows in self.rows)

    def task(self, start, epochs, seed=0):
        rng = np.random.default_rng(seed)
        return Task(self.pool, self.metric, start, np.ones(len(start)), self.pool.is_dense, epochs, rng, jobs=1)


def read_lines(path):
    return split_lines(read_text(path))


def dense(vector, size):
    out = np.zeros(size)
    np.add.at(out, vector.ids, vector.values)
    return out


def plain_bleu(b):
    return np.exp(np.log(b[:4] / b[4:8]).mean() + min(0, 1 - b[8] / b[4]))
