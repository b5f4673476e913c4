"""The error of a beat's times that is due to the mesh, from a few solves at half the spacing.

It is taken as the change on refinement times a factor of 1 ± 1. That spans the mesh being right and
the limit of a first-order method, which is twice the change (the approximation-error approach;
Arridge et al. 2006). The change moves with the onset, on a coarse mesh by a third as much as the
times themselves, so it is regressed on the onset's coordinates and only the rest counts as noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._checks import Floats, Ints
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..anatomy.refine import between_corners
from ..forward.sources import Onset
from .medium import Medium
from .model import ActivationModel
from .observations import Observations

FINE_SOLVES, MOST_FINE_SOLVES = 8, 40  # the first is for the mean, and again for each coordinate
MOST_FINE_CELLS = 4_000_000
RIDGE = 1.0  # in solves; it steadies the slopes where there are few solves to a coordinate
USUAL_DISTANCE = (0.3, 1.2)  # from a posterior's mean, in its sd; its own draws have a median 0.67


class MeshError:
    """An error ``mean + weights @ rows``, which is how a result stores it."""

    def __init__(self, changes: Floats) -> None:
        self.changes = changes  # (solves, nodes), with no solves if it was not measured
        count = max(len(changes), 1)
        self.mean, self.rows = changes.sum(axis=0) / count, changes / np.sqrt(count)

    def carried_over(self, weights: Floats) -> Floats:
        """Weights that were inferred for another beat's solves, keeping each draw's factor."""
        count = len(self.rows)
        if count in (0, weights.shape[1]):
            return weights[:, :count]
        own, excess = weights[:, :count], weights.sum(axis=1) / np.sqrt(weights.shape[1])
        return own + (excess / np.sqrt(count) - own.mean(axis=1))[:, None]


class Changes(NamedTuple):
    """The times on a finer mesh less those on this one."""

    at_nodes: Floats  # (solves, nodes)
    within_cells: Floats  # (solves, points): what interpolating `at_nodes` misses at a map's points


def fine_changes(
    model: ActivationModel,
    medium: Medium,
    fine: Medium,
    xi: Floats,
    beat: int | Sequence[Onset],
    threads: int | None,
    progress: Callable[[int, int], None] | None = None,
    points: Observations | None = None,
) -> Changes:
    """Times curve within a cell, most where the speed changes, so a line between nodes is biased.
    A grid's spacing is taken to be too small for that to matter."""
    count, domain = len(model.heart.points), medium.domain
    hats: Floats = np.zeros((len(points.lat) if points else 0, 3))
    corners: Ints = np.zeros(hats.shape, np.int32)
    middles = corners
    if points and isinstance(domain, Mesh):
        corners, cells = points.nodes, Mesh(domain.points, domain.blocks)
        middles, hats = between_corners(cells, corners, points.weights)
    nodes = np.r_[np.arange(count), middles.ravel()]
    coarse = model.times(xi, nodes[:count], threads, beat=beat, medium=medium)
    finer = model.times(xi, nodes, threads, progress, beat=beat, medium=fine)
    with np.errstate(invalid="ignore"):
        ends = (finer[:, np.roll(corners, 1, axis=1)] + finer[:, np.roll(corners, 2, axis=1)]) / 2
        parts = finer[:, :count] - coarse, finer[:, count:].reshape(ends.shape) - ends
    at_nodes, sags = (np.where(np.isfinite(part), part, 0) for part in parts)
    return Changes(at_nodes, np.sum(sags * hats, axis=2))


def affordable_refinement(medium: Medium) -> Medium | None:
    domain = medium.domain
    axes = domain.mask.ndim if isinstance(domain, Grid) else domain.cells.shape[1] - 1
    return medium.refined() if 2**axes * len(medium.zones) <= MOST_FINE_CELLS else None


@dataclass(frozen=True)
class MeshLaw:
    """A beat's error as a mixture of measured changes, for standard normal u:

        (offset + xi @ tilt + u @ spread) @ changes

    The first u is the factor less one. Its products with the trend and with the scatter about the
    trend are not linear, so there the factor's present estimate stands in for it.
    """

    changes: Changes
    xi: Floats  # (solves, dim)
    moving: Ints  # the variables that are regressed on
    slopes: Floats  # (dim, solves)
    left_out: Floats  # (solves, solves): each change less what the others predict of it
    factor: float = 1.0
    factor_sd: float = 1.0

    @classmethod
    def none(cls, model: ActivationModel, points: int) -> Self:
        changes = Changes(np.empty((0, len(model.heart.points))), np.empty((0, points)))
        xi = np.empty((0, model.dim))
        return cls(changes, xi, np.empty(0, np.int32), xi.T, np.empty((0, 0)))

    def measured(self, changes: Changes, xi: Floats, moving: Ints) -> Self:
        """With these changes instead, and what is known of the factor."""
        count, sd = len(xi), xi[:, moving].std(axis=0) + 1e-12
        scaled = (xi[:, moving] - xi[:, moving].mean(axis=0)) / sd
        regress = np.linalg.solve(scaled.T @ scaled + RIDGE * np.eye(len(moving)), scaled.T)
        slopes = np.zeros(xi.T.shape)
        slopes[moving] = regress / sd[:, None]
        left = np.eye(count) - 1 / count - scaled @ regress
        left_out = left / np.diag(left)[:, None]
        return replace(
            self, changes=changes, xi=xi, moving=moving, slopes=slopes, left_out=left_out
        )

    def learnt(self, u: Floats) -> Self:
        """From posterior draws of u."""
        if not len(self.xi):
            return self
        return replace(self, factor=1 + u[:, 0].mean(), factor_sd=u[:, 0].std())

    def stands_for(self, xi: Floats) -> bool:
        """Whether its solves could be among these draws."""
        if not len(self.xi):
            return False
        distance = np.abs(self.xi - xi.mean(axis=0)) / (xi.std(axis=0) + 1e-12)
        typical = np.median(distance[:, self.moving], axis=0)
        return bool(np.all((USUAL_DISTANCE[0] < typical) & (typical < USUAL_DISTANCE[1])))

    def at(self, points: Observations) -> Floats:
        """The changes at the map's points."""
        return points.interpolate(self.changes.at_nodes) + self.changes.within_cells

    def within_cells(self, weights: Floats) -> Floats:
        """What the stored error of such `weights` lacks at the map's points."""
        part = MeshError(self.changes.within_cells)
        return part.mean + weights @ part.rows

    @property
    def tilt(self) -> Floats:
        return self.factor * self.slopes

    @property
    def offset(self) -> Floats:
        return (1 - self.xi.sum(axis=0) @ self.tilt) / max(len(self.xi), 1)

    @property
    def spread(self) -> Floats:
        count = len(self.xi)
        if not count:
            return self.left_out
        scatter = np.hypot(self.factor, self.factor_sd) / np.sqrt(count) * self.left_out
        return np.vstack([np.full(count, 1 / count), scatter])

    def weights(self, xi: Floats, u: Floats) -> Floats:
        """Those draws of the error, as the weights of `MeshError`."""
        root = np.sqrt(max(len(self.xi), 1))
        return root * (self.offset + xi @ self.tilt + u @ self.spread) - 1 / root
