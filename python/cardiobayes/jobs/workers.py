"""Hands pieces of work to machines, as many at a time as they have cores for."""

import os
import pickle
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from queue import Empty, SimpleQueue
from secrets import token_hex
from threading import Event
from typing import Any

import cloudpickle

from .._native import thread_count
from ..errors import InputError
from .arithmetic import arithmetic
from .machine import Machine, Piece
from .process import POLL, Died, opened

# A Dask client or cluster, a scheduler's address or file, or a `concurrent.futures.Executor`.
Cluster = Any
Work = Callable[[Any, int], Any]  # of an item and a thread count
EXECUTOR_SLOTS = 64  # an executor does not say how large it is


class Workers(ABC):
    def __init__(self) -> None:
        self._running: dict[Any, tuple[int, str, int]] = {}  # by future: number, machine, threads
        self._work: Work | None = None
        self._key = ""
        self._shared: Any = None

    @abstractmethod
    def machines(self) -> dict[str, int]:
        """The cores of each, as they are now."""

    @abstractmethod
    def _submit(self, machine: str, shared: Any, piece: Piece) -> Any:
        """A future of `Machine.run`."""

    def _share(self, work: bytes) -> Any:
        return work

    def _reply(self, future: Any) -> bytes:
        return future.result()

    def close(self) -> None:
        for future in self._running:
            future.cancel()

    def wait(self, progress: Callable[[str, int, int], None] | None) -> int:
        """How many machines there are, once a queue has started any."""
        name, waited = "Waiting for a worker", False
        while not self.machines():
            if progress and not waited:
                progress(name, 0, 1)
            waited = True
            time.sleep(POLL)
        if progress and waited:
            progress(name, 1, 1)
        return len(self.machines())

    def each(
        self,
        work: Work,
        items: Iterable[Any],
        at_once: int | None = None,
        *,
        keep_going: bool = False,
    ) -> Iterator[tuple[int, Any]]:
        """Each item's number with ``work(item, threads)``, in the order that they finish.

        Parameters
        ----------
        work : it is sent to each process once, however many calls use it
        at_once : the most to run at a time. They share all the cores; by default each has one.
        keep_going : yield `Died` for an item that kills its process, in place of raising it
        """
        if work is not self._work:
            self._work, self._key = work, token_hex(8)
            self._shared = self._share(self._packed(work))
        finished: SimpleQueue[Any] = SimpleQueue()
        waiting = enumerate(items)
        upcoming = next(waiting, None)
        ready: list[tuple[int, Any]] = []
        while upcoming or self._running or ready:
            while upcoming and (place := self._free_place(at_once)):
                piece = Piece(self._key, self._packed(upcoming[1]), place[1], arithmetic())
                future = self._submit(place[0], self._shared, piece)
                self._running[future] = (upcoming[0], *place)
                future.add_done_callback(finished.put)
                upcoming = next(waiting, None)
            if ready:  # only now, so that no core waits while a result is fetched and saved
                number, future = ready.pop()
                yield number, self._value(future, keep_going)
                continue
            with suppress(Empty):
                future = finished.get(timeout=POLL)
                ready.append((self._running.pop(future)[0], future))

    def _value(self, future: Any, keep_going: bool) -> Any:
        try:
            return opened(self._reply(future))
        except Died as death:
            if keep_going:
                return death
            raise Died(f"a piece of the work failed: {death}") from None

    def _free_place(self, at_once: int | None) -> tuple[str, int] | None:
        """A machine with room for one more piece, and the threads that it gets there."""
        machines = self.machines()
        if not machines or (at_once and len(self._running) >= at_once):
            return None
        free = Counter(machines)
        for _, name, threads in self._running.values():
            free[name] -= threads
        share = max(sum(machines.values()) // at_once, 1) if at_once else 1
        name = max(machines, key=lambda name: free[name] / machines[name])
        return (name, min(share, free[name])) if free[name] > 0 else None

    def _packed(self, value: Any) -> bytes:
        try:
            return cloudpickle.dumps(value)  # which carries the functions of a user's script
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise InputError(
                f"the work cannot be sent to another process: {error}; give arrays, and functions "
                "that a module defines"
            ) from None


class _Local(Workers):
    def __init__(self, cores: int) -> None:
        super().__init__()
        self._cores, self._machine, self._closed = cores, Machine(cores), Event()
        self._pool = ThreadPoolExecutor(cores)

    def machines(self) -> dict[str, int]:
        return {"here": self._cores}

    def _submit(self, machine: str, shared: bytes, piece: Piece) -> Future[bytes]:
        return self._pool.submit(self._machine.run, shared, piece, self._closed.is_set)

    def close(self) -> None:
        self._closed.set()
        self._pool.shutdown(cancel_futures=True)
        self._machine.close()


class _OnExecutor(Workers):
    def __init__(self, executor: Executor) -> None:
        super().__init__()
        self._executor = executor

    def machines(self) -> dict[str, int]:
        return dict.fromkeys(map(str, range(EXECUTOR_SLOTS)), 1)

    def _submit(self, machine: str, shared: bytes, piece: Piece) -> Future[bytes]:
        return self._executor.submit(_run_on_executor, shared, piece)


def _run_on_executor(work: bytes, piece: Piece) -> bytes:
    return _executors_machine(os.getpid()).run(work, piece, lambda: False)


@cache
def _executors_machine(_process: int) -> Machine:
    """One for each process, since a fork must not talk to its parent's children."""
    return Machine(EXECUTOR_SLOTS)


@contextmanager
def workers_of(cluster: Cluster | None, threads: int | None = None) -> Iterator[Workers]:
    """A cluster's, or `threads` cores of this computer. Leaving abandons what still runs."""
    workers: Workers
    if cluster is None:
        workers = _Local(thread_count(threads))
    elif isinstance(cluster, Executor):
        workers = _OnExecutor(cluster)
    else:
        from .on_dask import OnDask

        workers = OnDask(cluster)
    try:
        yield workers
    finally:
        workers.close()
