"""Features that are computed as lists are read. The name says how, so a weights file is enough to compute them again.

docs/reranking.md defines each.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from hftune.core.arrays import Floats, Ints, gather, offsets
from hftune.core.errors import InputError, listed, quoted
from hftune.core.strings import Strings
from hftune.formats.files import FilePath, expand
from hftune.formats.lists.columns import ColumnFiles, file_beside
from hftune.formats.tables.fields import Field
from hftune.metrics.consensus import AGREEMENTS, vote_shares
from hftune.spaces.features import DERIVED, Derivation, FeatureNames, derivations, full_name
from hftune.spaces.lists.nbest import NBest
from hftune.spaces.lists.spread import standardised

_ABSENT = np.inf  # a ratio has an entry only where its feature has
_OF_WHOLE_LISTS = ("consensus", "votes", "rank", "standardised")
_WITHOUT_ARGUMENTS = {
    "consensus": ["consensus(words)", "consensus(chars)"],
    "votes": ["votes(text)"],
    "rank": ["rank(list)"],
}
_CHOICES = (
    "consensus, votes[:FIELD[:NAME]], rank, z:NAME, [NAME/]words, [NAME/]chars, or sum, mean or count with :FIELD"
)


class Derived:
    """Adds the `wanted` features, named in full or in short, and one for each of the `columns`."""

    def __init__(self, wanted: Iterable[str], columns: Mapping[str, Sequence[FilePath]], lists: Sequence[str]) -> None:
        files = {name: expand(patterns) for name, patterns in columns.items()}
        if bad := [name for name in files if not re.fullmatch(r"[^\s()/=#]+", name)]:
            raise InputError("column", f"can't be named {quoted(bad[0])}; use one word")
        named = (name for one in wanted for name in _full_names(one, files))
        self._wanted = list(dict.fromkeys([*(f"column({name})" for name in files), *named]))
        steps = [step for name in self._wanted for step in derivations(name)]
        for column in (step.argument for step in steps if step.function == "column"):
            files[column] = files.get(column) or [file_beside(path, column) for path in lists]
        self.scores = [step.score for step in steps if step.score]
        self.fields = [step.field for step in steps if step.field]
        self.files = [file for several in files.values() for file in several]
        self.needs_texts = any(step.is_of_text for step in steps)
        self.needs_whole_lists = any(step.function in _OF_WHOLE_LISTS for step in steps)
        self.needs_every_row = self.needs_whole_lists or bool(files)
        self._columns = {f"column({name})": ColumnFiles(name, several) for name, several in files.items()}
        self._start: int | None = None  # of their positions in the weight vector
        self._positions: dict[str, range] = {}
        self._names = FeatureNames()

    def add_to(self, part: NBest, fields: Mapping[str, Field] = {}) -> NBest:
        """The next block with the features added. If `needs_whole_lists`, it must be the only one."""
        if not self._wanted:
            return part
        self._names, values = part.names, _Values(part, fields, self._positions)
        for name, column in self._columns.items():
            values[name] = column.take(len(part), part.source, part.names)[:, None]
        matrices = [values[name] for name in self._wanted]
        if self._start is None:
            self._start = part.names.size
            for name, matrix in zip(self._wanted, matrices, strict=True):
                part.names.add(name, matrix.shape[1])
        part.names.universal.update(self._wanted)
        features = part.features.with_columns(self._start, np.hstack(matrices))
        return replace(part, features=features.entries(features.values != _ABSENT))

    def finish(self, lists: str) -> None:
        for column in self._columns.values():
            column.finish(lists)
        for name in self._wanted:
            for found in filter(None, (self._names.gaps.get(step.score) for step in derivations(name))):
                self._names.add_gap(name, found)


class _Values(dict[str, Floats]):
    """A block's features by name, with a row for each candidate. Each is computed when it is first needed."""

    def __init__(self, part: NBest, fields: Mapping[str, Field], positions: dict[str, range]) -> None:
        self._part, self._fields, self._positions = part, fields, positions

    def __missing__(self, name: str) -> Floats:
        self[name] = self._computed(name, steps[0]) if (steps := derivations(name)) else self._read(name)
        return self[name]

    def _computed(self, name: str, step: Derivation) -> Floats:
        (function, argument, score), texts = step, self._part.texts
        if function == "ratio":
            return self[score] / np.maximum(1, self[f"count({argument})"])
        if name == "count(words)":
            return np.diff(texts.words()[0])[:, None].astype(np.float64)
        if name == "count(chars)":
            first, data = gather(texts.data, texts.starts, texts.ends)
            return np.diff(offsets(data & 0xC0 != 0x80)[first])[:, None].astype(np.float64)
        if function.startswith("token_"):
            values, found = self._field(argument).token_scores(function.removeprefix("token_"))
            if found:
                self._part.names.add_gap(name, found)
            return values[:, None]
        order, first = self._lists
        in_order = self._of_lists(step, order, first)
        values = np.empty(in_order.shape)
        values[order] = in_order
        return values

    @cached_property
    def _lists(self) -> tuple[Ints, Ints]:
        """The rows in order of sentence, and where each list begins among them."""
        sentence = self._part.sentence
        return np.argsort(sentence, kind="stable"), offsets(np.unique(sentence, return_counts=True)[1])

    def _of_lists(self, step: Derivation, order: Ints, first: Ints) -> Floats:
        """A feature that compares a candidate with the rest of its list, for the rows in `order`."""
        function, argument, score = step
        if function == "rank":
            return (np.arange(len(order)) - np.repeat(first[:-1], np.diff(first)) + 1).astype(np.float64)[:, None]
        if function == "consensus":
            return AGREEMENTS[argument](self._part.texts.take(order), first)
        if function == "standardised":
            found, values = self._part.names.gaps.get(score), self[score][order]
            return standardised(np.where(values == _ABSENT, np.nan if found and found.is_absent else 0, values), first)
        answers = self._field(argument).answers() if step.field else self._part.texts
        z = self[f"standardised({score})"][order] if score else np.zeros((len(order), 1))
        if z.shape[1] > 1:
            raise InputError("derive", f"{score} has several values; weigh the votes by a single score")
        trimmed = Strings.of(" ".join(answer.split()) for answer in answers.take(order))
        return vote_shares(trimmed, first, np.nan_to_num(np.exp(z[:, 0])))

    def _field(self, name: str) -> Field:
        if name not in self._fields:
            raise InputError(
                self._part.source, f"only tables have fields such as {quoted(name)}; write the lists as one"
            )
        return self._fields[name]

    def _read(self, name: str) -> Floats:
        if name not in self._positions:
            kept = dict(self._part.names.kept())
            if name not in kept:
                message = f"there is no feature {quoted(name)} to derive one from; it has {listed([*kept])}"
                raise InputError(self._part.source, message)
            self._positions[name] = kept[name]
        return self._part.features.columns(np.array(self._positions[name]), _ABSENT)


def depends_on_more(name: str) -> bool:
    """Whether the feature needs more than a decoder has of a candidate: the rest of its list, or a field."""
    steps = [step for one in _full_names(name, ()) for step in derivations(one)]
    return any(step.field or step.function in _OF_WHOLE_LISTS for step in steps)


def _full_names(typed: str, columns: Collection[str]) -> list[str]:
    """The features that `typed` stands for."""
    if derived := DERIVED.fullmatch(typed):
        return [derived[1]]
    short = "_".join(re.sub(r"\s*([/:])\s*", r"\1", typed).split())
    names = _WITHOUT_ARGUMENTS.get(short.lower()) or [full_name(short, columns)]
    if not derivations(names[0]) or short in columns:
        raise InputError("derive", f"can't be {quoted(typed)}; write {_CHOICES}")
    return names
