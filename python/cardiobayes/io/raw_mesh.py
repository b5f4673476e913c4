"""A mesh as its file has it, and the rules that make a `Mesh` of it in every format."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _checks
from .._checks import Bools, Floats, Ints
from ..anatomy.mesh import Mesh
from ..anatomy.simplices import edge_keys
from ..errors import InputError
from . import cell_shapes

Arrays = dict[str, NDArray[Any]]

_FEWEST_NODES = {"vertices": 0, "polyline": 2, "polygon": 3, "strip": 3}
MAX_POLYGON_NODES = 256


class Cells(NamedTuple):
    """Cells of one shape and size, with the place of each in the file's cell arrays."""

    shape: str
    nodes: Ints
    rows: Ints


@dataclass
class RawMesh:
    """Points in the file's unit, and cells of any shape with nodes counted from 0.

    `edges_are_labels` is for mesh generators, which list the edges along each curve of the
    geometry. `faces_conduct` keeps triangles that lie on a volume's nodes as conductors.
    `groups` names cell arrays of membership, which are kept only where they have members.
    """

    points: Floats
    cells: list[Cells]
    point_data: Arrays = field(default_factory=dict)
    cell_data: Arrays = field(default_factory=dict)
    edges_are_labels: bool = False
    faces_conduct: bool = False
    groups: Collection[str] = ()


def gather_cells(
    shapes: Mapping[int, str], kinds: Ints, starts: Ints, sizes: Ints, values: Ints
) -> list[Cells]:
    """Group cells whose nodes are ``values[start : start + size]`` by shape and size."""
    if not len(kinds):
        return []
    if sizes.min() < 0 or starts.min() < 0 or (starts + sizes).max() > len(values):
        raise InputError("the cells need more node numbers than the file holds; export it again")
    if kinds.min() == kinds.max() and sizes.min() == sizes.max():
        groups = [np.arange(len(kinds))]
    else:
        keys = kinds.astype(np.int64) << 32 | sizes
        order = np.argsort(keys, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)
    cells = []
    for rows in groups:
        kind, size = int(kinds[rows[0]]), int(sizes[rows[0]])
        if kind not in shapes:
            raise InputError(
                f"cell {rows[0]} has type {kind}, which cannot be read; export linear or "
                "quadratic tetrahedra, hexahedra, wedges, pyramids, polygons or lines"
            )
        windows = np.lib.stride_tricks.sliding_window_view(values, size)
        cells.append(Cells(shapes[kind], windows[starts[rows]], rows))
    return cells


def polygons(sizes: Ints, nodes: Ints) -> list[Cells]:
    """Polygons whose nodes follow one another."""
    return gather_cells(
        {0: "polygon"}, np.zeros_like(sizes), np.cumsum(sizes) - sizes, sizes, nodes
    )


def in_sequence(blocks: Iterable[tuple[str, Ints]]) -> list[Cells]:
    """Blocks of (shape, nodes) whose cell data runs through them in order."""
    cells, start = [], 0
    for shape, nodes in blocks:
        cells.append(Cells(shape, nodes, np.arange(start, start + len(nodes))))
        start += len(nodes)
    return cells


def renumber(cells: list[Cells], labels: Ints) -> list[Cells]:
    """Replace the `labels` by which a file calls its nodes with their rows, counted from 0."""
    if not len(labels):
        raise InputError("it holds no nodes; export the mesh again")
    order = np.argsort(labels, kind="stable")
    ranked = labels[order].astype(np.int64)
    if (repeated := np.diff(ranked) == 0).any():
        raise InputError(f"it lists node {ranked[repeated.argmax()]} twice; export the mesh again")
    has_gaps = ranked[-1] - ranked[0] >= len(ranked)
    renumbered = []
    for shape, nodes, rows in cells:
        ranks = np.searchsorted(ranked, nodes) if has_gaps else nodes - ranked[0]
        if (unknown := ranked.take(ranks, mode="clip") != nodes).any():
            raise InputError(
                f"a cell uses node {nodes[unknown][0]}, which is not among its nodes "
                f"{ranked[0]} to {ranked[-1]}; export the mesh again"
            )
        renumbered.append(Cells(shape, order[ranks], rows))
    return renumbered


