import numpy as np
import pytest

from anatomy_samples import in_ellipsoid, labelled, public_mesh, ventricle, voxels
from cardiobayes import InputError
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.patch import SurfacePatch
from cardiobayes.anatomy.projection import Projector
from cardiobayes.anatomy.surface import area_vectors, areas, boundary

SLIT_FOLDS = 0.003  # slits shear the table's cells so far that a few turn over
AXIS = (np.arange(200) + 0.5) / 100 - 1
EVEN = np.stack(np.meshgrid(AXIS, AXIS + 1e-3, indexing="ij"), axis=2).reshape(-1, 2)


def polynomial_residual(patch, order):
    uv = EVEN[::7]
    terms = [uv[:, 0] ** i * uv[:, 1] ** j for i in range(order + 1) for j in range(order + 1 - i)]
    return np.sqrt(np.linalg.lstsq(np.transpose(terms), patch(uv))[1].sum() / len(uv))


def assert_covers_evenly(patch, points, triangles, tolerance, folded=0.0):
    """The square's points lie on the surface, do not fold, and fall on it by area."""
    found = Projector(points, triangles)(patch(EVEN))
    assert np.quantile(found.distance, 0.99) < 0.04
    normals = np.cross(*patch.jacobian(EVEN).transpose(2, 0, 1))
    facing = (normals * area_vectors(points, triangles)[found.cell]).sum(axis=1)
    assert min((facing < 0).mean(), (facing > 0).mean()) <= folded
    centres, area = points[triangles].mean(axis=1), areas(points, triangles)
    zone = Projector(centres[:: len(centres) // 12], np.arange(12).repeat(2).reshape(-1, 2))
    zones = zone(centres).cell
    share = np.bincount(zones[found.cell]) / len(EVEN)
    assert np.allclose(share, np.bincount(zones, area) / area.sum(), rtol=tolerance)


@pytest.mark.parametrize("radius", [0.3, 12.0])
def test_ball_on_a_plane_is_a_uniform_disc(radius):
    sheet = block((11, 11), 4.0, jitter=0.16)
    centre = np.array([19.0, 21.0, 0.6 * radius])
    patch = SurfacePatch(sheet.points, sheet.cells, centre, radius)
    assert patch.area == pytest.approx(np.pi * (0.8 * radius) ** 2, rel=0.002)
    x, y, _ = (patch(EVEN) - centre).T / (0.8 * radius)
    counts = np.histogram2d(x**2 + y**2, np.arctan2(y, x), (4, 6), [(0, 1), (-np.pi, np.pi)])[0]
    assert np.allclose(counts, len(EVEN) / 24, rtol=0.03)
    assert polynomial_residual(patch, 8) < 0.003 * radius


def test_jacobian_and_inverse_agree_with_the_map():
    mesh = ventricle()
    patch = SurfacePatch(mesh.points, labelled(mesh, 3), (-28, 0, -25), 20)
    uv = np.random.default_rng(0).uniform(-0.99, 0.99, (200, 2))
    differences = [(patch(uv + step) - patch(uv - step)) / 2e-7 for step in 1e-7 * np.eye(2)]
    assert np.allclose(patch.jacobian(uv), np.stack(differences, axis=2), atol=1e-4)
    assert np.allclose(patch.coordinates(patch(uv)), uv, atol=2e-3)
    assert np.allclose(patch([[-1, -1], [1, -1], [1, 1]]), patch.table[[0, -1, -1], [0, 0, -1]])
    with pytest.raises(InputError, match=r"uv\[0, 1\] is 1.5"):
        patch([[0, 1.5]])


@pytest.mark.parametrize("holes", [[], [(-25, 0, -35), (0, 28, -25)]])
def test_deep_cup_is_covered_evenly_whatever_the_triangles_orientation(holes):
    mesh = ventricle()
    cup = labelled(mesh, 3)
    for hole in holes:
        cup = cup[np.linalg.norm(mesh.points[cup].mean(axis=1) - hole, axis=1) > 9]
    flipped = np.random.default_rng(0).random((len(cup), 1)) < 0.5
    patch = SurfacePatch(mesh.points, np.where(flipped, cup[:, ::-1], cup))
    assert_covers_evenly(patch, mesh.points, cup, *((0.05, SLIT_FOLDS) if holes else (0.03, 0)))


def test_a_handle_is_cut_open():
    sheet = block((31, 17))
    u, v = (sheet.points[:, :2] * 2 * np.pi / (30, 16)).T
    ring = 20 + 8 * np.cos(v)
    points = np.column_stack([ring * np.cos(u), ring * np.sin(u), 8 * np.sin(v)])
    i, j = np.divmod(sheet.cells, 17)
    torus = i % 30 * 17 + j % 16
    torus = torus[np.linalg.norm(points[torus].mean(axis=1) - (28, 0, 0), axis=1) > 8]
    patch = SurfacePatch(points, torus)
    assert patch.area == pytest.approx(areas(points, torus).sum())
    assert_covers_evenly(patch, points, torus, 0.08, SLIT_FOLDS)


def test_only_the_piece_nearest_the_centre_is_taken():
    mesh = ventricle()
    patch = SurfacePatch(mesh.points, boundary(mesh), (-27, 0, -35), 15)
    assert Projector(mesh.points, labelled(mesh, 3))(patch(EVEN)).distance.max() < 0.03


def test_rough_voxels_with_non_manifold_edges():
    def ball(x, y, z):
        return in_ellipsoid(
            x, y, z, 15 + np.random.default_rng(1).normal(0, 0.4, (1, len(x)))[[0] * 3]
        )

    mesh = voxels(ball, (-17, -17, -17), (17, 17, 17), 1.0)
    faces, centre = boundary(mesh), np.full(3, 15 / np.sqrt(3))
    patch = SurfacePatch(mesh.points, faces, centre, 12)
    positions = patch(EVEN)
    assert np.quantile(Projector(mesh.points, faces)(positions).distance, 0.99) < 0.15
    inside = mesh.points[faces].mean(axis=1)
    inside = inside[np.linalg.norm(inside - centre, axis=1) < 12]
    assert np.linalg.norm(positions.mean(axis=0) - inside.mean(axis=0)) < 0.4
    assert np.allclose(positions.std(axis=0), inside.std(axis=0), rtol=0.05)
    with pytest.raises(InputError, match="closed"):
        SurfacePatch(mesh.points, faces)


def test_patches_of_a_real_heart(shared):
    mesh = public_mesh(shared / "cases/biventricular/heart.vtu")
    right = labelled(mesh, 4)
    patch = SurfacePatch(mesh.points, right, (22.3, -85.5, -66.0), 20)
    assert Projector(mesh.points, right)(patch(EVEN)).distance.max() < 0.02
    assert patch.area_error < 0.01 and polynomial_residual(patch, 4) < 0.25
    assert_covers_evenly(SurfacePatch(mesh.points, right), mesh.points, right, 0.03, 5e-4)


def test_surfaces_without_a_patch_are_refused():
    mesh = ventricle(8.0)
    cup, both = labelled(mesh, 3), np.vstack([labelled(mesh, 2), labelled(mesh, 3)])
    for arguments, message in [
        ((boundary(mesh),), "closed"),
        ((boundary(mesh), (0, 0, 0), 500), "closed"),
        ((cup, (0, 0, 0), 5), "empty.*mm from the surface"),
        ((cup, (0, 0, 0)), "both a centre and a radius"),
        ((cup, (0, 0, 0), -1), "radius is -1"),
        ((cup[:0],), "no triangles"),
        ((mesh.cells,), r"\(n, 3\)"),
        (([[0, 0, 1]],), "no area"),
        ((both,), "2 pieces"),
    ]:
        with pytest.raises(InputError, match=message):
            SurfacePatch(mesh.points, *arguments)
    with pytest.raises(InputError, match="too long"):
        needle = ventricle(4.0, axes=(16, 16, 600))
        SurfacePatch(needle.points, labelled(needle, 3))
