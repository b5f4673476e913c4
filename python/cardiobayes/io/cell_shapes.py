"""Splits cells of any common shape into lines, triangles and tetrahedra, adding no nodes.

A solid is described as convex pieces, each a list of faces. A piece becomes a cone from its
lowest-numbered node over the faces that do not hold that node, and a face becomes a fan from
its own lowest-numbered node. Two cells therefore cut a shared face in the same way.
Nodes within a cell are in VTK's order.
"""

from itertools import product

import numpy as np

from .._checks import Bools, Floats, Ints
from ..anatomy.simplices import signed_volumes

Face = tuple[int, ...]


def _loops(text: str) -> list[Face]:
    return [tuple(map(int, word)) for word in text.split()]


_FACES = {
    "tetrahedron": _loops("012 013 123 023"),
    "pyramid": _loops("0123 014 124 234 304"),
    "wedge": _loops("012 345 0143 1254 2035"),
    "hexahedron": _loops("0123 4567 0154 1265 2376 3047"),
}
# The edges in the order of their middle nodes.
_EDGES = {
    "tetrahedron": _loops("01 12 20 03 13 23"),
    "pyramid": _loops("01 12 23 30 04 14 24 34"),
    "wedge": _loops("01 12 20 34 45 53 03 14 25"),
    "hexahedron": _loops("01 12 23 30 45 56 67 74 04 15 26 37"),
}
# Where each node of a 27-node hexahedron lies on the 3 × 3 × 3 lattice.
_LATTICE = _loops(
    "000 200 220 020 002 202 222 022 100 210 120 010 102 212 122 012 001 201 221 021 "
    "011 211 101 121 110 112 111"
)


def _quadratic_pieces(shape: str) -> list[list[Face]]:
    """Each corner cut off through the middles of its edges, and the core that remains."""
    faces, edges = _FACES[shape], _EDGES[shape]
    corners = max(map(max, faces)) + 1
    middle = {frozenset(edge): corners + k for k, edge in enumerate(edges)}
    rings = [
        tuple(middle[frozenset(edge)] for edge in zip(face, face[1:] + face[:1], strict=True))
        for face in faces
    ]
    cuts = [tuple(m for edge, m in middle.items() if corner in edge) for corner in range(corners)]
    tips = [
        [cut, *((corner, cut[k - 1], cut[k]) for k in range(len(cut)))]
        for corner, cut in enumerate(cuts)
    ]
    return [*tips, rings + cuts]