def assemble(raw: RawMesh) -> Mesh:
    """Tetrahedra, then triangles, then lines, each in the file's order.

    Where that is not the file's own list of cells, ``cell_data["source_cell"]`` holds the row
    in the file from which each cell came.
    """
    points = _checks.coordinates("points", raw.points, (None, 3))
    total = sum(len(cells.rows) for cells in raw.cells)
    for name, array in raw.cell_data.items():
        if len(array) != total:
            raise InputError(
                f"cell array {name!r} has {len(array):,} rows for {total:,} cells; "
                "export the mesh again"
            )
    blocks = _simplices(raw, points)
    if not blocks:
        raise InputError(
            f"it holds {len(points):,} points but no cells; give the mesh that joins them, "
            "or copy the file again if it is cut short"
        )
    if raw.edges_are_labels and 2 in blocks and len(blocks) > 1:
        higher = [blocks[corners].nodes for corners in (4, 3) if corners in blocks]
        blocks[2] = _select(blocks[2], ~_are_edges(blocks[2].nodes, higher, len(points)))
    facets = None
    if 4 in blocks and 3 in blocks and not raw.faces_conduct:
        in_volume = np.zeros(len(points), bool)
        in_volume[blocks[4].nodes] = True
        on_volume = np.all(in_volume[blocks[3].nodes], axis=1)
        facets, blocks[3] = _select(blocks[3], on_volume), _select(blocks[3], ~on_volume)

    rows = np.concatenate([block.rows for block in blocks.values()])
    cell_data = raw.cell_data
    if len(rows) != total or (np.diff(rows) != 1).any():
        cell_data = {name: array[rows] for name, array in cell_data.items()}
        cell_data["source_cell"] = rows
    facet_data = {} if facets is None else {k: v[facets.rows] for k, v in raw.cell_data.items()}
    cell_data, facet_data = (
        {name: array for name, array in data.items() if name not in raw.groups or array.any()}
        for data in (cell_data, facet_data)
    )
    return Mesh(
        points,
        [block.nodes for block in blocks.values()],
        raw.point_data,
        cell_data,
        facets=None if facets is None else facets.nodes,
        facet_data=facet_data,
    )


def _simplices(raw: RawMesh, points: Floats) -> dict[int, Cells]:
    """The simplices by their number of corners, highest first."""
    parts: dict[int, list[tuple[Ints, Ints]]] = {4: [], 3: [], 2: []}
    for cells in raw.cells:
        if len(cells.rows) and cells.shape not in ("vertex", "vertices"):
            _check(cells, len(points))
            nodes = cells.nodes.astype(np.int32, copy=False)
            children, parents = cell_shapes.split(cells.shape, nodes, points)
            parts[children.shape[1]].append((children, cells.rows[parents]))
    blocks = {}
    for corners, part in parts.items():
        if part:
            joined = part[0] if len(part) == 1 else map(np.concatenate, zip(*part, strict=True))
            block = Cells("simplex", *joined)
            if (np.diff(block.rows) < 0).any():
                block = _select(block, np.argsort(block.rows, kind="stable"))
            blocks[corners] = block
    return blocks


def _check(cells: Cells, n_points: int) -> None:
    shape, nodes, rows = cells
    size = nodes.shape[1]
    if size != cell_shapes.NODES.get(shape, size) or size < _FEWEST_NODES.get(shape, 0):
        raise InputError(f"cell {rows[0]} is a {shape} with {size} nodes; export the mesh again")
    if shape == "polygon" and size > MAX_POLYGON_NODES:
        raise InputError(
            f"cell {rows[0]} is a polygon with {size:,} nodes, and the limit is "
            f"{MAX_POLYGON_NODES}; triangulate the surface"
        )
    lowest, highest = nodes.min(), nodes.max()
    if lowest < 0 or highest >= n_points:
        row, corner = np.argwhere((nodes < 0) | (nodes >= n_points))[0]
        remedy = (
            "the nodes seem to be counted from one too high, so subtract 1"
            if (lowest, highest) == (1, n_points)
            else "check that the points and the cells belong to the same mesh"
        )
        raise InputError(
            f"cell {rows[row]} uses node {nodes[row, corner]}, but the nodes run from 0 to "
            f"{n_points - 1}; {remedy}"
        )


def _select(cells: Cells, which: Ints | Bools) -> Cells:
    return Cells(cells.shape, cells.nodes[which], cells.rows[which])


def _are_edges(lines: Ints, blocks: list[Ints], n_points: int) -> Bools:
    on_line = np.zeros(n_points, bool)
    on_line[lines] = True
    near = [block[on_line[block].sum(axis=1) >= 2] for block in blocks]
    edges = [
        edge_keys(*b.T[list(pair)]) for b in near for pair in combinations(range(b.shape[1]), 2)
    ]
    return np.isin(edge_keys(*lines.T), np.concatenate(edges))
