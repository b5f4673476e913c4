import numpy as np
import pytest

from anatomy_samples import labelled, ventricle, volumes
from cardiobayes import InputError, Mesh
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.refine import refine
from cardiobayes.anatomy.surface import area_vectors, areas, boundary


def test_children_are_equal_conforming_parts_of_their_parent():
    mesh = block((3, 4, 3), jitter=0.16)
    fine = refine(mesh)
    assert (fine.points[: mesh.n_points] == mesh.points).all()
    assert np.allclose(volumes(fine), np.repeat(volumes(mesh), 8) / 8)
    assert len(boundary(fine)) == 4 * len(boundary(mesh))


def test_blocks_facets_and_data_are_carried():
    solid = block((2, 2, 3))
    faces = boundary(solid)
    mesh = Mesh(
        solid.points,
        [[[0, 11]], solid.cells, faces[:3]],
        {"linear": solid.points @ [1.0, 2.0, 3.0]},
        facets=faces,
        facet_data={"normal": area_vectors(solid.points, faces)},
    )
    mesh.cell_data["centre"] = mesh.cell_means(mesh.points)
    fine = refine(mesh)
    assert [len(cells) for cells in fine.blocks] == [2, 96, 12]
    assert np.allclose(fine.point_data["linear"], fine.points @ [1, 2, 3])
    assert np.allclose(4 * area_vectors(fine.points, fine.facets), fine.facet_data["normal"])
    for centre in mesh.cell_data["centre"]:
        children = (fine.cell_data["centre"] == centre).all(axis=1)
        assert np.allclose(fine.cell_means(fine.points)[children].mean(axis=0), centre)


@pytest.mark.parametrize("values", [(0, 1, 2, 3), (5, 9, 1, 0)])
def test_labelled_surfaces_keep_their_extent_however_they_are_numbered(values):
    coarse = ventricle(8.0)
    label = np.array(values)[coarse.point_data["surface"]]
    mesh = Mesh(coarse.points, coarse.cells, {"surface": label})
    fine = refine(mesh)
    for value in values[2:]:
        before, after = (areas(m.points, labelled(m, value)).sum() for m in (mesh, fine))
        assert after == pytest.approx(before)
    inside = np.flatnonzero(fine.point_data["surface"] == values[0])
    assert set(inside) == set(range(fine.n_points)) - set(boundary(fine).ravel())


def test_too_many_children_are_refused(monkeypatch):
    monkeypatch.setattr("cardiobayes.anatomy.refine.MAX_CELLS", 40)
    with pytest.raises(InputError, match="48 cells"):
        refine(block((2, 2, 2)))
