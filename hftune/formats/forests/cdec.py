"""What cdec's --show_cfg_search_space prints: `[head] ||| target ||| source ||| features`, an edge a line."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from hftune.core.arrays import Ints, offsets
from hftune.core.errors import IF_CUT_SHORT, InputError, log, quoted
from hftune.core.strings import Strings, Vocabulary
from hftune.formats.files import Chunk
from hftune.formats.forests.base import ForestFormat
from hftune.formats.forests.edge_lines import EdgeLines
from hftune.formats.forests.raw_forest import RawForest, row_of
from hftune.formats.forests.sections import sections
from hftune.spaces.forest.build import Edges

_EDGE = re.compile(rb"(?m)^[ \t]*\[[^\s\]]+\][ \t]*\|\|\|")
_AFTER_GOAL = re.compile(rb"\n[ \t]*\[Goal(?:_\d+)?\].*\n(?=\s*\S)(?!\s*\[Goal(?:_\d+)?\])")
_GOAL, _NODE = re.compile(r"\[Goal(_\d+)?\]"), re.compile(r"\[[^\s\]]+_\d+\]")
_OPEN, _CLOSE = b"[]"


class CdecForests(ForestFormat):
    beginning = re.compile(rb"(.*\n\s*)?\[[^\s\]]+\][ \t]*\|\|\|")
    _has_goal = False  # whether any forest so far had a [Goal]
    _goal_error: InputError | None = None  # the error for the first that had none

    def read(self, path: str, chunks: Iterable[Chunk]) -> Iterator[RawForest | None]:
        """Yield each forest, skipping the best output that cdec prints before it. A blank line is a failed parse."""
        has_outputs = False
        for section in sections(path, chunks, _AFTER_GOAL):
            start = match.start() if (match := _EDGE.search(section.data)) else len(section.data)
            outputs = section.data[:start].split(b"\n")[:-1]
            has_outputs |= section.first_line == 1 and any(map(bytes.strip, outputs))
            for i, output in enumerate(outputs):
                if output.strip() and not (has_outputs and match and i == len(outputs) - 1):
                    message = f"{quoted(output.decode())} is neither an edge nor the output before a forest"
                    raise InputError(path, f"{message}; {IF_CUT_SHORT}", section.first_line + i)
            if has_outputs:
                yield from [None] * (len(outputs) - 1)
            yield self._raw_forest(EdgeLines.split(path, Chunk(section.data[start:], section.line_at(start))))
        if has_outputs:
            yield from [None] * (section.data.count(b"\n", len(section.data.rstrip())) - 1)

    def _root(self, lines: EdgeLines, nodes: Strings, heads: Ints, tails: Ints) -> int:
        """The root node. cdec calls it [Goal]; if only some forests have one, the others were cut short."""
        last = heads.item(-1)
        goals = [last] if _GOAL.fullmatch(nodes[last]) else []
        goals = goals or [node for node in range(heads.max() + 1) if _GOAL.fullmatch(nodes[node])]
        if len(goals) == 1:
            if self._goal_error:
                raise self._goal_error
            self._has_goal = True
            return goals[0]
        roots = np.setdiff1d(heads, tails).tolist() or [last]  # without any, there is a cycle
        error = lines.error(-1, f"the forest ends without a [Goal] edge; {IF_CUT_SHORT}")
        if goals or self._has_goal or len(roots) > 1 or not len(tails):
            raise error
        if not self._goal_error:
            log.warning(f"{error}. Taking {nodes[roots[0]]} as its root")
            self._goal_error = error
        return int(roots[0])

    def _raw_forest(self, lines: EdgeLines) -> RawForest:
        labels = lines.field(0)
        is_label = (lines.data[labels.starts] == _OPEN) & (lines.data[labels.ends - 1] == _CLOSE)
        if (is_bad := (lines.n_fields < 3) | (lines.n_fields > 5) | ~is_label).any():
            raise lines.malformed(is_bad.argmax(), "an edge, `[head] ||| target ||| source ||| features`")
        # Numbered first, the heads are the nodes, and the tokens after them are the words.
        tokens = Vocabulary()
        heads, n_nodes = tokens.intern(labels).astype(np.int64), len(tokens)
        first_item, target = lines.field(1).words()
        ids, words = tokens.intern(target).astype(np.int64), tokens.strings(n_nodes)
        for word in np.flatnonzero(words.data[words.starts] == _OPEN).tolist():
            if _NODE.fullmatch(words[word]):
                row = row_of(first_item, (ids == n_nodes + word).argmax())
                raise lines.error(
                    row, f"the node {quoted(words[word])} is missing; give it an edge, or remove this one"
                )
        is_tail = ids < n_nodes
        goal = self._root(lines, tokens.strings(), heads, ids[is_tail])
        n_tails = np.diff(offsets(is_tail)[first_item])
        source = np.maximum(0.0, np.diff(lines.field(2).words()[0]) - n_tails)
        edges = Edges(heads, first_item, np.where(is_tail, ids, ~(ids - n_nodes)), goal)
        place = lines.place(lines.numbers.item(-1))
        return RawForest(place, edges, words.take(np.arange(len(words))), lines.features(3), source)
