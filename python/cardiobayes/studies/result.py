"""A personalisation's outcome, and its folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import _checks
from .._checks import Floats
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..io.columns import write_columns
from ..io.posterior_nc import write_posterior
from ..io.vtk import write_mesh
from ..report.content import Report
from ..report.page import fragment
from . import reporting
from .ensemble import Ensemble
from .fields import Fields
from .illustrated import Illustrated
from .model import ActivationModel
from .observations import Observations


@dataclass(frozen=True, repr=False, eq=False)
class Result(Illustrated):
    """What `personalise` returns."""

    FILES = (
        "posterior.nc",
        "fields.vtu",
        "points.csv",
        "ensemble.npz",
        "summary.json",
        "report.html",
    )

    summary: dict[str, Any]  # as in summary.json
    draws: dict[str, Floats]  # (chains, draws) for each parameter
    site_draws: Floats  # (chains, draws, onsets, 3)
    sample_stats: dict[str, Floats]
    model: ActivationModel
    maps: list[Observations]
    fields: Fields
    ensemble: Ensemble

    @property
    def converged(self) -> bool:
        return self.summary["converged"]

    @property
    def parameters(self) -> dict[str, dict[str, Any]]:
        return self.summary["parameters"]

    @property
    def onset(self) -> Floats:
        """The mean position of the first onset's heaviest mode."""
        return np.array(self.summary["onsets"][0]["position"])

    @property
    def onset_draws(self) -> Floats:
        """(chains, draws, 3) of the first onset."""
        return self.site_draws[:, :, 0]

    def all_draws(self) -> dict[str, Floats]:
        """`draws`, with each onset's position: the variables of posterior.nc."""
        sites = enumerate(self.model.sites)
        return self.draws | {f"{site.name}.position": self.site_draws[:, :, k] for k, site in sites}

    def points(self, map: int = 1) -> dict[str, Any]:
        """The columns of points.csv for one map. `row` counts its usable points from 0."""
        number = _checks.whole("map", map, 1, len(self.maps)) - 1
        beat, fitted = self.ensemble.beats[number], self.ensemble.fitted(number)
        return {
            "map": np.full(len(beat.lat), map),
            "row": self.maps[number].rows,
            **dict(zip("xyz", beat.position.T, strict=True)),
            "lat": beat.lat,
            "noise_sd": beat.sd,
            "fitted": fitted.mean(axis=0),
            "fitted_sd": fitted.std(axis=0, ddof=1),
            "outlier_probability": beat.outlier,
        }

    @property
    def lat_mean(self) -> Floats:
        """Per node or voxel, on the first map's clock, with the model's error."""
        return self.model.heart.spread(self.fields.on_nodes["lat_mean"], np.inf)

    @property
    def lat_sd(self) -> Floats:
        return self.model.heart.spread(self.fields.on_nodes["lat_sd"], np.nan)

    def mesh(self) -> Mesh | Grid:
        """The case's mesh, with the posterior's fields beside its own numeric arrays."""
        heart, fields = self.model.heart, self.fields
        domain = heart.domain
        if isinstance(domain, Mesh):
            on_nodes = _numeric(domain.point_data) | fields.on_nodes
            return Mesh(
                domain.points, domain.blocks, on_nodes, _numeric(domain.cell_data) | fields.on_cells
            )
        data = {k: heart.spread(v, np.nan) for k, v in (fields.on_nodes | fields.on_cells).items()}
        return Grid(
            domain.mask, domain.spacing, domain.origin, domain.axes, _numeric(domain.data) | data
        )

    def _write_numbers(self, folder: Path) -> None:
        stats = self.sample_stats | {
            "diverging": self.sample_stats["diverging"] > 0,
            "n_steps": self.sample_stats["n_steps"].astype(int),
        }
        write_columns(folder / "points.csv", [self.points(k + 1) for k in range(len(self.maps))])
        self.ensemble.save(folder / "ensemble.npz")
        groups = {"posterior": self.all_draws(), "sample_stats": stats}
        write_posterior(folder / "posterior.nc", groups)
        write_mesh(folder / "fields.vtu", self.mesh())

    def _describe(self) -> Report:
        return reporting.describe(self)

    def _repr_html_(self) -> str:
        return fragment(reporting.verdict(self))  # without the cost of the figures

    def __repr__(self) -> str:
        lines = [f"{'parameter':<22}{'mean':>9}{'sd':>9}{'5%':>9}{'95%':>9}{'R-hat':>8}{'ESS':>7}"]
        lines += [
            f"{name:<22}{p['mean']:9.3f}{p['sd']:9.3f}{p['q05']:9.3f}{p['q95']:9.3f}"
            f"{p['rhat']:8.3f}{p['ess']:7.0f}"
            for name, p in self.parameters.items()
        ]
        for onset in self.summary["onsets"]:
            for mode in onset["modes"]:
                x, y, z = mode["position"]
                lines.append(
                    f"{onset['name']} at ({x:.1f}, {y:.1f}, {z:.1f}) ± {mode['spread_mm']:.1f} mm, "
                    f"probability {mode['weight']:.2f}"
                )
        for fit in self.summary["maps"]:
            lines.append(
                f"{fit['points']:,} points fitted to {fit['rms_error_ms']:.1f} ms RMS, "
                f"{fit['outliers']:,} of them set aside as mis-annotated"
            )
            lines += [f"{n:,} points dropped: {reason}" for reason, n in fit["dropped"].items()]
        lines += reporting.check_sentences(self.summary["checks"])
        lines += [f"Warning: {warning}" for warning in self.summary["warnings"]]
        lines += [f"NOT CONVERGED: {problem}" for problem in self.summary["problems"][:3]]
        return "\n".join(lines)


def _numeric(arrays: dict[str, Any]) -> dict[str, Any]:
    """Text arrays may hold a patient's name."""
    return {name: array for name, array in arrays.items() if array.dtype.kind in "biuf"}
