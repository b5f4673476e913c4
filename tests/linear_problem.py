"""y = A θ + noise with θ standard normal, whose posterior is known in closed form."""

import numpy as np

import cardiobayes as cb

MATRIX = np.array(
    [[1, 0.5, 0], [0.8, -0.4, 0.1], [0, 1, 0.2], [0.3, 0.3, 0.3], [-1, 0.2, 0.1], [0.5, 1, 0]]
)
NOISE = 0.2
PROTOCOL = {"matrix": MATRIX}
OBSERVED = MATRIX @ [0.7, -0.5, 1.0] + NOISE * np.array([0.5, -1, 0.3, 1.2, -0.4, 0])
INCOMPLETE = np.where([1, 0, 0, 1, 0, 1], OBSERVED, np.nan)


def normal_parameters(names):
    return cb.Parameters(dict.fromkeys(names, (-8, 8)), prior=cb.Prior.normal(0, 1 / 8))


PARAMETERS = normal_parameters("abc")


def simulator(values):
    return values @ MATRIX.T


def table(runs=8192):
    return cb.LookupTable.build(simulator, PARAMETERS, runs, protocol=PROTOCOL)


def posterior(observed, noise=NOISE, matrix=MATRIX):
    seen = np.isfinite(observed)
    covariance = np.linalg.inv(np.eye(matrix.shape[1]) + matrix[seen].T @ matrix[seen] / noise**2)
    return covariance @ matrix[seen].T @ observed[seen] / noise**2, covariance


def errors(draws, mean, covariance):
    """The mean's distance in posterior sds, and the worst direction's relative error of sd."""
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    widths = np.sqrt(np.linalg.eigvalsh(np.cov(white)))
    return np.linalg.norm(white.mean(axis=1)), np.abs(widths - 1).max()
