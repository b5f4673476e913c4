"""Times that other people computed with another solver."""

import numpy as np
import pytest
from scipy.spatial import KDTree

import cardiobayes as cb
from forward_samples import atrium


def test_biventricular_times_from_the_ends_of_two_purkinje_trees(shared):
    pyvista = pytest.importorskip("pyvista")
    folder = shared / "data/biv-crtdemo"
    heart = pyvista.read(next(folder.rglob("True_endo.vtu")))
    points, cells = np.asarray(heart.points, float), heart.cells_dict[10]
    stored = np.asarray(heart["activation"], float)

    cloud = pyvista.read(next(folder.rglob("crtdemo_f0_oriented.vtk")))
    fibres = np.asarray(cloud["fiber"])[KDTree(cloud.points).query(points)[1]][cells].mean(axis=1)
    fibres /= np.linalg.norm(fibres, axis=1, keepdims=True)
    tensors = 0.12 * np.eye(3) + 0.63 * fibres[:, :, None] * fibres[:, None, :]

    leaves = []
    for name in ("True_LVtree.vtu", "True_RVtree.vtu"):
        tree = pyvista.read(next(folder.rglob(name)))
        leaves.append(tree.points[np.bincount(tree.cells_dict[3].ravel()) == 1])
    nearest = KDTree(points).query(np.concatenate(leaves))[1]
    sources = np.unique(cells[np.isin(cells, nearest).any(axis=1)])
    assert len(sources) < len(points) / 3

    times = cb.Eikonal(cb.Mesh(points, cells), tensors).solve(1.0, sources, stored[sources])
    assert np.abs(times - stored).max() < 0.01


def test_left_atrial_times(shared):
    mesh, tensors = atrium(shared)
    times = cb.Eikonal(mesh, tensors).solve(1.0, [5582])
    assert np.abs(times - mesh.point_data["activation_times"]).max() < 0.01


def test_lines_join_the_layers_of_bilayer_atria(shared):
    mesh = cb.read_mesh(shared / "data/carp-atrialmtk/Bilayer_Combined_all_Lines_IAC.pts")
    joined = cb.Eikonal(mesh).solve(0.7, [100])
    apart = cb.Eikonal(cb.Mesh(mesh.points, mesh.cells)).solve(0.7, [100])
    assert np.isinf(apart).mean() > 1 / 3
    assert np.isfinite(joined).mean() > 0.99
    assert (joined <= apart + 1e-4).all()
    ends = next(block for block in mesh.blocks if block.shape[1] == 2).T
    ends = ends[:, np.isfinite(joined[ends]).any(axis=0)]
    lengths = np.linalg.norm(np.subtract(*mesh.points[ends]), axis=1)
    assert (np.abs(np.subtract(*joined[ends])) <= lengths / 0.7 + 1e-4).all()
