import numpy as np
import pytest
from scipy.spatial import KDTree

from anatomy_samples import degrees_between, labelled, public_mesh, turned, ventricle, voxel_heart
from cardiobayes import InputError, Mesh
from cardiobayes.anatomy.fibres import cell_fibres
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.rule_based import rule_based_fibres


def test_fibres_match_the_ellipsoids_own_in_any_pose():
    mesh = ventricle()
    moved, rotation = turned(mesh, 1)
    error = degrees_between(rule_based_fibres(moved), rotation.apply(mesh.cell_data["fibre"]))
    assert np.median(error) < 4.5 and np.quantile(error, 0.99) < 12


def test_helix_angle_follows_the_harmonic_depth_of_a_cylinder():
    mesh = ventricle(4.0, axes=(25, 25, 200))
    fibre = rule_based_fibres(mesh, endocardial_angle=80, epicardial_angle=-40)
    x, y, z = mesh.cell_means(mesh.points).T
    radius, basal = np.hypot(x, y), z > -10
    helix = np.degrees(np.arctan(fibre[:, 2] * radius / (x * fibre[:, 1] - y * fibre[:, 0])))
    depth = mesh.cell_means(np.log(np.hypot(*mesh.points.T[:2]).clip(1) / 15)) / np.log(25 / 15)
    assert np.allclose(helix[basal], 80 - 120 * depth[basal], atol=2)


def test_each_cavity_is_lined_with_a_right_handed_helix():
    mesh = voxel_heart()
    fibre = rule_based_fibres(mesh)
    x, y, z = mesh.cell_means(mesh.points).T
    # Along the -x axis: left cavity, septum, right cavity, free wall. Where the cavity is on the
    # +x side, a right-handed helix rises towards -y.
    for place, sign in ((-25, -1), (-35, 1), (-61, -1), (-65, 1)):
        near = (abs(x - place) < 1) & (abs(y) < 4) & (z > -6)
        assert (sign * fibre[near, 1] * fibre[near, 2]).mean() > 0.2


def test_fibres_match_another_tools(shared):
    import pyvista

    folder = shared / "data/biv-crtdemo"
    mesh = public_mesh(folder / "crtdemo_mesh_oriented.vtk")
    file = pyvista.read(folder / "crtdemo_f0_oriented.vtk")
    theirs = cell_fibres(mesh, np.array(file["fiber"])[KDTree(file.points).query(mesh.points)[1]])
    # That file's helix is left-handed at the endocardium.
    ours = rule_based_fibres(mesh, endocardial_angle=-60, epicardial_angle=60)
    print("median degrees", np.median(degrees_between(ours, theirs)))
    assert np.median(degrees_between(ours, theirs)) < 15


def test_every_block_and_stray_cell_gets_a_unit_fibre():
    mesh = ventricle(8.0)
    speck = mesh.n_points + np.arange(4)
    points = np.vstack([mesh.points, np.eye(4, 3) + 60])
    fibres = rule_based_fibres(Mesh(points, [labelled(mesh, 3), mesh.cells, speck[None]]))
    assert np.allclose(np.linalg.norm(fibres, axis=1), 1)
    assert np.allclose(fibres[-1 - mesh.n_cells : -1], rule_based_fibres(mesh), atol=1e-5)


def test_bad_surfaces_and_angles_are_refused():
    mesh = ventricle(8.0)
    inner = labelled(mesh, 3)
    with pytest.raises(InputError, match="'epicardium'"):
        rule_based_fibres(mesh, {"endocardium": inner})
    with pytest.raises(InputError, match="another surface"):
        rule_based_fibres(mesh, {"endocardium": inner, "epicardium": inner})
    with pytest.raises(InputError, match="epicardial_angle is 120"):
        rule_based_fibres(mesh, epicardial_angle=120)
    with pytest.raises(InputError, match="tetrahedra"):
        rule_based_fibres(block((3, 3)))
