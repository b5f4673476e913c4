"""Keeps NumPy's linear algebra on one thread where results must not depend on thread counts."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock, get_ident
from typing import Any

_lock = Lock()
_holders: list[int] = []  # a thread for each call that is under way
_limits: dict[bool, Any] = {}


@cache
def _controller(_with_scipy: bool) -> Any:
    """It knows only the libraries that are loaded already, and SciPy brings one of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Threaded BLAS rounds differently, which a Markov chain turns into different draws.

    The limit is the process's, so the last of several overlapping callers lifts it.
    """
    _holders.append(get_ident())
    try:
        with _lock:
            if (with_scipy := "scipy.linalg" in sys.modules) not in _limits:
                _limits[with_scipy] = _controller(with_scipy).limit(limits=1, user_api="blas")
        yield
    finally:
        _holders.remove(get_ident())
        _lift()


def _lift() -> None:
    with _lock:
        while _limits and not _holders:
            _limits.popitem()[1].restore_original_limits()


def _forget_other_threads() -> None:
    global _lock
    _lock = Lock()
    _holders[:] = [holder for holder in _holders if holder == get_ident()]
    _lift()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_other_threads)
