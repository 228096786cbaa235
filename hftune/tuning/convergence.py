"""What the decoder loop reads from its history: the best iteration, where to go on from, and when to stop."""

from collections.abc import Sequence

from hftune.errors import counted
from hftune.tuning.run_folder import Iteration


def best(history: Sequence[Iteration]) -> Iteration:
    """By held-out score if there is one. A tie goes to the earlier."""
    return max(history, key=lambda one: one.score if one.held_out_score is None else one.held_out_score)


def trust_region(history: Sequence[Iteration], step: float) -> tuple[Iteration, float]:
    """The weights to tune from, and how far to go. A step that did harm is taken back, and the next is shorter."""
    centre, last = max(reversed(history), key=lambda one: one.score), history[-1]
    return centre, min(step, 2 * last.radius) if centre is last else last.radius / 2


def reason_to_stop(history: Sequence[Iteration], most: int, patience: int) -> str | None:
    if len(history) - best(history).number >= patience:
        return f"no gain in {counted(patience, 'iteration')}"
    return f"the limit of {counted(most, 'iteration')}" if len(history) >= most else None
