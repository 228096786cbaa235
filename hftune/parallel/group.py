"""Several online learners, each on its share of the sentences (Chiang 2012).

mixing: iterative parameter mixing. After each epoch, all go on from the mix of their weights.
async:  asynchronous MIRA or AROW. Each keeps its own weights, and also solves for the others' working sets.

Either way, the result is the mean over every visit of every learner. Γ and the oracle document are never shared.
"""

import contextlib
import importlib.util
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from hftune.core.arrays import Floats, Ints
from hftune.core.errors import InputError
from hftune.learners.learner import Learner, Task
from hftune.learners.online import OnlineLearner, State
from hftune.parallel.workers import LocalWorkers, S, Workers
from hftune.spaces.space import Space

Scheme = Literal["mixing", "async"]

# Gives a worker the spaces of these sentences. Each is made only after the previous visit has updated w.
Spaces = Callable[[S, list[int], Floats], Generator[Space, None, None]]


class WorkerGroup(NamedTuple):
    """The settings of parallel training: `size` copies of the learner."""

    learner: OnlineLearner
    size: int
    scheme: Scheme
    scheduler: str | None

    def at_most(self, sentences: int) -> "WorkerGroup":
        return self._replace(size=min(self.size, sentences))

    def shares(self, sentences: int, rng: np.random.Generator) -> list[Ints]:
        return np.array_split(rng.permutation(sentences), self.size)

    def epoch(
        self, workers: Workers[S], spaces: Spaces[S], orders: Sequence[Ints], states: Sequence[State]
    ) -> list[State]:
        if self.scheme == "async":
            for state, mailbox in zip(states, workers.mailboxes(), strict=True):
                state.mailbox = mailbox
        states = workers.map(partial(_epoch, self.learner, spaces), list(zip(orders, states, strict=True)))
        if self.scheme == "mixing" and len(states) > 1:
            mixed = self.learner.mix(states)
            for state in states:
                state.weights.move_to(mixed)
        return states


def start_workers(worker_states: Sequence[S], threads: int, scheduler: str | None) -> Workers[S]:
    if not scheduler:
        return LocalWorkers(worker_states, threads)
    if not importlib.util.find_spec("distributed"):
        raise InputError("scheduler", "Dask is missing; install hftune with its extra, as in `hftune[cluster]`")
    from hftune.parallel.cluster import ClusterWorkers

    return ClusterWorkers(worker_states, scheduler)


def mean(states: Sequence[State]) -> Floats:
    steps = [state.weights.steps.item() for state in states]
    means = [state.mean() for state in states]
    return np.asarray(np.average(means, axis=0, weights=steps if any(steps) else None))


def _epoch(learner: OnlineLearner, spaces: Spaces[S], worker_state: S, job: tuple[Ints, State]) -> State:
    order, state = job
    with contextlib.closing(spaces(worker_state, order.tolist(), state.weights.w)) as visited:
        for space in visited:
            learner.visit(space, state)
    state.epoch, state.mailbox = state.epoch + 1, None
    return state


class _StoredShare:
    def __init__(self, spaces: Sequence[Space]) -> None:
        self._spaces, self._is_closed = spaces, False

    def spaces(self, order: list[int], w: Floats) -> Generator[Space, None, None]:
        return (self._spaces[i] for i in order if not self._is_closed)

    def close(self) -> None:
        self._is_closed = True


class ParallelLearner(Learner, frozen=True):
    """A worker group on stored lists or forests."""

    group: WorkerGroup

    def rounds(self, task: Task) -> int:
        return self.group.learner.rounds(task)

    def train(self, task: Task) -> Iterator[Floats]:
        spaces = task.corpus.spaces
        group = self.group.at_most(len(spaces))
        shares = group.shares(len(spaces), task.rng)
        worker_states = [_StoredShare([spaces[s] for s in share.tolist()]) for share in shares]
        states = [group.learner.begin(task) for _ in shares]
        threads = len(shares) if group.scheme == "async" else task.jobs
        with contextlib.closing(start_workers(worker_states, threads, group.scheduler)) as workers:
            for _ in range(self.rounds(task)):
                orders = [task.rng.permutation(len(share)) for share in shares]
                states = group.epoch(workers, _StoredShare.spaces, orders, states)
                yield mean(states)
