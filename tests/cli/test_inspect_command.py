import json
import tomllib
from pathlib import Path

import nibabel
import numpy as np
import pytest
from scipy.spatial import ConvexHull

import cardiobayes as cb
from cardiobayes.anatomy.idealised import left_ventricle
from cardiobayes.cli import main
from cardiobayes.studies.inspection import inspect_file
from cardiobayes.studies.starter import write_starter_case
from case_samples import save_case, save_map, ventricle


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_mesh_in_words_and_as_json(capsys):
    mesh = ventricle()
    points = np.vstack([mesh.points, [1, 2, -30]]) / 10
    cb.write_mesh("heart.vtu", cb.Mesh(points, mesh.cells, cell_data=mesh.cell_data))
    assert main(["inspect", "heart.vtu", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["mesh"]
    arrays = {array["name"]: array for array in found["arrays"]}
    assert (found["unit"], found["defects"]["unused_nodes"]) == ("cm", 1)
    np.testing.assert_allclose(found["bounds_mm"][0], mesh.points.min(axis=0))
    assert list(arrays["region"]["labels"].values()) == [*np.bincount(mesh.cell_data["region"])]
    assert (arrays["filler"]["placeholder"], arrays["fibre"]["placeholder"]) == (True, False)
    assert (arrays["gappy"]["not_finite"], arrays["tensor6"]["tensors"]) == (1, True)
    assert main(["inspect", "heart.vtu"]) == 0
    assert "Defects: unused nodes (1)" in capsys.readouterr().out


def test_a_map_with_its_dropped_points(capsys):
    Path("map.csv").write_text("x;y;z;LAT\n0;0;0;1,5\n30;0;0;-10000\n0;30;0;80\n")
    assert main(["inspect", "map.csv"]) == 0
    assert "2 usable points, from 1.5 to 80 ms\n    1 dropped: no valid" in capsys.readouterr().out
    assert main(["inspect", "map.csv", "-o", "case.toml"]) == 2


def test_a_terminal_that_lacks_a_letter_still_gets_the_rest(monkeypatch):
    Path("map.csv").write_text("x,y,z,lat,surface\n0,0,0,1,Süd\n30,0,0,50,Süd\n", "utf-8")
    with Path("screen").open("w", encoding="ascii") as screen:
        monkeypatch.setattr("sys.stdout", screen)
        assert main(["inspect", "map.csv"]) == 0
    assert "2 on 'S\\xfcd'" in Path("screen").read_text()


def test_a_case_is_described_even_if_its_map_is_missing(tmp_path, capsys):
    save_case(tmp_path)
    assert main(["inspect", "case.toml"]) == 0
    assert "Unknowns: 6" in capsys.readouterr().out
    Path("map.csv").unlink()
    assert main(["inspect", "case.toml"]) == 2
    assert "Unknowns: 6\nProblem: case.toml: map.file" in capsys.readouterr().out


def test_a_starter_finds_an_onset_on_an_unmapped_surface_and_keeps_names_as_text():
    mesh, array, wall = left_ventricle(6.0), 'Region "1" = [#', 'LV epi"\\ #'
    onset = mesh.points[mesh.point_data["surface"] == 3][100]
    outer = mesh.point_data["surface"] == 2
    lat = cb.Eikonal(mesh).solve(0.6, cb.Onset(onset))[outer]
    file = "it's = [é] #1.vtu"
    cb.write_mesh(file, cb.Mesh(mesh.points, mesh.cells, {}, {array: mesh.cell_data["region"]}))
    save_map(Path("map.csv"), mesh.points[outer], lat, [wall] * len(lat))
    command = ["inspect", file, "--map", "map.csv", "-o", "new/case.toml"]
    assert (main(command), main(command)) == (0, 2)
    tables = tomllib.loads(Path("new/case.toml").read_text(encoding="utf-8"))
    assert (tables["mesh"]["file"], tables["mesh"]["fibres"]) == (f"../{file}", "rule-based")
    assert [tissue["cells"]["array"] for tissue in tables["tissue"].values()] == [array] * 3
    assert tables["surfaces"][wall] == "epicardium"
    assert "registration" not in tables["map"][0]
    assert np.linalg.norm(tables["map"][0]["onset"]["centre"] - onset) < 15


def test_a_starter_without_a_map_blocks_the_bath_and_can_be_prepared():
    mesh = left_ventricle(7.0)
    mesh.cell_data["fibre"][mesh.cell_data["region"] == 2] = 0
    cb.write_mesh("heart.vtu", mesh)
    starter = write_starter_case("case.toml", "heart.vtu")
    assert starter.problems == ["it names no map yet; set map.file"]
    tables = tomllib.loads(starter.text)
    assert (tables["mesh"]["fibres"], tables["tissue"]["region_2"]["speed"]) == ("fibre", 0)
    assert len(inspect_file("case.toml")["case"]["unknowns"]) == 2 + 17 + 2


def test_an_atrial_surface_with_its_own_times_is_personalised():
    count, radius = 1500, 25
    z, turn = np.linspace(-1, 1, count + 2)[1:-1], np.arange(count) * np.pi * (3 - np.sqrt(5))
    unit = np.column_stack([np.sqrt(1 - z**2) * np.cos(turn), np.sqrt(1 - z**2) * np.sin(turn), z])
    lat = radius * np.arccos(unit[:, 0]) / 0.8 + np.random.default_rng(0).normal(0, 2, count)
    cb.write_mesh("atrium.vtu", cb.Mesh(radius * unit, ConvexHull(unit).simplices, {"LAT": lat}))
    assert main(["inspect", "atrium.vtu", "-o", "case.toml"]) == 0
    result = cb.personalise("case.toml", threads=1)
    assert result.parameters["speed.myocardium"]["mean"] == pytest.approx(0.8, rel=0.03)
    assert np.linalg.norm(result.onset - (radius, 0, 0)) < 1


def test_a_label_image_is_personalised_without_its_cavity():
    centres = 3.0 * np.moveaxis(np.indices((23, 23, 12)), 0, -1) - (33, 33, 0)
    radius = np.linalg.norm(centres, axis=3)
    labels = np.select([radius < 20, radius < 32], [1, 2]).astype(np.uint8)
    affine = np.diag([3.0, 3, 3, 1])
    affine[:2, 3] = -33
    nibabel.save(nibabel.Nifti1Image(labels, affine), "heart.nii.gz")
    wall = cb.Grid(labels == 2, 3.0, (-33, -33, 0))
    lat = cb.Eikonal(wall).solve(0.6, cb.Onset((-22, 0, 22)))
    outer = (radius > 30.5) & wall.mask
    noise = np.random.default_rng(0).normal(0, 2, outer.sum())
    save_map(Path("map.csv"), centres[outer], lat[outer] + noise)
    text = write_starter_case("case.toml", "heart.nii.gz", "map.csv").text
    assert tomllib.loads(text)["surfaces"]["endocardium"] == {"array": "labels", "values": [1]}
    # This beat had no fast layer.
    Path("case.toml").write_text(text[: text.index("[fast_layer]")] + text[text.index("[[map]]") :])
    result = cb.personalise("case.toml", threads=1)
    assert result.parameters["speed.labels_2"]["mean"] == pytest.approx(0.6, rel=0.03)
    assert np.linalg.norm(result.onset - (-22, 0, 22)) < 3
    assert np.isinf(result.lat_mean[labels == 1]).all()


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("biv-crtdemo/True_endo.vtu", 0, "4,569 usable points"),
        ("biv-crtdemo/True_LVtree.vtu", 0, "1,141 nodes"),
        ("biv-crtdemo/crtdemo_LVendo_heart_cut.obj", 0, "triangles"),
        ("biv-crtdemo/crtdemo_f0_oriented.vtk", 2, "no cells"),
        ("carp-atrialmtk/Bilayer_Combined_all_Lines_IAC.elem", 0, "non manifold facets (166)"),
        ("carp-atrialmtk/LA_1.pts", 0, "lengths in mm"),
        ("carp-small-atria/atria", 0, "placeholder"),
        ("carto-format", 0, "2 dropped: no valid time"),
        ("carto-format/2-Map.mesh", 0, "2,916 dropped: no valid time"),
        ("eam-openep2/openep_mesh_2_dense.vtk", 0, "62 dropped: no valid time"),
        ("la-fibernet/LA_model.vtk", 0, "1 (558)"),
        ("lv-ldrb/mesh.msh", 0, "776 labelled facets"),
    ],
)
def test_public_files_show_what_their_description_says(shared, capsys, name, status, words):
    assert main(["inspect", str(shared / "data" / name)]) == status
    assert words in "".join(capsys.readouterr())
