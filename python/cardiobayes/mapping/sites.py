"""Measurements placed on a shell, with their noise."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from .._checks import Bools, Floats, Ints
from ..anatomy.fem import shape_gradients
from .shell import USUAL_SLOWNESS, Shell


@dataclass(frozen=True)
class Sites:
    """The points of a map that are fitted."""

    rows: Ints  # among those that the user gave
    lat: Floats
    sd: Floats | None  # of the annotation; None if it is to be learnt
    position: Floats  # on the shell
    distance: Floats  # from where it was measured
    cell: Ints  # of the shell
    matrix: csr_array  # from the shell's nodes to the sites
    position_sd: float  # the catheter's, mm

    def variance(self, slowness: Floats | float = USUAL_SLOWNESS) -> Floats:
        """An error of position is one of time, by the local slowness. An unknown sd starts at 1."""
        own = 1.0 if self.sd is None else self.sd**2
        return own + slowness**2 * (self.position_sd**2 + self.distance**2)

    def variance_given(self, shell: Shell, times: Floats) -> Floats:
        """With the slowness of a first fit. That is flat at a source, where the truth is not."""
        corners = shell.triangles[self.cell]
        hats = shape_gradients(shell.points, corners)[0]
        slowness = np.linalg.norm(np.einsum("nk,nkx->nx", times[corners], hats), axis=1)
        return self.variance(np.maximum(slowness, np.median(slowness)))

    def subset(self, kept: Bools) -> "Sites":
        arrays = {name: v[kept] for name, v in vars(self).items() if hasattr(v, "shape")}
        return replace(self, **arrays)

    def __len__(self) -> int:
        return len(self.lat)


@dataclass(frozen=True)
class HeldOut:
    """Each measurement less its prediction from the others, and the sd expected of that."""

    residual: Floats
    sd: Floats

    @property
    def rms_error(self) -> float:
        return float(np.sqrt(np.nanmean(self.residual**2)))

    @property
    def coverage(self) -> float:
        """The share within their 95% interval."""
        scored = np.isfinite(self.residual)
        return float(np.mean(np.abs(self.residual[scored]) <= 1.959964 * self.sd[scored]))

    @property
    def log_densities(self) -> Floats:
        """Of each measurement under its prediction. They reward accuracy and honest widths."""
        return -((self.residual / self.sd) ** 2 + np.log(2 * np.pi * self.sd**2)) / 2

    def summary(self) -> dict[str, float]:
        return {
            "rms_error_ms": self.rms_error,
            "coverage_95": self.coverage,
            "log_density": float(np.nanmean(self.log_densities)),
        }
