"""From named weights to a vector over the lists' features, and back."""

import itertools
import re
from collections import defaultdict
from functools import cached_property

import numpy as np

from hftune.core.arrays import Floats
from hftune.core.errors import InputError, counted, listed, log
from hftune.formats.weights import no_weights
from hftune.formats.weights.base import Weights
from hftune.formats.weights.unnamed import UNNAMED
from hftune.spaces.features import DERIVED, FeatureNames, derivations, full_name, short_name

REST = "rest_of_total"  # what a decoder's weighted features leave of its total; its weight is 1 unless one is given


class WeightVector:
    """Named weights as a vector, which grows with the names as a list is read. A feature without one gets 0."""

    def __init__(self, weights: Weights, names: FeatureNames, lists: str) -> None:
        self._weights, self._names, self._lists = weights, names, lists
        self._vector: Floats = np.empty(0)
        self._n_groups = 0
        self._used: set[str] = set()
        if UNNAMED in weights.entries and not names.is_ordered:
            raise weights.entries[UNNAMED].error(
                f"the features of {lists} have no order; give each weight its name, as in `1= 0.5`"
            )

    @property
    def matches(self) -> bool:
        """Whether a weight has been found for any feature yet."""
        return bool(self._used)

    def weighted_names(self) -> set[str]:
        """The features that have an entry, even one of 0."""
        self.so_far()
        return self._used

    def so_far(self) -> Floats:
        if self._names.size > len(self._vector):
            self._vector = np.append(self._vector, np.zeros(self._names.size))
        for name, positions in self._names.groups[self._n_groups :]:
            if len(values := self._values(name, positions)) == 1:  # much quicker than a slice
                self._vector[positions.start] = values[0]
            elif values:
                self._vector[positions.start : positions.start + len(values)] = values
        self._n_groups = len(self._names.groups)
        return self._vector[: self._names.size]

    def checked(self) -> Floats:
        """The vector, once all names are known and the weights are found to fit them."""
        vector, entries = self.so_far(), self._weights.entries
        self._check_derived()
        if UNNAMED in entries:
            if (count := len(entries[UNNAMED].values)) != len(vector):
                found = f"{counted(count, 'weight')}, but {self._lists} has {counted(len(vector), 'feature')}"
                raise entries[UNNAMED].error(f"{found}; give one for each, or name them")
            return vector
        if per_word := self._names.left_out & self._used:
            raise InputError(self._weights.source, f"{min(per_word)} has a value for each word; remove its weights")
        names = [name for name, _ in self._names.kept()]
        wholes = {name for name, positions in self._names.kept() if len(positions) > 1}
        for name in self._used if wholes else ():
            if (part := self._part_of(name)) and part[0] in wholes:
                message = f"it has both {part[0]} and {name}, which are one feature; write it the same way everywhere"
                raise InputError(self._lists, message)
        if not self._used:
            found = f"none of the weights ({listed(list(entries))}) names a feature of {self._lists} ({listed(names)})"
            alone = ", or give numbers alone, in the lists' order" if self._names.is_ordered else ""
            remedy = f"use those names, in the same letter case{alone}"
            raise InputError(self._weights.source, f"{found}; {remedy}")
        self._check_numbering(set(names))
        unweighted = [name for name in names if name in self._names.universal and name not in self._used]
        unweighted = [name for name in unweighted if not DERIVED.fullmatch(name) and name != REST]
        unused = {name.casefold(): name for name in entries if name not in self._used and not derivations(name)}
        for name in unweighted:
            if other := unused.get(name.casefold()):
                raise entries[other].error(f"{other} is written {name} in {self._lists}; use the same letter case")
        if unweighted and {"f0", "f1"} <= unused.keys():  # kbmira's output
            found = f"F0, F1, ... stand for {listed(unweighted)} of {self._lists}"
            raise entries[unused["f0"]].error(f"{found}; write those names instead")
        absent = [name for name in unused.values() if any(entries[name].values)]
        if absent and self._names.is_complete:
            found = f"{self._lists} has no {listed(absent)} for these weights"
            remedy = "add the scores to the lists, or remove the weights"
            if (derived := full_name(absent[0], ())) != absent[0]:
                remedy += f", or write {derived} to have it derived"
            raise entries[absent[0]].error(f"{found}; {remedy}")
        absent = [name for name in absent if "_" not in name and not name.startswith("UnknownWordPenalty")]
        if absent and not unweighted and self._names.universal.issuperset(names) and self._names.is_ordered:
            log.warning(f"{self._lists} has no {listed(absent)}, for which {self._weights.source} has weights")
        if unweighted and not self._names.is_complete:  # the reader of a table says what it left out
            spare = f" (it has weights for {listed(list(unused.values()))}, which no candidate has)" if unused else ""
            log.warning(f"{self._weights.source} has no weight for {listed(unweighted)}; using 0{spare}")
        return vector

    def named(self, vector: Floats) -> dict[str, list[float]]:
        """The vector under the file's own keys. Zeros of sparse features are left out unless the file has them."""
        if UNNAMED in self._weights.entries:
            return {UNNAMED: vector.tolist()}
        values: dict[str, list[float]] = {}
        everything = vector.tolist()
        for name, positions in self._names.kept():
            group, keys = everything[positions.start : positions.stop], self._keys(name, positions)
            if len(positions) == 1 and (part := self._part_of(name)):
                values.setdefault(part[0], list(self._weights.entries[part[0]].values))[part[1]] = group[0]
            elif keys == [name] and len(self._weights.entries[name].values) == len(group):
                values[name] = group
            elif keys:
                rest = iter(group)
                values |= {key: [next(rest) for _ in self._weights.entries[key].values] for key in keys}
            elif name in self._names.universal or any(group):
                values[name] = group
        return values

    def _check_derived(self) -> None:
        entries = self._weights.entries
        for name in (name for name in self._names.universal if DERIVED.fullmatch(name) and name not in self._used):
            if UNNAMED in entries:
                raise entries[UNNAMED].error(f"numbers alone can't say that one is for {name}; name each weight")
            if (short := short_name(name)) in entries and short not in self._used:
                raise entries[short].error(f"{short} is not a feature of the lists themselves; name its weight {name}")
        if extra := next((name for name in self._weights.derived() if name not in self._used), None):
            raise entries[extra].error(f"{extra} is computed from lists, and {self._lists} can't have it; remove it")

    def _check_numbering(self, names: set[str]) -> None:
        """Refuse weights `TM_0`, `TM_1` for the features `TM_1`, `TM_2`, as each would go to the wrong one."""
        entries = self._weights.entries
        for whole in [name[:-2] for name in entries if name.endswith("_0") and name not in self._used]:
            parts = list(itertools.takewhile(names.__contains__, (f"{whole}_{i}" for i in itertools.count(1))))
            # In a list, rare names like these are features of their own. A forest's few edges may have a dense one.
            is_dense = not self._names.is_ordered or not self._names.universal.isdisjoint(parts)
            if len(parts) > 1 and is_dense and [part for part in parts if part not in entries] == parts[-1:]:
                found = f"the weights of {whole} count from 0, but {self._lists} has {parts[0]} to {parts[-1]}"
                raise entries[f"{whole}_0"].error(f"{found}; count them from 1, or give {parts[-1]} a weight")

    def _keys(self, name: str, positions: range) -> list[str]:
        """A name's entry, or else those of its components `Name_1`, `Name_2`, ..., which may count from 0."""
        entries = self._weights.entries
        if self._names.is_complete and name not in entries and (alike := self._in_other_case(name)):
            return alike
        if name in entries or len(positions) == 1:
            return [name] if name in entries else []
        first = 0 if f"{name}_0" in entries else 1
        return list(itertools.takewhile(entries.__contains__, (f"{name}_{i}" for i in itertools.count(first))))

    def _in_other_case(self, name: str) -> list[str]:
        """The one key that differs from the name only in letter case, as a table's header may when it is retyped."""
        if len(keys := self._keys_by_casefold.get(name.casefold(), [])) != 1:
            return []
        return keys if sum(one.casefold() == name.casefold() for one in dict(self._names.groups)) == 1 else []

    @cached_property
    def _keys_by_casefold(self) -> dict[str, list[str]]:
        keys = defaultdict(list)
        for key in self._weights.entries:
            keys[key.casefold()].append(key)
        return keys

    def _part_of(self, name: str) -> tuple[str, int] | None:
        """The entry with several values of which `Name_2` is one, and its index there."""
        whole, _, number = name.rpartition("_")
        entry = self._weights.entries.get(whole)
        if (
            not entry
            or len(entry.values) < 2
            or name in self._weights.entries
            or not re.fullmatch("[0-9]{1,9}", number)
        ):
            return None
        if not 1 <= int(number) <= len(entry.values):
            found = f"{whole} has the weights 1 to {len(entry.values)}, but {self._lists} has {name}"
            raise entry.error(f"{found}; give one weight for each value")
        return whole, int(number) - 1

    def _values(self, name: str, positions: range) -> tuple[float, ...]:
        entries = self._weights.entries
        if UNNAMED in entries:
            return entries[UNNAMED].values[positions.start : positions.stop]
        if (entry := entries.get(name)) and len(entry.values) == len(positions):
            self._used.add(name)
            return entry.values
        if name == REST and not entry:
            return (1.0,)
        if len(positions) == 1 and (part := self._part_of(name)):
            self._used.update([name, part[0]])
            return (entries[part[0]].values[part[1]],)
        if not (keys := self._keys(name, positions)):
            return ()
        values = tuple(value for key in keys for value in entries[key].values)
        if len(values) != len(positions):
            lines = [line for key in keys for line in entries[key].lines]
            where = f" (lines {listed(lines)})" if len(lines) > 1 else ""
            found = f"{name} has {counted(len(values), 'weight')}{where}, but {counted(len(positions), 'value')}"
            raise entries[keys[0]].error(f"{found} in {self._lists}; give one weight for each value")
        self._used.update([name, *keys])
        return values


def as_vector(weights: Weights | None, names: FeatureNames, lists: str) -> Floats:
    """The checked weights to tune these features from, or zeros if there are none."""
    if REST in dict(names.kept()) and not (weights and REST in weights.entries):
        found = f"{REST} is a part of the decoder's score that it takes no weight for"
        raise InputError(lists, f"{found}; add `{REST} 1` to the starting weights, and say --set fixed={REST}")
    return WeightVector(weights, names, lists).checked() if weights and weights.entries else np.zeros(names.size)


def as_entries(w: Floats, names: FeatureNames, weights: Weights | None) -> dict[str, list[float]]:
    """The vector under the keys of `weights`, or else in the lists' own notation."""
    return WeightVector(weights or no_weights(names.weights_notation), names, "the lists").named(w)
