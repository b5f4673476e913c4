"""Principal components of a cohort, and how well they fit subjects that they have not seen."""

import numpy as np

from .._checks import Floats
from ..errors import InputError

FOLDS, MOST_HELD_OUT = 10, 200
MOST_DIRECTIONS = 600  # those that a fold's modes are sought among


def principal_components(rows: Floats, size: float) -> tuple[Floats, Floats]:
    """All variances above rounding, largest first, and the leading directions of centred rows.

    They come from the smaller Gram matrix, which is several times quicker than an SVD.
    `size` is the coordinates' magnitude before they were centred.
    """
    wide = rows.shape[1] > len(rows)
    squares, vectors = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
    real = np.flatnonzero(squares > max(1e-11 * squares[-1], rows.size * (1e-12 * size) ** 2))[::-1]
    if not len(real):
        raise InputError("the shapes are all the same; give a cohort that varies")
    leading = real[:MOST_DIRECTIONS]
    directions = np.ascontiguousarray(vectors[:, leading].T)
    if wide:
        directions = (directions / np.sqrt(squares[leading])[:, None]) @ rows
    # A direction's sign is arbitrary, so it is fixed to be the same on every machine.
    directions *= np.sign(directions @ np.cos(np.arange(rows.shape[1]) ** 2))[:, None]
    return squares[real] / (len(rows) - 1), directions


def held_out_errors(rows: Floats, directions: Floats, modes: int) -> Floats:
    """What so many modes miss of a subject, when they are fitted without its fold."""
    scores, folds = rows @ directions.T, min(FOLDS, len(rows))
    errors = []
    for fold in range(folds):
        held = np.arange(fold, len(rows), folds)
        others = np.delete(scores, held, axis=0)
        centre = others.mean(axis=0)
        squares, vectors = np.linalg.eigh((others - centre).T @ (others - centre))
        kept = vectors[:, squares > 1e-11 * squares[-1]][:, -modes:]
        held = held[: MOST_HELD_OUT // folds]
        errors.append(rows[held] - (centre + (scores[held] - centre) @ kept @ kept.T) @ directions)
    return np.concatenate(errors)
