"""L-BFGS (Nocedal 1980), with bounds and an L1 penalty by projection (Andrew and Gao 2007).

SciPy's takes longer to import than most fits take, and with many features more time than the objective.
"""

import collections
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hftune.core.arrays import Floats
from hftune.learners.limits import Bounds

Objective = Callable[[Floats], tuple[float, Floats]]  # the value and the gradient

_MEMORY = 10  # steps
_TRIALS = 40  # in a line search
_DECREASE, _CURVATURE = 1e-3, 0.9  # Wolfe's conditions
_FLAT = 1e-9


class _Point(NamedTuple):
    v: Floats
    value: float  # with the penalty
    gradient: Floats  # without it


def minimise(
    objective: Objective, start: Floats, l1: Floats, bounds: Bounds | None, steps: int, tolerance: float
) -> Floats:
    """objective(v) + l1·|v|. It stops early when a step gains no more than `tolerance` of the value, or of 1."""

    def at(v: Floats) -> _Point:
        value, gradient = objective(v)
        return _Point(v, value + float(l1 @ abs(v)), gradient)

    here, is_free = at(bounds.clip(start) if bounds else start), not bounds and not l1.any()
    history = collections.deque[tuple[Floats, Floats, float]](maxlen=_MEMORY)
    for _ in range(steps):
        slope, box = (here.gradient, None) if is_free else _slope_and_box(here, l1, bounds)
        if not abs(slope).max() > _FLAT:
            break
        there = _line_search(at, here, slope, _direction(slope, history), box)
        if there.value == here.value and history:  # the estimate of the curvature may have misled it
            history.clear()
            continue
        s = there.v - here.v
        y = (there.gradient - here.gradient) * (is_free or s != 0)
        if (curvature := float(s @ y)) > 0:
            history.append((s, y, curvature))
        here, before = there, here
        if before.value - here.value <= tolerance * max(abs(before.value), abs(here.value), 1):
            break
    return here.v


def _slope_and_box(here: _Point, l1: Floats, bounds: Bounds | None) -> tuple[Floats, Bounds]:
    """The gradient with the penalty, and the limits of a step. Under L1, a weight must stop at 0 to change its sign."""
    v, gradient = here.v, here.gradient
    lower, upper = bounds or (-np.inf, np.inf)
    sign = np.where(v != 0, np.sign(v), np.where(gradient > 0, -1, 1)) * (l1 > 0)
    lower, upper = np.maximum(lower, np.where(sign > 0, 0, -np.inf)), np.minimum(upper, np.where(sign < 0, 0, np.inf))
    slope = gradient + l1 * sign
    is_held = np.where(slope > 0, v <= lower, v >= upper)
    return slope * ~is_held, Bounds(np.where(is_held, v, lower), np.where(is_held, v, upper))


def _direction(slope: Floats, history: Sequence[tuple[Floats, Floats, float]]) -> Floats:
    """−H·slope, for the inverse Hessian H that fits the last steps s and their changes y of the gradient."""
    if not history:
        return -slope / float(np.linalg.norm(slope))
    d, alphas = -slope, []
    for s, y, curvature in reversed(history):
        alphas.append(s @ d / curvature)
        d -= alphas[-1] * y
    _, y, curvature = history[-1]
    d *= curvature / (y @ y)
    for s, y, curvature in history:
        d += (alphas.pop() - y @ d / curvature) * s
    return d


def _line_search(at: Callable[[Floats], _Point], here: _Point, slope: Floats, d: Floats, box: Bounds | None) -> _Point:
    """A point along d that is clearly lower, and where the descent has slowed or is limited. Failing that, `here`."""
    best, step, too_long = here, 1.0, False
    for _ in range(_TRIALS):
        there = at(box.clip(here.v + step * d) if box else here.v + step * d)
        s = there.v - here.v
        promised, change = float(slope @ s), there.value - here.value
        if change <= _DECREASE * promised < 0 and there.value < best.value:
            best = there
            if too_long or (there.gradient - here.gradient) @ s >= (_CURVATURE - 1) * promised:
                break
            step *= 4
        elif best is not here or abs(promised) <= np.spacing(abs(here.value)):
            break
        else:  # towards the minimum of a parabola
            step *= min(0.5, max(0.1, promised / (2 * (promised - change)))) if change > promised else 0.1
            too_long = True
    return best
