"""Finding features that reveal how good a candidate is, and so won't be available for new sentences."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Bools, Floats, Ints
from hftune.core.errors import without_warnings
from hftune.metrics.choice import choose_metric
from hftune.metrics.metric import Measured, Metric
from hftune.spaces.features import short_name
from hftune.spaces.lists.nbest import NBest

_SENTENCES, _CANDIDATES = 300, 12  # of the sample, which is spread over the lists
_BITS = 20  # of evidence, which is far beyond chance
_ALL, _NEARLY_ALL, _MOST = 0.995, 0.95, 0.65
_OTHER_METRICS = ("bleu", "chrf", "wer", "cer")
_METRIC_NAME = re.compile(r"(?i)(sent(ence)?_|sacre)?(wer|cer|ter|bleu|chrf|rouge|exact_match)(_?score|[^a-z]*|_?l)")


class _Pairs(NamedTuple):
    """Pairs of candidates from the same list, and which of each pair is better."""

    a: Ints
    b: Ints
    sentence: Ints  # counted within the sample
    order: Floats  # 1, -1, or 0 for a tie
    quality: Floats  # by candidate

    def agreement(self, values: Floats) -> tuple[float, float, float]:
        """The share of pairs that the values order correctly, in whichever direction does better.

        There are three shares: of the pairs that differ in both value and quality, in quality, and in either.
        """
        ours = np.sign(values[self.a] - values[self.b])
        product, differ = ours * self.order, self.order != 0
        right = max(np.count_nonzero(product > 0), np.count_nonzero(product < 0))
        known = ~np.isnan(ours)
        counts = (abs(product) > 0, differ & known, (differ | (ours != 0)) & known)
        both, quality, either = (int(right) / max(1, int(np.count_nonzero(one))) for one in counts)
        return both, quality, either

    def reveals_quality(self, values: Floats) -> bool:
        """Whether the values order the pairs as quality does, or mark each list's best or all above a threshold."""
        usable = (self.order != 0) & ~np.isnan(values[self.a] + values[self.b])
        if np.log2(1 + self._counts(usable)).sum() < _BITS:
            return False
        _, quality, either = self.agreement(values)
        if quality >= _ALL or either >= _NEARLY_ALL:
            return True
        if len(marks := np.unique(values)) != 2:
            return False
        is_beaten, lists = np.zeros(len(values), np.bool_), self._counts(usable) > 0
        is_beaten[self.a[self.order < 0]] = is_beaten[self.b[self.order > 0]] = True
        for is_marked in values == marks[0], values == marks[1]:
            below = self.quality[~is_marked]
            # The unmarked must differ in quality, or a flag for empty texts would count.
            is_threshold = len(below) and is_marked.any() and below.min() < below.max() < self.quality[is_marked].min()
            if is_threshold and np.count_nonzero(self._counts(is_marked[self.a] != is_marked[self.b])) >= _BITS:
                return True
            right, wrong = (self._counts(one[self.a] | one[self.b]) > 0 for one in (is_marked, is_marked & is_beaten))
            if lists.sum() >= _BITS and (right & ~wrong)[lists].mean() >= _ALL:
                return True
        return False

    def _counts(self, chosen: Bools) -> Ints:
        """The number of these pairs in each list."""
        return np.bincount(self.sentence[chosen], minlength=_SENTENCES)


def answers(table: NBest, metric: Metric, measured: Measured, is_suspect: Callable[[str], bool]) -> list[str]:
    """The suspects that order the candidates as the metric does, or as another metric of the references does."""
    rows = _sample(table, metric, measured)
    part, stats = table.take(rows), measured.stats[rows]
    a, b = _pairs_within(part.sentence)
    sentence = np.unique(part.sentence, return_inverse=True)[1][a]

    def pairs(quality: Floats) -> _Pairs:
        difference = quality[a] - quality[b]
        return _Pairs(a, b, sentence, np.sign(difference) * (abs(difference) > 1e-9 * abs(quality[a])), quality)

    own = [pairs(metric.gain("sentence")(stats)), pairs(metric.scores(stats))]
    related = {name: values for name, values in _columns(part, is_suspect) if own[0].agreement(values)[0] >= _MOST}
    found = {name for name in related if _METRIC_NAME.fullmatch(short_name(name).rpartition(".")[2])}
    if related.keys() - found and metric.references:
        with without_warnings():
            others = [choose_metric(name, metric.references, "13a", False) for name in _OTHER_METRICS]
            own += [pairs(one.scores(one.measure(part.texts, part.sentence).stats)) for one in others]
    return [
        name for name, values in related.items() if name in found or any(one.reveals_quality(values) for one in own)
    ]


def _sample(table: NBest, metric: Metric, measured: Measured) -> Ints:
    """Sample rows from sentences with several candidates, always including each sentence's best."""
    first = table.first_rows()
    sentences, rows = np.flatnonzero(np.diff(first) > 1), [np.empty(0, np.int64)]
    for s in sentences[:: 1 + len(sentences) // _SENTENCES].tolist():
        start, end = first[s], first[s + 1]
        best = start + metric.scores(measured.stats[start:end]).argmax()
        rows.append(np.union1d(np.linspace(start, end - 1, _CANDIDATES).astype(np.int64), best))
    return np.concatenate(rows)


def _pairs_within(sentence: Ints) -> tuple[Ints, Ints]:
    firsts = [np.flatnonzero(sentence[:-step] == sentence[step:]) for step in range(1, _CANDIDATES + 1)]
    return np.concatenate(firsts), np.concatenate([rows + step for step, rows in enumerate(firsts, 1)])


def _columns(part: NBest, is_suspect: Callable[[str], bool]) -> Iterator[tuple[str, Floats]]:
    """Yield the name and values of each suspect that has one value and occurs at least once for every two sentences."""
    counts = np.bincount(part.features.ids, minlength=part.names.size)
    is_common = (counts >= max(1, len(np.unique(part.sentence)) / 2)).tolist()
    kept = [(name, at[0]) for name, at in part.names.kept() if len(at) == 1 and is_common[at[0]] and is_suspect(name)]
    matrix = part.features.columns(np.array([at for _, at in kept], np.int64), np.nan)
    for (name, _), values in zip(kept, matrix.T, strict=True):
        yield name, values if name in part.names.gaps else np.nan_to_num(values)
