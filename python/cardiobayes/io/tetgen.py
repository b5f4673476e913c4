"""TetGen meshes: .node and .ele, with the boundary markers of .face if it is there."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .files import reading
from .mesh_bytes import load_text, scan, whole_numbers
from .raw_mesh import RawMesh, in_sequence, renumber

_SUFFIXES = (".node", ".ele", ".face")
_TETRAHEDRON_EDGES = np.array([(0, 1), (1, 2), (2, 0), (0, 3), (1, 3), (2, 3)])


def read(path: Path) -> RawMesh:
    """Markers and regions go to the arrays ``tetgen:ref``, other attributes to ``tetgen:attr1``…"""
    node_file, cell_file, face_file = (path.with_suffix(suffix) for suffix in _SUFFIXES)
    with reading(node_file):
        (dimension, attributes, markers), table = _table(node_file, "nodes", (3, 0, 0))
        if (
            dimension != 3
            or table.shape[1] != 4 + attributes + markers
            or min(attributes, markers) < 0
        ):
            raise InputError("its first line does not describe its rows of x y z; mesh it again")
        labels, points = whole_numbers(table[:, 0], "a node number"), table[:, 1:4]
        point_data = {f"tetgen:attr{k + 1}": table[:, 4 + k] for k in range(attributes)}
        if markers:
            point_data["tetgen:ref"] = whole_numbers(table[:, -1], "a boundary marker")
    with reading(cell_file):
        (size, _), table = _table(cell_file, "tetrahedra", (4, 0))
        if size not in (4, 10) or table.shape[1] <= size:
            raise InputError("its tetrahedra must have 4 or 10 nodes; mesh it again")
        shape = "tetrahedron" if size == 4 else "quadratic tetrahedron"
        blocks = [(shape, whole_numbers(table[:, 1 : size + 1], "a node number"))]
        references = [table[:, -1] * (table.shape[1] > size + 1)]
    # Faces of quadratic cells would not match the triangles into which those are split.
    if face_file.exists() and size == 4:
        with reading(face_file):
            (markers,), table = _table(face_file, "faces", (0,))
            if len(table) and table.shape[1] < 4 + bool(markers):
                raise InputError("each of its faces needs a number and three nodes; mesh it again")
            if len(table):
                blocks.append(("triangle", whole_numbers(table[:, 1:4], "a node number")))
                references.append(table[:, 4] if markers else np.zeros(len(table)))
    cells = renumber(in_sequence(blocks), labels)
    if size == 10:
        cells[0] = cells[0]._replace(nodes=_in_vtk_order(cells[0].nodes, points))
    regions = np.concatenate(references)
    with suppress(InputError):  # regions are reals by the format, and whole in practice
        regions = whole_numbers(regions, "a region")
    return RawMesh(points, cells, point_data, {"tetgen:ref": regions})


def _table(path: Path, items: str, defaults: tuple[int, ...]) -> tuple[list[int], NDArray[Any]]:
    """The first line's numbers after the count, which may be left out, and the rows."""
    first, rows = scan(load_text(path)).split(1)
    if not len(first):
        raise InputError(f"it holds no {items}; mesh it again")
    count, *header = whole_numbers(first.values, "a count").tolist()
    return [*header, *defaults[len(header) :]][: len(defaults)], rows.expect(count, items).table()


def _in_vtk_order(nodes: NDArray[Any], points: NDArray[Any]) -> NDArray[Any]:
    """Match each edge with the node at its middle; TetGen's edges are straight."""
    middles = points[nodes[:, 4:]]
    nearest = [
        np.square(middles - points[nodes[:, edge]].mean(axis=1, keepdims=True)).sum(2).argmin(1)
        for edge in _TETRAHEDRON_EDGES
    ]
    return np.hstack([nodes[:, :4], np.take_along_axis(nodes[:, 4:], np.column_stack(nearest), 1)])
