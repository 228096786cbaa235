"""The soft-margin Ranking SVM (Herbrich et al. 2000; Joachims 2002): each pair wants f(p) − f(q) ≥ 1 − ξ.

With a kernel, candidates are mapped to φ(x) = K^(−½)·k(points, x), where K is the kernel among the points (Williams and
Seeger 2001). Then φ(x)·φ(z) = k(x, z) for all points, and the linear problem on φ(p) − φ(q) is the kernel's.
"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from hftune.core.arrays import Floats, Ints
from hftune.core.errors import log
from hftune.learners.learner import Positive, Task
from hftune.learners.pairwise import Loss, Margins, PairwiseLearner
from hftune.models.kernel import BATCH, Column, Degree, KernelFunction, KernelModel, standardised
from hftune.spaces.features import FeatureNames
from hftune.spaces.sparse import SparseRows

_MAX_FEATURES = 100  # with more, a kernel sees only the dense ones
_ROUNDING = 1e-10  # of the largest eigenvalue
_CURVATURE = 0.3  # of the hinge on average, which is the density of the margins at 1; a guess is enough


class RankSvm(PairwiseLearner, frozen=True, kw_only=True):
    kernel: Literal["linear", "poly", "rbf"] = "linear"
    degree: Degree = 2
    gamma: Positive | None = None
    points: Annotated[int, Meta(ge=1, le=10_000)] = 500

    @property
    def default_l2(self) -> float:
        """A sentence's candidates lie close together under a kernel, so their margins need longer weights."""
        return 0.01 if self.is_linear else 0.0001

    @property
    def is_linear(self) -> bool:
        return self.kernel == "linear"

    def losses(self) -> Sequence[Loss]:
        """The hinge, smoothed less each time, since L-BFGS needs a slope everywhere."""
        return [partial(_hinge, width) for width in (1.0, 0.1, 0.01, 0.001)]

    def nonlinear_model(self, task: Task, names: FeatureNames) -> KernelModel | None:
        assert self.kernel != "linear"
        lists = task.corpus.listed(task.start)
        pairs = np.array(self.choose_pairs(task, lists))
        rows, pairs = np.unique(pairs, return_inverse=True)
        features, x = _standardised(lists.table.features.take(rows), task, names)
        if not features:
            return None
        kernel = KernelFunction(self.kernel, self.gamma or 1 / len(features), self.degree)
        points = task.rng.permutation(np.unique(x, axis=0))[: self.points]
        eigenvalues, eigenvectors = np.linalg.eigh(kernel(points, points))
        kept = eigenvalues > _ROUNDING * eigenvalues[-1]
        to_phi = eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])
        phi = np.empty((len(x), to_phi.shape[1]))
        for start in range(0, len(x), BATCH):
            phi[start : start + BATCH] = kernel(x[start : start + BATCH], points) @ to_phi
        v = self._classify_rows(phi, pairs)
        return KernelModel(kernel, features, points.tolist(), (to_phi @ v).tolist())

    def _classify_rows(self, phi: Floats, pairs: Ints) -> Floats:
        """v for the margins v·(φ(p) − φ(q)).

        L-BFGS works on u, where v = basis·u. The objective curves about equally along each u, which saves most steps.
        """
        (better, worse), count = pairs, pairs.shape[1]
        l2 = self.own_l2(count)
        batches = (
            phi[better[start : start + BATCH]] - phi[worse[start : start + BATCH]] for start in range(0, count, BATCH)
        )
        variances, axes = np.linalg.eigh(sum(batch.T @ batch for batch in batches) / count)
        curvatures = _CURVATURE * np.maximum(variances, _ROUNDING * variances[-1]) + l2
        basis = axes / np.sqrt(curvatures)
        margins = Margins(
            lambda u: np.subtract(*(phi @ (basis @ u))[pairs]),
            lambda slopes: (np.bincount(better, slopes, len(phi)) - np.bincount(worse, slopes, len(phi))) @ phi @ basis,
        )
        return np.asarray(basis @ self.classify(margins, np.zeros(len(basis)), l2 / curvatures))


def _hinge(width: float, margins: Floats) -> tuple[Floats, Floats]:
    """max(0, 1 − m), but a parabola within width/2 of the corner."""
    shortfall = 1 + width / 2 - margins
    slopes = np.clip(shortfall / width, 0, 1)
    return slopes * (shortfall - slopes * width / 2), -slopes


def _standardised(rows: SparseRows, task: Task, names: FeatureNames) -> tuple[list[Column], Floats]:
    """The features that vary at all. One that is constant within each sentence still tells a kernel the context."""
    named = [(name, i, position) for name, positions in names.kept() for i, position in enumerate(positions)]
    if len(named) > _MAX_FEATURES and (left := sum(not task.is_dense[position] for *_, position in named)):
        log.warning(f"the kernel sees only the dense features, not the {left:,} sparse ones; the linear one sees all")
        named = [one for one in named if task.is_dense[one[2]]]
    values = rows.columns(np.array([position for *_, position in named], np.int64))
    varies = np.flatnonzero((values != values[:1]).any(axis=0))
    columns = [
        Column(
            *named[j][:2],
            float(values[:, j].mean()),
            float(values[:, j].std()) or 1.0,
            bool(task.is_dense[named[j][2]]),
        )
        for j in varies.tolist()
    ]
    return columns, standardised(values[:, varies], columns)
