"""The shapes of a model that agree with noisy or partial measurements.

With y = H z + e, z ~ N(0, I) and e ~ N(0, Σ), the posterior of z has covariance
P = (I + Hᵀ Σ⁻¹ H)⁻¹ and mean P Hᵀ Σ⁻¹ y. The pose, and the place on the surface that a loose point
belongs to, are not linear; for those H is formed again at each estimate.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from .._checks import Floats, Ints
from ..errors import ConvergenceError, InputError
from .correlation import correlation, distances, spread_out
from .projection import Projector
from .shape_distribution import POSE, ShapeBasis, ShapeDistribution
from .simplices import unit
from .surface import area_vectors

MOST_CORRELATED = 1000  # points; closer ones repeat their neighbours' errors
MOST_ENTRIES = 30_000_000  # of H
MOST_STEPS, SETTLED = 60, 0.05  # the last step's length, in posterior sd per coordinate
POOR_FIT = 3.0


@dataclass(frozen=True)
class Measurement:
    points: Floats  # (m, 3)
    nodes: Ints | None  # None for points that lie anywhere on `triangles`
    triangles: Ints | None
    sd: Floats  # (m,)
    length: float
    independent: float


class ShapePosterior(ShapeDistribution):
    """A model's shapes given a measurement, in the measurement's frame.

    Attributes
    ----------
    scores, score_covariance : of the modes, in mm and mm²
    prior_sd : of the scores, before the measurement
    pose : the rigid 4 × 4 motion from the measurement's frame to the model's
    misfit : the squared error per measured value, over what was expected; about 1 or less
    points_used : how many points were fitted
    """

    def __init__(
        self,
        model: ShapeDistribution,
        variances: Floats,
        measured: Measurement,
        pose: Floats,
        pose_sd: Floats | None,
    ) -> None:
        from scipy.linalg import solve_triangular
        from scipy.spatial.transform import Rotation

        self.cells, self._basis = model.cells, model._basis
        basis, centre = self._basis, model.mean.mean(axis=0)
        problem = _Problem(basis, measured)
        prior = np.ones(basis.size - POSE)
        if pose_sd is not None:  # in degrees and mm, about the given pose
            prior = np.r_[prior, np.repeat([np.radians(pose_sd[0]), pose_sd[1]], 3) ** -2]
        free = len(prior)
        z, shape = np.zeros(basis.size), model.mean
        turn, shift = pose[:3, :3].T, pose[:3, 3]
        pace, last = 1.0, np.inf
        for _ in range(MOST_STEPS):
            design, errors = problem.linearise(shape, problem.points @ turn + shift, centre)
            design = design[:, :free]
            factor = np.linalg.cholesky(design.T @ design + np.diag(prior))
            pull = solve_triangular(factor, design.T @ errors - prior * z[:free], lower=True)
            step = solve_triangular(factor.T, pull)
            squares = np.sum((errors - design @ step) ** 2) + np.sum((z[:free] + step) ** 2 * prior)
            # Points that hop between triangles would keep a full step going to and fro.
            size = float(np.sqrt(np.mean(pull**2)))
            pace, last = pace / 2 if size > 0.9 * last and size < 1 else pace, size
            move = np.r_[pace * step, np.zeros(basis.size - free)]
            z += move
            # The shape stays in the model's frame, and the points move the opposite way.
            back = Rotation.from_rotvec(move[-POSE:-3]).as_matrix()
            turn, shift = turn @ back, (shift - centre - move[-3:]) @ back + centre
            unposed = np.r_[z[:-POSE], np.zeros(POSE)]
            shape = model.mean + basis.displace(unposed[None], model._arms)[0]
            if pace * size < SETTLED or (measured.nodes is not None and pose_sd is None):
                break
        else:
            raise ConvergenceError(
                "the shape did not settle on the points; register them to the model's mean first, "
                "remove strays, or raise sd"
            )
        self._root = np.zeros((free, basis.size))
        self._root[:, :free] = solve_triangular(factor, np.eye(free), lower=True)
        self._arms, self._turn = shape - centre, turn.T
        self.mean = (shape - shift) @ turn.T
        self.pose = np.block([[turn.T, shift[:, None]], [np.eye(4)[3]]])
        self.prior_sd = scale = np.sqrt(variances)
        own = self._root[:, : len(scale)] * scale
        self.scores, self.score_covariance = z[: len(scale)] * scale, own.T @ own
        self.misfit, self.points_used = float(squares / len(errors)), len(problem.points)
        if self.misfit > POOR_FIT + 10 / len(errors) ** 0.5:
            warnings.warn(
                f"the points miss the model by {self.misfit**0.5:.1f} times their stated error, so "
                "the intervals are too narrow; raise sd or independent, or check nodes and units",
                RuntimeWarning,
                stacklevel=4,
            )

    def __repr__(self) -> str:
        return f"ShapePosterior({self.points_used:,} points, misfit {self.misfit:.2f})"


def node_normals(points: Floats, triangles: Ints) -> Floats:
    vectors = area_vectors(points, triangles).repeat(3, axis=0)
    return unit(
        np.column_stack([np.bincount(triangles.ravel(), v, len(points)) for v in vectors.T])
    )


class _Problem:
    """The measurement as independent values of unit variance."""

    def __init__(self, basis: ShapeBasis, measured: Measurement) -> None:
        self._correlated = measured.length > 0 and measured.independent < 1
        most = MOST_CORRELATED if self._correlated else MOST_ENTRIES // (3 * basis.size)
        rows = spread_out(measured.points, most) if self._correlated else np.s_[:]
        self.points, self._sd = measured.points[rows], measured.sd[rows]
        if len(self.points) > most:
            rows = np.linspace(0, len(self.points) - 1, most).astype(int)
            self.points, self._sd = self.points[rows], self._sd[rows]
        self._basis, self._triangles = basis, measured.triangles
        self._nodes = None if measured.nodes is None else measured.nodes[rows, None]
        self._length, self._shared = measured.length, 1 - measured.independent
        self._factor: Floats | None = None

    def _whitener(self, feet: Floats, rough: Floats) -> Floats:
        """The Cholesky factor of Σ.

        Distances are between places on the model. Between the measured points they would depend on
        the errors themselves, which biases the size.
        """
        if self._factor is None or self._nodes is None:
            alike = self._shared * correlation(distances(feet, feet), self._length)
            np.fill_diagonal(alike, 1 + 1e-8 + rough / self._sd**2)
            self._factor = self._sd[:, None] * np.linalg.cholesky(alike)
        return self._factor

    def linearise(self, shape: Floats, points: Floats, centre: Floats) -> tuple[Floats, Floats]:
        """H, and the points' offsets from `shape`, both whitened."""
        from scipy.linalg import solve_triangular

        nodes: Ints
        if self._nodes is None:
            assert self._triangles is not None
            found = Projector(shape, self._triangles)(points, threads=1)
            nodes, weights, feet = found.nodes, found.weights, found.position
        else:
            nodes, weights, feet = self._nodes, np.ones(self._nodes.shape), shape[self._nodes[:, 0]]
        design = self._basis.design(nodes, weights, feet - centre)
        both = np.concatenate([design, (points - feet)[..., None]], axis=2)
        if self._nodes is None:  # such a point says nothing about sliding along the surface
            assert self._triangles is not None
            # Facets' own normals would seem to tell one facet from the next.
            normals = np.einsum("pcx,pc->px", node_normals(shape, self._triangles)[nodes], weights)
            both = np.einsum("px,pxd->pd", unit(normals), both)
        both = both.reshape(len(points), -1)
        rough = np.sum(self._basis.rough[nodes] * weights, axis=1)
        if self._correlated:
            factor = self._whitener(feet, rough)
            both = solve_triangular(factor, both, lower=True, check_finite=False)
        else:
            both /= np.sqrt(self._sd**2 + rough)[:, None]
        both = both.reshape(-1, self._basis.size + 1)
        if not np.abs(both).max() < 1e6:
            raise InputError(
                "the points are a million times their sd from the model, or sd is that much "
                "smaller than the model's spread; check the unit, or raise sd"
            )
        return both[:, :-1], both[:, -1]
