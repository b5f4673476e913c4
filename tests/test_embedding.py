"""The library as a guest: in other processes and threads, and beside the host's own settings."""

import copy
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_equal
from threadpoolctl import threadpool_info, threadpool_limits

import cardiobayes as cb
import product_samples as samples
from cardiobayes._blas import serial_blas
from cardiobayes._threads import ignoring_warnings
from cardiobayes.studies.illustrated import Illustrated

pytestmark = pytest.mark.filterwarnings("ignore:The result d", "ignore:.*fork:DeprecationWarning")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it forks, or reads /proc")


@pytest.fixture(scope="module")
def worker():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("name", samples.SAMPLES)
def test_copies_and_spawned_workers_give_the_same_answers(name, worker):
    sample = samples.SAMPLES[name]()
    expected = samples.answers(name, sample)  # first, so that whatever it caches is pickled too
    assert b"_core_" not in pickle.dumps(sample)
    assert_equal(samples.answers(name, copy.deepcopy(sample)), expected)
    assert_equal(worker.submit(samples.answers, name, sample).result(), expected)


def test_a_copy_is_of_the_solver_as_it_is_whatever_became_of_its_arrays():
    mesh, tensors = copy.deepcopy(samples.sheet()), np.diag([1.0, 0.2, 1])
    solver, speed = cb.Eikonal(mesh), np.full(mesh.n_cells, 0.6)
    solver.set_anisotropy(tensors)
    times, solution = solver.solve(speed, [0]), solver.linearise(speed, [0])
    for array in (mesh.points, tensors, speed):
        array *= 2
    twin = pickle.loads(pickle.dumps(solver))
    solver.set_anisotropy(None)
    assert_equal(twin.solve(0.6, [0]), times)
    assert_equal(copy.deepcopy(solution).jvp(1.0), solution.jvp(1.0))


@pytest.mark.parametrize("zoned", [False, True])
def test_a_mesh_and_tensors_that_only_the_core_holds_are_copied_exactly(zoned):
    rng, solid = np.random.default_rng(0), samples.block((6, 5, 4), 1.0)
    cells = rng.permutation(solid.cells)
    blocks = [cells[:9, :2], cells[:100], cells[:40, 1:], cells[100:]]
    mesh = cb.Mesh(rng.normal(solid.points, 0.05), blocks)
    roots = np.eye(3) + 0.15 * rng.normal(size=(mesh.n_cells, 3, 3))
    tensors, zones = roots @ roots.mT, np.arange(mesh.n_cells) % 3 if zoned else None
    solver = cb.Eikonal(mesh, tensors, zones=zones)
    speed, onset = rng.uniform(0.5, 1, 3 if zoned else mesh.n_cells), cb.Onset((2.2, 1.4, 1.1))
    solution = solver.linearise(speed, onset)
    for array in (mesh.points, tensors, *mesh.blocks):
        array[:] = 0
    twin = pickle.loads(pickle.dumps(solver))
    solver.set_anisotropy(None)
    assert_equal(twin.solve(speed, onset), solution.times)
    assert_equal(copy.deepcopy(twin).solve(speed, onset), solution.times)
    assert_equal(copy.deepcopy(solution).jvp(speed), solution.jvp(speed))


@pytest.mark.parametrize("name", samples.USES)
def test_threads_may_share_an_object(name):
    expected = samples.USES[name](samples.SAMPLES[name]())
    unused = copy.deepcopy(samples.SAMPLES[name]())
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(samples.USES[name], [unused] * 3):
            assert_equal(found, expected)


def test_whole_studies_on_several_threads_write_what_they_write_alone(tmp_path):
    def study(name):
        case, basis = samples.case(), samples.eigenbasis()
        result = cb.personalise(case, refine=False, chains=2, draws=30, threads=2)
        field = cb.interpolate(samples.sheet(), samples.lat_map(), basis=basis, threads=2)
        files = result.save(tmp_path / name / "a") + field.save(tmp_path / name / "b")
        return [hash(file.read_bytes()) for file in files if file.suffix != ".npz"]

    alone = study("alone")
    with ThreadPoolExecutor(2) as pool:
        assert [*pool.map(study, "xy")] == [alone, alone]


