"""Python threads: a pool that Ctrl-C stops, and the care that sharing a process needs."""

import os
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from concurrent.futures import Executor

_own = threading.local()


@contextmanager
def thread_pool(threads: int) -> Iterator["Executor"]:
    """Leaving the block drops the work that is waiting, and stops the work that has begun."""
    from concurrent.futures import ThreadPoolExecutor

    left = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_own, "abandoned", left))
    try:
        yield pool
    finally:
        left.set()
        pool.shutdown(cancel_futures=True)


def heed_interrupt() -> None:
    """Compiled code calls this ten times a second, since signals reach only the main thread."""
    if hasattr(_own, "abandoned") and _own.abandoned.is_set():
        raise KeyboardInterrupt


@contextmanager
def ignoring_warnings(message: str = "", module: str = "") -> Iterator[None]:
    """Those that match the patterns. Overlapping `catch_warnings` would restore each other's
    filters, and so leave one in place for good."""
    filters: Any = warnings.filters
    entry = ("ignore", re.compile(message), Warning, re.compile(module), 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):
            filters.remove(entry)


def _renew_property_locks() -> None:
    """Python 3.11 has a lock in each cached property, which a thread may hold across a fork."""
    for name, module in list(sys.modules.items()):
        for owner in list(vars(module).values()) if name.startswith(f"{__package__}.") else ():
            for member in vars(owner).values() if isinstance(owner, type) else ():
                if isinstance(member, cached_property):
                    vars(member)["lock"] = threading.RLock()


if sys.version_info < (3, 12) and sys.platform != "win32":
    os.register_at_fork(after_in_child=_renew_property_locks)
