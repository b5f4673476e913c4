"""Whatever stops a save, the earlier result or the new one is left whole."""

import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

import cardiobayes as cb
import product_samples as samples
from cardiobayes._saving import named, recover, replacing, replacing_files
from cardiobayes.cli import main
from cardiobayes.io.carp_model import write_model

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.filterwarnings("ignore:The result d", "ignore:.*fork:DeprecationWarning")

OLD = {"summary.json": b"old", "a": b"old", "stale": b"old", "sub/b": b"old", "gone/c": b"old"}
NEW = {"summary.json": b"new", "a": b"new", "added": b"new", "sub/b": b"new"}
MINE = {"notes.txt": b"mine", "sub/notes.txt": b"mine"}


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def held(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def save(folder, files=NEW, overwrite=True):
    with replacing_files(folder, "summary.json", named(OLD), overwrite) as staged:
        put(staged, files)


def stopped(action, step, stop):
    """Run it in a child that stops before its step-th change to a folder. True if it got there."""

    def child():
        steps = count()

        def hook(event, _):
            if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") and next(steps) == step:
                stop()

        sys.addaudithook(hook)
        try:
            action()
        finally:
            os._exit(int(next(steps) > step))

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return process.exitcode != 0


def kill():
    os._exit(9)


def interrupt():
    raise KeyboardInterrupt


def refuse():
    raise PermissionError(13, "Permission denied")


@pytest.mark.parametrize("stop", [kill, interrupt, refuse])
def test_a_save_stopped_at_any_step_leaves_one_whole_result(tmp_path, stop):
    save(tmp_path / "imports")
    survivors = set()
    for step in count():
        put(folder := tmp_path / str(step), OLD | MINE)
        if not stopped(lambda folder=folder: save(folder), step, stop):
            break

        def shown(folder=folder):
            return {k: v for k, v in held(folder).items() if not k.startswith(".")}

        assert MINE.items() <= shown().items()
        assert not {b"old", b"new"} <= set(shown().values())
        assert "summary.json" not in shown() or shown() in (OLD | MINE, NEW | MINE)
        stopped(lambda folder=folder: recover(folder), step % 7, kill)
        recover(folder)
        assert shown() in (OLD | MINE, NEW | MINE)
        survivors.add(shown()["a"])
        save(folder)
        assert held(folder) == NEW | MINE
    assert survivors == {b"old", b"new"}
    assert not (folder / "gone").exists()


def test_a_result_opens_after_a_kill_between_its_moves(tmp_path):
    samples.result().save(tmp_path, report=False)

    def again():
        def hook(event, arguments):
            if event == "os.rename" and Path(arguments[1]) == tmp_path / "summary.json":
                kill()

        sys.addaudithook(hook)
        samples.result().save(tmp_path, overwrite=True, report=False)

    assert stopped(again, 10**6, kill) and not (tmp_path / "summary.json").exists()
    found = cb.predict(tmp_path, samples.lat_map().positions[:20], case=samples.CASE)
    assert found.mean == pytest.approx(samples.prediction().mean)


def test_saves_at_the_same_time_do_not_mix_and_only_one_is_first(tmp_path):
    def attempt(number, overwrite):
        try:
            save(tmp_path, dict.fromkeys(NEW, bytes([number])), overwrite)
        except cb.InputError:
            return False
        return True

    for overwrite, saved in ((False, 1), (True, 6)):
        with ThreadPoolExecutor(6) as pool:
            assert sum(pool.map(attempt, range(6), [overwrite] * 6)) == saved
        assert held(tmp_path).keys() == NEW.keys() and len(set(held(tmp_path).values())) == 1


def test_a_link_stays_a_link_and_a_private_file_private(tmp_path):
    put(tmp_path, {"real": b"old"})
    (tmp_path / "real").chmod(0o600)
    (tmp_path / "link").symlink_to("real")
    with replacing(tmp_path / "link", True) as file:
        file.write_bytes(b"new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_bytes() == b"new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_only_files_are_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    with pytest.raises(cb.InputError, match="folder or a device"):
        cb.write_map(tmp_path / "pipe.csv", samples.lat_map())
    put(tmp_path, before := {"summary.json": b"old", "added/notes.txt": b"mine"})
    with pytest.raises(cb.InputError, match="folder or a device"):
        save(tmp_path)
    assert held(tmp_path) == before


def test_recovery_follows_no_link_out_of_the_folder(tmp_path):
    put(tmp_path / "elsewhere", MINE)
    (tmp_path / "result/.summary.json.saving").mkdir(parents=True)
    (tmp_path / "result/.summary.json.saving/earlier").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(cb.InputError, match="not left by a save"):
        recover(tmp_path / "result")
    assert held(tmp_path / "elsewhere") == MINE


def saver(name, file, **options):
    return lambda folder, **more: samples.SAMPLES[name]().save(folder / file, **options, **more)


def frames(folder, **more):
    run = samples.tissue_run()
    mesh = samples.block((12, 12), 0.4)
    cb.write_frames(folder / "wave.pvd", mesh, run.frames, run.frame_times, **more)


WRITERS = {
    **{
        name: saver(name, "a.npz")
        for name in ("surrogate", "table", "shape_model", "prepared", "eigenbasis")
    },
    **{name: saver(name, "a.csv") for name in ("prediction", "advice", "simulation")},
    **{
        name: saver(name, "out", report=False)
        for name in ("result", "marks_report", "field", "twin", "risk")
    },
    "report": saver("marks_report", "out"),
    "state": lambda folder, **more: samples.tissue_run().state.save(folder / "a.npz", **more),
    "mesh": lambda folder, **more: cb.write_mesh(folder / "a.vtu", samples.sheet(), **more),
    "map": lambda folder, **more: cb.write_map(folder / "a.csv", samples.lat_map(), **more),
    "frames": frames,
    "model": lambda folder, **more: write_model(folder / "m", samples.sheet(), 1, [(0, 0)], **more),
    "export": lambda folder, **more: cb.export_opencarp(samples.result(), folder, draws=2, **more),
    "starter": lambda folder, **more: cb.write_starter_case(
        folder / "case.toml", samples.CASE.with_name("sheet.vtu"), **more
    ),
}


@contextmanager
def files_limited_to(size):
    """The system then refuses a write part of the way through, as a full disk does."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", WRITERS)
def test_neither_a_full_disk_nor_a_second_save_loses_anything(tmp_path, name, capfd):
    WRITERS[name](tmp_path)
    sizes = {len(content) for content in held(tmp_path).values()}
    put(tmp_path, before := dict.fromkeys(held(tmp_path), b"earlier") | MINE)
    with pytest.raises(cb.InputError, match="already exists"):
        WRITERS[name](tmp_path, overwrite=False)
    for size in {0, *(size * 9 // 10 for size in sizes)}:
        with pytest.raises(cb.InputError) as refusal, files_limited_to(size):
            WRITERS[name](tmp_path, overwrite=True)
        refusal.match("cannot write .*: File too large; free some space")
        assert ".saving" not in str(refusal.value)
        assert held(tmp_path) == before
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("format", ["png", "pdf"])
def test_a_command_explains_a_full_disk_and_keeps_its_figure(tmp_path, format, capsys):
    figure = tmp_path / f"bands.{format}"
    command = ["predict", samples.CASE, samples.CASE.with_name("result"), "--at", 9, 9, 0]
    command += ["-o", tmp_path / "a.csv", "--figure", figure, "--overwrite", "--quiet"]
    assert main([*map(str, command)]) == 0
    before = held(tmp_path)
    with files_limited_to(2000):
        assert main([*map(str, command)]) == 2
    assert f"cannot write {figure}" in capsys.readouterr().err and held(tmp_path) == before


def test_a_command_explains_that_what_it_prints_did_not_fit(tmp_path):
    command = [sys.executable, "-Bm", "cardiobayes", "inspect", samples.CASE.with_name("map.csv")]
    with (tmp_path / "printed").open("w") as file, files_limited_to(10):
        process = subprocess.Popen(
            command, stdout=file, stderr=subprocess.PIPE, text=True, restore_signals=False
        )
    assert process.communicate()[1].splitlines() == ["error: [Errno 27] File too large"]
    assert process.returncode == 2


def test_figures_go_with_their_result(tmp_path):
    put(tmp_path, {"figures/mine.png": b"mine", "figures/beats.svg": b"earlier"})
    report = samples.marks_report()
    report.save(tmp_path, overwrite=True, report=False)
    assert "figures/beats.svg" in held(tmp_path)
    report.save(tmp_path, overwrite=True, report=False, figures=False)
    assert [name for name in held(tmp_path) if "figures" in name] == ["figures/mine.png"]


def test_a_shorter_series_leaves_none_of_the_earlier_frames(tmp_path):
    mesh = samples.sheet()
    for number in (3, 1):
        voltage = [mesh.points[:, 0]] * number
        cb.write_frames(tmp_path / "w.pvd", mesh, voltage, range(number), overwrite=True)
    assert {*held(tmp_path)} == {"w.pvd", "w/00000.vtu"}
