"""N-best lists as they were given: a table with a row per candidate, and no references yet."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hftune.core.arrays import Floats, Hashes, Ints, T, gather, offsets
from hftune.core.duplicates import Duplicates
from hftune.core.errors import InputError
from hftune.core.kernel import kernel
from hftune.core.memory import release_freed_memory
from hftune.core.spill import Buffer
from hftune.core.strings import Strings
from hftune.spaces.features import FeatureNames
from hftune.spaces.sparse import SparseRows

_PIECE = 1 << 14  # rows
_ODD = np.uint64(0xD1342543DE82EF95)  # spreads small numbers over all bits
MAX_SENTENCES = 10_000_000
MAX_VALUE = 1e100  # so that squares and sums of features and weights stay finite


@dataclass(frozen=True, eq=False)
class NBest:
    source: str  # for messages
    names: FeatureNames
    sentence: Ints
    texts: Strings
    features: SparseRows

    @staticmethod
    def from_arrays(sentence: ArrayLike, texts: Sequence[str], features: ArrayLike, names: Sequence[str]) -> "NBest":
        """Candidate i belongs to `sentence[i]`, counted from 0, and has a row of `features` with a column per name."""
        try:
            ids, matrix, texts = np.asarray(sentence), np.array(features, np.float64, order="C"), list(texts)
        except (TypeError, ValueError):
            raise InputError("arrays", "give a list of ids, a list of texts, and a matrix of numbers") from None
        if not len(texts) or ids.shape != (len(texts),) or matrix.shape != (len(texts), len(set(names))):
            raise InputError("arrays", "give each of one or more texts a sentence id, and a feature per distinct name")
        if ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= MAX_SENTENCES:
            raise InputError("arrays", f"sentence ids must be whole numbers from 0 to {MAX_SENTENCES - 1:,}")
        if not (abs(matrix) <= MAX_VALUE).all():
            raise InputError("arrays", f"features must be finite, and at most {MAX_VALUE:g} in size")
        table = FeatureNames(universal=set(names))
        for name in names:
            table.add(name, 1)
        columns = np.tile(np.arange(len(names), dtype=np.int32), len(texts))
        rows = SparseRows(np.arange(len(texts) + 1) * len(names), columns, matrix.ravel())
        return NBest("arrays", table, ids.astype(np.int64), Strings.of(texts), rows)

    def __len__(self) -> int:
        return len(self.sentence)

    def take(self, rows: Ints) -> "NBest":
        return NBest(self.source, self.names, self.sentence[rows], self.texts.take(rows), self.features.take(rows))

    def without(self, unwanted: Collection[str]) -> "NBest":
        """The table without these features, and with the others renumbered."""
        names = replace(self.names, groups=[], size=0, universal=self.names.universal.difference(unwanted))
        stays = np.zeros(self.names.size, np.bool_)
        for name, positions in self.names.groups:
            if name not in unwanted:
                names.add(name, len(positions))
                stays[positions.start : positions.stop] = True
        rows = self.features.select(stays)
        return replace(self, names=names, features=rows._replace(ids=(np.cumsum(stays, dtype=np.int32) - 1)[rows.ids]))

    def best_rows(self, scores: Floats) -> Ints:
        """The highest-scoring row of each sentence that has any, in order of id. A tie goes to the earlier row."""
        order = np.argsort(self.sentence, kind="stable") if (np.diff(self.sentence) < 0).any() else np.arange(len(self))
        return _best_rows(self.sentence, scores, order).copy()

    def hashes(self) -> Hashes:
        """A hash of each candidate's sentence, text and features."""
        return self.texts.hashes() + self.sentence.astype(np.uint64) * _ODD + self.features.hashes()

    def first_rows(self) -> Ints:
        """Each sentence's offset into rows that are in order of id."""
        return offsets(np.bincount(self.sentence))


def merge(parts: Iterable[NBest]) -> NBest:
    """One table without duplicates, in order of id and then of arrival. The parts share their feature names."""
    duplicates = Duplicates()
    merged = concatenate((part.take(duplicates.new(part.hashes())) for part in parts), sort=True)
    if merged.names.left_out:
        used = np.zeros(merged.names.size, np.bool_)
        for _, positions in merged.names.kept():
            used[positions.start : positions.stop] = True
        merged = replace(merged, features=merged.features.select(used))
    return merged


def join_all(parts: Iterable[NBest]) -> NBest:
    """One table with every row of the parts, duplicates too, in their order."""
    return concatenate(part.take(np.arange(len(part))) for part in parts)  # taking packs the texts


def with_empty_outputs(nbest: NBest, missing: Ints) -> NBest:
    """The table with an empty text for each of the sentences that have no candidate."""
    if not len(missing):
        return nbest
    none = SparseRows(np.zeros(len(missing) + 1, np.int64), np.empty(0, np.int32), np.empty(0))
    empty = NBest(nbest.source, nbest.names, missing, Strings.of([""] * len(missing)), none)
    return concatenate([nbest, empty], sort=True)


def in_order(nbest: NBest) -> NBest:
    """The table sorted by id. A sentence's candidates keep their order, which settles ties. Texts must be packed."""
    if not (np.diff(nbest.sentence) < 0).any():
        return nbest
    return take_in_blocks(nbest, np.argsort(nbest.sentence, kind="stable"))


def take_in_blocks(nbest: NBest, rows: Ints) -> NBest:
    """These rows, copied a block at a time so that a large result can go to disk."""
    return concatenate(map(nbest.take, np.array_split(rows, 1 + len(rows) // _PIECE)))


def concatenate(parts: Iterable[NBest], sort: bool = False) -> NBest:
    """Join parts whose texts are packed, and with `sort` put the rows in order of id.

    Growing in place, and sorting one column at a time, take half the memory of collecting the parts first.
    """
    buffers = [Buffer() for _ in range(6)]
    for part in parts:
        texts, (first, ids, values) = part.texts, part.features
        columns = part.sentence, texts.ends - texts.starts, texts.data, np.diff(first), ids, values
        for buffer, column in zip(buffers, columns, strict=True):
            buffer.append(np.asarray(column))
    sentence, n_bytes, data, n_features, ids, values = (buffer.array() for buffer in buffers)
    if sort and (np.diff(sentence) < 0).any():
        if len(sentence) > _PIECE:
            release_freed_memory()
        order = np.argsort(sentence, kind="stable")
        data = _reordered(data, n_bytes, order)
        ids = _reordered(ids, n_features, order)
        values = _reordered(values, n_features, order)
        sentence, n_bytes, n_features = sentence[order], n_bytes[order], n_features[order]
    features = SparseRows(offsets(n_features), ids, values)
    return NBest(part.source, part.names, sentence, Strings.packed(offsets(n_bytes), data), features)


def _reordered(data: NDArray[T], lengths: Ints, order: Ints) -> NDArray[T]:
    first, buffer = offsets(lengths), Buffer()
    for rows in np.array_split(order, 1 + len(order) // _PIECE):
        buffer.append(gather(data, first[rows], first[rows + 1])[1])
    return buffer.array()


@kernel
def _best_rows(sentence: Ints, scores: Floats, order: Ints) -> Ints:
    rows, n = np.empty(len(order), np.int64), 0
    for row in order:
        if n == 0 or sentence[row] != sentence[rows[n - 1]]:
            rows[n], n = row, n + 1
        elif scores[row] > scores[rows[n - 1]]:
            rows[n - 1] = row
    return rows[:n]
