"""What surrounds the compiled compressed sensing: the split, principal components, and polish."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._blas import serial_blas
from .._checks import Floats, Ints
from .._native import thread_count
from ..errors import InputError
from .legendre import Legendre

FEWEST_RUNS = 5
MAX_DESIGN = 2_000_000_000  # runs times terms: 8 GB
import os

DEGREE_PENALTY = float(
    os.environ.get("DEG", 1.4)
)  # each degree multiplies a term's l1 weight by this
NEARLY_EXACT = 1e-4  # relative error below which single precision may be what limits a fit


@serial_blas()
def fit_expansion(
    xi: ArrayLike,
    y: ArrayLike,
    order: int,
    rank: int | None,
    validation: float,
    seed: int,
    threads: int | None,
) -> tuple[Ints, Floats, Floats | None, Floats]:
    """The terms in use, their coefficients, the modes if `rank` is given, and held-out errors."""
    inputs = _checks.finite("xi", xi, (None, None))
    outputs = _checks.floats("y", y)
    runs = len(inputs)
    outputs = _checks.finite("y", outputs[:, None] if outputs.ndim == 1 else outputs, (runs, None))
    outside = np.abs(inputs) > 1 + 1e-6
    if outside.any():
        raise InputError(f"{_checks.first_offender('xi', inputs, outside)}; scale it to [-1, 1]")
    if runs < FEWEST_RUNS or not outputs.size:
        raise InputError(
            f"y has shape {outputs.shape}; give {FEWEST_RUNS} runs or more of an output"
        )
    if not 0 < validation <= 0.5:
        raise InputError(f"validation is {validation}; give a share above 0 and at most 0.5")
    basis = Legendre(inputs.shape[1], order)
    if runs * len(basis) > MAX_DESIGN:
        raise InputError(f"{runs:,} runs of {len(basis):,} terms need over 8 GB; lower the order")

    shuffle = np.random.default_rng(_checks.seed(seed)).permutation(runs)
    inputs, outputs = inputs[shuffle], outputs[shuffle]
    training = runs - max(2, round(validation * runs))
    if rank is None:
        used, weights, errors = _fit(basis, inputs, outputs, training, threads)
        return basis.indices[used], weights, None, errors

    mean = outputs[:training].mean(axis=0)
    outputs -= mean
    modes = principal_axes(outputs[:training], _checks.whole("rank", rank, 1))
    scores = outputs @ modes.T
    used, weights, errors = _fit(basis, inputs, scores, training, threads)
    errors = outputs[training:] - (scores[training:] - errors) @ modes
    constant = (used == 0)[:, None]
    return basis.indices[used], np.hstack([weights, constant]), np.vstack([modes, mean]), errors


def principal_axes(rows: Floats, rank: int) -> Floats:
    """Orthonormal rows that span the `rank` strongest directions of `rows`, strongest first."""
    if rows.shape[0] >= rows.shape[1]:
        return np.linalg.eigh(rows.T @ rows)[1][:, ::-1][:, :rank].T
    return np.linalg.qr(rows.T @ principal_axes(rows.T, rank).T)[0].T


def _fit(
    basis: Legendre, xi: Floats, y: Floats, training: int, threads: int | None
) -> tuple[Ints, Floats, Floats]:
    penalty = DEGREE_PENALTY ** np.clip(basis.indices.sum(axis=1) - 1.0, 0, 6)
    fits = basis.compiled.fit(xi, y, training, penalty, thread_count(threads))
    used = np.unique(np.concatenate([terms for terms, _, _ in fits]))
    weights = np.zeros((len(used), y.shape[1]))
    errors = np.column_stack([error for _, _, error in fits])
    for output, (terms, coefficients, _) in enumerate(fits):
        weights[used.searchsorted(terms), output] = coefficients

    # Least squares in double precision recovers a truly sparse expansion to rounding error.
    spread = y.std(axis=0)
    for output in np.flatnonzero(np.sqrt(np.mean(errors**2, axis=0)) < NEARLY_EXACT * spread):
        terms = fits[output][0]
        design = Legendre.from_indices(basis.indices[terms])(xi, 1)
        held_back = np.linalg.lstsq(design[:training], y[:training, output])[0]
        error = y[training:, output] - design[training:] @ held_back
        if error @ error < errors[:, output] @ errors[:, output]:
            polished = np.linalg.lstsq(design, y[:, output])[0]
            polished[np.abs(polished) < 1e-13 * spread[output]] = 0
            weights[used.searchsorted(terms), output], errors[:, output] = polished, error
    kept = weights.any(axis=1) | (used == 0)
    return used[kept], weights[kept], errors
