"""The search graph: every path from the empty hypothesis to the goal is a translation."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from .features import DISTORTION, LM, Vector
from .phrase_table import Phrase


class Arc(NamedTuple):
    """Appends a phrase to the translations that end at `tail`."""

    tail: Hypothesis
    phrase: Phrase
    source_length: int
    lm: float
    distortion: int
    score: float

    def features(self) -> Vector:
        return self.phrase.features | {LM: self.lm, DISTORTION: self.distortion}


@dataclass(eq=False, slots=True)
class Hypothesis:
    """Partial translations that no later feature can tell apart. Only the empty hypothesis has no arcs."""

    score: float = -math.inf  # of the best path that ends here
    arcs: list[Arc] = field(default_factory=list)

    def add(self, arc: Arc) -> None:
        self.arcs.append(arc)
        self.score = max(self.score, arc.tail.score + arc.score)

    def loss(self, arc: Arc) -> float:
        """What it costs to arrive by this arc; exactly 0 for the best."""
        return self.score - (arc.tail.score + arc.score)
