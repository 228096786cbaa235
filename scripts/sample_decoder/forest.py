"""Write a pruned search graph as a forest, one line of JSON."""

import json
from collections.abc import Iterator
from graphlib import TopologicalSorter

from .features import DECIMALS, Vector, feature_sizes
from .graph import Arc
from .pruning import Graph

START_EDGES = 1  # the edge that derives the empty hypothesis, which no arc stands for


def format_forest(index: int, graph: Graph) -> str:
    """Tails are numbered before their heads, so the empty hypothesis is node 0 and the goal is the last."""
    ordered = TopologicalSorter({head: [arc.tail for arc in arcs] for head, arcs in graph.items()}).static_order()
    nodes = {hypothesis: node for node, hypothesis in enumerate(ordered)}
    edges: list[dict[str, object]] = [{"head": 0, "target": []}]
    edges += (_edge(node, nodes[arc.tail], arc) for head, node in nodes.items() for arc in graph.get(head, ()))
    forest = {"version": 1, "id": index, "goal": len(nodes) - 1, "edges": edges}
    return json.dumps(forest, ensure_ascii=False, separators=(",", ":"))


def _edge(head: int, tail: int, arc: Arc) -> dict[str, object]:
    optional = {"features": dict(_features(arc.features())), "source": arc.source_length}
    return {"head": head, "target": [tail, *arc.phrase.target]} | {k: v for k, v in optional.items() if v}


def _features(features: Vector) -> Iterator[tuple[str, float | list[float]]]:
    for name, size in feature_sizes(features).items():
        values = [_short(features.get((name, i), 0.0)) for i in range(size)]
        if any(values):
            yield name, values if size > 1 else values[0]


def _short(value: float) -> float:
    value = round(value, DECIMALS)
    return int(value) if value == int(value) else value  # JSON would spell 1.0 with its ".0"
