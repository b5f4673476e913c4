import numpy as np
import pytest

from cardiobayes import InputError
from cardiobayes.anatomy.defects import mesh_defects
from cardiobayes.anatomy.idealised_atrium import left_atrium
from cardiobayes.anatomy.surface import areas, edges
from cardiobayes.anatomy.topology import openings, oriented


@pytest.mark.parametrize("nodes", [200, 700, 5000])
@pytest.mark.parametrize("angles", [(0.55, 0.22), (1.2, 0.35), (0.05, 0.05)])
def test_it_is_a_clean_sphere_with_five_holes(nodes, angles):
    mesh = left_atrium(nodes, valve_angle=angles[0], vein_angle=angles[1])
    ends, shared = edges(mesh.cells)
    assert not any(mesh_defects(mesh).values())
    assert mesh.n_points - len(ends) + mesh.n_cells == 2 - 5
    assert len(openings(mesh.points, mesh.cells)[0]) == 5
    assert set(ends[shared == 1].ravel()) == set(np.flatnonzero(mesh.point_data["rim"]))
    assert len(set((oriented(mesh.cells) == mesh.cells).all(axis=1))) == 1
    assert mesh.n_points == pytest.approx(nodes, rel=0.2)


def test_a_round_atrium_has_the_area_of_a_sphere_less_its_caps():
    mesh = left_atrium(8000, axes=(20, 20, 20), sleeves=0)
    caps = 2 * np.pi * (1 - np.cos([0.55, 0.22, 0.22, 0.22, 0.22])).sum()
    assert areas(mesh.points, mesh.cells).sum() == pytest.approx(400 * (4 * np.pi - caps), rel=1e-3)


def test_shapes_share_their_triangles():
    one, other = left_atrium(500), left_atrium(500, sleeves=[0.1, 0.2, 0.3, 0.4], appendage=0.5)
    assert np.array_equal(one.cells, other.cells)
    assert np.abs(one.points - other.points).max() > 5


@pytest.mark.parametrize(
    "bad",
    [{"nodes": 10}, {"axes": (1, 2)}, {"sleeves": [1, 2]}, {"appendage": 9}, {"vein_angle": 1}],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        left_atrium(**bad)
