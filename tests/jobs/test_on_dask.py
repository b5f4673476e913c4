"""A real scheduler with worker processes, all on loopback."""

import os
import pickle
import re
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import dask_jobqueue
import numpy as np
import psutil
import pytest
from benches.cohorts import HOST, contents, have_ended, loopback_cluster, save_patient, until
from benches.sheets import annulus
from benches.validation.cohort import disturb, save_cohort
from distributed import Client

import cardiobayes as cb
import job_samples as jobs
from cardiobayes.cli import main
from cardiobayes.jobs.arithmetic import arithmetic
from cardiobayes.jobs.workers import Workers, workers_of
from study_samples import ONSET, measured, radial, scattered, sheet, sheet_case

GUARD, ROOT = Path(__file__).with_name("loopback_only"), Path(__file__).parents[2]


@pytest.fixture(scope="module", autouse=True)
def sockets(tmp_path_factory):
    """Watches this process, and all that it starts."""
    log = tmp_path_factory.mktemp("sockets") / "log"
    log.touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOCKET_LOG", str(log))
        patch.setenv("PYTHONPATH", os.pathsep.join(map(str, [GUARD, *filter(None, sys.path)])))
        patch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "1")
        runpy.run_path(GUARD / "sitecustomize.py")
        yield log
    assert {line.split()[2] for line in log.read_text().splitlines()} <= {HOST, "::1"}


@pytest.fixture(scope="module")
def cluster(sockets, tmp_path_factory):
    with loopback_cluster(tmp_path_factory.mktemp("dask"), workers=2, cores=2) as found:
        yield found


@pytest.fixture
def client(cluster):
    with Client(cluster[0], set_as_default=False) as own:
        own.wait_for_workers(2, timeout=180)
        yield own


@pytest.fixture
def pieces(monkeypatch):
    """Counts what came back from workers, lest the work be done here unnoticed."""
    found, each = [], Workers.each

    def counted(*arguments, **options):
        for piece in each(*arguments, **options):
            found.append(piece[0])
            yield piece

    monkeypatch.setattr(Workers, "each", counted)
    return found


def test_threads_follow_the_allocation_and_not_the_nannys_setting(client, sockets):
    assert set(client.run(os.getenv, "OMP_NUM_THREADS").values()) == {"1"}
    with workers_of(client) as workers:
        found = [own for _, own in workers.each(jobs.whereabouts, "ab", at_once=2)]
        alone = next(workers.each(jobs.whereabouts, "a", at_once=1))[1]
    assert [own["threads"] for own in [*found, alone]] == [2, 2, 2]
    assert all(client.run(os.getenv, "MALLOC_TRIM_THRESHOLD_").values()) and not alone["trims"]
    assert {own["parent"] for own in found} == set(client.run(os.getpid).values())
    assert client.status == "running"
    watched = {int(line.split()[0]) for line in sockets.read_text().splitlines()}
    assert watched > {os.getpid(), *client.run(os.getpid).values()}


def test_one_patients_solves_are_spread_with_the_same_result(client, pieces):
    sites = scattered(40)
    case = sheet_case(cb.Recording(measured(sites, radial(sites)), ONSET, 1.0), mesh=sheet(11))
    here, there = (cb.personalise(case, draws=50, cluster=own) for own in (None, client))
    assert there.summary == here.summary and (there.lat_sd == here.lat_sd).all()
    assert there.model.solve_elsewhere is None and len(pieces) > 12


def test_so_are_training_runs_that_differ_in_onset_and_anisotropy(client, pieces):
    case = sheet_case(mesh=sheet(11), fibres=np.array([1.0, 0, 0]), anisotropy=(0.3, 1.0))
    here, there = (cb.prepare(case, cluster=own).surrogate for own in (None, client))
    assert (there.weights == here.weights).all() and (there.modes == here.modes).all()
    assert len(pieces) == 4


def test_risk_draws_and_a_table_are_spread_with_the_same_result(cluster, pieces):
    ring, tissue = annulus(19, 28, 2.0), {"diffusivity": [[0.08], [3.0]], "tau_close": [[35], [70]]}
    plans = {"nothing": [], "line": [cb.Lesion([[0, 19, 0], [0, 28, 0]])]}
    run = partial(cb.risk, ring, tissue, plans, watch=1000)
    here, there = run(), run(cluster=cluster[0])
    assert there.summary == here.summary and there["nothing"].probability == 0.5
    assert (there["nothing"].pathways == here["nothing"].pathways).all()
    build = partial(
        cb.LookupTable.build, lambda v: v**2, cb.Parameters({"a": (0, 1)}), 64, batch=16
    )
    assert (build(cluster=cluster[0]).outputs == build().outputs).all()
    assert len(pieces) == 4 + 3