def _octants() -> list[list[Face]]:
    pieces = []
    for shift in product((0, 1), repeat=3):
        nodes = [
            _LATTICE.index(tuple(x // 2 + s for x, s in zip(corner, shift, strict=True)))
            for corner in _LATTICE[:8]
        ]
        pieces.append([tuple(nodes[k] for k in face) for face in _FACES["hexahedron"]])
    return pieces


_SOLIDS = {
    **{shape: [faces] for shape, faces in _FACES.items()},
    **{f"quadratic {shape}": _quadratic_pieces(shape) for shape in _FACES},
    "triquadratic hexahedron": _octants(),
}
_SHEETS = {
    "quadrilateral": _loops("0123"),
    "quadratic triangle": _loops("035 143 254 345"),
    "quadratic quadrilateral": _loops("047 154 265 376 4567"),
    "biquadratic quadrilateral": _loops("0487 1584 2685 3786"),
}

#: How many nodes each shape has. Shapes that are not here take any number.
NODES = {
    "vertex": 1,
    "line": 2,
    "quadratic line": 3,
    "triangle": 3,
    **{shape: max(map(max, faces)) + 1 for shape, faces in _SHEETS.items()},
    **{shape: max(max(map(max, p)) for p in pieces) + 1 for shape, pieces in _SOLIDS.items()},
}


def split(shape: str, nodes: Ints, points: Floats) -> tuple[Ints, Ints]:
    """The simplices of cells of one shape, and the row of `nodes` from which each came."""
    count, width = nodes.shape
    if shape in ("line", "triangle", "tetrahedron"):
        return nodes, np.arange(count)
    if shape in _SOLIDS:
        cones = [_cone(nodes, faces) for faces in _SOLIDS[shape]]
        children, parents = (np.concatenate(part) for part in zip(*cones, strict=True))
    else:
        if shape == "quadratic line":
            pieces = nodes[:, _loops("02 21")]
        elif shape == "polyline":
            pieces = nodes[:, [(k, k + 1) for k in range(width - 1)]]
        elif shape == "strip":
            pieces = nodes[:, [(k + k % 2, k + 1 - k % 2, k + 2) for k in range(width - 2)]]
        elif shape in ("polygon", "quadrilateral"):
            pieces = _polygons(nodes, points)
        else:
            pieces = np.concatenate([_fan(nodes[:, face]) for face in _SHEETS[shape]], axis=1)
        children = pieces.reshape(-1, pieces.shape[2])
        parents = np.repeat(np.arange(count), pieces.shape[1])
    # Strips turn corners, and hexahedra pose as wedges, by naming a node twice.
    distinct = np.diff(np.sort(children, axis=1), axis=1).all(axis=1)
    children, parents = children[distinct], parents[distinct]
    if shape in _SOLIDS:
        inverted = signed_volumes(points, children) < 0
        children[inverted] = children[inverted][:, [0, 2, 1, 3]]
    return children, parents


def _fan(loops: Ints) -> Ints:
    """Triangles (loops, corners - 2, 3) that meet at each loop's lowest-numbered node."""
    width = loops.shape[1]
    if width == 3:
        return loops[:, None]
    turned = np.take_along_axis(loops, (loops.argmin(axis=1)[:, None] + range(width)) % width, 1)
    return turned[:, [(0, k, k + 1) for k in range(1, width - 1)]]


def _cone(nodes: Ints, faces: list[Face]) -> tuple[Ints, Ints]:
    apex = nodes[:, sorted(set().union(*faces))].min(axis=1)
    children, parents = [], []
    for face in faces:
        rows = np.flatnonzero((nodes[:, face] != apex[:, None]).all(axis=1))
        for bases in _fan(nodes[rows][:, face]).swapaxes(0, 1):
            children.append(np.column_stack([bases, apex[rows]]))
            parents.append(rows)
    return np.concatenate(children), np.concatenate(parents)


def _polygons(loops: Ints, points: Floats) -> Ints:
    """Fans, except where a polygon is so concave that its fan would fold over."""
    fans = _fan(loops)
    if loops.shape[1] == 3:
        return fans
    a, b, c = points[np.moveaxis(fans, 2, 0)]
    normals = np.cross(b - a, c - a)
    overall = normals.sum(axis=1)
    folded = (np.einsum("pkx,px->pk", normals, overall) <= 0).any(axis=1)
    if folded.any():
        fans[folded] = _clip_ears(loops[folded], points, overall[folded])
    return fans


def _clip_ears(loops: Ints, points: Floats, normals: Floats) -> Ints:
    """Of all polygons at once. A cut can change only whether its two neighbours are ears."""
    rows, triangles = np.arange(len(loops)), []

    def corners(tips: Ints | int) -> Ints:
        return loops[rows[:, None], (np.reshape(tips, (-1, 1)) + np.arange(-1, 2)) % loops.shape[1]]

    def are_ears(tips: Ints | int) -> Bools:
        ears = corners(tips)
        starts = points[ears]
        sides = starts[:, [1, 2, 0]] - starts
        inward = np.cross(normals[:, None], sides)
        depths = np.einsum("pnsx,psx->pns", points[loops][:, :, None] - starts[:, None], inward)
        inside = ((depths >= 0) & (loops[:, :, None] != ears[:, None])).all(axis=2)
        return (np.einsum("px,px->p", inward[:, 0], sides[:, 1]) > 0) & ~inside.any(axis=1)

    is_ear = np.column_stack([are_ears(tip) for tip in range(loops.shape[1])])
    for width in range(loops.shape[1], 3, -1):
        # The last corner is tried first, and is also cut from a polygon that has no ear.
        tips = (np.roll(is_ear, 1, axis=1).argmax(axis=1) - 1) % width
        triangles.append(corners(tips))
        kept = np.arange(width) != tips[:, None]
        loops, is_ear = (array[kept].reshape(-1, width - 1) for array in (loops, is_ear))
        for neighbours in (tips - 1, tips % (width - 1)):
            is_ear[rows, neighbours] = are_ears(neighbours)
    return np.stack([*triangles, loops], axis=1)
