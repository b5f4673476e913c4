"""One allocation of cores, which does each piece of work in a process of its own.

This computer is one, and so is each worker of a cluster. A piece that crashes, or that is
abandoned, then costs only its own process.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock, Semaphore, Timer

from .arithmetic import Arithmetic, arithmetic
from .process import Died, Process

IDLE = 20.0  # s that a process is kept for the next piece, with its imports done


@dataclass(frozen=True)
class Piece:
    key: str  # names the work that it is a piece of
    item: bytes
    threads: int
    arithmetic: Arithmetic  # the driver's


class Machine:
    def __init__(self, cores: int) -> None:
        self._cores, self._free, self._queue = cores, Semaphore(cores), Lock()
        self._idle: dict[Process, Timer] = {}
        self._lock = Lock()

    def run(self, work: bytes, piece: Piece, abandoned: Callable[[], bool]) -> bytes:
        """A piece whose process dies is tried once more, alone, in case it lacked memory."""
        settings = arithmetic().settings_to_match(piece.arithmetic)
        threads = min(piece.threads, self._cores)
        for held in (threads, self._cores):
            with self._holding(held):
                if abandoned():
                    raise CancelledError
                process = self._take(settings)
                try:
                    reply = process.ask(piece.key, work, piece.item, threads, abandoned)
                except Died as death:
                    ending = death
                    continue
                self._keep(process)
                return reply
        raise Died(
            f"its process was ended twice, the second time {ending}; the usual cause is lack of "
            "memory, so give it more, or use a coarser mesh"
        )

    def close(self) -> None:
        """End the idle processes."""
        with self._lock:
            idle = list(self._idle)
        for process in idle:
            self._retire(process)

    @contextmanager
    def _holding(self, cores: int) -> Iterator[None]:
        with self._queue:  # first come, first served, however many it needs
            for _ in range(cores):
                self._free.acquire()
        try:
            yield
        finally:
            self._free.release(cores)

    def _take(self, settings: dict[str, str]) -> Process:
        with self._lock:
            for process in reversed(self._idle):
                if process.settings == settings:
                    self._idle.pop(process).cancel()
                    return process
        return Process(settings)

    def _keep(self, process: Process) -> None:
        timer = Timer(IDLE, self._retire, [process])
        timer.daemon = True
        with self._lock:
            self._idle[process] = timer
        timer.start()

    def _retire(self, process: Process) -> None:
        with self._lock:
            timer = self._idle.pop(process, None)
        if timer:
            timer.cancel()
            process.close()
