"""Small cohorts on disk, and a Dask cluster on loopback to run them on."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from cardiobayes.anatomy.idealised import block

CASE = """
[mesh]
file = "sheet.obj"
unit = "mm"

[surfaces]
sheet = "all"

[tissue.muscle]
speed = [0.3, 1.2]

[[map]]
file = "map.csv"
noise_sd = 1.0
onset = { position = [20, 30, 0] }
"""
HOST = "127.0.0.1"
# Without a host, Dask opens a socket towards a public address to learn its own.
LOOPBACK = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]


def save_patient(folder, speed, seed=0, nodes=13, points=40):
    """A 60 mm sheet with one paced beat, whose times are known in closed form."""
    folder.mkdir(parents=True)
    mesh, rng = block((nodes, nodes), 60 / (nodes - 1)), np.random.default_rng(seed)
    with (folder / "sheet.obj").open("w") as file:
        np.savetxt(file, mesh.points, "v %g %g %g")
        np.savetxt(file, mesh.cells + 1, "f %d %d %d")
    sites = rng.uniform(1, 59, (points, 3)) * (1, 1, 0)
    lat = rng.normal(np.linalg.norm(sites - (20, 30, 0), axis=1) / speed, 1.0)
    np.savetxt(folder / "map.csv", np.c_[sites, lat], "%.3f", ",", header="x,y,z,lat", comments="")
    (folder / "case.toml").write_text(CASE)
    return folder / "case.toml"


def contents(folder):
    """Every file that a user would see."""
    files = (path for path in folder.rglob("*") if path.is_file())
    relative = {path.relative_to(folder).as_posix(): path for path in files}
    return {name: path.read_bytes() for name, path in relative.items() if "/." not in f"/{name}"}


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("what was awaited did not happen")
        time.sleep(0.02)
    return found


def solvers_of(process):
    """The live processes below this one that do pieces of work."""
    import psutil

    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "cardiobayes.jobs.process" in " ".join(child.cmdline()):
                found.append(child)
    return found


def have_ended(processes):
    import psutil

    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


@contextmanager
def running(*arguments, **options):
    """A Python module as a process, which ends with the block together with all below it."""
    import psutil

    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                solvers = solvers_of(process)  # they clear up and leave by themselves
                for each in [process, *psutil.Process(process.pid).children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        if each not in solvers:
                            each.kill()
                until(lambda: have_ended(solvers))


@contextmanager
def loopback_cluster(folder, workers=2, cores=1, env=None):
    """The scheduler's address, and the process of the nannies that keep its workers alive."""
    from distributed import Client

    file = folder / "scheduler.json"
    with ExitStack() as stack:
        log = stack.enter_context((folder / "dask.log").open("w"))
        options = {"stdout": log, "stderr": log, "env": env}
        where = ["--port", 0, "--scheduler-file", file]
        stack.enter_context(running("distributed.cli.dask_scheduler", *LOOPBACK, *where, **options))
        until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        size = ["--nworkers", workers, "--nthreads", cores, "--local-directory", folder]
        nannies = running("distributed.cli.dask_worker", address, *LOOPBACK, *size, **options)
        nannies = stack.enter_context(nannies)
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=180)
        yield address, nannies
