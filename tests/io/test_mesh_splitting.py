import numpy as np
import pytest
import pyvista as pv
from numpy.testing import assert_allclose

from cardiobayes.io.raw_mesh import RawMesh, assemble, in_sequence
from mesh_samples import AREA, SIDES, VOLUME, area, box, skin, volumes

SOLIDS = {
    "hexahedron": pv.CellType.HEXAHEDRON,
    "wedge": pv.CellType.WEDGE,
    "pyramid": pv.CellType.PYRAMID,
    "quadratic tetrahedron": pv.CellType.QUADRATIC_TETRA,
    "quadratic hexahedron": pv.CellType.QUADRATIC_HEXAHEDRON,
    "quadratic wedge": pv.CellType.QUADRATIC_WEDGE,
    "quadratic pyramid": pv.CellType.QUADRATIC_PYRAMID,
    "triquadratic hexahedron": pv.CellType.TRIQUADRATIC_HEXAHEDRON,
}
SHEETS = {
    "quadrilateral": pv.CellType.QUAD,
    "quadratic triangle": pv.CellType.QUADRATIC_TRIANGLE,
    "quadratic quadrilateral": pv.CellType.QUADRATIC_QUAD,
}


def split(points, shape, cells):
    cells = np.asarray(cells)
    data = {"row": np.arange(len(cells))}
    return assemble(RawMesh(np.asarray(points, float), in_sequence([(shape, cells)]), {}, data))


@pytest.mark.parametrize("shape", SOLIDS)
@pytest.mark.parametrize("seed", range(3))
def test_solids_fill_the_box_with_no_cracks(shape, seed):
    points, cells = box(SOLIDS[shape], seed)
    mesh = split(points, shape, cells)
    sizes = volumes(points, mesh.cells)
    assert sizes.min() > 1
    assert_allclose(np.bincount(mesh.cell_data["row"], sizes), VOLUME / len(cells))
    # Faces that did not match would count as surface.
    assert area(points, skin(mesh.cells)) == pytest.approx(AREA)
    assert set(mesh.cells.ravel()) == set(cells.ravel())
    assert (mesh.cells[:, :, None] == cells[mesh.cell_data["row"], None]).any(axis=2).all()


@pytest.mark.parametrize("shape", SHEETS)
def test_sheets_keep_their_area_and_side(shape):
    points, cells = box(SHEETS[shape])
    a, b, c = points[split(points, shape, cells).cells.T]
    signed = np.cross(b - a, c - a)[:, 2] / 2
    assert signed.min() > 0 and signed.sum() == pytest.approx(SIDES[0] * SIDES[1])


@pytest.mark.parametrize("turn", range(8))
def test_a_concave_polygon_is_not_folded(turn):
    corners = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]
    points = np.pad(np.roll(corners, turn, axis=0), ((0, 0), (0, 1)))
    mesh = split(points, "polygon", [range(8)])
    assert area(mesh.points, mesh.cells) == pytest.approx(7)


def test_a_collapsed_hexahedron_gives_no_flat_cells():
    points = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 0, 1), (0, 1, 1)]
    mesh = split(points, "hexahedron", [(0, 1, 2, 2, 3, 4, 5, 5)])
    assert_allclose(volumes(mesh.points, mesh.cells), [1 / 6] * 3)


def test_only_triangles_on_the_volume_are_labels():
    points = np.vstack([np.zeros(3), np.eye(3), -np.ones(3)])
    blocks = [("triangle", np.array([(0, 1, 2), (0, 1, 4)])), ("tetrahedron", np.array([range(4)]))]
    mesh = assemble(RawMesh(points, in_sequence(blocks), {}, {"tag": np.array([7, 8, 9])}))
    assert [b.tolist() for b in mesh.blocks] == [[[0, 1, 2, 3]], [[0, 1, 4]]]
    assert mesh.cell_data["tag"].tolist() == [9, 8]
    assert mesh.cell_data["source_cell"].tolist() == [2, 1]
    assert mesh.facet_data["tag"].tolist() == [7]
