"""What ABC, history matching and the neural posterior have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._blas import serial_blas
from .._checks import Floats, Ints
from ..errors import InputError
from .parameters import Parameters

MOST_DRAWS = 1_000_000
BEYOND = 4.0  # sds of noise past every run of the table


class Evidence(NamedTuple):
    """The outputs that were measured."""

    columns: Ints
    values: Floats
    sd: Floats  # of noise and discrepancy together


@dataclass(frozen=True, eq=False)
class Calibration:
    """Equally weighted draws of the parameters."""

    parameters: Parameters
    scores: Floats  # (draws, parameters), which are standard normal under the prior
    diagnostics: dict[str, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    @cached_property
    def draws(self) -> Floats:
        """(draws, parameters) in their own units."""
        return self.parameters.values(self.scores)

    def interval(self, probability: float = 0.9) -> Floats:
        """(2, parameters): the ends of each central interval."""
        if not 0 < _checks.finite("probability", probability, ()) <= 1:
            raise InputError(f"probability is {probability}; give a share, such as 0.9")
        return np.quantile(self.draws, [(1 - probability) / 2, (1 + probability) / 2], axis=0)

    def __getitem__(self, name: str) -> Floats:
        return dict(zip(self.parameters.names, self.draws.T, strict=True))[name]

    def __repr__(self) -> str:
        width = max(map(len, self.parameters.names))
        rows = zip(self.parameters.names, self.draws.mean(axis=0), *self.interval(), strict=True)
        lines = [f"{n:<{width}} {m:10.4g}   90%: {a:.4g} to {b:.4g}" for n, m, a, b in rows]
        return "\n".join([*lines, *(f"Warning: {warning}." for warning in self.warnings)])


class Calibrator(ABC):
    """Made from a look-up table beforehand; `infer` is then quick."""

    parameters: Parameters
    reach: Floats  # (2, outputs) over the table

    @abstractmethod
    def _infer(self, data: Evidence, draws: int, random: np.random.Generator) -> Calibration: ...

    def infer(
        self,
        observed: ArrayLike,
        noise_sd: ArrayLike,
        *,
        discrepancy_sd: ArrayLike = 0.0,
        draws: int = 1000,
        seed: int = 0,
    ) -> Calibration:
        """The parameters that are compatible with some measurements.

        Parameters
        ----------
        observed : (outputs,), with NaN for those not measured. Their absence is not evidence.
        noise_sd : one number, or one per output
        discrepancy_sd : likewise, for how far even the best run may be from reality
        """
        data = self._evidence(observed, noise_sd, discrepancy_sd)
        draws = _checks.whole("draws", draws, 1, MOST_DRAWS)
        random = np.random.default_rng(_checks.seed(seed))
        if not len(data.columns):
            scores = random.standard_normal((draws, len(self.parameters)))
            doubt = "nothing was measured, so these are draws from the prior"
            return Calibration(self.parameters, scores, {}, (doubt,))
        with serial_blas():
            found = self._infer(data, draws, random)
        low, high = self.reach[:, data.columns]
        beyond = np.maximum(low - data.values, data.values - high) > BEYOND * data.sd
        if not beyond.any():
            return found
        doubt = (
            f"outputs {data.columns[beyond].tolist()} are beyond every run of the table; check "
            "their units, or widen the ranges"
        )
        return replace(found, warnings=(doubt, *found.warnings))

    def _evidence(self, observed: ArrayLike, noise: ArrayLike, discrepancy: ArrayLike) -> Evidence:
        count, values = self.reach.shape[1], np.atleast_1d(_checks.floats("observed", observed))
        measured = ~np.isnan(values)
        _checks.finite("observed", np.where(measured, values, 0.0), (count,))
        if (never := measured & np.isnan(self.reach[0])).any():
            raise InputError(
                f"{_checks.first_offender('observed', values, never)}, but no run of the table "
                "has that output; widen the ranges, or give NaN"
            )

        def spread(name: str, sd: ArrayLike) -> Floats:
            each = _checks.one_each(name, _checks.floats(name, sd), count, "output")
            return np.where(measured, each, 1.0)

        own = _checks.positive("noise_sd", spread("noise_sd", noise))
        extra = _checks.finite("discrepancy_sd", spread("discrepancy_sd", discrepancy))
        if (extra < 0).any():
            raise InputError("discrepancy_sd is negative; give 0 if the simulator is exact")
        sd = np.hypot(own, extra)[measured]
        if np.any(np.abs([values[measured], *self.reach[:, measured]]) > 1e12 * sd):
            raise InputError("noise_sd is under 1e-12 of the outputs; check the units of both")
        return Evidence(np.flatnonzero(measured), values[measured], sd)


def resampled(weights: Floats, count: int, random: np.random.Generator) -> Ints:
    """Rows in proportion to their weights, by systematic resampling, in a random order."""
    edges = np.cumsum(weights)
    marks = (random.permutation(count) + random.random()) / count * edges[-1]
    return np.searchsorted(edges, marks)
