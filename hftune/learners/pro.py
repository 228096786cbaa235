"""Pairwise ranking optimisation (Hopkins and May 2011): logistic regression on the pairs that differ most."""

from collections.abc import Sequence

import numpy as np

from hftune.core.arrays import Floats
from hftune.learners.pairwise import Loss, PairwiseLearner


class Pro(PairwiseLearner, frozen=True, kw_only=True):
    def losses(self) -> Sequence[Loss]:
        return [_logistic]


def _logistic(margins: Floats) -> tuple[Floats, Floats]:
    """log(1 + exp(−m))"""
    losses = np.log1p(np.exp(-abs(margins))) - np.minimum(margins, 0)  # unlike logaddexp, these are vectorised
    return losses, np.expm1(-losses)
