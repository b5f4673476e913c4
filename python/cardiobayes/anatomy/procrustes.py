"""Rigid alignment of shapes whose nodes correspond. Nothing is scaled: size is part of shape."""

import numpy as np

from .._checks import Floats
from ..errors import InputError

SETTLED, MOST_ROUNDS = 1e-10, 50
UNLIKE = 0.5  # RMS distance from the mean, as a fraction of the mean's radius


def best_turns(arms: Floats, target: Floats) -> Floats:
    """The rotations R that bring each ``arms @ R`` nearest to `target`. Both are centred."""
    return nearest_rotations(arms.swapaxes(-1, -2) @ target)


def nearest_rotations(matrices: Floats) -> Floats:
    """To each (3, 3) matrix, in least squares."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    return left @ right


def align(cohort: Floats) -> Floats:
    """Each of (subjects, nodes, 3) moved to be nearest to the mean of them all.

    The cohort as a whole stays where it was, so shapes that are already aligned do not move.
    """
    centres = np.full(cohort.shape[1], 1 / cohort.shape[1]) @ cohort
    arms = cohort - centres[:, None]
    mean = arms[0]
    for _ in range(MOST_ROUNDS):
        turns = best_turns(arms, mean)
        mean, before = (arms @ turns).mean(axis=0), mean
        if np.abs(mean - before).max() <= SETTLED * np.abs(mean).max():
            break
    aligned = arms @ (turns @ best_turns(mean, arms.mean(axis=0)))
    _check_alike(aligned)
    aligned += centres.mean(axis=0)
    return aligned


def _check_alike(arms: Floats) -> None:
    flat = arms.reshape(len(arms), -1)
    squares = np.einsum("si,si->s", flat, flat)
    typical = int(np.argsort(squares)[len(flat) // 2])
    if not squares[typical] > 0:
        raise InputError("the shapes have all their nodes at one place; check the cohort")
    mean = flat[squares < 4 * squares[typical]].mean(axis=0)
    apart = np.sqrt(np.maximum(squares - 2 * flat @ mean + mean @ mean, 0) / (mean @ mean))
    if (apart > UNLIKE).any():
        raise InputError(
            f"after alignment, subject {apart.argmax()} differs from the mean by "
            f"{apart.max():.0%} of its size; check that it has the same unit, node order and "
            "handedness as the others"
        )
