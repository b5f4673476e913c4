"""Loads the compiled module that suits this processor, and settles thread counts."""

import os
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from . import _checks, _threads  # noqa: F401, the compiled module calls it

__all__ = ["LEVELS", "core", "instruction_set", "thread_count"]

LEVELS = ("baseline", "v3", "v4")
MAX_THREADS = 1024
_FORKED = 0x40  # Linux's PF_FORKNOEXEC


def _choose_level() -> str:
    ceiling = os.environ.get("CARDIOBAYES_SIMD") or LEVELS[-1]
    if ceiling not in LEVELS:
        raise ImportError(f"CARDIOBAYES_SIMD is {ceiling!r}; set it to one of {', '.join(LEVELS)}")
    built = [level for level in LEVELS if find_spec(f"{__package__}._core_{level}")]
    if not built:
        raise ImportError("cardiobayes has no compiled module; install it with `pip install .`")
    # The lowest level is the one that is safe to ask what the processor can do.
    supported = import_module(f"{__package__}._core_{built[0]}").highest_level()
    highest = min(LEVELS.index(supported), LEVELS.index(ceiling))
    return max((b for b in built if LEVELS.index(b) <= highest), key=LEVELS.index, default=built[0])


def _inherited_openmp() -> bool:
    """Whether this process is a fork that has GNU OpenMP already, whose threads may be lost."""
    with suppress(OSError):  # off Linux
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
        return bool(flags & _FORKED) and b"libgomp" in Path("/proc/self/maps").read_bytes()
    return False


_threaded_process = None if _inherited_openmp() else os.getpid()
instruction_set = _choose_level()
if TYPE_CHECKING:
    from . import _core as core
else:
    core = import_module(f"{__package__}._core_{instruction_set}")


def thread_count(threads: int | None) -> int:
    """The threads to use: OpenMP's default for None, and one after a fork, where libgomp hangs."""
    wanted = core.default_threads() if threads is None else threads
    wanted = _checks.whole("threads", wanted, 1, MAX_THREADS)
    return wanted if os.getpid() == _threaded_process else 1
