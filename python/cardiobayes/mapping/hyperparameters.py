"""Finding a few hyperparameters, and averaging over what the data leave open about them."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from .._checks import Floats

Objective = Callable[[Floats], float]  # minus a log density, of logarithms

FLATTEST = 1 / 1.5**2  # the least curvature believed
STEP = 0.02  # of finite differences
SETTLED = 0.05  # the gain in log density that is not worth another step


def newton(objective: Objective, start: Floats, bounds: Floats) -> tuple[Floats, Floats]:
    """The minimum within (n, 2) `bounds`, and the Hessian near it.

    Derivatives are differences along the axes, so a caller that caches its costly parts by the
    coordinates that they depend on has few of them to compute.
    """
    x, steps = np.clip(start, *bounds.T), STEP * np.eye(len(start))
    for _ in range(40):
        value = objective(x)
        above, below = (np.array([objective(x + sign * s) for s in steps]) for sign in (1, -1))
        gradient, hessian = (above - below) / (2 * STEP), np.diag(above + below - 2 * value)
        for i, j in combinations(range(len(x)), 2):
            corner = objective(x + steps[i] + steps[j])
            hessian[i, j] = hessian[j, i] = corner - above[i] - above[j] + value
        hessian /= STEP**2
        free = np.flatnonzero(np.where(gradient > 0, x > bounds[:, 0], x < bounds[:, 1]))
        move = np.zeros(len(x))
        move[free] = -_covariance(hessian[np.ix_(free, free)]) @ gradient[free]
        if -move @ gradient < 2 * SETTLED:
            break
        move /= max(1.0, np.abs(move).max() / 1.5)
        trials = (np.clip(x + move / 3**k, *bounds.T) for k in range(4))
        better = next((trial for trial in trials if objective(trial) < value), None)
        if better is None:
            break
        x = better
    return x, hessian


def quadrature(objective: Objective, mode: Floats, hessian: Floats) -> tuple[Floats, Floats]:
    """2n + 1 points, the mode first, and weights that sum to one.

    They are the sigma points of Laplace's approximation, reweighted by the true density. Only two
    of them move the first coordinate.
    """
    reach = len(mode) + 1
    axes = np.sqrt(reach) * np.linalg.cholesky(_covariance(hessian)).T
    points = np.vstack([mode, mode + axes, mode - axes])
    rise = np.array([objective(point) for point in points[1:]]) - objective(mode)
    weights = np.r_[2.0, np.exp(np.minimum(reach / 2 - rise, 2.0))]
    return points, weights / weights.sum()


def _covariance(hessian: Floats) -> Floats:
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    return axes / np.maximum(np.abs(curvatures), FLATTEST) @ axes.T
