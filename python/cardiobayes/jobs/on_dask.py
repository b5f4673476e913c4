"""Dask's workers as machines.

A worker's allocation is its ``nthreads``: dask-jobqueue sets that from the job's cores, and
``dask worker`` from the cores that it may use. OMP_NUM_THREADS says nothing, since the nanny sets
it to 1 whatever the allocation.
"""

import os
import time
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import Any

from ..errors import InputError
from .machine import Machine, Piece
from .process import Died
from .workers import Cluster, Workers

try:
    import dask
    import distributed
except ImportError:
    raise InputError('a cluster needs Dask; run pip install "cardiobayes[cluster]"') from None

REFRESH = 1.0  # s between asking which workers there are
_LOST = "the scheduler stopped answering; start it again and repeat this, to go on from here"


class OnDask(Workers):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self._borrowed = isinstance(cluster, distributed.Client)
        self._client = cluster if self._borrowed else _connect(cluster)
        self._cores: dict[str, int] = {}
        self._asked = -REFRESH

    def machines(self) -> dict[str, int]:
        if time.monotonic() > self._asked + REFRESH:
            if self._client.status != "running":
                raise InputError(_LOST)
            try:
                self._cores, self._asked = self._client.nthreads(), time.monotonic()
            except OSError:
                raise InputError(_LOST) from None
        return self._cores

    def _share(self, work: bytes) -> Any:
        # As a task and not scattered, so that it outlives the worker that holds it.
        return self._task(bytes, work)

    def _submit(self, machine: str, shared: Any, piece: Piece) -> Any:
        # Left to itself, Dask would queue the pieces on the worker that has the shared work.
        return self._task(_run, shared, piece, workers=[machine], allow_other_workers=True)

    def _task(self, *call: Any, **options: Any) -> Any:
        if self._client.status != "running":
            raise InputError(_LOST)
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self._client.submit(*call, key=f"cardiobayes-{token_hex(16)}", **options)

    def _reply(self, future: Any) -> bytes:
        try:
            reply = future.result()
        except distributed.KilledWorker as error:
            raise Died(
                f"{error.allowed_failures + 1} workers in turn died while they had it; see their "
                "logs, and give them more memory or time"
            ) from None
        except (CancelledError, OSError):
            raise InputError(_LOST) from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        with suppress(OSError):  # a scheduler that is slow or gone must not hide why we leave
            if not self._borrowed:
                self._client.close(timeout=1)  # the scheduler then drops its tasks
            elif self._client.status == "running":
                self._client.cancel([*self._running, *filter(None, [self._shared])])


def _connect(cluster: Cluster) -> Any:
    where: dict[str, Any] = {"address": cluster}
    if isinstance(cluster, str | os.PathLike):
        text = os.fspath(cluster).strip()
        if Path(text).is_file():
            where = {"scheduler_file": text}
        elif text.rpartition(":")[2].isdigit() and ":" in text[1:]:
            where = {"address": text}
        else:
            raise InputError(
                f"the scheduler {text!r} is neither a file nor an address; give one like "
                "tcp://HOST:8786, or the file that --scheduler-file wrote"
            )
    elif not hasattr(cluster, "scheduler_address"):
        raise InputError(
            f"cluster is a {type(cluster).__name__}; give a Dask client or cluster, a scheduler's "
            "address or file, or an executor"
        )
    try:
        return distributed.Client(**where, set_as_default=False)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot reach the scheduler: {error}; check that it runs") from None


def _run(work: bytes, piece: Piece) -> bytes | Exception:
    """On a worker. What we can explain is returned, or Dask would log the work with it."""
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def abandoned() -> bool:
        """Dask cannot stop a task. It marks one that nobody wants, as when the driver is killed."""
        return task.state == "cancelled" or worker.status.name in ("closing", "closed")

    try:
        return _machine(worker.address, worker.state.nthreads).run(work, piece, abandoned)
    except CancelledError:
        raise distributed.Reschedule from None  # elsewhere, if it is wanted after all
    except InputError as error:
        return error


@cache
def _machine(_address: str, cores: int) -> Machine:
    return Machine(cores)
