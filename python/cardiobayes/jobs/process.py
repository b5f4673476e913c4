"""A process that does one piece of work at a time, and ends when its parent does.

It is a fresh interpreter that imports only this package. So libgomp never meets a fork, a user's
script needs no ``__main__`` guard, and Dask's workers, which as daemons may not use
`multiprocessing`, can have one too. Pickles pass only through its two pipes.
"""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from ..errors import InputError

POLL = 0.1  # s between looks at whether an answer is still wanted


class Died(InputError):
    """The process that had a piece of work ended without answering."""


class Process:
    def __init__(self, settings: Mapping[str, str]) -> None:
        """`settings` are added to its environment."""
        self.settings, self._known = settings, ""
        self._scratch = Path(tempfile.mkdtemp(prefix="cardiobayes-"))
        # Dask's nanny sets this, and every large array is then made of fresh pages.
        inherited = {k: v for k, v in os.environ.items() if k != "MALLOC_TRIM_THRESHOLD_"}
        own = {
            "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
            "TMPDIR": str(self._scratch),
            # Each piece is told how many threads it may start.
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        with (self._scratch / "log").open("wb") as log:
            self._process: Any = subprocess.Popen(
                [sys.executable, "-Pc", f"from {__name__} import serve; serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**inherited, **own, **settings},
                start_new_session=True,  # Ctrl-C is for the parent to act on
            )

    def ask(
        self, key: str, work: bytes, item: bytes, threads: int, abandoned: Callable[[], bool]
    ) -> bytes:
        """The reply to ``work(item, threads)``, for `opened`. `key` names the work."""
        answered = Event()

        def watch() -> None:
            while not answered.wait(POLL):
                if abandoned():
                    _end(self._process.pid)

        Thread(target=watch, daemon=True).start()
        try:
            pickle.dump((None if key == self._known else work, item, threads), self._process.stdin)
            self._process.stdin.flush()
            self._known = key
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            ending = self._ending()
            self.close()
            raise (CancelledError() if abandoned() else Died(ending)) from None
        finally:
            answered.set()

    def close(self) -> None:
        _end(self._process.pid)
        with suppress(OSError), self._process:  # closes the pipes, and waits
            pass
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _ending(self) -> str:
        if (status := self._process.wait()) < 0:
            return f"by signal {-status} ({str(signal.strsignal(-status)).lower()})"
        with suppress(OSError, IndexError):
            last = (self._scratch / "log").read_text("utf-8", "replace").strip().splitlines()[-1]
            return f"with status {status} ({last[:200]})"
        return f"with status {status}"


def _end(process: int) -> None:
    """With the programs that a user's simulator has started, which Ctrl-C does not reach."""
    with suppress(OSError):  # it has ended
        if sys.platform == "win32":
            os.kill(process, signal.SIGTERM)
        else:
            os.killpg(process, signal.SIGKILL)


def opened(reply: bytes) -> Any:
    """What the work returned. Its warnings and exception are raised here."""
    value, error, cautions = pickle.loads(reply)
    for caution in cautions:
        warnings.warn(caution, stacklevel=2)
    if error:
        raise error
    return value


def serve() -> None:
    """The process's program."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the work prints must not pass for a reply
    requests: SimpleQueue[tuple[bytes | None, bytes, int]] = SimpleQueue()
    scratch, pipe = os.environ["TMPDIR"], os.fdopen(os.dup(0), "rb")
    # Nor may it read a request. On Windows, importing SciPy waits for any read of standard input.
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def leave() -> None:
        shutil.rmtree(scratch, ignore_errors=True)
        _end(os.getpid())
        os._exit(0)

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(pipe))
        except (EOFError, pickle.UnpicklingError):  # the parent has gone, however it went
            leave()

    Thread(target=listen, daemon=True).start()
    packed, work = b"", None
    while True:
        new, item, threads = requests.get()
        if new is not None:
            packed, work = new, None
        value = error = None
        with warnings.catch_warnings(record=True) as caught:
            try:
                if work is None:
                    work, packed = pickle.loads(packed), b""
                value = work(pickle.loads(item), threads)
            except Exception as failure:
                error = _portable(failure)
        try:
            pickle.dump(pickle.dumps((value, error, [c.message for c in caught])), replies)
            replies.flush()
        except BrokenPipeError:
            leave()


def _portable(error: Exception) -> Exception:
    """The exception if it survives pickling, with its traceback as a note."""
    trace = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(repr(error))
    if not isinstance(error, InputError):
        error.add_note(f"In a worker:\n{trace}")
    return error
