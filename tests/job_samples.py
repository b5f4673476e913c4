"""Pieces of work for other processes, which import them from here."""

import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import cardiobayes as cb
from cardiobayes.jobs.arithmetic import arithmetic


def whereabouts(item, threads):
    return {
        "item": item,
        "threads": threads,
        "trims": "MALLOC_TRIM_THRESHOLD_" in os.environ,
        "process": os.getpid(),
        "parent": os.getppid(),
    }


def call(function, _threads):
    return function()


def chatter():
    print("to standard output", flush=True)
    warnings.warn("mind the gap", RuntimeWarning, stacklevel=1)
    return 7


def die():
    signal.raise_signal(signal.SIGKILL)


def die_once(marker):
    if not Path(marker).exists():
        Path(marker).touch()
        die()
    return "survived"


def kill_own_worker():
    os.kill(os.getppid(), signal.SIGKILL)
    time.sleep(60)


def linger(marker):
    Path(marker).write_text(f"{os.getpid()}\n")
    time.sleep(600)


def run_program(source):
    """As a simulator does that wraps another program."""
    return subprocess.check_output([sys.executable, "-Sc", source], timeout=60)


def rounding():
    """How this process computes, and some last bits that show it."""
    values = np.random.default_rng(0).random((64, 64))
    return arithmetic(), (np.exp(values) @ values).tobytes().hex()


class OnArrival:
    """Calls the function in whichever process unpickles it."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def case_that(function, *arguments):
    return cb.Case(OnArrival(function, *arguments), {}, [])


def ripples(values):
    return np.sin(values) @ np.arange(6.0).reshape(2, 3)


def stop_after(count):
    """A `progress` that is Ctrl-C, once so many steps are done."""

    def progress(*report):
        if report[-2] >= count:
            raise KeyboardInterrupt

    return progress
