"""Pieces of work in this computer's processes."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import psutil
import pytest
from benches.cohorts import have_ended, until

import cardiobayes as cb
import job_samples as jobs
from cardiobayes.jobs.arithmetic import Arithmetic
from cardiobayes.jobs.process import Died
from cardiobayes.jobs.workers import workers_of


def test_cores_are_shared_and_processes_are_reused_then_ended():
    with workers_of(None, 5) as workers:
        found = dict(workers.each(jobs.whereabouts, "abcdef", at_once=2))
        processes = [psutil.Process(pid) for pid in {own["process"] for own in found.values()}]
        assert [found[k]["item"] for k in range(6)] == list("abcdef")
        assert {own["threads"] for own in found.values()} == {2}
        assert len(processes) == 2 and os.getpid() not in {p.pid for p in processes}
        assert next(workers.each(jobs.whereabouts, "a", at_once=1))[1]["threads"] == 5
        assert next(workers.each(jobs.whereabouts, "a"))[1]["threads"] == 1
    assert have_ended(processes)


def test_one_death_is_made_good_and_two_are_explained(tmp_path):
    calls = [partial(jobs.die_once, tmp_path / "died"), jobs.die, int, partial(os._exit, 5)]
    with workers_of(None, 1) as workers:
        found = dict(workers.each(jobs.call, calls, keep_going=True))
        with pytest.raises(cb.InputError, match="a piece of the work failed"):
            list(workers.each(jobs.call, [jobs.die]))
    assert (found[0], found[2]) == ("survived", 0)
    assert isinstance(found[1], Died) and "signal 9" in str(found[1])
    assert "status 5" in str(found[3])


def test_warnings_and_errors_come_back_and_printing_does_not(capfd):
    with workers_of(None, 1) as workers:
        with pytest.warns(RuntimeWarning, match="mind the gap"):
            assert list(workers.each(jobs.call, [jobs.chatter])) == [(0, 7)]
        with pytest.raises(ZeroDivisionError):
            list(workers.each(jobs.call, [partial(divmod, 1, 0)]))
        with pytest.raises(cb.InputError, match="cannot be sent"):
            list(workers.each(jobs.call, [threading.Lock()]))
    assert capfd.readouterr() == ("", "")


def test_a_simulators_program_reads_no_input_and_ends_with_the_work(tmp_path):
    marker = tmp_path / "pid"
    reads = "import sys; print(len(sys.stdin.read()))"
    lingers = f"import os, time; open({str(marker)!r}, 'w').write(str(os.getpid())); time.sleep(50)"
    with workers_of(None, 2) as workers:
        calls = [partial(jobs.run_program, source) for source in (reads, lingers)]
        number, printed = next(workers.each(jobs.call, calls))
        assert (number, int(printed)) == (0, 0)
        program = psutil.Process(int(until(lambda: marker.exists() and marker.read_text())))
    until(lambda: have_ended([program]), 10)


def test_an_executor_builds_the_same_table():
    def simulator(values):  # no worker can import it, as with a script's or a notebook's
        return jobs.ripples(values)

    build = partial(cb.LookupTable.build, simulator, cb.Parameters({"a": (0, 1), "b": (0, 1)}))
    with ThreadPoolExecutor(1) as executor:
        spread = build(100, batch=16, cluster=executor)
    assert (spread.outputs == build(100, batch=16).outputs).all()


def test_a_worker_is_lowered_to_the_driver_and_never_raised():
    wide = Arithmetic("one", "v4", ("X86_V3", "X86_V4"), (), "SkylakeX")
    narrow = Arithmetic("one", "v3", ("X86_V3",), ("X86_V4",), "Haswell")
    assert wide.settings_to_match(wide) == {}
    assert wide.settings_to_match(narrow) == {
        "CARDIOBAYES_SIMD": "v3",
        "NPY_DISABLE_CPU_FEATURES": "X86_V4",
        "OPENBLAS_CORETYPE": "Haswell",
    }
    for driver in (wide, replace(wide, level="v3"), replace(narrow, level="v4")):
        with pytest.raises(cb.InputError, match="CARDIOBAYES_SIMD=v3 NPY_DISABLE"):
            narrow.settings_to_match(driver)
    with pytest.raises(cb.InputError, match="has one, and this process has two"):
        narrow.settings_to_match(replace(narrow, software="two"))


@pytest.mark.parametrize("cluster", ["", "head", "absent.json", 4])
def test_what_is_no_cluster_is_refused_before_dask_can_start_one(cluster):
    with pytest.raises(cb.InputError, match="give"), workers_of(cluster):
        pass
