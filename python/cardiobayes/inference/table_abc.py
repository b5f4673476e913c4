"""Approximate Bayesian computation on a look-up table.

Run i, whose outputs S are at distance d from the data y in sds of the noise, has weight
exp(-β d² / 2). With β = 1 that is the likelihood, and the answer is exact. A finite table may then
have too few runs that count, so β is lowered until it has enough, and the rest of the likelihood,
noise of variance 1 / (1 - β), is applied by regression adjustment (Beaumont et al. 2002):

    θ ← θ + cov(θ, S) (cov(S, S) + I / (1 - β))⁻¹ (y - S - noise).

That is exact for a linear simulator with a normal prior, whatever β is.
"""

import numpy as np
from scipy.special import chdtri

from .. import _checks
from .._checks import Floats
from ..errors import InputError
from .calibrator import Calibration, Calibrator, Evidence, resampled
from .lookup_table import LookupTable, checked_table

RUNS_PER_PARAMETER, FEWEST_RUNS = 30, 16


class Abc(Calibrator):
    """Weights the table's runs by their likelihood.

    Parameters
    ----------
    effective_runs : the tolerance widens until this many runs count; by default 30 for each
        parameter, or the square root of the table's length if that is more
    adjust : whether regression then makes up for the wider tolerance
    """

    def __init__(
        self, table: LookupTable, *, effective_runs: int | None = None, adjust: bool = True
    ) -> None:
        self.table, self.adjust = checked_table(table), adjust
        self.parameters, self.reach = table.parameters, table.reach
        if effective_runs is None:
            wanted = max(RUNS_PER_PARAMETER * len(self.parameters), round(len(table) ** 0.5))
            effective_runs = min(wanted, len(table) // 2)
        self.effective_runs = _checks.whole("effective_runs", effective_runs, 2, len(table))

    def _infer(self, data: Evidence, draws: int, random: np.random.Generator) -> Calibration:
        gaps = (data.values - self.table.outputs[:, data.columns]) / data.sd
        squares = np.einsum("nk,nk->n", gaps, gaps)
        rows = np.flatnonzero(np.isfinite(squares))
        if len(rows) < FEWEST_RUNS:
            raise InputError(
                f"only {len(rows)} runs of the table have all the outputs that were measured; "
                "build a larger table, or move its ranges"
            )
        excess = squares[rows] - squares[rows].min()
        power = _greatest_power(excess, min(self.effective_runs, 0.9 * len(rows)))
        weights = _weights(excess, power)
        rows, weights = rows[weights > 1e-12], weights[weights > 1e-12]
        scores, gaps = self.table.scores[rows], gaps[rows]

        centre = weights @ gaps
        weighted = (gaps - centre).T * weights
        scatter, identity = weighted @ (gaps - centre), np.eye(len(centre))
        chosen = resampled(weights, draws, random)
        found, rest = scores[chosen], 1 - power
        if self.adjust and rest > 0:
            gain = np.linalg.solve(scatter + identity / rest, weighted @ scores)
            noise = random.standard_normal((draws, len(centre))) / np.sqrt(rest)
            found = found - (gaps[chosen] + noise) @ gain

        misfit, effective = centre @ np.linalg.solve(scatter + identity, centre), _count(weights)
        doubts = []
        if misfit > chdtri(len(centre), 1e-4):
            doubts.append(
                f"the nearest runs miss the data, with chi-squared {misfit:.0f} for {len(centre)} "
                "outputs; raise discrepancy_sd, or widen the ranges"
            )
        if effective < 0.5 * self.effective_runs:
            doubts.append(f"only {effective:.0f} runs count; build a larger table")
        diagnostics = {"effective_runs": effective, "tolerance": power**-0.5, "misfit": misfit}
        return Calibration(self.parameters, found, diagnostics, tuple(doubts))


def _weights(squares: Floats, power: float) -> Floats:
    weights = np.exp(-np.minimum(power * squares / 2, 100))
    return weights / weights.sum()


def _count(weights: Floats) -> float:
    """The effective sample size."""
    return float(1 / (weights @ weights))


def _greatest_power(squares: Floats, wanted: float) -> float:
    if _count(_weights(squares, 1.0)) >= wanted:
        return 1.0
    low, high = -np.log(1 + 100 * squares.max()), 0.0
    while high - low > 0.02:
        middle = (low + high) / 2
        enough = _count(_weights(squares, np.exp(middle))) >= wanted
        low, high = (middle, high) if enough else (low, middle)
    return float(np.exp(low))
