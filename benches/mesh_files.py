"""Reading and writing a mesh of two million tetrahedra."""

from itertools import permutations

import meshio
import numpy as np

from cardiobayes import Mesh
from cardiobayes.anatomy.defects import mesh_defects
from cardiobayes.io.carp_model import write_model
from cardiobayes.io.meshes import read_mesh
from cardiobayes.io.vtk import write_mesh

from .sizes import sizes


def cube(side):
    """6 × side³ tetrahedra about 100 mm across, with a fibre in each."""
    rng = np.random.default_rng(0)
    shape = (side + 1,) * 3
    index = np.indices(shape).reshape(3, -1).T
    firsts = np.flatnonzero((index < side).all(axis=1))
    paths = np.cumsum([(0, *steps) for steps in permutations((1, side + 1, (side + 1) ** 2))], 1)
    cells = (firsts[:, None, None] + paths).reshape(-1, 4)
    points = (index + rng.uniform(-0.1, 0.1, index.shape)) * 100 / side
    return Mesh(points, cells, cell_data={"fibre": rng.normal(size=(len(cells), 3))})


def write_carp(base, mesh):
    write_model(base, mesh, 0.6, [([0], 0.0)], fibres="fibre", ratio=0.15)


class MeshFiles:
    timeout = 300

    def setup_cache(self):
        mesh = cube(sizes(20, 70)[-1])
        write_carp("cube", mesh)
        write_mesh("cube.vtu", mesh)
        plain = meshio.Mesh(mesh.points, [("tetra", mesh.cells)])
        meshio.write("cube.msh", plain, file_format="gmsh", binary=True)
        return mesh

    def time_read_carp_text(self, mesh):
        read_mesh("cube.pts")

    def time_loadtxt_on_the_same_numbers(self, mesh):
        np.loadtxt("cube.pts", skiprows=1)
        np.loadtxt("cube.elem", np.int32, skiprows=1, usecols=range(1, 6))
        np.loadtxt("cube.lon", skiprows=1)

    def time_read_vtu(self, mesh):
        read_mesh("cube.vtu")

    def time_read_gmsh_binary(self, mesh):
        read_mesh("cube.msh")

    def time_write_vtu(self, mesh):
        write_mesh("written.vtu", mesh)

    def time_write_carp_model(self, mesh):
        write_carp("written", mesh)

    def time_defects(self, mesh):
        mesh_defects(mesh)
