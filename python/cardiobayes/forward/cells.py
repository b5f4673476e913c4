"""The Mitchell-Schaeffer cells: their closed forms, and their correction for a coarse mesh.

A front is w = √(2 D τ_in / h) wide, which is far less than a clinical mesh resolves. Multiplying
diffusion by F and dividing the reaction by F widens it F times and leaves its speed and the
nullclines as they were. With s = (spacing / w)², the solver takes F² = 1 + s / COARSEST, so the
mesh is never more than √COARSEST widths coarse. In s, the gate h is counted from the value below
which the cell repolarises. Repolarisation is therefore untouched, and premature beats, whose
fronts are wide already, are touched little. Diffusion is raised a little further to make up for
the speed that such a mesh and Euler's step still lose.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from .._native import core
from ..errors import InputError

PARAMETERS = ("diffusivity", "tau_in", "tau_out", "tau_open", "tau_close")
# mm²/ms, then ms. Wide of any tissue, and narrow enough to catch seconds and centimetres.
RANGES = ((1e-5, 20.0), (1e-3, 10.0), (0.05, 1e9), (1.0, 1e9), (1.0, 1e9))
GATES = {"modified": 0.1, "original": 0.13}

COARSEST = 12.0
# The squared speed lost to the mesh, as a polynomial in 1 - 1 / F², fitted to fronts on a cable.
MESH_LOSS = (0.36, -0.08)
# Euler's step takes c² dt / 2 from D, which is this times dt / τ_in of it.
STEP_LOSS = 0.16
LONGEST_STEP = 0.1  # ms
# The largest products of the step with the upstroke's rate, with and without the correction,
# and with the largest eigenvalue of diffusion. Euler's method is stable while their sum is under 2.
REACTION_STEP, PLAIN_REACTION_STEP, DIFFUSION_STEP = 0.4, 0.1, 1.5


def checked_parameter(name: str, values: ArrayLike, *, or_zero: bool = False) -> Floats:
    """One of the five `PARAMETERS`, in any shape."""
    array = _checks.finite(name, values)
    low, high = RANGES[PARAMETERS.index(name)]
    bad = ((array < low) | (array > high)) & ~(or_zero & (array == 0))
    if bad.any():
        raise InputError(
            f"{_checks.first_offender(name, array, bad)}; it must lie between {low:g} and "
            f"{high:g} {'mm²/ms' if name == 'diffusivity' else 'ms'}, so check its unit"
        )
    return array


@dataclass(frozen=True)
class Cell:
    """Which cell, and whether it is corrected for the mesh. Methods broadcast."""

    kind: str = "modified"
    v_gate: float = 0.1
    corrected: bool = True

    @classmethod
    def named(cls, kind: str, v_gate: float | None = None, corrected: bool = True) -> "Cell":
        if not isinstance(kind, str) or kind not in GATES:
            raise InputError(f"cell is {kind!r}; choose 'modified' or 'original'")
        gate = GATES[kind] if v_gate is None else float(_checks.finite("v_gate", v_gate, ()))
        if not 0.01 <= gate <= 0.3:
            raise InputError(f"v_gate is {gate}; it must lie between 0.01 and 0.3")
        return cls(kind, gate, bool(corrected))

    @property
    def _threshold(self) -> float:
        return self.v_gate if self.kind == "modified" else 0.0

    def least_gate(self, tau_in: Any, tau_out: Any) -> Floats:
        """h_min, below which the cell cannot stay excited."""
        if self.kind == "original":
            return np.asarray(4 * tau_in / tau_out)
        return np.asarray(1 / (1 + tau_out * (1 - self.v_gate) ** 2 / (4 * tau_in)))

    def front_speed(self, diffusivity: Any, tau_in: Any, tau_out: Any, gate: Any = 1.0) -> Floats:
        """The speed of a plane front with h frozen at `gate`; NaN if there is none."""
        leak = 1 - gate if self.kind == "modified" else 1.0
        with np.errstate(invalid="ignore"):
            gap = np.sqrt((1 - self._threshold) ** 2 - 4 * tau_in * leak / (gate * tau_out))
        # v₊ - 2 v₋, for the roots 2 v± = 1 + threshold ± gap of the current.
        return np.sqrt(diffusivity * gate / (2 * tau_in)) * (3 * gap - 1 - self._threshold) / 2

    def longest_duration(self, tau_in: Any, tau_out: Any, tau_close: Any) -> Floats:
        """APD_max = τ_close ln(1 / h_min): the plateau from rest, without the fall that ends it."""
        return np.asarray(-tau_close * np.log(self.least_gate(tau_in, tau_out)))

    def coarseness(self, spacing_squared: Any, diffusivity: Any, tau_in: Any) -> Floats:
        """F² - 1 in resting tissue."""
        return np.asarray(self.corrected * spacing_squared / (2 * COARSEST * diffusivity * tau_in))

    def diffusion_factor(self, coarseness: Floats) -> Floats:
        """The most by which diffusion is multiplied."""
        step_loss = self.corrected * STEP_LOSS * REACTION_STEP
        return np.sqrt(1 + coarseness) * (1 + step_loss) * mesh_loss(coarseness / (1 + coarseness))

    def longest_step(self, coarseness: Floats, tau_in: Any, tau_out: Any) -> Floats:
        """The step in ms that the reaction allows."""
        share = REACTION_STEP if self.corrected else PLAIN_REACTION_STEP
        upstroke = share * tau_in * np.sqrt(1 + coarseness)
        return np.minimum(np.minimum(upstroke, tau_out / 20), LONGEST_STEP)

    def coefficients(self, step: Any, coarseness: Floats, *taus: Any) -> list[Floats]:
        """The members of the solver's `Cells`, from the four time constants."""
        tau_in, tau_out, tau_open, tau_close = taus
        least = np.minimum(self.least_gate(tau_in, tau_out), 0.9)
        slope = coarseness / (1 - least)
        gates = [-np.expm1(-step / tau) for tau in (tau_open, tau_close)]
        return [step / tau_in, step / tau_out, *gates, slope, slope * least]

    def native(self) -> core.CellModel:
        leak = float(self.kind == "modified")
        return core.CellModel(
            self.v_gate, self._threshold, leak, self.corrected, *MESH_LOSS, STEP_LOSS
        )


def mesh_loss(share: Floats) -> Floats:
    """(true speed / speed on the mesh)² where (spacing / width)² is `share` of `COARSEST`."""
    return 1 + share * (MESH_LOSS[0] + MESH_LOSS[1] * share)


def from_design(design: ArrayLike, v_gate: float = GATES["modified"]) -> Floats:
    """Rows of the five `PARAMETERS` of the modified cell, from rows of
    (CV_max, τ_in, τ_out, τ_open, APD_max), in which priors are easier to state."""
    rows = _checks.positive("design", design)
    if rows.shape[-1:] != (5,):
        raise InputError(f"design has shape {rows.shape}; its last axis must have five entries")
    speed, tau_in, tau_out, tau_open, duration = np.moveaxis(rows, -1, 0)
    cell = Cell.named("modified", v_gate)
    diffusivity = (speed / cell.front_speed(1.0, tau_in, tau_out)) ** 2
    tau_close = duration / cell.longest_duration(tau_in, tau_out, 1.0)
    return np.stack([diffusivity, tau_in, tau_out, tau_open, tau_close], axis=-1)
