"""Ctrl-C stops work that is under way, and leaves things usable. benches/interrupts.py times it."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_equal

import cardiobayes as cb
import product_samples as samples
from cardiobayes import _threads
from cardiobayes.anatomy.idealised import block
from cardiobayes.cli import main
from cardiobayes.forward.restitution import restitution
from cardiobayes.io import isolated


@contextmanager
def interrupted(monkeypatch):
    """Signals at compiled code's first look, so the block fails if that never looks."""
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_threads, "heed_interrupt", lambda: signal.raise_signal(signal.SIGINT))
        yield


def test_one_solve_stops_and_its_solver_then_gives_the_same_answers(monkeypatch):
    solver = cb.Eikonal(block((25, 25, 25), 1.0), diffusion=cb.Diffusion())
    expected = solver.solve(0.5, [0])
    with interrupted(monkeypatch):  # each onset seeds the whole block
        solver.solve(0.5, [cb.Onset((5, 5, 5), radius=50.0)] * 100)
    assert_equal(solver.solve(0.5, [0]), expected)


def test_an_interrupted_change_of_anisotropy_keeps_the_earlier_one(monkeypatch):
    solver = cb.Eikonal(block((45, 45, 45), 1.0), diffusion=cb.Diffusion())
    expected = solver.solve(0.5, [0])
    with interrupted(monkeypatch):
        solver.set_anisotropy(np.diag([1, 0.2, 0.2]))
    assert_equal(solver.solve(0.5, [0]), expected)


@pytest.mark.parametrize("slow", [0, 1])
def test_the_caller_heeds_while_it_waits_for_another_thread(monkeypatch, slow):
    solver = cb.Eikonal(block((25, 25, 25), 1.0))
    speeds = np.zeros((2, solver.domain.n_cells))
    speeds[slow] = 0.5  # the other solve is blocked at once
    with interrupted(monkeypatch):
        solver.solve(speeds, [cb.Onset((5, 5, 5), radius=50.0)] * 100, threads=2)


@pytest.mark.parametrize("threads", [1, 2])
def test_chains_tissue_and_cables_stop(monkeypatch, threads):
    observed = samples.surrogate()(np.zeros((1, 2)))[0]
    with interrupted(monkeypatch):
        cb.sample(samples.surrogate(), observed, 0.01, chains=2, draws=10**6, threads=threads)
    tissue = cb.Monodomain(block((150, 150), 0.4), tau_close=1e6)  # so it never rests
    with interrupted(monkeypatch):
        tissue.run([cb.Stimulus(np.arange(600))], 6e5, threads=threads)
    with interrupted(monkeypatch):
        restitution(np.tile([0.1, 0.1, 9, 120, 120], (10**4, 1)), [300.0], threads=threads)
    assert sys.float_info.min / 4 > 0  # those flush subnormal numbers while they run


def test_eigenpairs_stop(monkeypatch):
    with interrupted(monkeypatch):
        cb.Eigenbasis(block((150, 150), 1.0), 1000, threads=2)


def test_a_pool_stops_the_solves_that_its_threads_have_begun():
    solver, begun = cb.Eikonal(block((25, 25, 25), 1.0)), threading.Event()
    batch = {"source_times": np.zeros((10**4, 1)), "at": [0], "progress": lambda _: begun.set()}
    with pytest.raises(KeyboardInterrupt), _threads.thread_pool(1) as pool:
        running, waiting = (pool.submit(solver.solve, 1, [0], **batch) for _ in range(2))
        begun.wait()
        signal.raise_signal(signal.SIGINT)
    assert isinstance(running.exception(), KeyboardInterrupt) and waiting.cancelled()


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a named pipe")
def test_a_reading_process_ends_with_its_caller(tmp_path, monkeypatch):
    os.mkfifo(pipe := tmp_path / "slow.mat")
    started, opened = [], []

    class Noted(subprocess.Popen):
        def __enter__(self):
            started.append(self)
            return self

    def interrupt():
        opened.append(pipe.open("wb"))  # which returns once the reader has opened it
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(subprocess, "Popen", Noted)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "patient_reader.py").write_text("def read(path): open(path).read()")
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        isolated.read("patient_reader", pipe, library="none", may_be_packed=False)
    with opened[0]:
        assert started[0].wait(60) == -signal.SIGKILL


def test_a_command_gives_its_status_and_keeps_the_earlier_result(tmp_path, monkeypatch, capsys):
    (tmp_path / "summary.json").write_text("earlier")
    monkeypatch.setattr(_threads, "heed_interrupt", lambda: signal.raise_signal(signal.SIGINT))
    options = ["-o", str(tmp_path), "--overwrite", "--quiet", "--draws", "100000"]
    assert main(["personalise", str(samples.CASE), *options]) == 130
    assert "Traceback" not in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
