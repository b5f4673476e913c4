"""Between users' arrays and the solver's flat ones, which differ for grids."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._checks import Floats
from .._compiled import Argument
from .._native import core
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError


class MeshLayout:
    """Nodes and cells are flat already."""

    def __init__(self, mesh: Mesh) -> None:
        checked = Mesh(mesh.points, mesh.blocks)  # they may have been edited since
        _checks.coordinates("points", checked.points)
        self._arrays = Argument((checked.points, list(checked.blocks)))
        self.n_nodes, self.n_cells = mesh.n_points, mesh.n_cells
        self.node_shape: tuple[int, ...] = (self.n_nodes,)
        self.cell_shape: tuple[int, ...] = (self.n_cells,)
        self.rotation = np.eye(3)  # columns: the solver's axes in the user's frame
        self.origin = np.zeros(3)
        self.is_flat = bool((mesh.points[:, 2] == mesh.points[0, 2]).all())  # across z

    def prepare(self, zones: NDArray[np.int32]) -> core.Solver:
        points, blocks = self._arrays()
        solver = core.Solver(points, blocks, zones)
        self._arrays.leave_to(partial(_mesh_of, solver, [block.shape for block in blocks]))
        return solver

    def cell_name(self, cell: int) -> str:
        return f"cell {cell}"

    def nodes(self, name: str, nodes: ArrayLike) -> NDArray[np.int32]:
        numbers = _checks.indices(name, nodes, self.n_nodes)
        if numbers.ndim > 1:
            raise InputError(
                f"{name} has shape {numbers.shape}; give a list of node numbers, or "
                "cb.Onset(position) for a source off the nodes"
            )
        return numbers.reshape(-1)

    def flatten(self, values: NDArray[Any], axis: int) -> NDArray[Any]:
        """Keep the tissue's entries of the node or cell axes that start at `axis`."""
        return values

    def expand(self, values: Floats, fill: float) -> Floats:
        """Undo `flatten` on the last axis."""
        return values


def _mesh_of(solver: core.Solver, shapes: list[tuple[int, ...]]) -> tuple[Floats, list[Any]]:
    points, cells = solver.mesh()
    blocks = np.split(cells, np.cumsum([rows for rows, _ in shapes])[:-1])
    return points, [block[:, :corners] for block, (_, corners) in zip(blocks, shapes, strict=True)]


class GridLayout:
    """Nodes and cells are both the voxels of the mask, in C order."""

    def __init__(self, grid: Grid) -> None:
        _checks.coordinates("the grid's extent", grid.spacing * grid.shape)
        self._mask, self._spacing = grid.mask.copy(), grid.spacing.copy()
        self._voxels = None if self._mask.all() else np.flatnonzero(self._mask)
        self.n_nodes = self.n_cells = self._mask.size if self._voxels is None else len(self._voxels)
        self.node_shape = self.cell_shape = grid.shape
        # A flat grid is solved as one slice, whose axis comes first.
        self.rotation = grid.axes if self._mask.ndim == 3 else grid.axes[:, [2, 0, 1]]
        self.origin = grid.origin.copy()
        self.is_flat = not grid.axes[2, : self._mask.ndim][np.array(grid.shape) > 1].any()

    def prepare(self, zones: NDArray[np.int32]) -> core.Solver:
        flat = 3 - self._mask.ndim
        spacing = np.concatenate([[self._spacing.max()] * flat, self._spacing])
        try:
            return core.Solver.on_grid(self._mask, (1,) * flat + self.node_shape, spacing, zones)
        except ValueError as error:
            raise InputError(str(error)) from None

    def cell_name(self, cell: int) -> str:
        return f"voxel {tuple(np.argwhere(self._mask)[cell].tolist())}"

    def nodes(self, name: str, nodes: ArrayLike) -> NDArray[np.int32]:
        axes = self._mask.ndim
        index = _checks.indices(name, nodes, max(self.node_shape))
        if index.size and (index.ndim not in (1, 2) or index.shape[-1] != axes):
            raise InputError(f"{name} has shape {index.shape}; give rows of {axes} voxel indices")
        index = index.reshape(-1, axes)
        outside = np.asarray((index >= self.node_shape).any(axis=1))
        outside[~outside] = ~self._mask[tuple(index[~outside].T)]
        if outside.any():
            row = int(np.argmax(outside))
            raise InputError(
                f"{name}[{row}] is {tuple(index[row].tolist())}, which is not a voxel of the mask"
            )
        flat = np.asarray(np.ravel_multi_index(tuple(index.T), self.node_shape))
        return (flat if self._voxels is None else self._voxels.searchsorted(flat)).astype(np.int32)

    def flatten(self, values: NDArray[Any], axis: int) -> NDArray[Any]:
        rest = values.shape[axis + self._mask.ndim :]
        flat = values.reshape(*values.shape[:axis], self._mask.size, *rest)
        return flat if self._voxels is None else flat.take(self._voxels, axis)

    def expand(self, values: Floats, fill: float) -> Floats:
        batch = values.shape[:-1]
        if self._voxels is not None:
            tissue, values = values, np.full((*batch, self._mask.size), fill)
            values[..., self._voxels] = tissue
        return values.reshape(*batch, *self.node_shape)


Layout = MeshLayout | GridLayout


def layout_of(domain: Mesh | Grid) -> Layout:
    if isinstance(domain, Mesh):
        return MeshLayout(domain)
    if isinstance(domain, Grid):
        return GridLayout(domain)
    raise InputError(f"the domain is a {type(domain).__name__}; give a cb.Mesh or a cb.Grid")
