"""The surface of a grid, as triangles between the centres of its outer voxels."""

import numpy as np
from numpy.typing import NDArray

from .._checks import Bools
from .grid import Grid


def voxel_boundary(grid: Grid, near: Bools | None = None) -> NDArray[np.int32]:
    """Triangles whose nodes are rows of ``grid.points``.

    They enclose the cubes that have tissue at all eight corners, so a layer along them is joined
    through voxel faces. A flat grid is all surface. `near` keeps the part that lies on or beside
    the marked voxels, which may be tissue or cavity.
    """
    mask = grid.mask
    solid = _with_next(mask, np.logical_and)
    if mask.ndim == 2:
        squares = [_squares(solid, (0, 1), mask.shape)]
    else:
        squares = []
        for axis in range(3):
            facing = np.diff(solid.astype(np.int8), axis=axis, prepend=0, append=0)
            across = ((axis + 1) % 3, (axis + 2) % 3)
            squares += [
                _squares(facing < 0, across, mask.shape),
                _squares(facing > 0, across[::-1], mask.shape),
            ]
    voxels = np.concatenate(squares)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    if near is not None:
        beside = _with_next(_with_next(np.pad(near, 1), np.logical_or), np.logical_or)
        voxels = voxels[beside.ravel()[voxels].all(axis=1)]
    return np.flatnonzero(mask).searchsorted(voxels).astype(np.int32)


def _with_next(image: Bools, combine: np.ufunc) -> Bools:
    """Combine the corners of each cube; every axis gets shorter by one."""
    for axis in range(image.ndim):
        front = np.moveaxis(image, axis, 0)
        image = np.moveaxis(combine(front[1:], front[:-1]), 0, axis)
    return image


def _squares(first: Bools, axes: tuple[int, int], shape: tuple[int, ...]) -> NDArray[np.intp]:
    """The flat indices of the corners of squares along two axes, anticlockwise."""
    u, v = (int(np.prod(shape[axis + 1 :])) for axis in axes)
    corners = np.array([0, u, u + v, v], np.intp)
    return np.ravel_multi_index(np.nonzero(first), shape)[:, None] + corners
