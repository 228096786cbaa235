"""A model that isn't linear in the features: f(d) = Σ cᵢ·k(xᵢ, x(d)), where x are the standardised features.

docs/formats.md describes its file.
"""

import re
from pathlib import Path
from typing import Annotated, Literal, NoReturn

import msgspec
import numpy as np
from msgspec import Meta, Struct

from hftune.core.arrays import Floats
from hftune.core.errors import InputError, listed
from hftune.formats.weights.output import allows_json
from hftune.models.missing import check_gaps
from hftune.spaces.features import FeatureNames
from hftune.spaces.lists.nbest import MAX_VALUE, NBest

VERSION = 1
_FORMAT = "hftune-kernel-model"
BEGINNING = re.compile(rf'\s*\{{.*?"format"\s*:\s*"{_FORMAT}"', re.DOTALL)
NO_LAST_RANK = "in a kernel model no value is known to rank last; say --missing zero"
BATCH = 4096  # rows

_FARTHEST = 1e6  # in deviations; it keeps a stray value's powers finite

Finite = Annotated[float, Meta(ge=-MAX_VALUE, le=MAX_VALUE)]
Degree = Annotated[int, Meta(ge=1, le=10)]


class KernelFunction(Struct, frozen=True):
    """`poly` is (1 + γ·x·z)^degree, and `rbf` is exp(−γ‖x − z‖²)."""

    name: Literal["poly", "rbf"]
    gamma: Annotated[float, Meta(gt=0, le=1e9)]
    degree: Degree

    def __call__(self, x: Floats, z: Floats) -> Floats:
        """k(x, z) for all pairs of rows. BLAS is avoided, as its rounding depends on the row and would break ties."""
        if self.name == "poly":
            return np.asarray((1 + self.gamma * np.einsum("if,jf->ij", x, z)) ** self.degree)
        from scipy.spatial.distance import cdist

        return np.asarray(np.exp(-self.gamma * cdist(x, z, "sqeuclidean")))


class Column(Struct, frozen=True):
    """x = (value − mean) / deviation"""

    name: str
    index: Annotated[int, Meta(ge=0)]  # among the values of that name
    mean: Finite
    deviation: Annotated[float, Meta(gt=0, le=MAX_VALUE)]
    is_dense: bool  # if so, lists without it are a mistake


class KernelModel(Struct, frozen=True):
    """A `Model`."""

    kernel: KernelFunction
    features: list[Column]
    points: list[list[Finite]]
    coefficients: list[Finite]

    @staticmethod
    def read(source: str, text: str) -> "KernelModel":
        try:
            if (version := msgspec.json.decode(text, type=_ModelVersion).version) != VERSION:
                raise InputError(
                    source, f"the model has version {version}, and this hftune reads {VERSION}; upgrade it"
                )
            model = msgspec.json.decode(text, type=KernelModel)
            width = len({(one.name, one.index) for one in model.features})
            if not width or len(model.points) != len(model.coefficients) or {*map(len, model.points)} != {width}:
                raise msgspec.DecodeError("its features, points and coefficients don't match")
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(source, f"the kernel model is damaged ({error}); tune it again") from None
        return model

    def needed_features(self) -> list[str]:
        return [one.name for one in self.features]

    def scores(self, lists: NBest, missing: str | None = None) -> Floats:
        if missing == "last":
            raise InputError("--missing", NO_LAST_RANK)
        positions = self._positions(lists.names)
        ids = np.array([lists.names.size + i if at is None else at for i, at in enumerate(positions)])
        points, coefficients, scores = np.array(self.points), np.array(self.coefficients), []
        for start in range(0, len(lists), BATCH):
            values = lists.features.slice(start, min(start + BATCH, len(lists))).columns(ids)
            scores.append((self.kernel(standardised(values, self.features), points) * coefficients).sum(axis=1))
        return np.concatenate(scores)

    def check(self, names: FeatureNames, source: str, missing: str | None = None) -> Floats:
        found = list(zip(self.features, self._positions(names), strict=True))
        absent = [one.name for one, at in found if at is None and (one.is_dense or all(at is None for _, at in found))]
        if absent:
            remedy = "give lists like those that it was tuned on"
            raise InputError(source, f"the kernel model needs {listed(list(dict.fromkeys(absent)))}; {remedy}")
        counts, needed = np.zeros(names.size), set(self.needed_features())
        for name, at in names.kept():
            counts[at] = name in needed
        check_gaps(names, counts != 0, missing)
        return counts

    def linear(self, source: str) -> NoReturn:
        cause = "a kernel model has no weight for each feature, which a decoder, a forest's search or a start needs"
        raise InputError(source, f"{cause}; rerank lists with it, or tune with ranksvm.kernel=linear")

    def by_name(self) -> NoReturn:
        raise InputError("weights", "a kernel model has no weight for each feature; use `model`")

    def files(self, path: Path) -> dict[Path, str]:
        check_file_name(path)
        members = {"format": _FORMAT, "version": VERSION, **msgspec.structs.asdict(self)}
        lines = (f'"{key}": {msgspec.json.encode(value).decode()}' for key, value in members.items())
        return {path: "{\n" + ",\n".join(lines) + "\n}\n"}

    def _positions(self, names: FeatureNames) -> list[int | None]:
        groups = dict(names.kept())
        return [next(iter(groups.get(one.name, ())[one.index :]), None) for one in self.features]


class _ModelVersion(Struct):
    version: int


def check_file_name(path: Path) -> None:
    if not allows_json(path):
        raise InputError(path, "a kernel model can only be written as JSON; end the name in .json")


def standardised(values: Floats, features: list[Column]) -> Floats:
    with np.errstate(over="ignore"):
        x = (values - [one.mean for one in features]) / [one.deviation for one in features]
    return np.asarray(np.clip(x, -_FARTHEST, _FARTHEST))
