"""Meshes of tetrahedra, triangles and lines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from ..errors import InputError

MAX_CELLS = 100_000_000


class Mesh:
    """Nodes in millimetres, and the cells that conduct between them.

    Parameters
    ----------
    points : (nodes, 3), or (nodes, 2) for a flat mesh
    cells : tetrahedra (n, 4), triangles (n, 3) or lines (n, 2), or a list of such blocks
    point_data, cell_data : named arrays. Per-cell arrays run through the blocks in order.
    facets : (n, 3) labelled triangles that do not conduct, as a volume file's boundary
    facet_data : named arrays with a row per facet
    """

    def __init__(
        self,
        points: ArrayLike,
        cells: ArrayLike | Sequence[ArrayLike],
        point_data: Mapping[str, ArrayLike] | None = None,
        cell_data: Mapping[str, ArrayLike] | None = None,
        *,
        facets: ArrayLike | None = None,
        facet_data: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        coordinates = _checks.floats("points", points)
        if coordinates.ndim == 2 and coordinates.shape[1] == 2:
            coordinates = np.pad(coordinates, ((0, 0), (0, 1)))
        self.points = _checks.finite("points", coordinates, (None, 3))
        self.blocks = _blocks(cells, len(self.points))
        self.point_data = _arrays("point_data", point_data, len(self.points))
        self.cell_data = _arrays("cell_data", cell_data, self.n_cells)
        self.facets = (
            np.empty((0, 3), np.int32)
            if facets is None
            else _checks.indices("facets", facets, len(self.points))
        )
        if self.facets.shape[1:] != (3,):
            raise InputError(f"facets has shape {self.facets.shape}; it must have shape (n, 3)")
        self.facet_data = _arrays("facet_data", facet_data, len(self.facets))

    @property
    def cells(self) -> NDArray[np.int32]:
        """The cells of highest dimension."""
        corners = max(block.shape[1] for block in self.blocks)
        highest = [block for block in self.blocks if block.shape[1] == corners]
        return highest[0] if len(highest) == 1 else np.concatenate(highest)

    @property
    def n_points(self) -> int:
        return len(self.points)

    @property
    def n_cells(self) -> int:
        """The number of cells in all blocks."""
        return sum(map(len, self.blocks))

    def cell_means(self, nodal: ArrayLike) -> _checks.Floats:
        """The mean of a per-node array over the corners of each cell."""
        values = np.asarray(nodal, dtype=np.float64)
        sums = [(sum(values.take(c, axis=0) for c in b.T), b.shape[1]) for b in self.blocks]
        return np.concatenate([total / corners for total, corners in sums])

    def nodes_of(self, chosen: _checks.Bools) -> NDArray[np.int32]:
        """The corners, with repeats, of the cells for which `chosen` is true."""
        parts = np.split(chosen, np.cumsum([len(block) for block in self.blocks])[:-1])
        return np.concatenate([b[rows].ravel() for b, rows in zip(self.blocks, parts, strict=True)])

    def __repr__(self) -> str:
        kinds = {4: "tetrahedra", 3: "triangles", 2: "lines"}
        counts = ", ".join(f"{len(block):,} {kinds[block.shape[1]]}" for block in self.blocks)
        return f"Mesh({self.n_points:,} nodes, {counts})"


def _blocks(cells: Any, nodes: int) -> list[NDArray[np.int32]]:
    try:
        several = isinstance(cells, list | tuple) and len(cells) > 0 and np.ndim(cells[0]) == 2
    except ValueError:
        several = True  # a ragged first block, which the check below names
    blocks = []
    for number, block in enumerate(cells if several else [cells]):
        name = f"cells[{number}]" if several else "cells"
        array = _checks.indices(name, block, nodes)
        if array.ndim != 2 or array.shape[1] not in (2, 3, 4):
            raise InputError(
                f"{name} has shape {array.shape}; give tetrahedra (n, 4), triangles (n, 3) "
                "or lines (n, 2)"
            )
        if len(array):
            blocks.append(array)
    total = sum(map(len, blocks))
    if not 0 < total <= MAX_CELLS:
        raise InputError(f"the mesh has {total:,} cells; it needs from 1 to {MAX_CELLS:,}")
    return blocks


def _arrays(kind: str, data: Mapping[str, ArrayLike] | None, rows: int) -> dict[str, NDArray[Any]]:
    arrays = {name: np.asarray(values) for name, values in (data or {}).items()}
    for name, array in arrays.items():
        if array.shape[:1] != (rows,):
            raise InputError(f"{kind}[{name!r}] has shape {array.shape}; it needs {rows} rows")
    return arrays
