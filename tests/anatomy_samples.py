"""Meshes and small measures that the tests of `anatomy` share."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from cardiobayes import Mesh
from cardiobayes.anatomy.idealised import block, left_ventricle
from cardiobayes.anatomy.surface import boundary

SURFACE_VALUES = {"epicardium": 2, "endocardium": 3, "right_endocardium": 4}
ventricle = cache(left_ventricle)


def labelled(mesh, value):
    faces = boundary(mesh)
    return faces[(mesh.point_data["surface"][faces] == value).all(axis=1)]


def face_set(triangles):
    return set(map(tuple, np.sort(triangles, axis=1).tolist()))


def volumes(mesh):
    return np.linalg.det(mesh.points[mesh.cells[:, 1:]] - mesh.points[mesh.cells[:, :1]]) / 6


def voxels(inside, low, high, spacing):
    """Tetrahedra that fill the voxels of a box whose centres satisfy `inside(x, y, z)`."""
    shape = np.ceil(np.subtract(high, low) / spacing).astype(int)
    centres = low + spacing * (np.indices(shape).reshape(3, -1).T + 0.5)
    box = block(shape + 1, spacing)
    return Mesh(box.points + low, box.cells[np.repeat(inside(*centres.T), 6)])


def in_ellipsoid(x, y, z, axes):
    return (x / axes[0]) ** 2 + (y / axes[1]) ** 2 + (z / axes[2]) ** 2 < 1


def two_ventricles(x, y, z):
    """A thick left ventricle about the z axis, and a thin right one on its -x side."""
    left = in_ellipsoid(x, y, z, (35, 35, 70))
    right = in_ellipsoid(x + 20, y, z, (45, 34, 60)) & ~in_ellipsoid(x + 20, y, z, (39, 28, 54))
    return left & ~in_ellipsoid(x, y, z, (24, 24, 60)) | right & ~left


def voxel_heart(inside=two_ventricles):
    return voxels(inside, (-66, -36, -72), (36, 36, 0), 3.0)


def turned(mesh, seed):
    """The mesh in a random pose, and the rotation."""
    rotation = Rotation.random(random_state=seed)
    return Mesh(rotation.apply(mesh.points) + np.array([90, -40, 200]), mesh.cells), rotation


def degrees_between(fibres, others):
    cosine = np.abs((fibres * others).sum(axis=1)) / np.linalg.norm(others, axis=1)
    return np.degrees(np.arccos(cosine.clip(0, 1)))


@cache
def public_mesh(path):
    import pyvista

    grid = pyvista.read(path)
    return Mesh(np.array(grid.points), grid.cells_dict[10], dict(grid.point_data))
