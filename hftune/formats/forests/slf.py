"""HTK's Standard Lattice Format: a header, then nodes `I=` and links `J=`, all as fields `name=value`."""

import math
import os
import re
from collections.abc import Iterable, Iterator

import numpy as np

from hftune.core.arrays import Floats, Ints
from hftune.core.errors import IF_CUT_SHORT, InputError
from hftune.formats.files import Chunk
from hftune.formats.forests.base import ForestFormat
from hftune.formats.forests.lattice import NO_SCORE, NO_STATE, Arcs, lattice
from hftune.formats.forests.raw_forest import Place, RawForest, numbered
from hftune.formats.forests.slf_fields import SCORES, SlfFields

_NO_COUNTS = f"the lattice doesn't give its numbers of nodes and links, N= and L=; {IF_CUT_SHORT}"


class SlfLattices(ForestFormat):
    beginning = re.compile(rb"(#.*\n\s*)*+[A-Za-z]\w*[ \t]*=")
    is_lattice = True

    def read(self, path: str, chunks: Iterable[Chunk]) -> Iterator[RawForest]:
        for fields in _lattices(path, chunks):
            one = _Lattice(fields)
            name = fields.texts(fields.find("U", line))[0] if len(line := one.header("U")) else path
            self.keys.append(re.sub(r"(\.(lat|slf|wav|mfc|mfcc|plp|gz|xz|bz2))+$", "", os.path.basename(name)))
            yield one.raw_forest()


def _lattices(path: str, chunks: Iterable[Chunk]) -> Iterator[SlfFields]:
    """The fields of each lattice. A line of a header begins another if it follows a link."""
    parts: list[SlfFields] = []
    is_link = np.array([False])
    for fields in (SlfFields.scan(path, chunk) for chunk in chunks):
        if len(lines := fields.distinct_lines()):
            lines = lines[(fields.find("J", lines) >= 0) | (fields.find("I", lines) < 0)]
            is_link, start = np.append(is_link[-1], fields.find("J", lines) >= 0), 0
            for end in np.searchsorted(fields.lines, lines[is_link[:-1] & ~is_link[1:]]).tolist():
                whole, parts, start = SlfFields.concatenate([*parts, fields[start:end]]), [], end
                yield whole
            parts.append(fields[start:])
    if not parts:
        raise InputError(path, _NO_COUNTS)
    whole, parts = SlfFields.concatenate(parts), []
    yield whole


