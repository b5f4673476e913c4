"""One operation's own processor time and peak memory. Needs Linux and the GNU C library."""

import ctypes
import gc
import io
import re
import resource
import warnings
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import NamedTuple

REPEAT_WITHIN = 0.3  # seconds; of an operation quicker than this, the best of several calls counts


class Operation(NamedTuple):
    name: str
    grows: str
    usual: int
    covers: list[str]  # public names and commands
    prepare: Callable  # from a size to the call that is measured


def processor_time():
    """With that of child processes, in which some files are read."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process_time() + children.ru_utime + children.ru_stime


def _megabytes(key):
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def _seconds(call):
    with TemporaryDirectory() as scratch, chdir(scratch):
        start = processor_time()
        call()
        return processor_time() - start


def measure(prepare, size):
    """Seconds, and megabytes above what the process held with its inputs in hand."""
    warnings.simplefilter("ignore")
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        call = prepare(size)
        gc.freeze()  # or a collection would visit, and so copy, all that was imported
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        held = _megabytes("RssAnon")
        times = [_seconds(call)]
        memory = _megabytes("VmHWM") - _megabytes("RssFile") - held  # less the libraries' code
        while sum(times) < REPEAT_WITHIN and len(times) < 5:
            times.append(_seconds(call))
    return min(times), memory