def test_the_commands_reach_the_cluster(cluster, pieces, tmp_path):
    case = save_patient(tmp_path / "patient", 0.7)
    for name, options in {"here": [], "there": ["--scheduler", cluster[0]]}.items():
        assert main(["prepare", str(case), "-o", str(tmp_path / name), "--quiet", *options]) == 0
    here, there = (cb.PreparedSurrogate.load(tmp_path / name) for name in ("here", "there"))
    assert (here.surrogate.modes == there.surrogate.modes).all() and pieces


@pytest.mark.skipif("X86_V3" not in arithmetic().used, reason="there is no level to come down from")
def test_workers_round_as_a_lesser_driver_does(cluster):
    script = (
        "import pickle, sys, job_samples as jobs; from cardiobayes.jobs.workers import workers_of\n"
        "with workers_of(sys.argv[1]) as workers:\n"
        "    there = next(workers.each(jobs.call, [jobs.rounding]))[1]\n"
        "pickle.dump((jobs.rounding(), there), sys.stdout.buffer)"
    )
    lesser = {
        "NPY_DISABLE_CPU_FEATURES": ",".join(arithmetic().used),
        "OPENBLAS_CORETYPE": "Nehalem",
        "CARDIOBAYES_SIMD": "baseline",
    }
    command = [sys.executable, "-c", script, cluster[0]]
    driver, worker = pickle.loads(subprocess.check_output(command, env=os.environ | lesser))
    assert worker == driver
    assert driver[1] != jobs.rounding()[1]


def test_leaving_stops_what_is_running_and_spares_the_worker(client, tmp_path):
    marker, before = tmp_path / "pid", client.run(os.getpid)
    with workers_of(client) as workers:
        next(workers.each(jobs.call, [partial(jobs.linger, marker), int]))
        until(lambda: marker.exists() and marker.read_text().endswith("\n"))
        busy = psutil.Process(int(marker.read_text()))
    until(lambda: have_ended([busy]), 30)
    assert client.run(os.getpid) == before


def test_a_cohort_survives_a_killed_worker_and_driver(cluster, client, tmp_path):
    cases = save_cohort(tmp_path / "patients", 8)
    cb.cohort(cases, tmp_path / "calm", report=False, threads=1)
    options = ["--no-report", "--jobs", 2, "--scheduler", cluster[0]]
    before = disturb(cases, tmp_path / "rough", options, cluster[1], kills=(1, 2))
    cb.cohort(cases, tmp_path / "rough", report=False, cluster=client, jobs=2)
    assert contents(tmp_path / "rough") == contents(tmp_path / "calm")
    assert all(path.stat().st_mtime_ns == time for path, time in before.items())


def test_a_case_that_kills_every_worker_is_a_failure(client, tmp_path):
    study = cb.cohort([jobs.case_that(jobs.kill_own_worker)], tmp_path, cluster=client)
    assert "2 workers in turn died" in study.rows[0].reason


def test_the_manuals_slurm_recipe_with_a_stand_in_for_sbatch(tmp_path, monkeypatch, capsys):
    page = (ROOT / "docs/cohort.md").read_text("utf-8")
    recipe = re.search(r"```python\n(from dask_jobqueue.*?)```", page, re.S)[1]
    tools = {
        "sbatch": 'cp "$1" job.sh; setsid bash job.sh >job.log 2>&1 </dev/null & echo "job $!"',
        "scancel": 'kill -KILL -- "-$1"',
    }
    for name, line in tools.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{line}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)

    class OnLoopback(dask_jobqueue.SLURMCluster):
        def __init__(self, *, interface, scheduler_options, worker_extra_args, **options):
            local = ["--host", HOST, "--dashboard-address", f"{HOST}:0"]
            super().__init__(
                scheduler_options=scheduler_options | {"host": HOST},
                worker_extra_args=worker_extra_args + local,
                **options,
            )

        def scale(self, n=None, jobs=0):
            super().scale(jobs=min(jobs, 1))

    monkeypatch.setattr(dask_jobqueue, "SLURMCluster", OnLoopback)
    save_patient(tmp_path / "patients/one", 0.7)
    exec(recipe, {})
    assert "A cohort of 1: 1 done" in capsys.readouterr().out
    script = (tmp_path / "job.sh").read_text()
    for part in ("#SBATCH --cpus-per-task=8", "#SBATCH -t 04:00:00", "--nthreads 8", f"//{HOST}:"):
        assert part in script
    assert "--nworkers" not in script
