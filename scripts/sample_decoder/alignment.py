"""Word alignment: IBM Model 1 with a preference for the diagonal, run in both directions and merged."""

import math
from collections import defaultdict
from collections.abc import Sequence

from .features import Words

Link = tuple[int, int]  # source position, target position

NULL = ""
NULL_PRIOR = 0.08
TENSION = 2.0
ITERATIONS = 6


def align(pairs: Sequence[tuple[Words, Words]]) -> list[set[Link]]:
    forward = _align_one_way(pairs)
    backward = _align_one_way([(target, source) for source, target in pairs])
    return [_merge(one, {(i, j) for j, i in other}) for one, other in zip(forward, backward, strict=True)]


def _align_one_way(pairs: Sequence[tuple[Words, Words]]) -> list[set[Link]]:
    """Link each target word to its likeliest source word, or to none."""
    prob: dict[tuple[str, str], float] = {}
    alignments: list[set[Link]] = []
    for _ in range(ITERATIONS):
        counts: dict[tuple[str, str], float] = defaultdict(float)
        totals: dict[str, float] = defaultdict(float)
        alignments = []
        for source, target in pairs:
            origins = (*source, NULL)
            links = set()
            for j, word in enumerate(target):
                prior = _prior((j + 0.5) / len(target), len(source))
                scores = [p * prob.get((origin, word), 1.0) for origin, p in zip(origins, prior, strict=True)]
                norm = math.fsum(scores)
                for origin, score in zip(origins, scores, strict=True):
                    counts[origin, word] += score / norm
                    totals[origin] += score / norm
                if (i := scores.index(max(scores))) < len(source):
                    links.add((i, j))
            alignments.append(links)
        prob = {pair: count / totals[pair[0]] for pair, count in counts.items()}
    return alignments


def _prior(position: float, length: int) -> list[float]:
    """The chance of each source word, then of none, for a target word at this relative position."""
    closeness = [math.exp(-TENSION * abs((i + 0.5) / length - position)) for i in range(length)]
    scale = (1 - NULL_PRIOR) / math.fsum(closeness)
    return [*(scale * c for c in closeness), NULL_PRIOR]


def _merge(one: set[Link], other: set[Link]) -> set[Link]:
    """Grow-diag-final-and: the shared links, their neighbours that reach a free word, then links of two free words."""
    links = one & other
    disputed = sorted(one ^ other)

    def free_ends(i: int, j: int) -> int:
        return all(i != a for a, _ in links) + all(j != b for _, b in links)

    size = -1
    while size != len(links):
        size = len(links)
        for i, j in disputed:
            if free_ends(i, j) and any(abs(i - a) <= 1 and abs(j - b) <= 1 for a, b in links):
                links.add((i, j))
    for i, j in disputed:
        if free_ends(i, j) == 2:
            links.add((i, j))
    return links
