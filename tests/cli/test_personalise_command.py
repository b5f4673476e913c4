import json
import re
import shlex
from pathlib import Path

import arviz
import meshio
import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.cli import main
from case_samples import save_map
from study_samples import SPEED, TIME_ZERO, radial, scattered, sheet, sheet_case

CASE = """
[mesh]
file = "sheet.vtu"
[surfaces]
sheet = "all"
[tissue.muscle]
speed = { median = 0.6, log_sd = 0.3 }
[[map]]
file = "Jane Doe.csv"
onset = { surface = "sheet", centre = [25, 30, 0], radius = 15 }
"""


def run(line):
    return main(shlex.split(line))


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, lat_map = tmp_path_factory.mktemp("ward_seven"), sheet_case().maps[0].lat_map
    cb.write_mesh(folder / "sheet.vtu", sheet())
    save_map(folder / "Jane Doe.csv", lat_map.positions, lat_map.lat)
    (folder / "case.toml").write_text(CASE)
    assert main(["personalise", str(folder / "case.toml"), "-o", str(folder / "out")]) == 0
    return folder


@pytest.fixture(autouse=True)
def _within(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_other_programs_read_the_folder_and_agree_with_its_summary():
    speed = json.loads(Path("out/summary.json").read_text())["parameters"]["speed.muscle"]
    draws = arviz.from_netcdf("out/posterior.nc").posterior["speed.muscle"].values
    assert speed["mean"] == pytest.approx(draws.mean())
    assert speed["mean"] == pytest.approx(SPEED, rel=0.05)
    assert speed["rhat"] == pytest.approx(float(arviz.rhat(draws)), abs=1e-6)
    assert speed["ess"] == pytest.approx(float(arviz.ess(draws)), rel=0.01)
    fields = meshio.read("out/fields.vtu")
    assert np.abs(fields.point_data["lat_mean"] - radial(fields.points) - TIME_ZERO).max() < 2
    assert len(table("out/points.csv")) == 150
    for file in Path("out").iterdir():
        assert not re.search(b"Jane Doe|ward_seven", file.read_bytes())


def test_an_earlier_result_is_kept(capsys):
    before = Path("out/summary.json").read_bytes()
    assert run("personalise case.toml -o out --seed 1") == 2
    assert "overwrite" in capsys.readouterr().err
    assert Path("out/summary.json").read_bytes() == before


def test_a_run_that_did_not_converge_says_so_and_keeps_its_draws(capsys):
    assert run("prepare case.toml -o surrogate.npz") == 0
    options = "--surrogate surrogate.npz --max-draws 20 --sampler langevin --plain"
    assert run(f"personalise case.toml -o short {options}") == 1
    assert "NOT CONVERGED" in capsys.readouterr().out
    assert arviz.from_netcdf("short/posterior.nc").posterior["speed.muscle"].shape == (4, 20)


def test_predict(capsys):
    sites = scattered(30, 3)
    save_map(Path("more.csv"), sites / 10, radial(sites) + TIME_ZERO)
    options = "--map-unit cm -o more_out.csv --figure bands.png"
    assert run(f"predict case.toml out --points more.csv {options}") == 0
    found = table("more_out.csv")
    np.testing.assert_allclose(found["lat_mean"], found["measured"], atol=1.5)
    assert Path("bands.png").read_bytes().startswith(b"\x89PNG")

    paced = "predict case.toml out --at 50 -0.1 0 --at 10 0 0 --onset 0 0 0 -o paced.csv"
    assert run(f"{paced} --block 30 0 0 --block 30 60 0") == 0
    assert table("paced.csv")["lat_mean"] == pytest.approx([np.inf, 10 / SPEED], abs=1.5)
    assert run(paced) == 2 and "overwrite" in capsys.readouterr().err


def test_advise(capsys):
    assert run("advise case.toml out --count 4 -o next.csv") == 0
    assert "100 points over 'sheet'" in capsys.readouterr().out
    expected = cb.advise("out", 4, case="case.toml")
    np.testing.assert_allclose(table("next.csv")["gain_bits"], expected.chosen_gain, atol=1e-4)


def test_a_table_of_positions_and_an_edited_error_model_change_nothing():
    Path("places.csv").write_text("X;Y;Z\n55;5,5;0\n")
    Path("edited.toml").write_text(CASE + "[errors]\nmesh = false")
    assert run("predict edited.toml out --positions places.csv --onset 5 55 0 -o a.csv") == 0
    assert run("predict case.toml out --at 55 5.5 0 --onset 5 55 0 -o b.csv") == 0
    assert Path("a.csv").read_text() == Path("b.csv").read_text()


def test_overwriting_removes_the_earlier_figures_alone():
    figures = Path("again/figures")
    figures.mkdir(parents=True)
    for name in ("fit.png", "onset_2.svg", "mine.png"):
        (figures / name).touch()
    run("personalise case.toml -o again --overwrite --plain --no-refine --draws 20 --no-report")
    assert [file.name for file in figures.iterdir()] == ["mine.png"]


@pytest.mark.parametrize(
    "edit",
    [
        ("radius = 15", "radius = 14"),
        ("muscle", "myocardium"),
        ("{ median = 0.6, log_sd = 0.3 }", "[0.243942, 1.475762]"),  # the same range
    ],
)
def test_a_result_is_refused_with_another_case(capsys, edit):
    Path("other.toml").write_text(CASE.replace(*edit))
    assert run("predict other.toml out -o never.csv") == 2
    assert "give the case that it came from" in capsys.readouterr().err
    assert not Path("never.csv").exists()


def test_the_reference_case(shared):
    source = shared / "cases" / "biventricular"
    assert main(["personalise", str(source / "case.toml"), "-o", "reference", "--quiet"]) == 0
    truth = json.loads((source / "truth.json").read_text())
    summary = json.loads(Path("reference/summary.json").read_text())
    for name, speed in truth["speed"].items():
        assert summary["parameters"][f"speed.{name}"]["mean"] == pytest.approx(speed, rel=0.05)
    assert np.linalg.norm(np.subtract(summary["onsets"][0]["position"], truth["onset"])) < 6
    lat = meshio.read("reference/fields.vtu").point_data["lat_mean"]
    assert np.sqrt(np.mean((lat - np.loadtxt(source / "true_lat.dat")) ** 2)) < 2
    assert all(p["rhat"] <= 1.01 and p["ess"] >= 400 for p in summary["parameters"].values())
