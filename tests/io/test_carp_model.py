import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cardiobayes import InputError, Mesh
from cardiobayes.anatomy.fibres import anisotropy_tensors
from cardiobayes.forward.eikonal import Eikonal
from cardiobayes.io.carp_model import read_model, write_model
from mesh_samples import box, skin

START = [([0], 0.0)]


def test_files_are_in_the_units_of_opencarp(tmp_path):
    points, cells = box()
    mesh = Mesh(points, cells)
    speed = np.resize([0.6, 0.3, 0.0], len(cells))
    stimuli = [([4, 2], 5.0), ([7], -3.0)]
    written = write_model(tmp_path / "m", mesh, speed, stimuli, fibres=(0, 0, 20), ratio=0.25)
    assert (written.regions, written.error, written.time_shift) == (2, 0, 3)
    assert_allclose(np.loadtxt(tmp_path / "m.pts", skiprows=1), points * 1000)
    elements = np.loadtxt(tmp_path / "m.elem", int, skiprows=1, usecols=range(1, 6))
    assert_array_equal(elements, np.column_stack([cells, np.resize([2, 1, 0], len(cells))]))
    assert (np.loadtxt(tmp_path / "m.lon", skiprows=1) == (0, 0, 1)).all()
    assert (tmp_path / "m_stim0.vtx").read_text().split() == ["2", "intra", "2", "4"]
    text = written.parameter_file.read_text()
    assert str(tmp_path) not in text
    assert set(text.splitlines()) >= {
        "meshname = m",
        "phys_region[0].num_IDs = 2",
        "gregion[1].ID[0] = 2",
        "gregion[1].dream.vel_l = 600",
        "gregion[1].dream.vel_t = 300",
        "stim[0].ptcl.start = 8.0",
        "stim[1].ptcl.start = 0.0",
    }
    assert_allclose(read_model(written.parameter_file).speed, speed)


@pytest.mark.parametrize("binning", [{"tolerance": 0.0}, {"tolerance": 0.02}, {"bins": 3}])
def test_a_model_read_back_gives_our_times_within_its_error(binning, tmp_path):
    rng = np.random.default_rng(0)
    points, cells = box()
    layer = skin(cells)[:20]
    speed, layer_speed = rng.uniform(0.3, 0.9, len(cells)), rng.uniform(1, 3, len(layer))
    fibres = rng.normal(size=(len(cells), 3))
    tensors = np.concatenate([anisotropy_tensors(fibres, 0.3), [np.eye(3)] * len(layer)])
    solver = Eikonal(Mesh(points, [cells, layer]), tensors)
    ours = solver.solve(np.concatenate([speed, layer_speed]), [0, 9], [0.0, 7.0])

    options = {"fibres": fibres, "ratio": 0.3, "layer": layer, "layer_speed": layer_speed}
    stimuli = [([0, 9], [0.0, 7.0])]
    written = write_model(tmp_path / "m", Mesh(points, cells), speed, stimuli, **options, **binning)
    model = read_model(written.parameter_file)
    assert_allclose(model.speed, np.concatenate([written.speed, written.layer_speed]))
    assert written.error <= binning.get("tolerance", 0.2)
    solver = Eikonal(model.mesh, model.anisotropy)
    theirs = solver.solve(model.speed, model.sources, model.source_times)
    assert_allclose(theirs, ours, rtol=written.error + 1e-5)


def test_bins_reach_the_least_possible_error(tmp_path):
    points, cells = box()
    mesh = Mesh(points, np.tile(cells, (30, 1)))
    written = write_model(tmp_path / "m", mesh, np.geomspace(0.1, 1.6, mesh.n_cells), START, bins=4)
    # Each bin spans a factor of two, and its middle is a third away from either end.
    assert (written.regions, written.error) == (4, pytest.approx(1 / 3, abs=1e-3))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"base": "my model"}, "use letters"),
        ({"speed": -1}, "0 or more"),
        ({"speed": 0}, "every speed is 0"),
        ({"speed": [1, 2]}, "one per cell"),
        ({"ratio": 0.2}, "no fibres"),
        ({"layer": [(0, 1, 2)]}, "go together"),
        ({"bins": 3, "tolerance": 0.1}, "only one"),
        ({"tolerance": 5}, "fraction"),
        ({"stimuli": []}, "stimuli"),
        ({"stimuli": [([999], 0)]}, "indices run"),
    ],
)
def test_a_refused_model_writes_nothing(change, cause, tmp_path):
    arguments = {"base": "m", "mesh": Mesh(*box()), "speed": 0.6, "stimuli": START} | change
    with pytest.raises(InputError, match=cause):
        write_model(tmp_path / arguments.pop("base"), **arguments)
    assert not list(tmp_path.iterdir())
