"""Giving the features of n-best lists their positions in the weight vector, and checking that all lines agree."""

import bisect
from collections import Counter
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Ids, Ints
from hftune.core.errors import InputError, counted, log
from hftune.core.strings import Strings, Vocabulary
from hftune.formats.files import Chunk
from hftune.formats.lists.nbest.features import Groups, to_rows
from hftune.formats.lists.nbest.fields import FieldSpans
from hftune.spaces.features import FeatureNames, Gap
from hftune.spaces.lists.nbest import MAX_VALUE
from hftune.spaces.sparse import SparseRows

_WORD_SCORES = "WordScores"  # Marian's name for them


class _Lines(NamedTuple):
    path: str
    chunk: Chunk
    fields: FieldSpans
    groups: Groups
    labels: Ids  # of each group

    def number(self, row: int) -> int:
        return self.chunk.line_at(self.fields.start[row])

    def rows_of(self, groups: Ints | int) -> Ints:
        return np.searchsorted(self.groups.first, np.atleast_1d(groups), "right") - 1

    def n_words(self, row: int) -> int:
        return len(self.chunk.data[self.fields.text_start[row] : self.fields.text_end[row]].split())

    def first_without(self, label: int) -> int:
        has = np.zeros(len(self.fields.start), np.bool_)
        has[self.rows_of(np.flatnonzero(self.labels == label))] = True
        return self.number(int(has.argmin()))