def test_a_solve_sees_one_whole_anisotropy_while_another_thread_changes_it():
    solver, media = cb.Eikonal(samples.block((40, 40), 1.0)), [None, np.diag([1, 0.2, 1])]
    allowed = [solver.set_anisotropy(m) or solver.solve(1, [0]).tobytes() for m in media]
    with ThreadPoolExecutor(2) as pool:
        changing = pool.submit(lambda: [solver.set_anisotropy(m) for m in media * 100])
        assert {solver.solve(1, [0]).tobytes() for _ in range(200)} <= set(allowed)
        changing.result()


def blas_threads():
    return {found["num_threads"] for found in threadpool_info() if found["user_api"] == "blas"}


def test_overlapping_calls_restore_the_hosts_settings_in_any_order():
    filters = list(warnings.filters)
    with threadpool_limits(2, "blas"):
        calls = [serial_blas(), ignoring_warnings("a"), serial_blas(), ignoring_warnings("b")]
        for call in calls:
            call.__enter__()
        for call in calls:
            assert blas_threads() == {1} or call is calls[-1]
            call.__exit__(None, None, None)
        assert blas_threads() == {2} and warnings.filters == filters


def in_a_fork(action):
    process = multiprocessing.get_context("fork").Process(target=action, daemon=True)
    process.start()
    process.join(120)
    process.kill()
    return process.exitcode == 0


@on_linux
def test_a_fork_works_whatever_other_threads_were_doing():
    solver, stop = cb.Eikonal(samples.block((150, 150), 1.0)), threading.Event()
    expected, inside = solver.solve([[1.0] * solver.domain.n_cells] * 2, [0], threads=2), []

    class Slow(cb.MarksReport):
        def _describe(self):
            with serial_blas():
                inside.append(True)
                while not stop.is_set():
                    solver.solve(1, [0])

    def child():
        assert blas_threads() == {2}
        assert cb.MarksReport(samples.marks()).figure_names
        solver.set_anisotropy(None)
        assert_equal(solver.solve([[1.0] * solver.domain.n_cells] * 2, [0], threads=2), expected)

    assert isinstance(vars(Illustrated)["_report"], cached_property)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        busy = pool.submit(lambda: Slow(samples.marks())._report)
        try:
            while not (inside or busy.done()):
                stop.wait(0.01)
            assert all(in_a_fork(child) for _ in range(2))
        finally:
            stop.set()
        busy.result()


def run(script, folder=None, **environment):
    path = os.pathsep.join([str(Path(__file__).parent), *map(os.path.abspath, sys.path)])
    options = {"env": os.environ | {"PYTHONPATH": path} | environment, "cwd": folder}
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=900, **options
    )
    return done.returncode, done.stdout, done.stderr


@on_linux
def test_a_child_may_import_after_its_parent_used_openmp():
    script = """
import ctypes, os, signal, warnings
warnings.filterwarnings("ignore", ".*use of fork")  # Python's own, from 3.12
region = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None)
ctypes.CDLL("libgomp.so.1").GOMP_parallel(region, None, 2, 0)
if os.fork() == 0:
    signal.alarm(60)
    import cardiobayes as cb
    print(cb.Eikonal(cb.Grid([[1, 1, 1]])).solve(1, [(0, 0)], [[0], [1]], threads=2).max())
else:
    os.wait()
"""
    assert run(script) == (0, "3.0\n", "")


def test_the_host_may_exit_while_a_daemon_thread_computes():
    script = """
import threading, time, numpy as np, cardiobayes as cb
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.4)
solver, slow = cb.Eikonal(cb.Grid(np.ones((40, 40, 40)))), Slow()
problem, begun = (1, [(0, 0, 0)], np.zeros((10**5, 1))), threading.Event()
options = {"at": [(1, 1, 1)], "threads": 2, "progress": lambda _: begun.set()}
threading.Thread(target=solver.solve, args=problem, kwargs=options, daemon=True).start()
begun.wait()
import sys; sys.modules["slow"] = slow; del slow
"""
    assert run(script) == (0, "", "")


def test_the_library_prints_nothing_and_leaves_global_state_alone(tmp_path):
    script = "import host_state; host_state.check_public_calls()"
    assert run(script, tmp_path, OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2") == (0, "", "")
