"""Workers on a Dask cluster.

Each worker state is the result of a task, so it stays on its worker, and Dask builds it again if that worker dies. Jobs
are pure, so they can be repeated too. Arguments are pickled by hand, as Dask would take them apart to find futures.
"""

import asyncio
import contextlib
import itertools
import pickle
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic

from distributed import Client, KilledWorker, Queue, Security, connect

from hftune.core.errors import InputError, log
from hftune.learners.working_set import Constraints, Mailbox
from hftune.parallel.workers import Inbox, Job, Result, S

_CONNECT_SECONDS = 10
_POLL = 0.005
_CHECK_SECONDS = 1.0  # between looks at the workers' status
_PAUSE_SECONDS = 60.0  # for a paused worker to free memory by itself


class _ClusterMailbox(Inbox):
    """Sends to one queue that the driver relays, so that a visit costs two calls, however many workers there are."""

    def __init__(self, workers: int, index: int, inbox: str, outbox: str) -> None:
        super().__init__(workers)
        self._index, self._names = index, (inbox, outbox)
        self._queues: list[Queue] = []

    def collect(self) -> list[Constraints]:
        self._queues = self._queues or [Queue(name) for name in self._names]
        if not self.waiting:
            self.waiting.extend(pickle.loads(one) for batch in self._queues[0].get(batch=True) for one in batch)
        return super().collect()

    def send(self, constraints: Constraints) -> None:
        self._queues[1].put((self._index, pickle.dumps(constraints)))


class ClusterWorkers(Generic[S]):
    """`Workers`. This process only connects to the scheduler, and listens nowhere."""

    def __init__(self, worker_states: Sequence[S], address: str) -> None:
        self._address, self._name = address, f"hftune-{uuid.uuid4().hex}"
        self._queues: list[Queue] = []  # an inbox for each worker, and the outbox
        try:
            with ThreadPoolExecutor(1) as thread:  # since ours may have an event loop already
                thread.submit(asyncio.run, _check_address(address)).result()
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except Exception:  # what answers there may send anything
            remedy = "start one with `dask scheduler`, and give its address, such as tcp://127.0.0.1:8786"
            raise InputError(address, f"no Dask scheduler answers here; {remedy}") from None
        with self._explained():
            if not self._client.nthreads():
                log.warning(f"waiting for a worker; start some with `dask worker {address}`")
                while not self._client.nthreads():  # Dask's own wait wouldn't count one that pauses at once
                    time.sleep(_CHECK_SECONDS)
            threads = sorted((i, worker) for worker, count in self._client.nthreads().items() for i in range(count))
            self._worker_states = [
                self._submit([worker], pickle.loads, pickle.dumps(state))
                for state, (_, worker) in zip(worker_states, itertools.cycle(threads))
            ]
            self._finish(self._worker_states)

    def map(self, function: Callable[[S, Job], Result], jobs: Sequence[Job]) -> list[Result]:
        with self._explained():
            homes = self._client.who_has(self._worker_states)
            futures = [
                self._submit(homes.get(worker_state.key), _run, worker_state, pickle.dumps((function, job)))
                for worker_state, job in zip(self._worker_states, jobs, strict=True)
            ]
            self._finish(futures)
            return [pickle.loads(result) for result in self._client.gather(futures)]

    def mailboxes(self) -> Sequence[Mailbox]:
        count = len(self._worker_states)
        names = [f"{self._name}-{i}" for i in range(count + 1)]
        with self._explained():
            self._queues = self._queues or [Queue(name, client=self._client) for name in names]
        return [_ClusterMailbox(count, i, names[i], names[-1]) for i in range(count)]

    def close(self) -> None:
        try:
            with contextlib.suppress(Exception):  # the cluster may be gone, which is reported already
                self._client.run(_close, [state.key for state in self._worker_states], on_error="ignore")
                for queue in self._queues:
                    queue.get(batch=True)  # or the scheduler would keep what was never collected
        finally:
            self._client.close()

    def _submit(self, workers: Sequence[str] | None, function: Callable[..., Any], *args: object) -> Any:
        preferred = {"workers": list(workers), "allow_other_workers": True} if workers else {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # scattered data would be lost with its worker
            return self._client.submit(function, *args, pure=False, **preferred)

    def _finish(self, futures: Sequence[Any]) -> None:
        checked = unblocked = time.monotonic()
        while True:
            done = [future for future in futures if future.done()]
            for future in done:
                if future.status in ("error", "cancelled"):
                    future.result()
            started = time.monotonic()
            self._relay()
            if len(done) == len(futures):
                return
            time.sleep(_POLL + 2 * (time.monotonic() - started))  # so that the workers, too, get to the scheduler
            if time.monotonic() - checked > _CHECK_SECONDS:
                checked, paused = time.monotonic(), self._blocking_workers(futures)
                if not paused:
                    unblocked = checked
                elif checked - unblocked > _PAUSE_SECONDS:
                    found = f"Dask has paused the worker {paused[0]} for lack of memory for {_PAUSE_SECONDS:g} s"
                    raise InputError(self._address, f"{found}; give the workers more memory, or use more of them")

    def _blocking_workers(self, futures: Sequence[Any]) -> list[str]:
        """The paused workers that these futures wait for. A paused worker finishes its tasks, but starts no others."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        idle = [
            address
            for address, worker in workers.items()
            if worker["status"] == "paused" and not worker["metrics"].get("task_counts", {}).get("executing")
        ]
        if len(idle) in (0, len(workers)):
            return idle
        keys = {future.key for future in (*futures, *self._worker_states)}  # a lost state is built again first
        return [address for address, tasks in self._client.processing().items() if address in idle and keys & {*tasks}]

    def _relay(self) -> None:
        if self._queues and (sent := self._queues[-1].get(batch=True)):
            for index, inbox in enumerate(self._queues[:-1]):
                if batch := [data for sender, data in sent if sender != index]:
                    inbox.put(batch)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except KilledWorker:
            raise InputError(self._address, "workers keep dying on the same job; give them more memory") from None
        except Exception as error:  # whatever the cluster raises, here or there
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            remedy = "check that the scheduler runs, and that the workers have this version of hftune"
            raise InputError(self._address, f"the cluster failed ({cause}); {remedy}") from None


async def _check_address(address: str) -> None:
    """Check that a scheduler answers. Dask's client would wait for ever on a silent port, such as the dashboard's."""
    async with asyncio.timeout(_CONNECT_SECONDS):
        await (await connect(address, **Security().get_connection_args("client"))).close()


def _close(keys: Sequence[str], dask_worker: Any) -> None:
    """Close the worker states, which ends their jobs. Dask itself can't interrupt one."""
    for key in keys:
        if key in dask_worker.data:
            dask_worker.data[key].close()


def _run(worker_state: object, call: bytes) -> bytes:
    function, job = pickle.loads(call)
    return pickle.dumps(function(worker_state, job))
