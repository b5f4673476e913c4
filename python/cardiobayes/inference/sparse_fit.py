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
# Each degree multiplies a term's l1 weight by this. Much less, and high degrees that merely fit the
# runs get in, which go wild away from them.
DEGREE_PENALTY = 2.3
LARGEST_OUTPUT = 1e100  # so that sums of squares stay finite
NEARLY_EXACT = 1e-4  # relative error below which single precision may be what limits a fit


@serial_blas()
def fit_expansion(
    xi: ArrayLike,
    y: ArrayLike,
    order: int,
    rank: int | None,
    validation: float | ArrayLike,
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
    huge = np.abs(outputs) > LARGEST_OUTPUT
    if huge.any():
        raise InputError(f"{_checks.first_offender('y', outputs, huge)}; drop that run, or rescale")
    if runs < FEWEST_RUNS or not outputs.size:
        raise InputError(
            f"y has shape {outputs.shape}; give {FEWEST_RUNS} runs or more of an output"
        )
    basis = Legendre(inputs.shape[1], order)
    if runs * len(basis) > MAX_DESIGN:
        raise InputError(f"{runs:,} runs of {len(basis):,} terms need over 8 GB; lower the order")

    held_out = _held_out(validation, runs, seed)
    rows = np.argsort(held_out, kind="stable")
    inputs, outputs, training = inputs[rows], outputs[rows], runs - int(held_out.sum())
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


def _held_out(validation: float | ArrayLike, runs: int, seed: int) -> _checks.Bools:
    share = _checks.floats("validation", validation)
    if share.ndim == 0:
        count = max(2, round(min(float(_checks.positive("validation", share)), 1) * runs))
        held_out = np.random.default_rng(_checks.seed(seed)).permutation(runs) < count
    else:
        held_out = np.isin(np.arange(runs), _checks.indices("validation", validation, runs))
    if not 0 < held_out.sum() <= (runs + 1) // 2:
        raise InputError(
            f"validation holds out {held_out.sum()} of {runs} runs; hold out some, up to half"
        )
    return held_out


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
    for output in np.flatnonzero(
        np.sqrt(np.mean(errors**2, axis=0)) < NEARLY_EXACT * spread
    ).tolist():
        terms = fits[output][0]
        design = Legendre.from_indices(basis.indices[terms])(xi, 1)
        held_back = _least_squares(design[:training], y[:training, output])
        error = y[training:, output] - design[training:] @ held_back
        if error @ error < errors[:, output] @ errors[:, output]:
            polished = _least_squares(design, y[:, output])
            polished[np.abs(polished) < 1e-13 * spread[output]] = 0
            weights[used.searchsorted(terms), output], errors[:, output] = polished, error
    kept = weights.any(axis=1) | (used == 0)
    return used[kept], weights[kept], errors


def _least_squares(design: Floats, y: Floats) -> Floats:
    """By the normal equations, which are several times faster than an SVD. A slight ridge keeps
    them regular, and solving again for the residual restores the digits that both lose."""
    gram = design.T @ design
    gram[np.diag_indices_from(gram)] += 1e-14 * gram.trace()
    solution = np.linalg.solve(gram, y @ design)
    return solution + np.linalg.solve(gram, (y - design @ solution) @ design)
