import meshio
import numpy as np
import pytest
import pyvista as pv
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from cardiobayes import Grid, InputError, Mesh
from cardiobayes.io.meshes import read_mesh
from cardiobayes.io.vtk import write_mesh
from mesh_samples import VOLUME, area, box, skin, volumes


@pytest.mark.parametrize("suffix", [".vtp", ".vtk"])
def test_polydata_cell_arrays_follow_lines_polygons_and_strips(suffix, tmp_path):
    points = 60.0 * np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0), (0, 2, 0), (1, 2, 0)])
    data = pv.PolyData(
        points, [4, 0, 1, 2, 3], lines=[3, 0, 2, 4], strips=[4, 3, 2, 4, 5], verts=[1, 0]
    )
    data.cell_data["tag"] = [10, 11, 12, 13]
    data.point_data["names"] = list("abcdef")
    data.save(tmp_path / f"a{suffix}")
    mesh = read_mesh(tmp_path / f"a{suffix}")
    assert mesh.cell_data["tag"].tolist() == [12, 12, 13, 13, 11, 11]
    assert area(mesh.points, mesh.cells) == pytest.approx(2 * 60**2)
    assert mesh.blocks[1].tolist() == [[0, 2], [2, 4]]


@pytest.mark.parametrize("suffix", [".vtr", ".vts"])
def test_structured_grids_become_tetrahedra(suffix, tmp_path):
    data = pv.RectilinearGrid([0.0, 10, 40], [0.0, 50], [0.0, 20, 60])
    (data if suffix == ".vtr" else data.cast_to_structured_grid()).save(tmp_path / f"a{suffix}")
    mesh = read_mesh(tmp_path / f"a{suffix}")
    assert_allclose(mesh.points, data.points)
    assert volumes(mesh.points, mesh.cells).sum() == pytest.approx(VOLUME)


def test_an_image_of_point_labels_is_a_grid(tmp_path):
    image = pv.ImageData(dimensions=(4, 5, 6), spacing=(9, 10, 11), origin=(1, 2, 3))
    image["segmentation"] = np.arange(120) % 7
    image.save(tmp_path / "a.vtk")
    grid = read_mesh(tmp_path / "a.vtk")
    index = np.rint((image.points - (1, 2, 3)) / (9, 10, 11)).astype(int)
    assert_allclose(grid.position(index), image.points)
    assert_array_equal(grid.data["labels"][tuple(index.T)], image["segmentation"])


def test_a_written_mesh_opens_elsewhere_and_its_layer_still_conducts(tmp_path):
    points, cells = box()
    blocks = [cells, skin(cells)[:5], cells[:2, :2]]
    name = '=<b>"µ" & co</b>'
    mesh = Mesh(points, blocks, {name: np.where(points[:, 0] > 0, points[:, 1], np.inf)})
    mesh.cell_data = {"fibre": mesh.cell_means(points), "scar": np.arange(mesh.n_cells) % 2 == 0}
    write_mesh(tmp_path / "a.vtu", mesh)
    other, again = meshio.read(tmp_path / "a.vtu"), read_mesh(tmp_path / "a.vtu")
    for block, theirs, ours in zip(blocks, other.cells, again.blocks, strict=True):
        assert_array_equal(theirs.data, block)
        assert_array_equal(ours, block)
    assert_array_equal(other.points, points)
    for read in (other, again):
        assert_array_equal(read.point_data[name], mesh.point_data[name])
    for key, array in mesh.cell_data.items():
        assert_array_equal(np.concatenate(other.cell_data[key]), array)


@pytest.mark.parametrize("shape", [(4, 5, 6), (5, 6)])
@pytest.mark.parametrize("suffix", [".vtu", ".vti"])
def test_a_written_grid_has_its_values_at_its_voxels(shape, suffix, tmp_path):
    mask = np.random.default_rng(0).random(shape) > 0.3
    axes = Rotation.from_rotvec([0.3, 0.2, 0.1]).as_matrix() * (1, -1, 1)
    grid = Grid(mask, [9, 10, 11][: len(shape)], (1, 2, 3), axes)
    grid.data["where"] = grid.position(np.moveaxis(np.indices(shape), 0, -1))
    write_mesh(tmp_path / f"a{suffix}", grid)
    other = pv.read(tmp_path / f"a{suffix}")
    assert_allclose(other.cell_centers().points, other.cell_data["where"], atol=1e-4)
    if suffix == ".vti":
        assert_allclose(read_mesh(tmp_path / "a.vti").points, grid.points)
    else:
        measure = other.volume if len(shape) == 3 else other.area
        assert measure == pytest.approx(mask.sum() * grid.spacing.prod())


def test_what_cannot_be_written_is_refused(tmp_path):
    mesh = Mesh(*box())
    with pytest.raises(InputError, match=r"end its name in \.vtu"):
        write_mesh(tmp_path / "a.vti", mesh)
    with pytest.raises(InputError, match="cannot write"):
        write_mesh(tmp_path / "absent" / "a.vtu", mesh)
    mesh.point_data["names"] = np.full(mesh.n_points, "a")
    with pytest.raises(InputError, match="'names'"):
        write_mesh(tmp_path / "a.vtu", mesh)
    assert not list(tmp_path.iterdir())
