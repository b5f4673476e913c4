from itertools import combinations

import numpy as np
import pytest

from anatomy_samples import labelled, ventricle, volumes
from cardiobayes import InputError
from cardiobayes.anatomy.idealised import block, left_ventricle
from cardiobayes.anatomy.surface import area_vectors, areas, boundary, edges


@pytest.mark.parametrize("options", [{}, {"spacing": 3.0, "axes": (35, 45, 70), "base": 20.0}])
def test_ventricle_is_conforming_and_well_shaped(options):
    mesh = ventricle(**options)
    faces = boundary(mesh)
    sides, sharing = edges(faces)
    assert (sharing == 2).all()
    assert len(np.unique(faces)) - len(sides) + len(faces) == 2
    assert volumes(mesh).min() > 0
    corners = np.pad(mesh.points[mesh.cells], ((0, 0), (0, 0), (0, 1)), constant_values=1)
    normals = np.linalg.inv(corners)[:, :3]
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    cosines = [(normals[..., i] * normals[..., j]).sum(1) for i, j in combinations(range(4), 2)]
    dihedral = np.degrees(np.arccos(np.negative(cosines)))
    assert dihedral.min() > 25 and dihedral.max() < 135


def test_volume_converges_at_second_order():
    exact = 2 / 3 * np.pi * (40 * 40 * 75 - 30 * 30 * 65)
    coarse, fine = (exact - volumes(ventricle(h)).sum() for h in (8.0, 4.0))
    assert np.log2(coarse / fine) == pytest.approx(2, abs=0.25)


def test_labels_lie_on_their_surfaces():
    mesh = ventricle()
    label = mesh.point_data["surface"]
    for value, axes in ((2, (40, 40, 75)), (3, (30, 30, 65))):
        on = np.isclose(((mesh.points / axes) ** 2).sum(axis=1), 1)
        assert (on == (label == value)).all()
    assert np.allclose(mesh.points[label == 1, 2], 0)
    assert set(np.flatnonzero(label)) == set(boundary(mesh).ravel())


def test_helix_is_right_handed_inside_and_left_handed_outside():
    mesh = ventricle()
    x, y, z = mesh.cell_means(mesh.points).T
    radius, fibre, basal = np.hypot(x, y), mesh.cell_data["fibre"], z > -4
    helix = np.degrees(np.arctan(fibre[:, 2] * radius / (x * fibre[:, 1] - y * fibre[:, 0])))
    assert np.allclose(helix[basal], 60 - 12 * (radius[basal] - 30), atol=2.5)
    assert np.allclose(np.linalg.norm(fibre, axis=1), 1)


def test_scar_is_transmural_on_the_free_wall():
    mesh = ventricle()
    region = mesh.cell_data["region"]
    assert (mesh.points[mesh.cells[region > 0], 0] > 0).all()
    assert set(mesh.point_data["surface"][mesh.cells[region == 2]].ravel()) == {0, 2, 3}
    assert volumes(mesh)[region == 2].sum() == pytest.approx(np.pi * 18**2 * 10, rel=0.1)
    assert not left_ventricle(8.0, scar_radius=0, border_width=0).cell_data["region"].any()
    assert len(labelled(mesh, 3)) == len(labelled(mesh, 2))


def test_jittered_blocks_fill_their_boxes():
    solid = block((4, 5, 6), (1.0, 2.0, 0.5), jitter=1 / 6, seed=3)
    assert volumes(solid).min() > 0
    assert volumes(solid).sum() == pytest.approx(3 * 8 * 2.5)
    assert areas(solid.points, boundary(solid)).sum() == pytest.approx(2 * (24 + 20 + 7.5))
    sheet = block((4, 5), 2.0, jitter=0.15)
    signed = area_vectors(sheet.points, sheet.cells)[:, 2]
    assert signed.min() > 0 and signed.sum() == pytest.approx(48)
    assert (sheet.points == block((4, 5), 2.0, jitter=0.15).points).all()
    assert (sheet.points != block((4, 5), 2.0, jitter=0.15, seed=1).points).any()
    assert block((2, 3, 4)).points.reshape(2, 3, 4, 3)[1, 2, 3].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: left_ventricle(0), "spacing is 0"),
        (lambda: left_ventricle(50), "at most 30"),
        (lambda: left_ventricle(0.004), "limit"),
        (lambda: left_ventricle(wall=40), "no cavity"),
        (lambda: left_ventricle(base=60), "base is 60"),
        (lambda: left_ventricle(scar_radius=-1), "negative"),
        (lambda: block((4,)), "two or three axes"),
        (lambda: block((4, 1)), r"shape\[1\] is 1"),
        (lambda: block((4, 4), jitter=0.3), "invert"),
        (lambda: block((9999, 9999, 9999)), "limit"),
    ],
)
def test_impossible_shapes_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
