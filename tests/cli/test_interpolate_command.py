import json
import shutil

import numpy as np
import pytest
import pyvista

import cardiobayes as cb
from cardiobayes.cli import main
from cardiobayes.mapping.simulated_electrograms import simulated_beats
from chromium_driver import chromium
from surface_samples import rms, small_atrium


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command on files that bear a patient's name."""
    monkeypatch.chdir(tmp_path)
    truth = small_atrium()[0]
    nodes, lat = truth.measure(120, 0)
    mesh = cb.Mesh(truth.mesh.points, truth.mesh.cells, {"Doe": truth.lat})
    cb.write_mesh("Doe.vtu", mesh)
    cb.write_map("Doe.csv", cb.LatMap(mesh.points[nodes], lat + 20))
    return lambda *options: main(["interpolate", "Doe.vtu", "Doe.csv", *options])


def test_files_become_a_folder(run, tmp_path, capsys):
    assert run("-o", "out", "--sd", "1", "--modes", "128", "--source", "-0.5,-24,-9") == 0
    assert "Mapped by the eikonal model" in capsys.readouterr().out
    mean = cb.read_mesh("out/fields.vtu").point_data["lat_mean"]
    assert rms(mean - 20 - small_atrium()[0].lat) < 1.2
    assert json.loads((tmp_path / "out/summary.json").read_text())["sources"][0]["known"]
    files = sorted((tmp_path / "out").iterdir())
    assert [f.name for f in files] == ["fields.vtu", "points.csv", "report.html", "summary.json"]
    assert not any(word in f.read_bytes() for f in files for word in (b"Doe.", b'"Doe"'))
    assert run("-o", "out") == 2
    assert "overwrite" in capsys.readouterr().err


def test_signals_become_a_map_of_the_surface(run):
    truth = small_atrium()[0]
    signals = simulated_beats(truth.lat[::8] + 50, duration=260, clip=0.7).signals
    np.savez("beats.npz", signals=signals, positions=truth.mesh.points[::8], rate=1000)
    assert main(["annotate", "beats.npz", "-o", "marks", "--no-report"]) == 0
    assert main(["interpolate", "Doe.vtu", "marks", "-o", "out", "--no-report"]) == 0
    assert rms(cb.read_mesh("out/fields.vtu").point_data["lat_mean"] - 50 - truth.lat) < 1


def test_the_remedy_for_a_map_in_cm_is_the_maps_option(run, capsys):
    in_mm = cb.read_map("Doe.csv")
    cb.write_map("Doe.csv", cb.LatMap(in_mm.positions / 10, in_mm.lat))
    assert run("-o", "out") == 2
    assert "--map-unit='cm'" in capsys.readouterr().err
    assert run("-o", "out", "--map-unit=cm", "--modes", "64", "--no-report") == 0


def test_a_basis_is_kept_for_its_mesh_alone(run, capsys, monkeypatch):
    options = "--method", "gp", "--basis", "basis.npz", "--no-report"
    assert run("-o", "one", "--modes", "64", *options) == 0
    monkeypatch.setattr("cardiobayes.mapping.eigenbasis.lowest_eigenpairs", None)
    assert run("-o", "two", *options) == 0
    one, two = (cb.read_mesh(f"{name}/fields.vtu").point_data["lat_sd"] for name in ("one", "two"))
    assert np.array_equal(one, two)
    assert run("-o", "three", "--modes", "65", *options) == 2
    mesh = small_atrium()[0].mesh
    cb.write_mesh("Doe.vtu", cb.Mesh(1.01 * mesh.points, mesh.cells))
    assert run("-o", "three", *options) == 2
    assert "another mesh" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--source", "1,2"], "X,Y,Z"),
        (["--method", "spde", "--modes", "9"], "no eigenbasis"),
        (["--basis", "Doe.csv"], "cannot be read"),
    ],
)
def test_mistakes_are_explained(run, capsys, options, message):
    assert run("-o", "out", *options) == 2
    assert message in capsys.readouterr().err


def test_an_image_is_refused(run, capsys):
    image = pyvista.ImageData(dimensions=(41, 41, 41), spacing=(2, 2, 2))
    image.cell_data["labels"] = np.ones(image.n_cells, np.uint8)
    image.save("labels.vti")
    assert main(["interpolate", "labels.vti", "Doe.csv", "-o", "out"]) == 2
    assert "give a mesh of its surface" in capsys.readouterr().err


def test_a_clinical_shell_with_its_own_times(shared, tmp_path):
    file = shared / "data/eam-openep2/openep_mesh_2_dense.vtk"
    assert main(["interpolate", str(file), "-o", str(tmp_path), "--method", "gp"]) == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (sum(summary["dropped"].values()), summary["repairs"]) == (62, {"tiny islands": 1})
    mean = cb.read_mesh(tmp_path / "fields.vtu").point_data["lat_mean"]
    assert np.isfinite(mean).all()
    assert np.nanmedian(np.abs(mean - cb.read_mesh(file).point_data["LAT"])) < 1


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_page_draws_offline(run, tmp_path):
    assert run("-o", "out", "--modes", "64") == 0
    page = tmp_path / "out/report.html"
    with chromium(tmp_path / "profile") as browser:
        browser.open(page, 600, 400)
        browser.evaluate("drawAll().then(() => 1)")
        assert browser.evaluate("document.querySelectorAll('.map canvas').length") >= 6
        assert browser.evaluate("document.title") == "Interpolated activation map"
        assert (browser.errors(), browser.requests()) == ([], [page.as_uri()])
