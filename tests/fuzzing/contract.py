"""What every reader promises for any bytes: a valid object or an InputError, and nothing else."""

import os
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cardiobayes as cb

MEMORY = 300e6  # bytes above the greatest use so far
LONGEST_LINE, MOST_LINES = 2000, 200  # of a message
_PACKAGE = str(Path(cb.__file__).parent)


class Outcome(NamedTuple):
    """`kind` is "read", "refused", or the way in which the promise was broken."""

    kind: str
    place: str = ""
    detail: str = ""

    @property
    def is_finding(self):
        return self.kind not in ("read", "refused")


class _Overdue(BaseException):
    pass


def _expire(*_):
    raise _Overdue


def _peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1024, 1)[sys.platform == "darwin"]


def _place(error):
    """The package's line at which the trouble began."""
    causes = [error]
    while causes[-1].__context__ and isinstance(causes[-1], cb.InputError):
        causes.append(causes[-1].__context__)
    for cause in reversed(causes):
        for frame, line in reversed(list(traceback.walk_tb(cause.__traceback__))):
            file = frame.f_code.co_filename
            if file.startswith(_PACKAGE) and not file.endswith("_checks.py"):
                return f"{Path(file).name}:{line}"
    return ""


@contextmanager
def _diverted(file):
    """At the level of descriptors, so that compiled code is heard too."""
    saved = {number: os.dup(number) for number in (1, 2)}
    for number in saved:
        os.dup2(file.fileno(), number)
    try:
        yield
    finally:
        sys.stdout.flush()
        for number, copy in saved.items():
            os.dup2(copy, number)
            os.close(copy)


def judge(read, path, patience):
    """`read` opens the file and checks what it got, within `patience` seconds of processor time."""
    signal.signal(signal.SIGPROF, _expire)
    before = _peak_memory()
    with tempfile.TemporaryFile() as printed, warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        with _diverted(printed):
            outcome = _attempt(read, path, patience)
        if outcome.is_finding:
            return outcome
        if printed.tell():
            printed.seek(0)
            return Outcome("printed", "", printed.read(200).decode(errors="replace"))
    for warning in warned:
        # The package's own advice to users is a plain UserWarning, laid at its caller's door.
        if warning.category is not UserWarning or not warning.filename.startswith(
            (_PACKAGE, str(Path(__file__).parent))
        ):
            place = f"{Path(warning.filename).name}:{warning.lineno}"
            return Outcome("warning", place, str(warning.message))
    if (growth := _peak_memory() - before) > MEMORY:
        return Outcome("memory", outcome.place, f"{growth / 1e6:.0f} MB")
    return outcome


def _attempt(read, path, patience):
    try:
        signal.setitimer(signal.ITIMER_PROF, patience)
        try:
            read(path)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    except _Overdue as error:
        return Outcome("slow", _place(error))
    except cb.InputError as error:
        lines = (message := str(error)).split("\n")
        too_long = len(lines) > MOST_LINES or max(map(len, lines)) > LONGEST_LINE
        if too_long or not all(map(str.isprintable, lines)):
            return Outcome("unreadable message", _place(error), message)
        return Outcome("refused", _place(error), message)
    except AssertionError as error:
        check = traceback.extract_tb(error.__traceback__)[-1]
        return Outcome("invalid", f"{Path(check.filename).name}:{check.lineno}", check.line)
    except Exception as error:
        return Outcome(type(error).__name__, _place(error), str(error))
    return Outcome("read")
