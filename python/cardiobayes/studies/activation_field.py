"""An interpolated activation map, and its folder."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._blas import serial_blas
from .._checks import Floats
from ..anatomy.mesh import Mesh
from ..anatomy.simplices import unit
from ..errors import InputError
from ..mapping.eigenbasis import Eigenbasis
from ..mapping.fitted import Fitted, SmoothFitted
from ..mapping.sites import HeldOut, Sites
from ..report.content import Report, Verdict
from . import interpolation_report
from .surface_result import SurfaceResult, point_columns

MOST_DRAWN = 2**28  # draws times nodes, or quantiles times cells
RAREST = 1e-6


@dataclass(frozen=True, repr=False, eq=False)
class ActivationField(SurfaceResult):
    """What `interpolate` returns. Nodes are the user's, and cells are those of `surface`."""

    summary: dict[str, Any]  # as in summary.json
    fit: Fitted
    sites: Sites
    basis: Eigenbasis | None  # to pass on for the next map of this mesh

    @property
    def method(self) -> str:
        """The model that was used: "eikonal", "gp", a "blend" of those, or "spde"."""
        return self.summary["method"]

    @property
    def surface(self) -> Mesh:
        """The mesh's triangles, or the boundary of its tetrahedra."""
        return self.fit.shell.surface

    @cached_property
    def mean(self) -> Floats:
        """Per node, in ms on the map's clock. NaN at nodes that are in no triangle."""
        return self.fit.shell.on_nodes(self.fit.mean)

    @cached_property
    @serial_blas()
    def sd(self) -> Floats:
        """Of the true time at each node; a new measurement would add its own noise."""
        return self.fit.shell.sd_on_nodes(self.fit.variance + self.fit.unresolved)

    @property
    def held_out(self) -> HeldOut:
        """Leave-one-out residuals of the points that were fitted, whose rows are `sites.rows`."""
        return self.fit.held_out

    @serial_blas()
    def at(self, positions: ArrayLike) -> tuple[Floats, Floats]:
        """The mean and the sd at the nearest places on the surface."""
        shell, fit = self.fit.shell, self.fit
        landed = shell.project(positions)
        rows = shell.rows(landed.nodes, landed.weights)
        return rows @ fit.mean, np.sqrt(rows @ fit.variance + fit.unresolved)

    @serial_blas()
    def sample(self, count: int = 1, seed: int = 0) -> Floats:
        """(count, nodes) draws of the whole map, without the detail that the model cannot hold."""
        count = _checks.whole("count", count, 1, MOST_DRAWN // self.surface.n_points)
        draws = self.fit.sample(count, np.random.default_rng(_checks.seed(seed)))
        return self.fit.shell.on_nodes(draws).T

    @serial_blas()
    def speed_quantiles(self, probabilities: ArrayLike, *, masked: bool = True) -> Floats:
        """(probabilities, cells) in m/s, or (cells,) for one number.

        If `masked`, they are NaN where a speed taken from the gradient has no meaning: at sources,
        at collisions and far from any point.
        """
        levels, fit = _checks.finite("probabilities", probabilities), self._smooth
        if (bad := (levels < RAREST) | (levels > 1 - RAREST)).any():
            offender = _checks.first_offender("probabilities", levels, bad)
            raise InputError(f"{offender}; each must lie between 0 and 1, as 0.05 for 5%")
        _checks.whole(
            "the number of probabilities", levels.size, 1, MOST_DRAWN // 8 // self.surface.n_cells
        )
        speeds = fit.speed_quantiles(levels.ravel())
        if masked:
            speeds[~fit.has_speed] = np.nan
        return fit.shell.on_cells(speeds).T.reshape(*levels.shape, -1)

    @property
    @serial_blas()
    def gradient(self) -> Floats:
        """(cells, 3): the mean gradient of time, ms/mm."""
        return self.fit.shell.on_cells(self._smooth.gradients.mean)

    @property
    def direction(self) -> Floats:
        """(cells, 3): the unit vector along which the wave travels; NaN where that is unknown."""
        return np.where(np.isnan(self.direction_sd)[:, None], np.nan, unit(self.gradient))

    @property
    @serial_blas()
    def direction_sd(self) -> Floats:
        """(cells,) in degrees."""
        law = self._smooth.gradients
        return self.fit.shell.on_cells(np.where(law.has_direction, law.direction_sd, np.nan))

    @property
    def has_velocity(self) -> bool:
        return isinstance(self.fit, SmoothFitted)

    @property
    def _smooth(self) -> SmoothFitted:
        if not isinstance(self.fit, SmoothFitted):
            raise InputError(
                "the draws of method 'spde' have no gradient, and so no velocity; interpolate "
                "with another method"
            )
        return self.fit

    @cached_property
    def speeds(self) -> Floats:
        """The 5%, 50% and 95% quantiles, which are saved and drawn."""
        return self.speed_quantiles([0.05, 0.5, 0.95])

    def mesh(self) -> Mesh:
        """The surface with the results as its arrays."""
        on_cells = {}
        if self.has_velocity:
            on_cells = dict(zip(("speed_q05", "speed_q50", "speed_q95"), self.speeds, strict=True))
            on_cells |= {"direction": self.direction, "direction_sd": self.direction_sd}
        on_nodes = {"lat_mean": self.mean, "lat_sd": self.sd}
        return Mesh(self.surface.points, self.surface.cells, on_nodes, on_cells)

    def _points(self) -> dict[str, Any]:
        sites = self.sites
        return point_columns(sites, np.arange(len(sites)), sites.lat, self.held_out)

    def _verdict(self) -> Verdict:
        return interpolation_report.verdict(self)

    def _describe(self) -> Report:
        return interpolation_report.describe(self)
