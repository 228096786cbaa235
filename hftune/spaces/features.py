"""The names of a model's features."""

from dataclasses import dataclass, field
from typing import Literal

# How lists write their features: `Name= v v`, `name=v`, or `v v v`.
Notation = Literal["moses", "cdec", "unnamed"]


@dataclass(eq=False)
class FeatureNames:
    """Each name stands for one or more consecutive positions in the weight vector."""

    notation: Notation = "moses"
    groups: list[tuple[str, range]] = field(default_factory=list)  # in order of first appearance
    size: int = 0
    universal: set[str] = field(default_factory=set)  # names that every candidate has, or in forests most edges
    left_out: set[str] = field(default_factory=set)  # names of per-word scores, which take no weight
    is_ordered: bool = True  # whether the order of the features is one that their user knows

    def add(self, name: str, width: int) -> None:
        self.groups.append((name, range(self.size, self.size + width)))
        self.size += width

    @property
    def weights_notation(self) -> Notation:
        """cdec's has no way to give a name several values."""
        is_wide = any(len(positions) > 1 for _, positions in self.kept())
        return "moses" if self.notation == "cdec" and is_wide else self.notation

    def kept(self) -> list[tuple[str, range]]:
        """The groups that take weights. Per-word scores may have got positions before they were recognised."""
        return [(name, positions) for name, positions in self.groups if name not in self.left_out]
