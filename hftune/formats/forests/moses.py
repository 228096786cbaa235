"""Moses' hypergraphs: after the counts, each node's number of edges and then `target ||| features ||| covered`."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from hftune.core.arrays import Ints, offsets
from hftune.core.errors import IF_CUT_SHORT, counted, quoted
from hftune.core.strings import Strings, Vocabulary
from hftune.formats.files import Chunk
from hftune.formats.forests.base import ForestFormat
from hftune.formats.forests.edge_lines import EdgeLines
from hftune.formats.forests.numerals import whole_numbers
from hftune.formats.forests.raw_forest import RawForest
from hftune.formats.forests.sections import sections
from hftune.spaces.forest.build import Edges

_BEFORE_HEADER = re.compile(rb"\n(?=#\s*target\s*\|\|\|\s*features)")
_MARKERS = Strings.of(["<s>", "</s>"])
_OPEN, _CLOSE, _COMMENT = b"[]#"


class MosesHypergraphs(ForestFormat):
    beginning = re.compile(rb"#\s*target\s*\|\|\|\s*features", re.IGNORECASE)

    def read(self, path: str, chunks: Iterable[Chunk]) -> Iterator[RawForest]:
        for section in sections(path, chunks, _BEFORE_HEADER):
            lines = EdgeLines.split(path, section)
            is_comment = (lines.n_fields == 1) & (lines.data[lines.starts[0]] == _COMMENT)
            rows = np.flatnonzero(~is_comment)[1:]
            counts = re.fullmatch(r"([0-9]{1,18})\s+[0-9]+", lines.field(0)[rows[0]]) if len(rows) else None
            if not counts:
                raise lines.error(0, f"the numbers of nodes and edges don't follow the header; {IF_CUT_SHORT}")
            yield _raw_forest(lines, rows[1:], int(counts[1]))


def _raw_forest(section: EdgeLines, rows: Ints, n_nodes: int) -> RawForest:
    is_node = section.n_fields[rows] == 1
    nodes, lines, heads = section.take(rows[is_node]), section.take(rows[~is_node]), np.cumsum(is_node)[~is_node] - 1
    declared, covered = whole_numbers(nodes.field(0)), whole_numbers(lines.field(2))
    if (declared < 0).any():
        raise nodes.malformed(declared.argmin(), "an edge or a number of edges")
    if (is_bad := (lines.n_fields != 3) | (covered < 0) | (heads < 0)).any():
        raise lines.malformed(is_bad.argmax(), "an edge of a node, `target ||| features ||| covered`")
    found = np.bincount(heads, minlength=len(declared))
    if (found != declared).any():
        node = (found != declared).argmax()
        raise nodes.error(node, f"node {node} has {counted(found[node], 'edge')}, not {declared[node]}; {IF_CUT_SHORT}")
    if len(declared) != n_nodes or not n_nodes:
        message = f"the graph ends after {counted(len(declared), 'node')}, of {n_nodes}, and the last must be its goal"
        raise section.error(-1, f"{message}; {IF_CUT_SHORT}")

    vocabulary = Vocabulary()
    vocabulary.intern(_MARKERS)
    first_token, target = lines.field(0).words()
    ids, tokens = vocabulary.intern(target), vocabulary.strings()
    is_bracketed = (tokens.data[tokens.starts] == _OPEN) & (tokens.data[tokens.ends - 1] == _CLOSE)
    tail = np.where(is_bracketed, whole_numbers(Strings(tokens.data, tokens.starts + 1, tokens.ends - 1)), -1)
    edge = np.repeat(np.arange(len(heads)), np.diff(first_token))
    if (is_unknown := tail[ids] >= n_nodes).any():
        k = int(is_unknown.argmax())
        raise lines.error(edge[k], f"the node {quoted(target[k])} is missing; count the {n_nodes} nodes from 0")
    is_word = (tail < 0) & (np.arange(len(tokens)) >= len(_MARKERS))
    is_kept = ids >= len(_MARKERS)
    items, edge = np.where(is_word, ~offsets(is_word)[:-1], tail)[ids[is_kept]], edge[is_kept]
    under = np.zeros(n_nodes)
    under[heads] = covered
    source = covered - np.bincount(edge[items >= 0], under[items[items >= 0]], len(heads))
    edges = Edges(heads, offsets(np.bincount(edge, minlength=len(heads))), items, n_nodes - 1)
    words, place = tokens.take(np.flatnonzero(is_word)), lines.place(section.numbers.item(-1))
    return RawForest(place, edges, words, lines.features(1), np.maximum(0.0, source))
