"""Whether consensus features would add to the tuned weights, found without tuning again."""

import numpy as np

from hftune.core.arrays import Floats, gather
from hftune.core.memory import release_freed_memory
from hftune.core.strings import Strings
from hftune.metrics.consensus import word_agreement
from hftune.metrics.metric import Metric, sentence_parts
from hftune.spaces.lists.spread import model_spread, standardised
from hftune.spaces.space import Listed

_MOST_BYTES = 1 << 23  # of text, so that this costs little beside tuning
_SHARPNESS = 12.0  # the spread of model scores under the softmax
_STEPS = (1.5, 3.0, 6.0, 12.0)  # the weights that are tried for the standardised agreement
_CLEAR = 3.0  # standard errors


def consensus_would_gain(lists: Listed, metric: Metric, w: Floats) -> bool:
    """Whether adding agreement in words to the model scores clearly raises the expected metric under their softmax."""
    release_freed_memory()
    every = 1 + len(lists.table.texts.data) // _MOST_BYTES
    first, rows = gather(np.arange(len(lists.stats)), lists.first_row[:-1:every], lists.first_row[1::every])
    whole, sizes = lists.table.texts, np.diff(first)
    texts = Strings(whole.data, whole.starts[rows], whole.ends[rows])
    agreement = standardised(word_agreement(texts, first).mean(axis=1, keepdims=True), first)[:, 0]
    scores = lists.table.features.dot(w)[rows]
    scores *= _SHARPNESS / (model_spread(scores, first) or 1)

    def expected_stats(step: float) -> Floats:
        sigma = scores + step * agreement
        p = np.exp(sigma - np.repeat(np.maximum.reduceat(sigma, first[:-1]), sizes))
        p /= np.repeat(np.add.reduceat(p, first[:-1]), sizes)
        return np.column_stack([np.add.reduceat(p * column[rows], first[:-1]) for column in lists.stats.T])

    totals, parts = sentence_parts(metric, np.array([expected_stats(step) for step in (0, *_STEPS)]))
    errors = np.std(parts[1:] - parts[0], axis=1) * len(sizes) ** 0.5
    return bool((totals[1:] - totals[0] > _CLEAR * errors + 1e-6 * metric.scale).any())
