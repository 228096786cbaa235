"""Feature vectors, and Moses' notation for them and for weights."""

import math
from collections.abc import Iterable

Words = tuple[str, ...]
Feature = tuple[str, int]  # a name and a position among that name's values
Vector = dict[Feature, float]

DENSE = {"LM0": 1, "TranslationModel0": 4, "Distortion0": 1, "WordPenalty0": 1, "PhrasePenalty0": 1}
LM: Feature = ("LM0", 0)
DISTORTION: Feature = ("Distortion0", 0)
WORD_PENALTY: Feature = ("WordPenalty0", 0)
PHRASE_PENALTY: Feature = ("PhrasePenalty0", 0)

# The model files hold this many decimals, so a feature printed with as many loses nothing.
DECIMALS = 4


def dot(weights: Vector, features: Vector) -> float:
    # Unlike sum, fsum rounds the same way in every version of Python.
    return math.fsum(weights.get(feature, 0.0) * value for feature, value in features.items())


def add(vectors: Iterable[Vector]) -> Vector:
    total: Vector = {}
    for vector in vectors:
        for feature, value in vector.items():
            total[feature] = total.get(feature, 0.0) + value
    return {feature: round(value, DECIMALS) for feature, value in total.items()}


def format_number(value: float) -> str:
    return f"{value + 0.0:.12g}"  # adding zero turns -0 into 0


def feature_sizes(features: Vector) -> dict[str, int]:
    """Every dense feature, then the sparse ones by name."""
    return DENSE | {name: 1 for name, _ in sorted(features) if name not in DENSE}


def format_features(features: Vector) -> str:
    return " ".join(
        f"{name}= " + " ".join(format_number(features.get((name, i), 0.0)) for i in range(size))
        for name, size in feature_sizes(features).items()
    )


def parse_weights(text: str) -> Vector:
    """Read lines of `Name= v v`, skipping blank lines and `#` comments."""
    weights: Vector = {}
    for number, line in enumerate(text.splitlines(), 1):
        if fields := line.partition("#")[0].split():
            try:
                weights |= _parse_weight_line(fields[0], fields[1:])
            except ValueError as error:
                raise ValueError(f"weights, line {number}: {error}") from None
    return weights


def _parse_weight_line(label: str, fields: list[str]) -> Vector:
    if not label.endswith("="):
        raise ValueError(f"expected 'Name= value ...', found {label!r}")
    name = label[:-1]
    size = 1 if "_" in name else DENSE.get(name)
    if size is None:
        raise ValueError(f"unknown dense feature {name!r}; the decoder has {', '.join(DENSE)}")
    if len(fields) != size:
        raise ValueError(f"{name} takes {size} value(s), found {len(fields)}")
    values = [float(field) for field in fields]
    if not all(map(math.isfinite, values)):
        raise ValueError(f"{name} is not finite")
    return {(name, i): value for i, value in enumerate(values)}
