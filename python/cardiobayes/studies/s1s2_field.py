"""The maps of an S1-S2 protocol, and their report."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from .._checks import Floats
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..mapping.markov_levels import MarkovLevels
from ..mapping.sites import HeldOut, Sites
from ..report import colours
from ..report.content import Chart, Report, Section, Series, Table, Verdict
from . import surface_drawing as drawing
from .interpolation_report import PARAMETERS
from .reporting_charts import some
from .reporting_maps import time_scale
from .surface_result import SurfaceResult, point_columns

MOST_CURVES = 60


@dataclass(frozen=True, repr=False, eq=False)
class S1S2Field(SurfaceResult):
    """What `interpolate_s1s2` returns. Levels, sites and nodes are in the user's order."""

    summary: dict[str, Any]
    fit: MarkovLevels
    sites: Sites
    s2: Floats
    lat: Floats  # (levels, sites that were fitted)
    n_sites: int  # that were given

    @cached_property
    def mean(self) -> Floats:
        """(levels, nodes) in ms, as if each place were captured."""
        return self.fit.shell.on_nodes(self.fit.mean.T).T

    @cached_property
    def sd(self) -> Floats:
        return self.fit.shell.sd_on_nodes(self.fit.variance.T + self.fit.unresolved).T

    @property
    def rho(self) -> float:
        """The correlation of levels one median step apart."""
        return self.fit.parameters["rho"]

    def cross_validate(self, by: Literal["sites", "levels"] = "sites") -> HeldOut:
        """(levels, sites) residuals when each whole site, or each whole level, is left out.

        A level's mean is free, so a level that is left out is scored about its own mean.
        """
        if by not in ("sites", "levels"):
            raise InputError(f"by is {by!r}; give 'sites' or 'levels'")
        found, tables = self.fit.held_out[by], np.full((2, len(self.s2), self.n_sites), np.nan)
        tables[..., self.sites.rows] = found.residual, found.sd
        return HeldOut(*tables)

    def mesh(self) -> Mesh:
        """The surface with the point arrays lat_mean_S2 and lat_sd_S2 for each level."""
        surface, names = self.fit.shell.surface, [f"{s2:.12g}" for s2 in self.s2]
        arrays = {f"lat_mean_{name}": row for name, row in zip(names, self.mean, strict=True)}
        arrays |= {f"lat_sd_{name}": row for name, row in zip(names, self.sd, strict=True)}
        return Mesh(surface.points, surface.cells, arrays)

    def _points(self) -> dict[str, Any]:
        level, site = np.nonzero(np.isfinite(self.lat))
        held_out = self.fit.held_out["sites"]
        table = HeldOut(held_out.residual[level, site], held_out.sd[level, site])
        return point_columns(self.sites, site, self.lat[level, site], table) | {
            "s2_ms": self.s2[level]
        }

    def _describe(self) -> Report:
        shell, sites, summary = self.fit.shell, self.sites, self.summary
        order = [k for k in np.argsort(self.s2) if np.isfinite(self.lat[k]).any()]
        drawn = drawing.DrawnSurface(shell, shell.points[self.fit.mean[order[-1]].argmin()])
        scale, sections = time_scale(self.mean), {}
        for name, k in (("longest", order[-1]), ("shortest", order[0])):
            captured, title = np.isfinite(self.lat[k]), f"S2 = {self.s2[k]:g} ms"
            measured = sites.position[captured], self.lat[k, captured]
            maps = [
                drawn.times(f"{title}: mean", self.mean[k], *measured, scale),
                drawn.spread(f"{title}: sd", self.sd[k]),
            ]
            caption = (
                f"Activation at the {name} coupling interval that captured, with the same colours "
                "on each level. Where capture was lost, the time is what other sites and levels "
                "imply; it does not say that the wave arrived."
            )
            sections[name] = Section(f"The {name} interval", caption, maps, views=drawn.views)
        sections["delay"] = self._delay(order)
        by_sites = self.fit.held_out["sites"]
        sections["validation"] = drawing.validation(
            self.lat.ravel(),
            HeldOut(by_sites.residual.ravel(), by_sites.sd.ravel()),
            {f"Whole {by} left out": s for by, s in summary["cross_validation"].items()},
            "Each site is predicted from the others, on all of its levels at once. The table also "
            "scores whole levels, about their own means.",
        )
        sections["points"] = drawing.points(sites.distance, summary)
        provenance = drawing.provenance(summary, shell)
        return Report(self._verdict(), drawn.shape, sections, provenance, "S1-S2 activation maps")

    def _delay(self, order: list[int]) -> Section:
        fitted = self.sites.matrix @ self.fit.mean[order].T
        rows = some(len(fitted), MOST_CURVES)
        s2 = np.tile(np.r_[self.s2[order], np.nan], len(rows))

        def delays(times: Floats) -> Floats:
            return np.c_[times - fitted[:, -1:], np.full(len(times), np.nan)][rows].ravel()

        series = [
            Series("line", s2, delays(fitted), colours.GREY, "fitted"),
            Series("dots", s2, delays(self.lat[order].T), colours.BLUE, "measured"),
        ]
        chart = Chart("Delay at each site", "S2 (ms)", "delay (ms)", series)
        caption = "How much later each site is reached than at the longest coupling interval."
        return Section("Delay", caption, charts=[chart])

    def _verdict(self) -> Verdict:
        summary = self.summary
        findings = [
            f"With whole {by} left out, times are predicted to {score['rms_error_ms']:.1f} ms RMS, "
            f"and {score['coverage_95']:.0%} are within their 95% interval."
            for by, score in summary["cross_validation"].items()
        ]
        findings.append(f"Neighbouring levels have correlation {self.rho:.4f}.")
        findings.append(f"Times missing, as from lost capture: {summary['lost_capture']:,}.")
        rows = [(PARAMETERS[name], f"{value:.4g}") for name, value in summary["parameters"].items()]
        headline = f"{len(self.s2)} levels of S2, mapped from {summary['points']:,} sites"
        table = Table(("Quantity", "Value"), rows)
        return Verdict.of(headline, summary["warnings"], findings, table)
