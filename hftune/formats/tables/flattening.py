"""Turning a batch of rows into flat columns, by looking up nested fields and unpacking lists of candidates."""

import json
from collections.abc import Collection
from typing import Any, Literal

import numpy as np

from hftune.core.arrays import Ints, offsets
from hftune.core.errors import InputError
from hftune.formats.reading import Reading
from hftune.formats.tables import names
from hftune.formats.tables.cells import NESTED, Cells, Columns, as_cells
from hftune.formats.tables.objects import RawColumns, Values, candidates_in, holds, member, steps

Content = Literal["candidates", "outputs", "references"]

# Sockeye and NeMo repeat the first item of a list beside it. For a blank source, Sockeye writes no lists.
FIRST_OF = {"translation": "translations", "score": "scores", "pred_text": "beams"}
_PAIRS = [[str, score] for score in (float, int, type(None))]  # NeMo's beams


class Flattener:
    """Flattens batches. It keeps the usual nested fields and lists, and those that `reading` or `asked` names."""

    def __init__(self, content: Content, reading: Reading, asked: Collection[str]) -> None:
        given, self._content = reading.field, content
        roles = [name for name in (given.id, given.ref_id, given.text, given.ref, *reading.where) if name]
        roles += [part for name in roles for part in name.split(",")]
        self._text, self._references = ".".join(steps(given.text or "")), (given.ref or "").split(",")
        self._roles, self._asked = ({names.plain(name) for name in some} for some in (roles, [*asked, *given.features]))
        paths = dict.fromkeys([*names.NESTED, *roles, *asked, *given.features])
        self._paths = {path: steps(path) for path in paths if len(steps(path)) > 1}
        self.list_name: str | None = None

    def is_text(self, name: str) -> bool:
        return names.has_role(name) or names.plain(name) in self._roles

    def with_paths(self, columns: RawColumns, prefix: str = "") -> RawColumns:
        """Add a column for each nested field that occurs. For a text within candidates, add their list instead.

        Columns with lists or objects become `Values`, so that later steps needn't search the others.
        """
        columns = {name: _marked(cells) for name, cells in columns.items()}
        nested = {names.plain(name): name for name, cells in columns.items() if isinstance(cells, Values)}
        for whole, keys in self._paths.items() if nested else ():
            path = ".".join(keys).removeprefix(prefix) if prefix else whole
            first, *rest = steps(path) if prefix else keys
            if path in columns or not (name := nested.get(names.plain(first))):
                continue
            values = columns[name]
            for key in rest:
                if not prefix and ".".join(keys) == self._text and self._leads_to_candidates(name, values, key):
                    columns.setdefault(name, _marked(values))
                    break
                name, values = f"{name}.{key}", as_cells([member(value, key) for value in values], is_text=True)
            else:
                if any(value is not None for value in values):
                    columns[path] = _marked(as_cells(values.tolist(), self.is_text(whole)))
        return columns

    def flatten(self, outer: RawColumns, lines: Ints, path: str) -> tuple[Ints, RawColumns]:
        """Return each row's number of candidates (-1 if it has no list), and columns with a cell per candidate."""
        if self._content != "references":
            found = self._list_name(outer, path, int(lines[0]))
            if found and self.list_name not in (None, found):
                message = f"the candidates are in {found}, and before in {self.list_name}; keep to one name"
                raise InputError(path, message, int(lines[0]))
            self.list_name = self.list_name or found
        if not (name := self.list_name):
            return np.ones(len(lines), np.int64), outer
        none = np.full(len(lines), None)
        sizes, items = (lists if isinstance(lists := outer.get(name), Values) else Values(none)).items()
        if (sizes < 0).any():
            sizes[(sizes < 0) & [cell == "" for cell in outer.get("translation", none)]] = 0
        inner = self._lists_beside(outer, sizes)
        if not len(items):  # which says nothing about their fields
            return sizes, inner
        if holds(items, dict):
            own = self.with_paths(items.columns(self.is_text, path, int(lines[0])), f"{name}.")
            return sizes, inner | _log_probabilities(own.get("logprobs", none[:0])) | own
        texts = items.tolist()
        if all(isinstance(item, list) and [type(one) for one in item] in _PAIRS for item in texts):
            texts, scores = map(list, zip(*texts, strict=True))
            inner["score"] = as_cells(scores, is_text=False)
        return sizes, inner | {name: _marked(as_cells(texts, is_text=True))}

    def pruned(self, columns: RawColumns, are_candidates: bool) -> Columns:
        """Drop the lists and objects that no later step reads, which may be most of the file."""
        kept = Columns()
        for name, cells in columns.items():
            if not isinstance(cells, Values):
                kept[name] = cells
                continue
            if names.matching([name], names.SOURCE) and holds(cells, dict | list):  # a chat
                kept[name] = as_cells([json.dumps(cell, default=str) for cell in cells], is_text=True)
                continue
            is_score = are_candidates and (names.matching([name], names.GROUP) or names.plain(name) in self._asked)
            is_reference = self.is_text(name) if self._content == "references" else self._is_reference(name)
            is_kept = ~cells.are(dict if is_score or is_reference else dict | list)
            kept[name] = np.full(len(cells), NESTED)
            kept[name][is_kept] = as_cells(cells[is_kept].tolist(), is_text=True)
        return kept

    def _leads_to_candidates(self, name: str, values: Cells | Values, key: str) -> bool:
        is_list = self._content != "references" and holds(values, list) and not key.lstrip("-").isdecimal()
        return is_list and (bool(names.matching([name], names.CANDIDATES)) or not names.has_role(steps(name)[-1]))

    def _list_name(self, outer: RawColumns, path: str, line: int) -> str | None:
        lists = _with_lists(outer)
        if not lists:
            return None
        is_own = names.find(
            self._text, outer.keys() - lists.keys()
        )  # the text that the user named is outside the lists
        for name in lists:
            if f"{names.plain(self._text)}.".startswith(f"{names.plain(name)}.") and not is_own:
                return name
        found = names.matching(lists, names.CANDIDATES) or names.matching(lists, names.OUTPUT)
        found = found or [name for name in lists if names.plain(name) == "text"]
        found = [name for name in found if not holds(_first_items(lists[name]), int | float)]
        if self._text and (is_own or len(found) > 1):
            key = steps(self._text)[0]
            found = [name for name in found if any(member(one, key) is not None for one in _first_items(lists[name]))]
        own = [] if self._text else [name for name in names.matching(outer, names.OUTPUT) if holds(outer[name], str)]
        if not found or (own and self._content == "outputs"):
            return None
        others = [
            name for name in found[1:] if [*map(candidates_in, lists[name])] != [*map(candidates_in, lists[found[0]])]
        ]
        if others := others + [name for name in own if FIRST_OF.get(name) != found[0] and name not in lists]:
            choices = " or ".join([found[0], *others])
            raise InputError(path, f"the candidates may be {choices}; choose with --field text=NAME", line)
        return found[0]

    def _lists_beside(self, outer: RawColumns, sizes: Ints) -> RawColumns:
        """The items of the other lists, in the rows where those have one for each candidate."""
        found = RawColumns()
        for name, cells in _with_lists(outer).items():
            if name != self.list_name and not self._is_reference(name):
                pairs = [(candidates_in(cell) or [], size) for cell, size in zip(cells, sizes.tolist(), strict=True)]
                misfit = NESTED if names.plain(name) in self._asked else None  # which isn't merely missing
                every = (one if len(one) == size else [misfit if one else None] * size for one, size in pairs)
                items = [item for one in every for item in one]
                found[name] = _marked(as_cells(items, self.is_text(name)))
        return found

    def _is_reference(self, name: str) -> bool:
        return bool(names.matching([name], names.REFERENCE, names.TARGET) or names.find(name, self._references))


def _marked(cells: Cells | Values) -> Cells | Values:
    return Values(cells) if not isinstance(cells, Values) and holds(cells, dict | list) else cells


def _with_lists(columns: RawColumns) -> dict[str, Values]:
    return {name: cells for name, cells in columns.items() if isinstance(cells, Values) and holds(cells, list)}


def _first_items(lists: Values) -> Values:
    sizes, items = lists.items()
    return items[offsets(sizes[sizes > 0])[:-1]]


def _log_probabilities(cells: Cells | Values) -> Columns:
    """The sum and the number of the tokens' scores, as OpenAI's and vLLM's servers give them for each choice."""

    def of(cell: Any) -> list[float] | None:
        scores, tokens = member(cell, "token_logprobs"), member(cell, "content")
        scores = [member(token, "logprob") for token in tokens] if isinstance(tokens, list) else scores
        return [one for one in scores if isinstance(one, int | float)] if isinstance(scores, list) else None

    found = list(map(of, cells)) if holds(cells, dict) else []
    if all(one is None for one in found):
        return {}
    sums, counts = zip(*((None, None) if one is None else (sum(one), len(one)) for one in found), strict=True)
    return {"logprob": as_cells(sums, is_text=False), "tokens": as_cells(counts, is_text=False)}
