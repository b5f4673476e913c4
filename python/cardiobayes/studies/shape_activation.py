"""Activation times on an uncertain shape."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from .._native import thread_count
from .._threads import thread_pool
from ..anatomy.mesh import Mesh
from ..anatomy.shape_distribution import MAX_VALUES, ShapeDistribution
from ..errors import InputError
from ..forward.diffusion import Diffusion
from ..forward.eikonal import Eikonal

SIGMA_DIRECTIONS = 15  # with more, sigma points lie so many sd out that they are no longer hearts


@dataclass(frozen=True, eq=False, repr=False)
class ShapeActivation:
    """Times in ms at each node. Where no wave arrives the mean is ``inf`` and the sd NaN."""

    mesh: Mesh  # the mean shape
    mean: Floats
    sd: Floats
    draws: Floats | None  # (draws, nodes); the unscented transform has none
    variance_share: float  # of the shape's variance that was carried through

    def quantiles(self, probabilities: ArrayLike) -> Floats:
        """(len(probabilities), nodes): of the draws, or else of a Gaussian."""
        levels = np.atleast_1d(_checks.finite("probabilities", probabilities)).ravel()
        if not ((levels > 0) & (levels < 1)).all():
            raise InputError(f"probabilities is {levels}; each must lie between 0 and 1")
        if self.draws is not None:
            return np.quantile(self.draws, levels, axis=0, method="inverted_cdf")
        scores = [NormalDist().inv_cdf(level) for level in levels]
        return self.mean + np.outer(scores, np.nan_to_num(self.sd))


def activation_over_shapes(
    shapes: ShapeDistribution,
    speed: ArrayLike,
    sources: ArrayLike,
    source_times: ArrayLike = 0.0,
    *,
    anisotropy: Callable[[Mesh], ArrayLike] | None = None,
    diffusion: Diffusion | None = None,
    method: Literal["sample", "unscented"] = "sample",
    draws: int = 200,
    seed: int = 0,
    threads: int | None = None,
) -> ShapeActivation:
    """Carry a shape model's or a posterior's uncertainty through the eikonal solver.

    Parameters
    ----------
    speed : m/s; one number, or one per cell
    sources : node numbers, which move with the shape
    anisotropy : gives `Eikonal`'s tensors for each mesh, since fibres move with the shape too
    method : "sample" solves on `draws` shapes. "unscented" solves on at most 30, one on each side
        of the mean along its widest directions.
    """
    if not isinstance(shapes, ShapeDistribution):
        raise InputError("shapes must be a ShapeModel, or a posterior that one gave")
    if method not in ("sample", "unscented"):
        raise InputError(f"method is {method!r}; give 'sample' or 'unscented'")
    if anisotropy is not None and not callable(anisotropy):
        raise InputError("anisotropy changes with the shape; give a function from a mesh to it")
    centre, workers = shapes.mesh(), thread_count(threads)
    nodes = _checks.indices("sources", sources, centre.n_points)

    def solve(points: Floats) -> Floats:
        mesh = shapes.mesh(points)
        solver = Eikonal(mesh, anisotropy and anisotropy(mesh), diffusion)
        times = solver.solve(speed, nodes, source_times, threads=1)
        if times.ndim != 1:
            raise InputError("speed or source_times is a batch; give those of one beat")
        return times

    if method == "sample":
        count = _checks.whole("draws", draws, 2, MAX_VALUES // centre.n_points)
        each, share = shapes.each_sample(count, seed=seed), 1.0
    else:
        steps, share = shapes.principal_steps(SIGMA_DIRECTIONS)
        each = iter(shapes.mean + np.sqrt(len(steps)) * np.concatenate([steps, -steps]))
    solved: list[Floats] = []
    with thread_pool(workers) as pool:
        while batch := list(islice(each, 8 * workers)):
            solved += pool.map(solve, batch)
    times, sampled = np.array(solved), method == "sample"
    with np.errstate(invalid="ignore"):
        sd = times.std(axis=0, ddof=int(sampled))
    return ShapeActivation(centre, times.mean(axis=0), sd, times if sampled else None, float(share))
