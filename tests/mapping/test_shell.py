import numpy as np
import pytest

import cardiobayes as cb
from cardiobayes.anatomy.idealised import block, left_ventricle
from cardiobayes.anatomy.surface import boundary
from cardiobayes.mapping.shell import Shell
from surface_samples import rms, small_atrium


def spoilt(mesh):
    """With a fin, a needle, a repeat, a collapsed triangle, an island and an unused node."""
    points, (a, b, c), n = mesh.points, mesh.cells[100], mesh.n_points
    extra = [1.05 * points[a], points[c], *(points[mesh.cells[500]] * 1.1), [0, 0, 0]]
    cells = [[a, b, n], [a, c, n + 1], [c, b, a], [a, a, b], [n + 2, n + 3, n + 4]]
    return cb.Mesh(np.vstack([points, extra]), np.vstack([mesh.cells, cells]))


@pytest.mark.parametrize("method", ["eikonal", "gp", "spde"])
def test_defects_change_the_map_only_where_they_are(method):
    truth, basis = small_atrium()
    (nodes, lat), mesh, n = truth.measure(120, 0), spoilt(truth.mesh), truth.mesh.n_points
    given = mesh.points[nodes], lat, 1.0
    clean = cb.interpolate(truth.mesh, *given, method=method, basis=basis)
    field = cb.interpolate(mesh, *given, method=method, basis=cb.Eigenbasis(mesh, 128))
    assert field.summary["repairs"] == {
        "nodes welded": 1,
        "triangles without area": 2,
        "repeated triangles": 1,
        "tiny islands": 1,
    }
    assert rms(field.mean[:n] - clean.mean) < 0.1
    assert field.mean[n + 1] == field.mean[mesh.cells[100, 2]]
    assert field.mean[n + 2 : n + 5] == pytest.approx(clean.mean[mesh.cells[500]], abs=3)
    assert (field.sd[n + 2 : n + 5] > clean.sd[mesh.cells[500]] + 1).all()
    assert np.flatnonzero(np.isnan(field.mean)).tolist() == [n + 5]
    if field.has_velocity:
        speeds = field.speed_quantiles(0.5, masked=False)
        assert np.flatnonzero(np.isnan(speeds)).tolist() == list(range(mesh.n_cells))[-4:]


def test_loose_triangles_are_welded_but_a_slit_is_not():
    sheet = block((9, 9))
    soup = cb.Mesh(sheet.points[sheet.cells].reshape(-1, 3), np.arange(384).reshape(-1, 3))
    assert len(Shell(soup).points) == 81
    seam = (sheet.points[:, 0] == 4) & (sheet.points[:, 1] < 5)
    beyond = sheet.cell_means(sheet.points)[:, :1] > 4
    slit = cb.Mesh(np.tile(sheet.points, (2, 1)), sheet.cells + 81 * (seam[sheet.cells] & beyond))
    assert len(Shell(slit).points) == 81 + 5


@pytest.mark.parametrize("method", ["eikonal", "gp", "spde"])
def test_a_piece_without_points_is_uncertain(method):
    sheet = block((16, 16), 2.0)
    both = cb.Mesh(np.r_[sheet.points, sheet.points + 50], np.r_[sheet.cells, sheet.cells + 256])
    lat = 1.5 * np.linalg.norm(sheet.points - [9, 9, 0], axis=1)
    with pytest.warns(RuntimeWarning, match="no point lies on 1"):
        field = cb.interpolate(both, sheet.points[::3], lat[::3], 0.5, method=method)
    assert rms(field.mean[:256] - lat) < 0.5
    assert field.sd[256:].min() > lat.std() > 5 * field.sd[:256].mean()


def test_a_volume_is_mapped_on_its_boundary():
    heart = left_ventricle(8.0)
    outside, lat = np.unique(boundary(heart)), heart.points[:, 2] / 0.6
    field = cb.interpolate(heart, heart.points[outside[::4]], lat[outside[::4]], 0.5, method="gp")
    assert np.array_equal(np.flatnonzero(np.isfinite(field.mean)), outside)
    assert rms((field.mean - lat)[outside]) < 1.5
    assert field.speed_quantiles(0.5).shape == (len(boundary(heart)),)


@pytest.mark.parametrize(
    ("mesh", "message"),
    [
        (cb.Grid(np.ones((3, 3), bool)), "cb.Mesh"),
        (cb.Mesh(np.eye(3), [[0, 1]]), "only lines"),
        (cb.Mesh(np.zeros((3, 3)), [[0, 1, 2]]), "any area"),
        (cb.Mesh(1e200 * np.eye(3), [[0, 1, 2]]), "millimetres"),
        (
            cb.Mesh(np.random.default_rng(0).random((900, 3)), np.arange(900).reshape(-1, 3)),
            "merge",
        ),
    ],
)
def test_what_is_no_surface_is_refused(mesh, message):
    with pytest.raises(cb.InputError, match=message):
        Shell(mesh)
