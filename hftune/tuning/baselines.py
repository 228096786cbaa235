"""What lists give without tuning: their first candidates, and those that a single feature ranks highest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Floats, Ids, Ints
from hftune.core.kernel import kernel
from hftune.metrics.metric import Metric, as_reported, corpus_score
from hftune.spaces.space import Listed
from hftune.tuning.validation import Estimate, HeldOutStats


class Baselines(NamedTuple):
    """Scores on the tuning data as they are reported, and how far tuning leads on held-out sentences."""

    first: float
    single: float | None  # None if no feature is dense or varies in most lists
    feature: str  # such as "highest LM0"
    strongest: str  # "start", "first" or "single": the best on the held-out sentences
    lead: Estimate | None  # over that one, unless it is the start


def baselines(lists: Listed, metric: Metric, count: int, held_out: HeldOutStats | None) -> Baselines:
    """`lists` has `count` tuning sentences, then any others. Each fold picks its single feature on what it has seen."""
    table, stats, first_row = lists.table, lists.stats, lists.first_row
    common = np.flatnonzero(lists.varying_sentences > np.where(lists.is_dense, 0, len(first_row) // 2))
    slots = np.full(table.names.size, len(common))
    slots[common] = np.arange(len(common))
    picks = _highest_and_lowest(*table.features, first_row, slots, len(common))

    def best_single(sentences: Ints) -> int:
        return int(metric.scores(np.array([stats[rows[sentences]].sum(axis=0) for rows in picks])).argmax())

    def reported(rows: Ints) -> float:
        return as_reported(metric, corpus_score(metric, stats[rows[:count]]))

    found = Baselines(reported(first_row), None, "", "start", None)
    if len(common):
        best = best_single(np.arange(count))
        feature = f"{'lowest' if best % 2 else 'highest'} {table.names.labels()[common[best // 2]]}"
        found = found._replace(single=reported(picks[best]), feature=feature)
    if not held_out:
        return found
    rivals: dict[str, Sequence[Ints]] = {"first": [first_row[fold.unseen] for fold in held_out.folds]}
    if len(common):
        rivals["single"] = [picks[best_single(fold.seen), fold.unseen] for fold in held_out.folds]
    chosen = {name: stats[np.concatenate(rows)] for name, rows in rivals.items()}
    strongest = max(chosen, key=lambda name: corpus_score(metric, chosen[name]))
    if corpus_score(metric, chosen[strongest]) <= corpus_score(metric, held_out.start) + 1e-9 * metric.scale:
        return found
    return found._replace(strongest=strongest, lead=held_out.gain(metric, chosen[strongest]))


@kernel
def _highest_and_lowest(first: Ints, ids: Ids, values: Floats, first_row: Ints, slots: Ints, size: int) -> Ints:
    """For the feature in slot j, each list's row with its highest value at [2j], and with its lowest at [2j + 1]."""
    picks, x = np.empty((2 * size, len(first_row) - 1), np.int64), np.empty(size + 1)  # the last is for other features
    highest, lowest = np.empty(size), np.empty(size)
    for s in range(len(first_row) - 1):
        for row in range(first_row[s], first_row[s + 1]):
            x[:] = 0
            for k in range(np.uint64(first[row]), np.uint64(first[row + 1])):
                x[np.uint64(slots[np.uint32(ids[k])])] = values[k]
            for j in range(size):
                if x[j] > highest[j] or row == first_row[s]:
                    picks[2 * j, s], highest[j] = row, x[j]
                if x[j] < lowest[j] or row == first_row[s]:
                    picks[2 * j + 1, s], lowest[j] = row, x[j]
    return picks
