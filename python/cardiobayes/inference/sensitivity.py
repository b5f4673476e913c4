"""Which parameters, and which mixtures of them, the measurements can inform."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from .. import _checks
from .._checks import Bools, Floats
from ..errors import InputError
from .calibrator import Calibration
from .lookup_table import LookupTable, checked_table
from .parameters import Parameters
from .priors import Prior
from .surrogate import Sobol, Surrogate

MOST_FITTED, POINTS, STEP = 2048, 1024, 0.02
USUALLY = 0.95  # of runs must have an output for it to be analysed


@dataclass(frozen=True, eq=False)
class ActiveSubspace:
    """Eigenpairs of the prior mean of JᵀR⁻¹J, for the Jacobian J by the scores and noise R.

    Along a direction of strength s, a linear simulator's posterior has variance 1 / (1 + s).
    """

    table: LookupTable
    strengths: Floats  # falling
    directions: Floats  # (parameters, parameters), in columns

    @property
    def rank(self) -> int:
        """How many directions lose a tenth or more of their variance."""
        return max(1, int(np.sum(self.strengths > 1 / 9)))

    def reduced(self, rank: int | None = None) -> LookupTable:
        """The table with the leading directions as its parameters, for any of the three methods."""
        rank = _checks.whole("rank", self.rank if rank is None else rank, 1, len(self.strengths))
        ranges = {f"active_{k + 1}": (-8.0, 8.0) for k in range(rank)}
        active = Parameters(ranges, prior=Prior.normal(0, 1 / 8))
        axes = self.directions[:, :rank]
        protocol = self.table.built_for | {"directions": axes}
        values = np.clip(self.table.scores @ axes, -8, 8)
        return LookupTable(active, values, self.table.outputs, protocol=protocol)

    def lifted(self, calibration: Calibration, seed: int = 0) -> Calibration:
        """From a calibration on the reduced table, with the other directions left at the prior."""
        if calibration.parameters.names[0] != "active_1":
            raise InputError("that calibration is not of active directions; use reduced() first")
        count, rank = calibration.scores.shape
        random = np.random.default_rng([_checks.seed(seed), 1])  # not the stream of its draws
        inactive = random.standard_normal((count, len(self.strengths) - rank))
        scores = np.c_[calibration.scores, inactive] @ self.directions.T
        findings = calibration.diagnostics, calibration.warnings
        return Calibration(self.table.parameters, scores, *findings)


def active_subspace(
    table: LookupTable, noise_sd: ArrayLike, *, order: int = 4, threads: int | None = None
) -> ActiveSubspace:
    """The slopes are those of a polynomial of this order through the table's runs."""
    parameters, sd = checked_table(table).parameters, _checks.positive("noise_sd", noise_sd)
    sd = _checks.one_each("noise_sd", sd, table.outputs.shape[1], "output")
    surrogate, analysed = _fitted(table, parameters.box(table.scores), order, threads)
    points = parameters.design(POINTS, 0)
    slopes = np.array(
        [
            surrogate(parameters.box(points + step), threads)
            - surrogate(parameters.box(points - step), threads)
            for step in STEP * np.eye(len(parameters))
        ]
    )
    whitened = (slopes / (2 * STEP * sd[analysed])).reshape(len(parameters), -1)
    strengths, directions = np.linalg.eigh(whitened @ whitened.T / POINTS)
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), range(len(parameters))])
    return ActiveSubspace(table, np.maximum(strengths[::-1], 0), directions[:, ::-1])


def sobol_indices(table: LookupTable, *, order: int = 4, threads: int | None = None) -> Sobol:
    """(parameters, outputs) shares of variance under the prior; NaN for outputs often missing."""
    quantiles = 2 * ndtr(checked_table(table).scores) - 1  # uniform, whatever the prior
    surrogate, analysed = _fitted(table, quantiles, order, threads)
    shares = np.full((2, len(table.parameters), len(analysed)), np.nan)
    shares[..., analysed] = surrogate.sobol()
    return Sobol(*shares)


def _fitted(
    table: LookupTable, inputs: Floats, order: int, threads: int | None
) -> tuple[Surrogate, Bools]:
    exists = np.isfinite(table.outputs)
    analysed = exists.mean(axis=0) >= USUALLY
    if not analysed.any():
        raise InputError(f"no output exists in {USUALLY:.0%} of the runs; narrow the ranges")
    rows = np.flatnonzero(exists[:, analysed].all(axis=1))
    rows = np.random.default_rng(0).permutation(rows)[:MOST_FITTED]
    outputs = table.outputs[rows][:, analysed]
    return Surrogate.fit(inputs[rows], outputs, order, threads=threads), analysed
