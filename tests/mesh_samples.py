"""Small meshes with known measures, built and written without the code under test."""

import meshio
import numpy as np
import pyvista as pv

SIDES = np.array([40.0, 50.0, 60.0])
VOLUME = SIDES.prod()
AREA = 2 * (SIDES * np.roll(SIDES, 1)).sum()


def box(cell_type=pv.CellType.TETRA, seed=0):
    """A box filled by VTK with one type of cell, its nodes numbered at random."""
    from vtkmodules.vtkFiltersSources import vtkCellTypeSource

    source = vtkCellTypeSource(cell_type=int(cell_type), output_precision=1)
    source.SetBlocksDimensions(2, 2, 2)
    source.Update()
    grid = pv.wrap(source.GetOutput())
    cells = grid.cell_connectivity.reshape(grid.n_cells, -1)
    order = np.random.default_rng(seed).permutation(grid.n_points)
    return np.array(grid.points)[order] * SIDES / 2, np.argsort(order)[cells]


def skin(tetrahedra):
    """The faces that belong to one cell only."""
    faces = np.sort(tetrahedra[:, [0, 1, 2, 0, 1, 3, 0, 2, 3, 1, 2, 3]].reshape(-1, 3), axis=1)
    distinct, counts = np.unique(faces, axis=0, return_counts=True)
    return distinct[counts == 1]


def volumes(points, tetrahedra):
    return np.linalg.det(points[tetrahedra[:, 1:]] - points[tetrahedra[:, :1]]) / 6


def area(points, triangles):
    a, b, c = points[triangles.T]
    return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2


def write_carp(base, points, elements, lon=None):
    """`elements` are rows such as ("Tt", 0, 1, 2, 3, tag); `points` are in mm."""
    np.savetxt(f"{base}.pts", points * 1000, header=str(len(points)), comments="")
    lines = [str(len(elements)), *(" ".join(map(str, row)) for row in elements)]
    base.with_suffix(".elem").write_text("\n".join(lines) + "\n")
    if lon is not None:
        np.savetxt(f"{base}.lon", lon, header=str(lon.shape[1] // 3), comments="")
    return base.with_suffix(".pts")


def _writer(suffix, surface=False, **options):
    def write(folder):
        points, cells = box()
        blocks = [("triangle", skin(cells))] if surface else [("tetra", cells)]
        blocks = [(name, block.astype(np.int32)) for name, block in blocks]
        meshio.write(folder / f"box{suffix}", meshio.Mesh(points, blocks), **options)
        return folder / f"box{suffix}", points, blocks[0][1]

    return write


def _carp(folder):
    points, cells = box()
    write_carp(folder / "box", points, [("Tt", *cell, 1) for cell in cells])
    return folder / "box.elem", points, cells


#: Each takes a folder, and returns the file with the points and cells that it holds.
WRITERS = {
    "vtu": _writer(".vtu"),
    "vtk 5.1 binary": _writer(".vtk"),
    "vtk 4.2 text": _writer(".vtk", file_format="vtk42", binary=False),
    "gmsh 2.2 text": _writer(".msh", file_format="gmsh22", binary=False),
    "gmsh 2.2 binary": _writer(".msh", file_format="gmsh22", binary=True),
    "gmsh 4.1 text": _writer(".msh", file_format="gmsh", binary=False),
    "gmsh 4.1 binary": _writer(".msh", file_format="gmsh", binary=True),
    "medit text": _writer(".mesh"),
    "medit binary": _writer(".meshb"),
    "tetgen": _writer(".ele"),
    "ply text": _writer(".ply", surface=True, binary=False),
    "ply binary": _writer(".ply", surface=True, binary=True),
    "stl text": _writer(".stl", surface=True, binary=False),
    "stl binary": _writer(".stl", surface=True, binary=True),
    "obj": _writer(".obj", surface=True),
    "carp": _carp,
}
