"""Where tuning starts on a pool, and which weights it must leave alone."""

import fnmatch
import glob
import re
from collections.abc import Sequence

import numpy as np

from hftune.api.scoring import MeasuredForests, MeasuredLists
from hftune.arrays import Bools, Floats
from hftune.errors import InputError, listed, quoted
from hftune.formats.weights import no_weights
from hftune.formats.weights.base import Weights
from hftune.formats.weights.vector import WeightVector
from hftune.spaces.features import FeatureNames


def start_vector(data: MeasuredLists | MeasuredForests, weights: Weights | None) -> Floats:
    if not data.names.kept():
        example = ", as in `id ||| text ||| LM= -3`" if isinstance(data, MeasuredLists) else " on their edges"
        raise InputError(data.source, f"the candidates have no features; give them some{example}")
    if not weights or not weights.entries:
        return np.zeros(data.names.size)
    return WeightVector(weights, data.names, data.source).checked()


def named(w: Floats, names: FeatureNames, weights: Weights | None) -> dict[str, list[float]]:
    return WeightVector(weights or no_weights(names.weights_notation), names, "the lists").named(w)


def fixed_features(patterns: Sequence[str], names: FeatureNames, weights: Weights | None) -> Bools:
    """A pattern is a name or a glob. `TM_2` is the second value of `TM`, and `TM` stands for all of them."""
    fixed = np.zeros(names.size, np.bool_)
    for pattern in patterns:
        matches = re.compile(f"{re.escape(pattern)}(_[0-9]+)?\\Z|{fnmatch.translate(pattern)}").match
        found = [
            position
            for name, at in names.kept()
            for i, position in enumerate(at, 1)
            if matches(name) or pattern == f"{name}_{i}"
        ]
        fixed[found] = True
        if not found and glob.escape(pattern) == pattern and not any(map(matches, weights.entries if weights else ())):
            known = listed([name for name, _ in names.kept()])
            raise InputError("fixed", f"there is no feature {quoted(pattern)}; use names such as {known}")
    return fixed
