"""Workers that each keep a share of the data, and their local form: threads."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Generic, Protocol, TypeVar

from hftune.learners.working_set import Constraints, Mailbox


class WorkerState(Protocol):
    """What stays on a worker between jobs: its share of the sentences, or its decoder."""

    def close(self) -> None:
        """Make the work that is under way end soon, and free what it holds."""


S = TypeVar("S", bound=WorkerState)
S_co = TypeVar("S_co", bound=WorkerState, covariant=True)
Job = TypeVar("Job")
Result = TypeVar("Result")


class Workers(Protocol[S_co]):
    def map(self, function: Callable[[S_co, Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """function(worker_state, job) on every worker. It may run twice for a job, if a worker is lost."""

    def mailboxes(self) -> Sequence[Mailbox]:
        """A mailbox for each worker. What is sent to one arrives in all the others, and waits there."""

    def close(self) -> None: ...


class Inbox:
    """Received working sets, given out a few at a time, as solving for them together costs their number squared."""

    def __init__(self, workers: int) -> None:
        self.waiting = deque[Constraints]()
        self._portion = 2 * workers

    def collect(self) -> list[Constraints]:
        return [self.waiting.popleft() for _ in range(min(len(self.waiting), self._portion))]


class _LocalMailbox(Inbox):
    def __init__(self, workers: int, everyone: Sequence["_LocalMailbox"]) -> None:
        super().__init__(workers)
        self._everyone = everyone

    def send(self, constraints: Constraints) -> None:
        for other in self._everyone:
            if other is not self:
                other.waiting.append(constraints)


class LocalWorkers(Generic[S]):
    """`Workers`, of which `threads` run at a time."""

    def __init__(self, worker_states: Sequence[S], threads: int) -> None:
        self._worker_states, self._threads = worker_states, ThreadPoolExecutor(threads)
        self._mailboxes: list[_LocalMailbox] = []
        self._mailboxes += [_LocalMailbox(len(worker_states), self._mailboxes) for _ in worker_states]

    def map(self, function: Callable[[S, Job], Result], jobs: Sequence[Job]) -> list[Result]:
        futures = [self._threads.submit(function, *pair) for pair in zip(self._worker_states, jobs, strict=True)]
        for future in as_completed(futures):
            future.result()  # the first failure needn't wait for the others
        return [future.result() for future in futures]

    def mailboxes(self) -> Sequence[Mailbox]:
        return self._mailboxes

    def close(self) -> None:
        for worker_state in self._worker_states:
            worker_state.close()
        self._threads.shutdown(cancel_futures=True)
