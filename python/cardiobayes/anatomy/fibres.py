"""Fibre directions per cell, and the anisotropy that follows from them."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Bools, Floats, Ints
from ..errors import InputError
from .mesh import Mesh


def cell_fibres(mesh: Mesh, fibres: str | ArrayLike, bath: ArrayLike | None = None) -> Floats:
    """One unit vector for each cell, (n_cells, 3).

    Parameters
    ----------
    fibres : the name of a cell or point array, or vectors of any length: one for the whole mesh,
        one per cell or one per node. Of six or nine columns, the first three are the fibre.
        A fibre has no sign, so nodal vectors are averaged as axes.
    bath : true for each cell that does not conduct. It needs no fibre, and gets (1, 0, 0).

    A line conducts along itself, so that is its fibre whatever the array holds.
    """
    name, vectors, on_cells = _find(mesh, fibres)
    directions, usable = _unit(vectors)
    exempt = np.zeros(mesh.n_cells, bool) if bath is None else np.asarray(bath, dtype=bool)
    if exempt.shape != (mesh.n_cells,):
        raise InputError(f"bath has shape {exempt.shape}; give one value per cell ({mesh.n_cells})")
    result = np.empty((mesh.n_cells, 3))
    start = 0
    for block in mesh.blocks:
        rows = slice(start, start + len(block))
        if block.shape[1] == 2:
            result[rows], known = _unit(mesh.points[block[:, 1]] - mesh.points[block[:, 0]])
        else:
            known = usable[rows] if on_cells else np.all(usable[block], axis=1)
            missing = np.flatnonzero(~known & ~exempt[rows])
            if len(missing):
                corners = block[missing[0]]
                item = start + missing[0] if on_cells else corners[~usable[corners]][0]
                raise InputError(
                    f"{name} is {vectors[item].tolist()} at {'cell' if on_cells else 'node'} "
                    f"{item}, and {len(missing):,} of {mesh.n_cells:,} cells lack a direction; "
                    "give them fibres, or remove them if they are bath"
                )
            result[rows] = directions[rows] if on_cells else _mean_axes(directions, block)
        result[rows][~known] = (1.0, 0.0, 0.0)
        start += len(block)
    return result


def is_placeholder(fibres: ArrayLike) -> bool:
    """Whether all the vectors that have a direction share it, as when a converter made them up.

    Pass the file's array: `cell_fibres` gives lines directions of their own.
    """
    directions, usable = _unit(_vectors("fibres", fibres))
    directions = directions[usable]
    return not len(directions) or bool((np.abs(directions @ directions[0]) > 1 - 1e-8).all())


def anisotropy_tensors(fibres: ArrayLike, ratio: ArrayLike) -> Floats:
    """``ratio I + (1 - ratio) f fᵀ`` for each fibre f, (n, 3, 3).

    `ratio` is (speed across the fibre / speed along it) squared: one number, or one per fibre.
    """
    vectors = _vectors("fibres", fibres)
    directions, usable = _unit(vectors)
    if not usable.all():
        row = np.argmin(usable)
        raise InputError(f"fibres[{row}] is {vectors[row].tolist()}; give it a direction")
    across = _checks.one_each("ratio", _checks.positive("ratio", ratio), len(vectors), "fibre")
    tensors = directions[:, :, None] * directions[:, None, :]
    tensors *= (1 - across)[:, None, None]
    tensors.reshape(-1, 9)[:, ::4] += across[:, None]
    return tensors


def _find(mesh: Mesh, fibres: str | ArrayLike) -> tuple[str, Floats, bool]:
    """What to call the vectors, the vectors, and whether they belong to cells."""
    if isinstance(fibres, str):
        arrays = mesh.point_data | mesh.cell_data
        if fibres not in arrays:
            names = [name for name, array in arrays.items() if array.shape[1:] in ((3,), (6,))]
            raise InputError(
                f"the mesh has no array {fibres!r}; "
                + (f"choose one of {names}" if names else "it has no vectors, so add fibres")
            )
        name = f"array {fibres!r}"
        return name, _vectors(name, arrays[fibres]), fibres in mesh.cell_data
    vectors = _vectors("fibres", fibres)
    if len(vectors) == 1:
        vectors = np.broadcast_to(vectors, (mesh.n_cells, 3))
    if len(vectors) not in (mesh.n_cells, mesh.n_points):
        raise InputError(
            f"fibres has {len(vectors):,} rows; give one per cell ({mesh.n_cells:,}) or one per "
            f"node ({mesh.n_points:,})"
        )
    return "fibres", vectors, len(vectors) == mesh.n_cells


def _vectors(name: str, values: ArrayLike) -> Floats:
    array = _checks.floats(name, values)
    if array.ndim not in (1, 2) or array.shape[-1] not in (2, 3, 6, 9):
        raise InputError(f"{name} has shape {array.shape}; fibres have shape (n, 3)")
    array = np.atleast_2d(array)
    return np.pad(array, ((0, 0), (0, 1))) if array.shape[1] == 2 else array[:, :3]


def _unit(vectors: Floats) -> tuple[Floats, Bools]:
    """Unit vectors, zero where there is no direction, and where there is one."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    usable = np.isfinite(lengths) & (lengths > 0)
    units = np.divide(vectors, lengths[:, None], np.zeros(vectors.shape), where=usable[:, None])
    return units, usable


def _mean_axes(directions: Floats, cells: Ints) -> Floats:
    """The leading eigenvector of the sum of f fᵀ over each cell's corners.

    Squaring the matrix k times raises the ratio of its eigenvalues to the power 2ᵏ, which is
    several times faster than `eigh`. Where the two largest tie, any axis between them will do.
    """
    axes = np.empty((len(cells), 3))
    for start in range(0, len(cells), 8192):  # batches that stay in cache
        corners = directions[cells[start : start + 8192]].transpose(2, 1, 0).copy()
        power = np.einsum("icn,jcn->ijn", corners, corners)
        for _ in range(8):
            power = np.einsum("ikn,kjn->ijn", power, power)
            power /= np.maximum(np.einsum("iin->n", power), 1e-300)
        longest = np.einsum("iin->in", power).argmax(axis=0)
        axes[start : start + 8192] = power[longest, :, np.arange(len(longest))]
    return _unit(axes)[0]
