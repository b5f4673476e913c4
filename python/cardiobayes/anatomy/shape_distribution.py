"""Gaussian distributions over the node positions of one mesh."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._blas import serial_blas
from .._checks import Floats, Ints
from ..errors import InputError
from .correlation import spread_out
from .mesh import Mesh

MAX_VALUES = 300_000_000
POSE = 6  # the last coordinates: a small turn about the centre in radians, and a shift in mm
_BLOCK_VALUES = 4_000_000


@dataclass(frozen=True, eq=False)
class ShapeBasis:
    """Displacements of a mean shape, linear in coordinates whose prior is standard normal.

    The coordinates are the modes', the smooth residual's for x, y and z, and then the pose.
    """

    modes: Floats  # (k, nodes, 3), each times its sd
    smooth: Floats  # (nodes, r)
    rough: Floats  # (nodes,) the residual's variance that is too fine for `smooth`

    @property
    def size(self) -> int:
        return len(self.modes) + 3 * self.smooth.shape[1] + POSE

    def displace(self, z: Floats, arms: Floats, nodes: Ints | slice = slice(None)) -> Floats:
        """(len(z), nodes, 3), where `arms` run from the pose's centre to those nodes."""
        count, k = len(z), len(self.modes)
        moved = np.tensordot(z[:, :k], self.modes[:, nodes], 1)
        weights = z[:, k:-POSE].reshape(3 * count, -1 if self.smooth.size else 0)
        moved += (weights @ self.smooth[nodes].T).reshape(count, 3, -1).swapaxes(1, 2)
        if z[:, -POSE:].any():
            moved += arms @ np.cross(z[:, None, -POSE:-3], np.eye(3)) + z[:, None, -3:]
        return moved

    def design(self, nodes: Ints, weights: Floats, arms: Floats) -> Floats:
        """(places, 3, size): the same map's matrix at weighted means of nodes (places, corners)."""
        modes = np.einsum("kpcx,pc->pxk", self.modes[:, nodes], weights)
        smooth = np.einsum("pcr,pc->pr", self.smooth[nodes], weights)
        eye = np.broadcast_to(np.eye(3), (len(nodes), 3, 3))
        each_axis = (eye[..., None] * smooth[:, None, None]).reshape(len(nodes), 3, -1)
        return np.concatenate([modes, each_axis, np.cross(arms[:, None], eye), eye], axis=2)


class ShapeDistribution:
    """What a model and a posterior share. Lengths are in mm.

    Attributes
    ----------
    mean : (nodes, 3)
    cells : the blocks of cells that all the shapes have, if known
    """

    mean: Floats
    cells: list[Ints] | None
    _basis: ShapeBasis
    _root: Floats  # rows whose outer products sum to the coordinates' covariance
    _arms: Floats
    _turn: Floats  # from the model's frame to that of `mean`, acting on rows

    @cached_property
    def sd(self) -> Floats:
        """(nodes, 3): the sd of each coordinate."""
        variance = np.repeat(self._basis.rough[:, None], 3, axis=1)
        for moved in self._blocks(self._root):
            variance += np.einsum("snx,snx->nx", moved, moved)
        return np.sqrt(variance)

    def interval(self, probability: float = 0.95) -> tuple[Floats, Floats]:
        """The lower and upper ends, for each coordinate."""
        if not 0 < float(_checks.finite("probability", probability, ())) < 1:
            raise InputError(f"probability is {probability}; it must lie between 0 and 1")
        half = NormalDist().inv_cdf((1 + probability) / 2) * self.sd
        return self.mean - half, self.mean + half

    def sample(self, count: int = 1, *, seed: int = 0) -> Floats:
        """(count, nodes, 3). Roughness from node to node is in `sd` but is not drawn."""
        count = _checks.whole("count", count, 1, MAX_VALUES // self.mean.size)
        return np.stack(list(self.each_sample(count, seed=seed)))

    def each_sample(self, count: int, *, seed: int = 0) -> Iterator[Floats]:
        """The shapes of `sample` one at a time, in little memory."""
        rng = np.random.default_rng(_checks.seed(seed))
        count = _checks.whole("count", count, 1, MAX_VALUES // self._basis.size)
        with serial_blas():
            z = rng.standard_normal((count, len(self._root))) @ self._root
        return (self.mean + moved for block in self._blocks(z) for moved in block)

    def sample_meshes(self, count: int = 1, *, seed: int = 0) -> list[Mesh]:
        return [self.mesh(points) for points in self.sample(count, seed=seed)]

    def mesh(self, points: ArrayLike | None = None) -> Mesh:
        """The mean, or another shape, with the model's cells."""
        if self.cells is None:
            raise InputError("the shape model has no cells; pass cells, or fit it to meshes")
        shape = self.mean if points is None else _checks.finite("points", points, self.mean.shape)
        return Mesh(shape, self.cells)

    def principal_steps(self, most: int) -> tuple[Floats, float]:
        """One sd along each of the widest directions, without pose; and their share of variance."""
        root, probes = self._root.copy(), spread_out(self.mean, 1000)
        root[:, -POSE:] = 0
        with serial_blas():
            moved = self._basis.displace(root, self._arms[probes], probes).reshape(len(root), -1)
            variances, directions = np.linalg.eigh(moved @ moved.T)
            widest = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1][:most]
            z = directions[:, widest].T @ root
        return np.concatenate(list(self._blocks(z))), variances[widest].sum() / variances.sum()

    def _blocks(self, z: Floats) -> Iterator[Floats]:
        step = max(1, _BLOCK_VALUES // self.mean.size)
        for start in range(0, len(z), step):
            with serial_blas():
                moved = self._basis.displace(z[start : start + step], self._arms) @ self._turn
            yield moved