class _Lattice:
    """One lattice. Its nodes, its links and its header are each held as the numbers of their lines."""

    def __init__(self, fields: SlfFields) -> None:
        lines = fields.distinct_lines()
        is_link, has_id = fields.find("J", lines) >= 0, fields.find("I", lines) >= 0
        self._links, self._nodes, self._header = lines[is_link], lines[has_id & ~is_link], lines[~has_id & ~is_link]
        self._fields, self._last = fields, lines.item(-1)
        if (is_nested := fields.find("L", self._nodes) >= 0).any():
            raise fields.error("sub-lattices are not read; expand them", self._nodes[is_nested.argmax()])
        self._ids = fields.indices("I", self._nodes)
        if (is_repeat := numbered(self._ids)[1] != np.arange(len(self._ids))).any():
            node = is_repeat.argmax()
            raise fields.error(f"node {self._ids[node]} is defined twice; keep one", self._nodes[node])

    def header(self, name: str) -> Ints:
        """The last line of the header that has this field, or none."""
        return self._header[self._fields.find(name, self._header) >= 0][-1:]

    def raw_forest(self) -> RawForest:
        fields, links = self._fields, self._links
        self._check_counts()
        to_natural, (starts, ends) = math.log(self._base()), self._arcs()
        first, final = self._terminal("start", starts, ends), self._terminal("end", ends, starts)
        # Words and scores may stand on a link or on its end. The arc into the first node has only that node's word.
        lines, ends = np.append(self._nodes[first], links), np.append(first, ends)
        own, on_node = fields.texts(on_link := fields.find("W", lines)), fields.find("W", self._nodes[ends])
        vocabulary, words = fields.texts(np.where(own.ends > own.starts, on_link, on_node)).distinct()
        labels, values = self._scores(self._nodes[ends], lines)
        arcs = Arcs(np.append(NO_STATE, starts), ends, words, labels, to_natural * values)
        return lattice(Place(fields.path, self._last, lines), arcs, final, list(vocabulary), SCORES)

    def _check_counts(self) -> None:
        lines = {name: self.header(name) for name in "NL"}
        if not all(map(len, lines.values())):
            raise self._fields.error(_NO_COUNTS, self._last)
        for name, noun, count in (("N", "nodes", len(self._nodes)), ("L", "links", len(self._links))):
            if count != (declared := self._fields.indices(name, lines[name])[0]):
                message = f"the lattice ends after {count} {noun}, but has {name}={declared}; {IF_CUT_SHORT}"
                raise self._fields.error(message, self._last)

    def _base(self) -> float:
        line = self.header("base")
        base: float = self._fields.reals("base", self._fields.find("base", line)).item() if len(line) else math.e
        if not 0 < base < math.inf or base == 1:
            message = f"the scores are not logarithms, with base={base:g}; write them in base e"
            raise self._fields.error(message, line[0])
        return base

    def _arcs(self) -> Ints:
        """The links' starts and their ends, as positions among the nodes."""
        given = np.column_stack([self._fields.indices(name, self._links) for name in "SE"]).ravel()
        nodes = numbered(np.append(self._ids, given))[1][len(self._ids) :]
        if (is_missing := nodes >= len(self._ids)).any():
            node, line = given[is_missing.argmax()], self._links[is_missing.argmax() // 2]
            raise self._fields.error(f"the node {node} is missing; define it with I={node}, or remove this link", line)
        return nodes.reshape(-1, 2).T.astype(np.int64)

    def _terminal(self, name: str, own: Ints, opposite: Ints) -> int:
        """Find the start or end node. Pruned lattices have several dead ends, so take the earliest or the latest."""
        fields = self._fields
        if len(line := self.header(name)):
            if (node := fields.indices(name, line)[0]) not in self._ids:
                raise fields.error(f"the node {node} is missing; set {name}= to a node of the lattice", line[0])
            return int((self._ids == node).argmax())
        is_open = np.full(len(self._ids), not len(own))
        is_open[own], is_open[opposite] = True, False
        if not len(found := np.flatnonzero(is_open)):
            raise fields.error(f"the lattice has no {name}, as its links form a cycle; remove that", self._last)
        times = fields.reals("t", fields.find("t", self._nodes[found]))
        if len(found := found[times == (times.min() if name == "start" else times.max())]) != 1:
            message = f"the lattice has several nodes that could be its {name}; name one with {name}= in the header"
            raise fields.error(message, self._last)
        return int(found[0])

    def _scores(self, nodes: Ints, links: Ints) -> tuple[Ints, Floats]:
        """Each arc's labels and values, in the file's order. A link's value replaces that of its node."""
        fields, used = self._fields, np.flatnonzero(np.bincount(self._fields.codes + 1)[1 : 1 + len(SCORES)])
        order, values = np.empty((len(links), len(used)), np.int64), np.empty((len(links), len(used)))
        for k, j in enumerate(used):
            on_node, on_link = fields.find(SCORES[j], nodes), fields.find(SCORES[j], links)
            on_node[0] = on_link[0] = -1
            values[:, k] = np.where(on_link < 0, fields.reals(SCORES[j], on_node), fields.reals(SCORES[j], on_link))
            order[:, k] = np.where((on_node < 0) & (on_link >= 0), len(fields.lines) + on_link, on_node)
        labels, by_order = np.where(order < 0, NO_SCORE, used), order.argsort(axis=1)
        arcs = np.arange(len(links))[:, None]
        return labels[arcs, by_order], values[arcs, by_order]