class NBestIndexer:
    """Turns scanned features into rows. With `keeps_gaps`, a missing value is recorded in `names`, not an error."""

    def __init__(self, keeps_gaps: bool = False) -> None:
        self.names, self._keeps_gaps = FeatureNames(), keeps_gaps
        self._vocabulary = Vocabulary()
        self._labels: list[str] = []
        self._unnamed: list[str] = []  # the names that we give to values without one
        self._position: Ints = np.empty(0, np.int64)  # by label, and -1 if it is left out
        self._width: Ints = np.empty(0, np.int64)
        # By label, its width minus the number of words on the first line; only those labels can be per-word scores.
        self._beyond_words: dict[int, int] = {}
        self._universal: set[int] = set()
        self._lacking: dict[int, tuple[str, int]] = {}  # by label, the first line without it
        self._counts: Ints = np.empty(0, np.int64)  # by label, the lines with it
        self._lines, self._first_place = 0, ("", 0)

    def rows(
        self, path: str, chunk: Chunk, fields: FieldSpans, groups: Groups, names: tuple[Strings, Ids]
    ) -> SparseRows:
        """`names` has the distinct names of the groups, and each group's number among them."""
        labels = self._vocabulary.intern(names[0]).take(names[1])
        lines = _Lines(path, chunk, fields, groups, labels)
        is_first = not self._labels
        new = np.flatnonzero(labels >= len(self._labels))
        self._add(lines, new[np.unique(labels[new], return_index=True)[1]])
        if is_first and len(labels):
            self._start(lines)
        self._check_widths(lines)
        rows, repeating = to_rows(groups, self._position.take(labels))
        if repeating >= 0:
            label = Counter(labels[groups.first[repeating] : groups.first[repeating + 1]].tolist()).most_common(1)[0][0]
            message = f"{self._labels[label]} occurs twice on the line; give each feature its own name"
            raise InputError(path, message, lines.number(repeating))
        self._check_presence(lines, is_first)
        self._check_values(lines, rows)
        return rows

    def finish(self) -> None:
        """Record a gap for each dense feature that most lines have and some lack. Rarer ones count as sparse."""
        for label in np.flatnonzero((2 * self._counts > self._lines) & (self._counts < self._lines)).tolist():
            name = self._labels[label]
            if self._looks_dense(name) and self._position[label] >= 0:
                place = self._lacking.pop(label, self._first_place)
                self.names.add_gap(name, Gap(*place, f"{name} has no value", is_absent=True))
        self._warn()

    def _looks_dense(self, name: str) -> bool:
        """Whether Moses would print it on every line, as it does names without `_`. cdec leaves out zeros."""
        return self.names.notation == "moses" and "_" not in name

    def _warn(self) -> None:
        if self._lacking:
            label, (path, line) = next(iter(self._lacking.items()))
            log.warning(f"{path}:{line}: {self._labels[label]} is missing here, and counts as 0")

    def _check_values(self, lines: _Lines, rows: SparseRows) -> None:
        entries = np.flatnonzero(np.isnan(rows.values))
        starts = [at.start for _, at in self.names.groups] if len(entries) else []
        for entry in entries[np.sort(np.unique(rows.ids[entries], return_index=True)[1])].tolist():
            name = self.names.groups[bisect.bisect(starts, rows.ids[entry]) - 1][0]
            line = lines.number(int(np.searchsorted(rows.first, entry, "right")) - 1)
            if not self._keeps_gaps:
                message = f"{name} is nan, infinite or out of range; use a finite number within ±{MAX_VALUE:g}"
                raise InputError(lines.path, message, line)
            self.names.add_gap(name, Gap(lines.path, line, f"{name} is not a finite number within ±{MAX_VALUE:g}"))

    def _add(self, lines: _Lines, firsts: Ints) -> None:
        """Register the new labels, given the group in which each first occurs."""
        if not len(firsts):
            return
        positions = []
        for group, name in zip(firsts.tolist(), self._vocabulary.strings(len(self._labels)), strict=True):
            width = int(lines.groups.width[group])
            self._labels.append(name)
            positions.append(self.names.size)
            if name == _WORD_SCORES:
                positions[-1] = self._leave_out(lines.path, name)
            elif name == "" and len(self._labels) == 1 and lines.rows_of(group)[0] == 0:
                self._unnamed = [f"F{i}" for i in range(width)]
                for made_up in self._unnamed:
                    self.names.add(made_up, 1)
            elif name == "" or name in self._unnamed:
                message = "the line mixes named and unnamed features; name them all, and keep `|||` out of the text"
                raise InputError(lines.path, message, lines.number(lines.rows_of(group)[0]))
            elif width == 0:
                message = f"{name} has no value; write a number after it, set off by plain spaces"
                raise InputError(lines.path, message, lines.number(lines.rows_of(group)[0]))
            else:
                self.names.add(name, width)
        self._position = np.append(self._position, positions)
        self._width = np.append(self._width, lines.groups.width[firsts])

    def _start(self, lines: _Lines) -> None:
        after_name = lines.groups.name_end[0]
        if self._labels == [""]:
            self.names.notation = "unnamed"
        elif lines.chunk.data[after_name : after_name + 2].strip(b"=: \t"):
            self.names.notation = "cdec"
        self._universal = set(lines.labels[: lines.groups.first[1]].tolist())
        self._beyond_words = {label: int(self._width[label]) - lines.n_words(0) for label in self._universal}

    def _leave_out(self, path: str, name: str) -> int:
        log.warning(f"{path}: left out {name}, which has a value for each word and so can't take weights")
        self.names.left_out.add(name)
        return -1

    def _check_widths(self, lines: _Lines) -> None:
        for group in np.flatnonzero(lines.groups.width != self._width.take(lines.labels)).tolist():
            label, width = int(lines.labels[group]), int(lines.groups.width[group])
            if self._position[label] < 0:
                continue
            name, row = self._labels[label], lines.rows_of(group)[0]
            # One value a word, perhaps with more for the start and end of the sentence.
            if name and 0 <= self._beyond_words.get(label, -1) == width - lines.n_words(row) <= 2:
                self._position[label] = self._leave_out(lines.path, name)
                continue
            found = f"{name or 'the line'} has {counted(width, 'value')} here, but {self._width[label]} before"
            raise InputError(lines.path, f"{found}; give it the same number on every line", lines.number(row))

    def _check_presence(self, lines: _Lines, is_first: bool) -> None:
        size = len(self._labels) if is_first else max(self._universal, default=0) + 1
        every = np.bincount(lines.labels, minlength=size)
        counts = every[:size]
        n = len(lines.fields.start)
        if self._keeps_gaps and self.names.notation == "moses":
            self._counts = np.append(self._counts, np.zeros(len(self._labels) - len(self._counts), np.int64))
            self._counts[: len(every)] += every
            self._first_place = self._first_place if self._lines else (lines.path, lines.number(0))
            self._lines += n
        lacking = sorted(label for label in self._universal if counts[label] < n)
        if is_first:  # the first line may be the faulty one
            lacking += np.flatnonzero((2 * counts > n) & (counts < n)).tolist()
        for label in lacking:
            name = self._labels[label]
            if name == "":
                message = "the features are named here, but not before; write them the same way on every line"
                raise InputError(lines.path, message, lines.first_without(label))
            if self._looks_dense(name) and label not in self._lacking:
                self._lacking[label] = lines.path, lines.first_without(label)
                if len(self._lacking) == 1 and not self._keeps_gaps:
                    self._warn()
        self._universal.difference_update(lacking)
        self.names.universal = {*self._unnamed, *(self._labels[label] for label in self._universal)}
