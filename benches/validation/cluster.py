"""What Dask adds to a cohort's time, on the same two cores.

Local runs and runs on a fresh two-worker cluster alternate, so that no scheduler idles beside a
local run and no worker is warm. The scheduler, nannies and driver share those cores too.
"""

import os
import tempfile
import time
from importlib import import_module
from pathlib import Path

import numpy as np

import cardiobayes as cb
from cardiobayes.studies.demo import simulated_case

from ..cohorts import contents, loopback_cluster, save_patient

REPEATS = 2


def timed(cases, folder, **options):
    start = time.perf_counter()
    study = cb.cohort(cases, folder, **options)
    assert not study.failed, study.failed
    return time.perf_counter() - start


def compare(title, cases, folder):
    local, dask, starting = [], [], []
    for repeat in range(REPEATS):
        own = folder / str(repeat)
        local.append(timed(cases, own / "local", threads=2))
        start = time.perf_counter()
        with loopback_cluster(own) as (address, _):
            starting.append(time.perf_counter() - start)
            dask.append(timed(cases, own / "dask", cluster=address))
        assert contents(own / "local") == contents(own / "dask"), "the results differ"
    print(
        f"{title}: local {np.round(local, 1)} s, Dask {np.round(dask, 1)} s, overhead "
        f"{sum(dask) / sum(local) - 1:+.1%}; same files. Starting the cluster takes "
        f"{np.mean(starting):.1f} s more.",
        flush=True,
    )


def main():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    import_module("cardiobayes.studies.result")  # or the first local run would pay for it
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compare("4 ventricles", [simulated_case(seed)[0] for seed in range(4)], folder / "usual")
        sheets = [save_patient(folder / f"sheets/{k}", 0.5 + k / 100, k) for k in range(30)]
        compare("30 tiny sheets", sheets, folder / "tiny")


if __name__ == "__main__":
    main()
