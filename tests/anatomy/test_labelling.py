import numpy as np
import pytest

from anatomy_samples import (
    SURFACE_VALUES,
    face_set,
    in_ellipsoid,
    labelled,
    public_mesh,
    turned,
    two_ventricles,
    ventricle,
    voxel_heart,
    voxels,
)
from cardiobayes import InputError, Mesh
from cardiobayes.anatomy.idealised import block
from cardiobayes.anatomy.labelling import label_ventricles
from cardiobayes.anatomy.projection import Projector
from cardiobayes.anatomy.surface import boundary


@pytest.mark.parametrize(
    "options", [{}, {"base": 45.0}, {"base": -25.0}, {"spacing": 12.0}, {"wall": 3.0}]
)
def test_idealised_ventricle_in_any_pose(options):
    mesh = ventricle(**options)
    for seed in range(2):
        labels = label_ventricles(turned(mesh, seed)[0])
        assert list(labels) == ["base", "epicardium", "endocardium"]
        assert face_set(labels["epicardium"]) == face_set(labelled(mesh, 2))
        assert face_set(labels["endocardium"]) == face_set(labelled(mesh, 3))
        assert sum(map(len, labels.values())) == len(boundary(mesh))


def test_base_that_is_not_flat():
    mesh = ventricle()
    x, y, z = mesh.points.T
    saddle = np.column_stack([x, y, z + (x * x - y * y) / 250])
    labels = label_ventricles(Mesh(saddle, mesh.cells))
    for name in ("epicardium", "endocardium"):
        truth = face_set(labelled(mesh, SURFACE_VALUES[name]))
        assert len(face_set(labels[name]) ^ truth) < 0.05 * len(truth)


def test_two_ventricles_of_voxels():
    mesh = voxel_heart()
    labels = label_ventricles(turned(mesh, 4)[0])
    x, y, z = (mesh.points[labels["endocardium"]].mean(axis=1)).T
    assert in_ellipsoid(x, y, z, (27, 27, 63)).all()
    x, y, z = (mesh.points[labels["right_endocardium"]].mean(axis=1)).T
    assert (in_ellipsoid(x + 20, y, z, (42, 31, 57)) & ~in_ellipsoid(x, y, z, (32, 32, 67))).all()
    assert np.allclose(mesh.points[labels["base"], 2], 0)


def test_biventricular_heart_matches_its_own_labels(shared):
    mesh = public_mesh(shared / "cases/biventricular/heart.vtu")
    labels = label_ventricles(turned(mesh, 0)[0])
    for name, value in SURFACE_VALUES.items():
        truth = face_set(labelled(mesh, value))
        assert truth <= face_set(labels[name])
        assert set(mesh.point_data["surface"][labels[name]].ravel()) <= {1, value}


def test_left_ventricle_matches_its_physical_groups(shared):
    import meshio

    file = meshio.gmsh.read(shared / "data/lv-ldrb/mesh.msh")
    labels = label_ventricles(Mesh(file.points, file.cells_dict["tetra"]))
    group = file.cell_data_dict["gmsh:physical"]["triangle"]
    for name, tag in (("base", "BASE"), ("epicardium", "EPI"), ("endocardium", "ENDO")):
        truth = file.cells_dict["triangle"][group == file.field_data[tag][0]]
        assert face_set(labels[name]) == face_set(truth)


def test_endocardia_match_separate_surface_files(shared):
    import pyvista

    folder = shared / "data/biv-crtdemo"
    mesh = public_mesh(folder / "crtdemo_mesh_oriented.vtk")
    labels = label_ventricles(mesh)
    for name, side in (("endocardium", "LV"), ("right_endocardium", "RV")):
        truth = pyvista.read(folder / f"crtdemo_{side}endo_heart_cut.obj")
        assert len(labels[name]) == truth.n_cells
        centres = truth.cell_centers().points
        assert Projector(mesh.points, labels[name])(centres).distance.max() < 0.01


def solid(inside):
    return voxels(inside, (-30, -30, -30), (30, 30, 30), 3.0)


def pierced(x_range):
    return voxel_heart(
        lambda x, y, z: (
            two_ventricles(x, y, z)
            & ~((np.hypot(y, z + 40) < 4) & (x > x_range[0]) & (x < x_range[1]))
        )
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: block((5, 5)), "tetrahedra"),
        (lambda: block((5, 5, 5)), "no cup-shaped"),
        (lambda: Mesh(block((3, 3, 3)).points * (1, 1, 0), block((3, 3, 3)).cells), "flat"),
        (lambda: solid(lambda x, y, z: abs(np.hypot(x, y) - 22) < 6), "no cup-shaped"),
        (lambda: solid(lambda x, y, z: abs(np.sqrt(x * x + y * y + z * z) - 22) < 6), "closed"),
        (
            lambda: solid(
                lambda x, y, z: (z < -20) | (abs(abs(x) - 14) > 8) | (abs(abs(y) - 14) > 8)
            ),
            "4 cup",
        ),
        (lambda: pierced((-70, -40)), "holes"),
        (lambda: pierced((-35, 0)), "holes"),
    ],
)
def test_other_shapes_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        label_ventricles(make())
