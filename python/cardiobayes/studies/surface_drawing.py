"""A surface as a report draws it, and the figures that all interpolated maps share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._checks import Floats
from ..anatomy.projection import Projector
from ..anatomy.simplices import unit
from ..anatomy.thinning import thin
from ..mapping.shell import Shell
from ..mapping.sites import HeldOut
from ..report import colours
from ..report.content import Chart, Map, Overlay, Scale, Section, Series, Shape, Table, View
from .reporting_charts import histogram, some
from .reporting_maps import colour_scale, isochrones, time_scale
from .reporting_shape import MOST_CELLS, THINNED, across, renumber

MOST_ARROWS = 500


class DrawnSurface:
    """`nodes` and `cells` say which of the user's are drawn. The first view faces `focus`."""

    def __init__(self, shell: Shell, focus: Floats) -> None:
        surface = shell.surface
        [(self.cells, triangles)] = thin(surface.points, [surface.cells], MOST_CELLS)
        self.nodes, [triangles] = renumber([triangles])
        points = surface.points[self.nodes]
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        radius = float(np.linalg.norm(points - centre, axis=1).max())
        spreads, axes = np.linalg.eigh(np.cov(points.T))
        if spreads[0] < 0.01 * spreads[1]:
            eyes, up = {"Face on": axes[:, 0]}, across(np.array([0.0, 1.0, 0.0]), axes[:, 0])
        else:
            up = np.array([0.0, 0.0, 1.0])
            front = across(focus - centre, up)
            eyes = {"Early side": front, "Far side": -front, "From above": up - 0.3 * front}
        every = np.arange(len(triangles))
        views = {name: View(every, unit(eye), centre, radius) for name, eye in eyes.items()}
        self.shape = Shape(points, triangles, np.empty((0, 2), int), up, views)
        self.views, self._project = list(views.items()), Projector(points, triangles)

    def dots(
        self, name: str, places: Floats, colour: str | Floats, size: float, labels: Sequence[str]
    ) -> Overlay:
        landed = self._project(places, threads=1)
        return Overlay(name, landed.position, landed.cell, colour, size, labels)

    def times(
        self, title: str, mean: Floats, places: Floats, lat: Floats, scale: Scale | None = None
    ) -> Map:
        """Times at the user's nodes, with their isochrones and the measured points."""
        values, rows = mean[self.nodes], some(len(lat))
        scale = scale or time_scale(values)
        labels = [f"measured {time:.1f} ms" for time in lat[rows]]
        overlays = [
            isochrones(self.shape, values, scale),
            self.dots("measured", places[rows], lat[rows], 5.0 if len(lat) < 1500 else 3.0, labels),
        ]
        return Map(title, values, scale, overlays=overlays)

    def spread(self, title: str, sd: Floats) -> Map:
        values = sd[self.nodes]
        return Map(title, values, clipped_scale("sd (ms)", colours.SPREAD, values, from_zero=True))

    def arrows(self, direction: Floats) -> Overlay:
        """About evenly spaced, from a unit vector or NaN for each of the user's cells."""
        shape, heading = self.shape, direction[self.cells]
        corners = shape.points[shape.triangles]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        gap = np.sqrt(np.linalg.norm(normals, axis=1).sum() / 2 / MOST_ARROWS) * 1.2
        lattice = corners.mean(axis=1) / gap
        # Of the cells in each cube of a lattice, the most central.
        order = np.argsort(((lattice - lattice.round()) ** 2).sum(axis=1), kind="stable")
        cube = (lattice.round() - lattice.round().min(axis=0)) @ [1, 2**17, 2**34]
        cells = order[np.unique(cube[order], return_index=True)[1]]
        central = np.abs(lattice - lattice.round())[cells].max(axis=1) < 0.45
        cells = cells[central & np.isfinite(heading[cells, 0])]
        along = 0.3 * gap * heading[cells]
        across = np.cross(unit(normals[cells]), along)
        tip = gap * lattice[cells] + along
        tails = [
            tip - 2 * along,
            tip - 0.7 * along + 0.35 * across,
            tip - 0.7 * along - 0.35 * across,
        ]
        strokes = np.vstack([np.stack([tail, tip], axis=1) for tail in tails])
        return Overlay("direction", strokes, np.tile(cells, 3), colours.INK, 1.0)


def clipped_scale(label: str, stops: str, values: Floats, from_zero: bool = False) -> Scale:
    """Without the last 1% at each end, where a few cells would use up the colours."""
    finite = values[np.isfinite(values)]
    return colour_scale(
        label, stops, np.quantile(finite, [0.01, 0.99]) if len(finite) else finite, from_zero
    )


def validation(
    lat: Floats, held_out: HeldOut, scores: Mapping[str, dict[str, float]], caption: str
) -> Section:
    """`scores` has a row of `HeldOut.summary` for each model or way of leaving points out."""
    scored = np.flatnonzero(np.isfinite(held_out.residual))
    rows = scored[some(len(scored))]
    predicted, ends = (lat - held_out.residual)[rows], np.array([np.nanmin(lat), np.nanmax(lat)])
    against = [
        Series("line", ends, ends, colours.INK),
        Series("dots", predicted, lat[rows], colours.BLUE),
    ]
    z = np.linspace(-4, 4, 81)
    standardised = [
        histogram(
            np.clip(held_out.residual / held_out.sd, -6, 6)[scored], colours.BLUE, "found", True
        ),
        Series("dashed", z, np.exp(-z * z / 2) / np.sqrt(2 * np.pi), colours.INK, "expected"),
    ]
    charts = [
        Chart(
            "Measured against predicted", "predicted without it (ms)", "measured time (ms)", against
        ),
        Chart("Errors over their sd", "error / sd", "probability density", standardised),
    ]
    table = [
        (name, f"{s['rms_error_ms']:.2f}", f"{s['coverage_95']:.0%}", f"{s['log_density']:.3f}")
        for name, s in scores.items()
    ]
    header = ("", "RMS error (ms)", "Within 95% interval", "Mean log density")
    return Section("Cross-validation", caption, charts=charts, table=Table(header, table))


def points(distance: Floats, summary: Mapping[str, Any]) -> Section:
    caption = (
        "Each measured point is moved to the nearest place on the surface, and counts for less the "
        f"farther it moves. Half moved at most {np.median(distance):.1f} mm."
    )
    rows = [("Points fitted", f"{summary['points']:,}")]
    for kind, counts in (("Points dropped", summary["dropped"]), ("Mesh", summary["repairs"])):
        rows += [(f"{kind}: {reason}", f"{count:,}") for reason, count in counts.items()]
    series = [histogram(distance.round(2), colours.BLUE)]
    chart = Chart("Projection", "distance to the surface (mm)", "points", series)
    return Section("The map's points", caption, charts=[chart], table=Table(("", "Count"), rows))


def provenance(summary: Mapping[str, Any], shell: Shell) -> str:
    version, thinned = summary["versions"]["cardiobayes"], shell.surface.n_cells > MOST_CELLS
    return f"cardiobayes {version}, on {shell.surface}." + THINNED * thinned
