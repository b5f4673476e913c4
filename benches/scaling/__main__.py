"""python -m benches.scaling [NAME ...], for the operations whose names hold any of those words."""

import os
import pkgutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import cardiobayes as cb
from cardiobayes.cli import app

from ..peers.table import duration
from ..validation.tables import header, row
from .measure import measure, processor_time
from .operations import OPERATIONS

MOST_RATIO = 15
SMALLEST_PEAK = 1.0  # MB; less is lost among the allocator's own pages
# Imported before the fork, so that no operation's figures hold the fixed cost of its imports.
LIBRARIES = """
    h5netcdf matplotlib.backends.backend_agg matplotlib.figure mpl_toolkits.mplot3d plotly.offline
    rich.progress scipy.interpolate scipy.optimize scipy.sparse.csgraph scipy.stats
    threadpoolctl
"""
# Descriptions and errors, which do no work; and the demo, which has one size.
WITHOUT_A_SIZE = """
    Alignment Case ConvergenceError ErrorModel FastLayer InputError LogNormal Normal OnsetRegion
    PacingSite Recording Tissue demo instruction_set
"""


def _start_up(*arguments):
    times = []
    for _ in range(5):
        start = processor_time()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        times.append(processor_time() - start)
    return min(times)


def print_start_up():
    numpy = _start_up("-c", "import numpy")
    header("A new process", "Time", "Over `import numpy`")
    for name, arguments in (
        ("import cardiobayes", ("-c", "import cardiobayes")),
        ("cardiobayes --help", ("-m", "cardiobayes", "--help")),
    ):
        seconds = _start_up(*arguments)
        row(f"`{name}`", duration(seconds), f"{seconds / numpy:.2f}")


def _ratio(small, large):
    return f"**{large / small:.1f}**" if large > MOST_RATIO * small else f"{large / small:.1f}"


def print_operations(chosen, side_by_side):
    context = get_context("forkserver")
    ours = [found.name for found in pkgutil.walk_packages(cb.__path__, "cardiobayes.")]
    ours = [name for name in ours if "._" not in name and not name.endswith("network_training")]
    context.set_forkserver_preload([*LIBRARIES.split(), *ours, f"{__package__}.operations"])
    header("Operation", "Usual size", "Time", "At 10×", "Ratio", "MB", "At 10×", "Ratio")
    with ProcessPoolExecutor(side_by_side, context, max_tasks_per_child=1) as pool:
        jobs = [[pool.submit(measure, o.prepare, k * o.usual) for k in (1, 10)] for o in chosen]
        for found, pair in zip(chosen, jobs, strict=True):
            label = found.name, f"{found.usual:,} {found.grows}"
            if error := pair[0].exception() or pair[1].exception():
                row(*label, f"failed: {error!r}")
                continue
            times, peaks = zip(*(job.result() for job in pair), strict=True)
            peaks = [max(peak, SMALLEST_PEAK) for peak in peaks]
            megabytes = (f"{peak:,.0f}" for peak in peaks)
            row(*label, *map(duration, times), _ratio(*times), *megabytes, _ratio(*peaks))
    return not any(job.exception() for pair in jobs for job in pair)


def main(words):
    side_by_side = int(os.environ.get("OMP_NUM_THREADS") or 2)
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    if not words or "start" in words:
        print_start_up()
    chosen = [
        found
        for found in OPERATIONS
        if not words or any(word in f"{found.name} {found.grows}" for word in words)
    ]
    worked = not chosen or print_operations(chosen, side_by_side)
    covered = {name for found in OPERATIONS for name in found.covers} | {*WITHOUT_A_SIZE.split()}
    if left := {*cb.__all__, *(name for name in app if name[0] != "-")} - covered:
        print(f"\nNot measured: {', '.join(sorted(left))}")
    return not worked


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
