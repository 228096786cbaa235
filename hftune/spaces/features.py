"""The names of a model's features."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from hftune.core.errors import InputError

MAX_FEATURES = 20_000_000

# How lists write their features: `Name= v v`, `name=v`, or `v v v`.
Notation = Literal["moses", "cdec", "unnamed"]

LENGTHS = ("words", "chars")  # the short names of a text's lengths

# The names of features that are computed as the lists are read. A weights file may number the values of one.
DERIVED = re.compile(
    r"((?:.+/)?count\((?:words|chars)\)|(?:column|token_(?:sum|mean|count))\([^()]+\)|(?:standardised|votes)\(.+\)"
    r"|consensus\((?:words|chars|edits)\)|rank\(list\))(?:_[0-9]+)?"
)


class Derivation(NamedTuple):
    """The parts of a derived feature's name."""

    function: str  # "ratio" for a feature over a length
    argument: str  # a unit of text, a column or a field
    score: str = ""  # the feature that it is computed from

    @property
    def field(self) -> str:
        """The field of a table that it is computed from."""
        is_field = self.function.startswith("token_") or (self.function == "votes" and self.argument != "text")
        return self.argument if is_field else ""

    @property
    def is_of_text(self) -> bool:
        return self.function in ("count", "ratio", "consensus", "votes") and not self.field


def derivations(name: str) -> list[Derivation]:
    """How the feature is derived, then how the one that it is derived from is, and so on. Empty for an ordinary one."""
    if not name.endswith(")") or not DERIVED.fullmatch(name):
        return []
    function, _, argument = name[:-1].partition("(")
    if ratio := re.fullmatch(r"(.+)/count\((words|chars)\)", name):
        own = Derivation("ratio", ratio[2], ratio[1])
    elif function == "standardised":
        own = Derivation(function, "", argument)
    else:
        own = Derivation(function, *argument.split(":", 1 if function == "votes" else 0))
    return [own, *derivations(own.score)]


def short_name(name: str) -> str:
    """The name as it is typed in settings: `lm/words` for `column(lm)/count(words)`."""
    match derivations(name)[:1]:
        case [("ratio", length, score)]:
            return f"{short_name(score)}/{length}"
        case [("count" | "column", argument, _)]:
            return argument
        case [("rank", _, _) | ("votes", "text", "")]:
            return name.partition("(")[0]
        case [(function, argument, score)]:
            function = "z" if function == "standardised" else function.removeprefix("token_")
            return ":".join(filter(None, [function, argument, short_name(score)]))
    return name


def full_name(short: str, columns: Collection[str]) -> str:
    """The reverse of `short_name`. `columns` are the names of those that the user gave."""
    function, _, argument = short.partition(":")
    numerator, slash, length = short.rpartition("/")
    if short in columns:
        return f"column({short})"
    if (function := function.lower()) == "z" and argument:
        return f"standardised({full_name(argument, columns)})"
    if function == "votes" and argument:
        field, colon, score = argument.partition(":")
        return f"votes({field}{colon}{full_name(score, columns)})"
    if length.lower() in LENGTHS and (numerator or not slash):
        return f"{full_name(numerator, columns)}{slash}count({length.lower()})"
    if function in ("sum", "mean", "count", "consensus") and argument:
        return f"consensus({argument.lower()})" if function == "consensus" else f"token_{function}({argument})"
    return short


class Gap(NamedTuple):
    """The first place where a candidate has no usable value for a feature."""

    path: str
    line: int
    cause: str
    is_missing: bool = True  # False if the value is malformed, and then `cause` includes the remedy
    is_absent: bool = False  # whether a candidate without an entry has no value, rather than 0


@dataclass(eq=False)
class FeatureNames:
    """The features' names. Each stands for one or more consecutive positions in the weight vector."""

    notation: Notation = "moses"
    groups: list[tuple[str, range]] = field(default_factory=list)  # in order of first appearance
    size: int = 0
    universal: set[str] = field(default_factory=set)  # names that every candidate has, or in forests most edges
    left_out: set[str] = field(default_factory=set)  # names of per-word scores, which take no weight
    is_ordered: bool = True  # whether the order of the features is known to the user
    is_complete: bool = False  # whether a weight for a feature that isn't named here is an error
    gaps: dict[str, Gap] = field(default_factory=dict)  # by name; the values there are NaN

    def add_gap(self, name: str, gap: Gap) -> None:
        first = self.gaps.get(name, gap)
        kept = gap if first.is_missing and not gap.is_missing else first
        self.gaps[name] = kept._replace(is_absent=first.is_absent or gap.is_absent)

    def add(self, name: str, width: int) -> None:
        if self.size + width > MAX_FEATURES:
            raise InputError("features", f"there are more than {MAX_FEATURES:,} features; drop the rare ones")
        self.groups.append((name, range(self.size, self.size + width)))
        self.size += width

    @property
    def weights_notation(self) -> Notation:
        """The notation to write weights in: that of the lists, or Moses' if theirs can't name every feature."""
        needs_names = self.notation == "unnamed" and any(DERIVED.fullmatch(name) for name, _ in self.groups)
        is_wide = any(len(positions) > 1 for _, positions in self.kept())
        return "moses" if needs_names or (self.notation == "cdec" and is_wide) else self.notation

    def labels(self) -> list[str]:
        """A label for each position, such as `TM_2`, or "" for a feature that is left out."""
        numbered = (
            (name, [f"{name}_{i + 1}" for i in range(len(at))] if len(at) > 1 else [name]) for name, at in self.groups
        )
        return ["" if name in self.left_out else label for name, labels in numbered for label in labels]

    def kept(self) -> list[tuple[str, range]]:
        """The groups that take weights. Per-word scores may have got positions before they were recognised."""
        return [group for group in self.groups if group[0] not in self.left_out] if self.left_out else [*self.groups]
