import shlex
from pathlib import Path

import meshio
import nibabel
import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block
from cardiobayes.cli import main
from cardiobayes.studies.simulate import simulate

SLAB = block((21, 3, 3), 2.0)
SLAB.points -= (10, 0, 0)
X = SLAB.points[:, 0] + 10
CASE = """
[mesh]
file = "slab.msh"
[tissue.near]
speed = [0.4, 0.6]
[tissue.far]
cells = { array = "gmsh:physical", values = [2] }
speed = [0.1, 3]
[[map]]
onset.position = [-10, 0, 0]
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A bar along x, whose halves have the labels 1 and 2, as a mesh, an image and a case."""
    monkeypatch.chdir(tmp_path)
    tags = [1 + (SLAB.cell_means(X) > 20).astype(np.int32)]
    data = {"gmsh:physical": tags, "gmsh:geometrical": tags}
    mesh = meshio.Mesh(SLAB.points, [("tetra", SLAB.cells)], cell_data=data)
    meshio.write("slab.msh", mesh, "gmsh22", binary=False)
    labels = np.zeros((22, 3, 3), np.uint8)
    labels[:10], labels[10:20] = 1, 2
    nibabel.save(nibabel.Nifti1Image(labels, np.diag([2.0, 2, 2, 1])), "bar.nii")
    np.savetxt("end@1.vtx", np.flatnonzero(X == 0), "%d", header="9\nintra", comments="")
    Path("case.toml").write_text(CASE)


def run(arguments):
    return main(["simulate", *shlex.split(arguments)])


HALVES = "--labels gmsh:physical --speed 1=0.5"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--speed 0.5", X / 0.5),
        ("--speed gmsh:physical", np.minimum(X, 10 + X / 2)),
        (f"{HALVES} --speed 2=2", np.minimum(2 * X, 30 + X / 2)),
        (f"{HALVES} --speed 0", np.where(X > 20, np.inf, 2 * X)),
        ("--speed 1 --fibres 0,-1,0 --anisotropy 0.25", 2 * X),
    ],
)
def test_a_plane_wave(options, expected, capsys):
    assert run(f"slab.msh {options} --source end@1.vtx@-5 -o times.dat") == 0
    np.testing.assert_allclose(np.loadtxt("times.dat"), expected - 5, atol=1e-3)
    assert f"; {np.isinf(expected).sum()} unreached" in capsys.readouterr().out


def test_diffusion_reaches_the_solver_and_reports_its_residual(capsys):
    options = "slab.msh --speed 0.5 --source -10,2,2"
    assert run(f"{options} -o plain.dat") == run(f"{options} --diffusion --tau 3 -o slow.dat") == 0
    solver = cb.Eikonal(SLAB, diffusion=cb.Diffusion(tau=3))
    slow = np.loadtxt("slow.dat")
    np.testing.assert_allclose(slow, solver.solve(0.5, cb.Onset((-10, 2, 2))), atol=0.01)
    assert np.abs(slow - np.loadtxt("plain.dat")).max() > 0.1
    assert capsys.readouterr().out.count("residual is") == 1


def test_a_position_and_a_node_with_their_times():
    assert run("slab.msh --speed 1 --source -9.5,0,0@2 --source 180@10 -o times.csv") == 0
    table = np.loadtxt("times.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(table[:, :3], SLAB.points)
    x = X[::9]
    np.testing.assert_allclose(table[::9, 3], np.minimum(2 + abs(x - 0.5), 50 - x), atol=0.05)


def test_an_image_by_label(capsys):
    assert run("bar.nii --speed 1=0.5 --speed 2=0 --source voxel:0,1,1 -o times.vtu") == 0
    lat = meshio.read("times.vtu").cell_data["lat"][0].reshape(20, 3, 3)
    np.testing.assert_allclose(lat[:10, 1, 1], 4 * np.arange(10), atol=1e-3)
    assert "90 unreached" in capsys.readouterr().out


def test_a_case_takes_chosen_speeds_and_otherwise_the_middle(capsys):
    assert run("case.toml --speed far=2 -o times.vtu") == 0
    lat = meshio.read("times.vtu").point_data["lat"]
    np.testing.assert_allclose(lat[::9], np.minimum(2 * X, 30 + X / 2)[::9], atol=0.01)
    assert "speed.near = 0.5 m/s" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("slab.msh --speed 1", "needs --speed and --source"),
        ("slab.msh --speed 600 --source 0", "m/s from 0 to 20"),
        ("slab.msh --speed nan --source 0", "speed: it is nan"),
        ("slab.msh --speed 0,6 --source 0", "no array '0,6'"),
        ("slab.msh --speed 0 --source 0", "no wave leaves"),
        ("slab.msh --speed 1=1 --source 0", "need labels"),
        (f"slab.msh {HALVES} --source 0", "labels [2] of 'gmsh:physical' have none"),
        (f"slab.msh {HALVES} --speed 7=1 --source 0", "is never 7"),
        (f"slab.msh {HALVES} --speed 1=2 --source 0", "repeats"),
        ("slab.msh --speed 1 --source 189", "--source 189: the node is 189"),
        ("slab.msh --speed 1 --source 0@soon", "--source 0@soon: give"),
        ("slab.msh --speed 1 --source 0,0,900", "outside the tissue"),
        ("slab.msh --speed 1 --source 0 --anisotropy 0.2", "anisotropy needs fibres"),
        ("slab.msh --speed 1 --source 0 --fibres 1,0,0 --anisotropy 4", "at most 1"),
        ("slab.msh --speed 1 --source 0 --tau 2", "add --diffusion"),
        ("bar.nii --speed 1 --source 5", "voxel:I,J,K"),
        ("bar.nii --speed 1 --source voxel:21,0,0", "not a voxel of the mask"),
        ("case.toml --speed scar=1", "no speed named 'scar'; it has near, far"),
        ("case.toml --diffusion", "set the rest in its file"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_written(arguments, message, capsys):
    assert run(f"{arguments} -o times.dat") == 2
    assert message in capsys.readouterr().err
    assert not Path("times.dat").exists()


def test_outputs_are_kept_unless_asked(capsys):
    Path("times.dat").write_text("mine")
    assert run("case.toml -o times.dat") == run("case.toml -o times.txt") == 2
    with pytest.raises(cb.InputError, match="exists"):
        simulate(SLAB, 1.0, [0]).save("times.dat")
    assert Path("times.dat").read_text() == "mine"
    assert run("case.toml -o times.dat --overwrite") == 0
    assert len(np.loadtxt("times.dat")) == SLAB.n_points
