"""Activation times as a function of sources and of a log-slowness field in an eigenbasis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from .._checks import Bools, Floats
from ..anatomy.mesh import Mesh
from ..forward.eikonal import Eikonal
from ..forward.sources import Onset
from .eigenbasis import Eigenbasis

GROUP = 16  # derivatives carried through the solver together, which keeps them in cache
WIDEST = 5.0  # of |log slowness|


@dataclass(frozen=True)
class Wave:
    """A step between waves is a vector: the change in each source's time, then two moves along the
    surface for each source, then the change in `weights`."""

    times: Floats  # (sources,)
    positions: Floats  # (sources, 3)
    axes: Floats  # (sources, 2, 3) of the tangent planes
    weights: Floats  # the mean log slowness, then one for each mode

    def with_sources(self, kept: Bools) -> "Wave":
        return Wave(self.times[kept], self.positions[kept], self.axes[kept], self.weights)


class Waves:
    def __init__(self, basis: Eigenbasis) -> None:
        self._shell = shell = basis.shell
        self._solver = Eikonal(Mesh(shell.points, shell.triangles))
        self.nodal = nodal = np.ones((len(shell.points), 1 + len(basis)), np.float32)
        nodal[:, 1:] = basis.on_shell
        means = shell.cell_means().astype(np.float32)
        # From weights to each cell's log slowness, stored a column at a time.
        self.design: NDArray[np.float32] = np.empty((nodal.shape[1], means.shape[0]), np.float32).T
        for first in range(0, len(self.design), 512):
            self.design[first : first + 512] = means[first : first + 512] @ nodal

    def wave(self, times: Floats, positions: Floats, weights: Floats) -> Wave:
        """With its sources moved to the nearest places on the surface."""
        landed = self._shell.project(positions, threads=1)
        axes = self._shell.planes[0][:, landed.cell].swapaxes(0, 1)
        return Wave(times, landed.position, axes, weights)

    def moved(self, wave: Wave, step: Floats) -> Wave:
        count = len(wave.times)
        shift = np.einsum("sk,skx->sx", step[count : 3 * count].reshape(-1, 2), wave.axes)
        return self.wave(
            wave.times + step[:count], wave.positions + shift, wave.weights + step[3 * count :]
        )

    def log_slowness(self, wave: Wave) -> Floats:
        logs = self.design @ wave.weights.astype(np.float32)
        return np.clip(logs, -WIDEST, WIDEST).astype(np.float64)

    def solve(self, wave: Wave) -> Floats:
        return self._solver.solve(np.exp(-self.log_slowness(wave)), _onsets(wave), threads=1)

    def jacobian(self, wave: Wave, rows: csr_array | None = None) -> NDArray[Any]:
        """The derivatives of the nodes' times, or of `rows` times those, along a step."""
        speed, count = np.exp(-self.log_slowness(wave)), len(wave.times)
        solution = self._solver.linearise(speed, _onsets(wave))
        moves = np.einsum("sr,skx->skrx", np.eye(count), wave.axes).reshape(-1, count, 3)

        def kept(changes: Floats) -> NDArray[Any]:
            return changes.T.astype(np.float32) if rows is None else rows @ changes.T

        parts = [
            kept(solution.jvp(source_times=np.eye(count))),
            kept(solution.jvp(positions=moves)),
        ]
        for first in range(0, self.design.shape[1], GROUP):
            parts.append(kept(solution.jvp(self.design[:, first : first + GROUP].T * -speed)))
        return np.hstack(parts)


def _onsets(wave: Wave) -> list[Onset]:
    return [Onset(*source) for source in zip(wave.positions, wave.times, strict=True)]
