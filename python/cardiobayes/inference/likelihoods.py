"""How observations scatter about a model's outputs.

A likelihood binds to a surrogate by rescaling it so that the noise is white, which leaves the
compiled sampler as little as possible to do at each step.
"""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from .._native import core
from ..errors import InputError
from .density import Bound, Density, cheaper_guide, compile_parts
from .priors import Prior
from .simulator import Simulator
from .surrogate import Surrogate


class _Whitening(ABC):
    """A likelihood that comes down to rescaling a surrogate's coefficients."""

    observed: Floats

    @abstractmethod
    def bind(self, surrogate: Surrogate) -> Bound: ...

    def compose(
        self, model: Surrogate | Simulator, prior: Prior, seed: int, threads: int
    ) -> Density:
        if not isinstance(model, Surrogate):
            raise InputError(f"the model is a {type(model).__name__}; give a cb.Surrogate")
        check_outputs(model.outputs, len(self.observed))
        bound = self.bind(model)
        guide = cheaper_guide(model.basis, bound, prior, seed, threads)
        return Density(compile_parts(model.basis, bound, prior), guide, bound.nuisance)


class Gaussian(_Whitening):
    """``observed = outputs + offset + scale * noise``, with Gaussian noise.

    Parameters
    ----------
    observed : (outputs,)
    noise_sd : one number, or one per output
    errors : (runs, outputs) samples of a further, correlated error, such as `Surrogate.errors`.
        Their second moment is added to the noise's covariance.
    infer_offset : whether the offset is unknown, with a flat prior, rather than 0
    infer_scale : whether the scale is unknown, with prior 1 / scale, rather than 1
    """

    def __init__(
        self,
        observed: ArrayLike,
        noise_sd: ArrayLike,
        *,
        errors: ArrayLike | None = None,
        infer_offset: bool = False,
        infer_scale: bool = False,
    ) -> None:
        self.observed, self.noise_sd = checked_observations(observed, noise_sd)
        count = len(self.observed)
        self.errors = None if errors is None else _checks.finite("errors", errors, (None, count))
        self.infer_offset, self.infer_scale = infer_offset, infer_scale

    def bind(self, surrogate: Surrogate) -> Bound:
        mixing = surrogate.weights if surrogate.modes is None else surrogate.modes
        ones = np.ones_like(self.observed)
        whitened = self._whiten(np.vstack([ones, self.observed, mixing]))
        level, rows = whitened[0], whitened[1:]

        # The offset is integrated out by projecting it away.
        offsets = rows @ level / (level @ level) if self.infer_offset else np.zeros(len(rows))
        rows = rows - np.outer(offsets, level)
        unexplained = 0.0
        if len(rows) < rows.shape[1]:
            # Only the part of the data within the span of the model can tell values of xi apart.
            triangle = triangular(np.vstack([rows[1:], rows[0]]).T)
            unexplained = triangle[-1, -1] ** 2
            rows = np.vstack([triangle[:-1, -1], triangle[:-1, :-1].T])
        data, model = rows[0], np.column_stack([rows[1:], offsets[1:]])
        if surrogate.modes is not None:
            model = surrogate.weights @ model
        count = len(self.observed) - self.infer_offset
        if self.infer_scale and count <= surrogate.dim:
            raise InputError(
                f"{len(self.observed)} observations cannot tell the noise level apart from "
                f"{surrogate.dim} parameters; give noise_sd"
            )

        def nuisance(xi: Floats, rng: np.random.Generator) -> dict[str, Floats]:
            found, scale = {}, np.ones(len(xi))
            if self.infer_scale:
                residual = data - Surrogate(surrogate.indices, model[:, :-1])(xi, 1)
                squares = np.sum(residual**2, axis=1) + unexplained
                found["scale"] = scale = np.sqrt(squares / rng.chisquare(count, len(xi)))
            if self.infer_offset:
                mean = offsets[0] - Surrogate(surrogate.indices, model[:, -1])(xi, 1)[:, 0]
                found["offset"] = rng.normal(mean, scale / np.linalg.norm(level))
            return found

        coefficients, centred = _without_constant(surrogate, model[:, :-1], data)
        return Bound(
            coefficients,
            centred,
            lambda values: core.gaussian_likelihood(values, unexplained, count * self.infer_scale),
            True,
            nuisance,
        )

    def _whiten(self, rows: Floats) -> Floats:
        """Multiply each row by an inverse square root of the covariance."""
        rows = rows / self.noise_sd
        if self.errors is None or not len(self.errors):
            return rows
        # (I + A'A)^-1/2 = I - A' U f(L) U' A, where AA' = U L U' and f(l) = (1 - (1 + l)^-1/2) / l.
        spread = self.errors / self.noise_sd / np.sqrt(len(self.errors))
        strengths, vectors = np.linalg.eigh(spread @ spread.T)
        root = np.sqrt(1 + np.maximum(strengths, 0))
        axes = vectors.T @ spread
        return rows - (rows @ axes.T / (root * (root + 1))) @ axes


class StudentT(_Whitening):
    """Independent errors with heavy tails: `noise_sd` times Student's t with `dof` degrees."""

    def __init__(self, observed: ArrayLike, noise_sd: ArrayLike, dof: float = 4.0) -> None:
        self.observed, self.noise_sd = checked_observations(observed, noise_sd)
        self.dof = float(_checks.positive("dof", dof, ()))

    def bind(self, surrogate: Surrogate) -> Bound:
        coefficients, data = _without_constant(
            surrogate, surrogate.coefficients / self.noise_sd, self.observed / self.noise_sd
        )
        return Bound(
            coefficients, data, lambda values: core.student_likelihood(values, self.dof), False
        )


def checked_observations(observed: ArrayLike, noise_sd: ArrayLike) -> tuple[Floats, Floats]:
    values = _checks.finite(
        "observed", np.atleast_1d(_checks.floats("observed", observed)), (None,)
    )
    sd = _checks.positive("noise_sd", noise_sd)
    sd = _checks.one_each("noise_sd", sd, len(values), "observation")
    if np.any(np.abs(values) > 1e100 * sd):
        raise InputError("observed is over 1e100 times noise_sd; check both")
    return values, sd


def triangular(columns: Floats) -> Floats:
    """The columns' coordinates in an orthonormal basis of their span: R of QR."""
    return np.asarray(np.linalg.qr(columns, mode="r"))


def check_outputs(outputs: int, observed: int) -> None:
    if outputs != observed:
        raise InputError(f"observed has {observed} values, but the surrogate has {outputs} outputs")


def _without_constant(surrogate: Surrogate, model: Floats, data: Floats) -> tuple[Floats, Floats]:
    """Move the constant term over to the data, where it costs no precision."""
    constant = surrogate.indices.sum(axis=1) == 0
    return model * ~constant[:, None], data - model[constant].sum(axis=0)
