"""Giving the features of forests their positions in the weight vector."""

import numpy as np

from hftune.core.arrays import Floats, Ids, Ints
from hftune.core.kernel import kernel
from hftune.core.strings import Vocabulary
from hftune.formats.forests.raw_forest import WORD_COUNT, RawForest, row_of
from hftune.spaces.features import FeatureNames
from hftune.spaces.forest.build import MalformedForest, build
from hftune.spaces.forest.forest import Forest
from hftune.spaces.lists.nbest import MAX_VALUE
from hftune.spaces.sparse import SparseRows

# The columns of the table that has a row for each feature, across all forests.
_COUNT, _LAST_EDGE, _LOCAL_ID = range(3)


class ForestIndexer:
    """Turns raw forests into `Forest`s. A feature has one value, and its position is its number in `spellings`."""

    def __init__(self) -> None:
        self.names = FeatureNames("cdec", is_ordered=False)
        self.spellings = Vocabulary()
        self._table: Ints = np.zeros((0, 3), np.int64)
        self._n_edges = self._n_with_features = 0

    def forest(self, raw: RawForest) -> Forest:
        first, values = raw.features.first, raw.features.values
        positions = self.spellings.intern(raw.features.names).take(raw.features.labels)
        for name in self.spellings.strings(self.names.size):
            self.names.add(name, 1)
        if self.names.size > len(self._table):
            self._table = np.vstack([self._table, np.zeros((self.names.size, 3), np.int64)])
        ids = np.empty_like(positions)
        n, fault = _distinct(first, positions, values, self._table, self._n_edges, ids)
        if fault >= 0:
            name, edge = self.names.groups[positions[fault]][0], row_of(first, fault)
            if abs(values[fault]) <= MAX_VALUE:
                raise raw.place.error(f"{name} occurs twice on the edge; give each feature its own name", edge)
            raise raw.place.error(f"{name} is {values[fault]:g}; use a finite number within ±{MAX_VALUE:g}", edge)
        self._n_edges += len(first) - 1
        self._n_with_features += int(np.count_nonzero(np.diff(first)))
        feature_ids = np.sort(ids[:n])
        self._table[feature_ids, _LOCAL_ID] = np.arange(len(feature_ids))
        _local_ids(positions, self._table, ids)
        features = SparseRows(first, ids, values)
        try:
            return build(raw.edges, raw.vocabulary, features, feature_ids, raw.source)
        except MalformedForest as fault:
            raise raw.place.error(str(fault), fault.edge) from None

    def finish(self) -> None:
        common = np.flatnonzero(2 * self._table[:, _COUNT] > self._n_with_features)
        self.names.universal = {self.names.groups[position][0] for position in common.tolist()} - {WORD_COUNT}


@kernel
def _distinct(
    first: Ints, positions: Ids, values: Floats, table: Ints, earlier_edges: int, distinct: Ids
) -> tuple[int, int]:
    """Write the forest's features. Returns their number, and the first value that is repeated or too large, or -1."""
    n = 0
    for e in range(len(first) - 1):
        stamp = earlier_edges + e + 1
        for k in range(np.uint64(first[e]), np.uint64(first[e + 1])):
            j = np.uint32(positions[k])
            if table[j, _LAST_EDGE] == stamp or not abs(values[k]) <= MAX_VALUE:
                return n, int(np.int64(k))
            distinct[np.uint64(n)] = j
            n += table[j, _LAST_EDGE] <= earlier_edges
            table[j, _LAST_EDGE] = stamp
            table[j, _COUNT] += 1
    return n, -1


@kernel
def _local_ids(positions: Ids, table: Ints, ids: Ids) -> None:
    for k in range(len(ids)):
        ids[k] = table[np.uint32(positions[k]), _LOCAL_ID]
