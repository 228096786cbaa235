"""Joining lists that were read and measured apart."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from hftune.core.duplicates import Duplicates
from hftune.core.errors import InputError, counted
from hftune.core.spill import Buffer
from hftune.metrics.metric import Measured
from hftune.spaces.features import FeatureNames
from hftune.spaces.lists.nbest import NBest, concatenate


def pooled(parts: Iterable[tuple[NBest, Measured]], source: str) -> tuple[NBest, Measured]:
    """One table without duplicates, as from `merge`, and its statistics. The first part's feature positions stay."""
    duplicates, sentences, stats, exact = Duplicates(), Buffer(), Buffer(), Buffer()

    def new_candidates() -> Iterator[NBest]:
        names: FeatureNames | None = None
        for table, measured in parts:
            names = names or copy.deepcopy(table.names)
            table = _renamed(table, names)
            rows = duplicates.new(table.hashes())
            sentences.append(table.sentence[rows])
            stats.append(measured.stats[rows])
            exact.append(measured.is_reference[rows])
            yield table.take(rows)

    table = concatenate(new_candidates(), sort=True)
    order = np.argsort(sentences.array(), kind="stable")
    return replace(table, source=source), Measured(stats.array()[order], exact.array()[order])


def _renamed(table: NBest, names: FeatureNames) -> NBest:
    """The table with its features at their positions in `names`, to which any new ones are added."""
    known, position = dict(names.groups), np.zeros(table.names.size, np.int32)
    for name, at in table.names.kept():
        if name not in known:
            names.add(name, len(at))
        elif len(known[name]) != len(at):
            found = f"{name} has {counted(len(at), 'value')} here, but {len(known[name])} before"
            raise InputError(table.source, f"{found}; give it the same number in all lists")
        position[at.start : at.stop] = known.get(name) or names.groups[-1][1]
    names.universal &= table.names.universal
    for name, gap in table.names.gaps.items():
        names.add_gap(name, gap)
    names.left_out |= table.names.left_out
    return replace(table, names=names, features=table.features.renumbered(position))
