"""How long Ctrl-C can go unheard.

python -m benches.interrupts [NAME ...], for the calls whose names hold any of those words

The calls are those of benches.scaling at ten times their usual size, and some larger still. A timer
sends a signal every 10 ms, and the longest time between two runs of its handler is the longest that
Ctrl-C would wait. The call is then run again and interrupted (half-way, or after 2 s), to add the
time to stop other threads and to unwind. Times are the processor's, summed over threads, so other
load on the machine matters little.
"""

import io
import signal
import sys
import warnings
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block

from .scaling.operations import OPERATIONS

LIMIT = 2.0  # seconds


def large_grid():
    solver = cb.Eikonal(cb.Grid(np.ones((256, 256, 256), bool)))
    return lambda: solver.solve(0.6, [(0, 0, 0)])


def large_mesh():
    mesh = block((80, 80, 80), 0.5)
    return lambda: cb.Eikonal(mesh, np.diag([1, 0.2, 0.2]), cb.Diffusion()).solve(0.6, [0])


def large_surface():
    mesh = block((500, 500), 0.2)
    return lambda: cb.Eigenbasis(mesh, 16)


def unequal_threads():
    """The caller's thread takes the first solve, which is blocked at once."""
    solver = cb.Eikonal(cb.Grid(mask := np.ones((200,) * 3, bool)), zones=np.zeros(mask.shape))
    return lambda: solver.solve([[0], [0.6]], [(0, 0, 0)], threads=2)


LARGER = {
    "huge: one solve, 17 million voxels": large_grid,
    "huge: preparing and solving with diffusion, 3 million tetrahedra": large_mesh,
    "huge: Eigenbasis, 250,000 nodes": large_surface,
    "huge: waiting for another thread, 8 million voxels": unequal_threads,
}


@contextmanager
def ticking(handler):
    signal.signal(signal.SIGALRM, handler)
    with TemporaryDirectory() as scratch, chdir(scratch):
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)


def longest_gap(call):
    """The call's time, the gap, and the line of ours at which that ended."""
    worst, start = (0.0, ""), process_time()
    last = start

    def note(_, frame):
        nonlocal worst, last
        gap, last = process_time() - last, process_time()
        if gap > worst[0]:
            while frame.f_back and "cardiobayes" not in Path(frame.f_code.co_filename).parts:
                frame = frame.f_back
            worst = gap, f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"

    with ticking(note):
        call()
    return process_time() - start, *worst


def delay_of_stopping(call, after):
    start, raised = process_time(), []

    def interrupt(*_):
        if not raised and process_time() - start > after:
            raised.append(process_time())
            raise KeyboardInterrupt

    # A command reports the interrupt by its status, of which the scaling study makes an error.
    with ticking(interrupt), suppress(KeyboardInterrupt, RuntimeError):
        call()
    return process_time() - raised[0] if raised else np.nan


def main(words):
    warnings.simplefilter("ignore")
    calls = LARGER | {
        f"{o.name}, {10 * o.usual:,} {o.grows}": lambda o=o: o.prepare(10 * o.usual)
        for o in OPERATIONS
    }
    print("| Call | Takes, s | Longest gap, s | Ending at | To stop, s |\n|---|---|---|---|---|")
    slow = False
    for name, prepare in calls.items():
        if not words or any(word in name for word in words):
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                call = prepare()
                whole, gap, place = longest_gap(call)
                stop = delay_of_stopping(call, min(whole / 2, 2.0))
            print(f"| {name} | {whole:.1f} | {gap:.2f} | {place} | {stop:.2f} |", flush=True)
            slow |= gap + np.nan_to_num(stop) > LIMIT
    return int(slow)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
