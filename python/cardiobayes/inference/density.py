"""Composes the compiled log density, and a cheaper one to steer by where that pays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np

from .._checks import Floats
from .._native import core
from ..errors import InputError
from .legendre import Legendre
from .priors import Prior
from .simulator import Simulator
from .sparse_fit import principal_axes
from .surrogate import Surrogate

SINGLE_PRECISION_SIGNAL = 2e3  # in noise sd; rounding then moves the log density by under 0.001
FEWEST_TO_GUIDE = 100_000  # coefficients
NEGLECTED_VARIANCE = 0.3  # over all dropped directions, in units of the noise's


# Given draws of xi and the likelihood's own variables, draws of all but xi, by name.
Nuisance = Callable[[Floats, np.random.Generator], dict[str, Floats]]


@dataclass(frozen=True)
class Density:
    """A model, a likelihood and a prior, compiled."""

    target: core.Parts
    guide: core.Parts | None
    nuisance: Nuisance


@runtime_checkable
class Likelihood(Protocol):
    def compose(
        self, model: Surrogate | Simulator, prior: Prior, seed: int, threads: int
    ) -> Density: ...


@dataclass(frozen=True)
class Bound:
    """A surrogate and a likelihood, with the noise made white."""

    coefficients: Floats  # (terms, whitened outputs)
    data: Floats  # (whitened outputs,)
    compile: Callable[[Floats], core.Likelihood]  # the compiled likelihood of such data
    isotropic: bool  # whether it depends only on the length of the residual
    nuisance: Nuisance = lambda xi, rng: {}


def compile_parts(basis: Legendre, bound: Bound, prior: Prior) -> core.Parts:
    signal = np.linalg.norm(bound.coefficients)
    if not signal < 1e12:
        raise InputError("the noise is under 1e-12 of the outputs' spread; check noise_sd")
    single = bool(signal < SINGLE_PRECISION_SIGNAL)
    model = core.polynomial_model(basis.compiled, bound.coefficients, single)
    return core.Parts(model, bound.compile(bound.data), prior.compile(basis.dim))


def cheaper_guide(
    basis: Legendre, bound: Bound, prior: Prior, seed: int, threads: int
) -> core.Parts | None:
    """The density of the few mixtures of outputs that vary over the posterior, or None.

    A gradient costs terms times outputs, but over the posterior the outputs move in few directions.
    A short pilot run finds those. With the mean residual as one more, what is dropped is of second
    order in the movement that is left, and the sampler corrects even for that.
    """
    outputs, pilot_rank = len(bound.data), 2 * basis.dim + 4
    if not bound.isotropic or bound.coefficients.size < FEWEST_TO_GUIDE or outputs < 2 * pilot_rank:
        return None

    def along(axes: Floats, at: Floats) -> core.Parts:
        # One more output, which never varies, keeps the residual's length `at` those outputs.
        residual = bound.data - at
        rest = np.linalg.norm(residual - axes.T @ (axes @ residual))
        coefficients = np.pad(bound.coefficients @ axes.T, ((0, 0), (0, 1)))
        data = np.append(axes @ bound.data, rest)
        return compile_parts(basis, replace(bound, coefficients=coefficients, data=data), prior)

    widest = principal_axes(bound.coefficients, pilot_rank)
    pilot = core.Chains(along(widest, np.zeros(outputs)), None, True, 4, seed + 1, threads)
    xi = pilot.run(60, 60, threads, None)[0].reshape(-1, basis.dim)
    predicted = basis(xi, threads) @ bound.coefficients
    mean = predicted.mean(axis=0)
    axes = principal_axes(predicted - mean, min(outputs, len(xi)) // 2)
    kept = np.cumsum(np.var(predicted @ axes.T, axis=0))
    enough = np.flatnonzero(kept > predicted.var(axis=0).sum() - NEGLECTED_VARIANCE)
    if not len(enough):
        return None
    directions = np.vstack([axes[: max(enough[0] + 1, pilot_rank)], bound.data - mean])
    return along(np.linalg.qr(directions.T)[0].T, mean)
