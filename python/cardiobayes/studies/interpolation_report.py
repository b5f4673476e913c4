"""From an interpolated map to the plain arrays and sentences of its report."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..report import colours
from ..report.content import Map, Report, Section, Table, Verdict
from . import surface_drawing as drawing
from .surface_drawing import DrawnSurface, clipped_scale

if TYPE_CHECKING:
    from .activation_field import ActivationField

MODELS = {
    "eikonal": "the eikonal model",
    "gp": "the Gaussian process on time",
    "blend": "a blend of the eikonal model and the Gaussian process on time",
    "spde": "the Markov random field",
}
PARAMETERS = {
    "sd_ms": "prior sd of time (ms)",
    "log_slowness_sd": "prior sd of log slowness",
    "length_mm": "length scale (mm)",
    "range_mm": "range (mm)",
    "noise_ms": "scatter of the points (ms)",
    "rho": "correlation of neighbouring levels",
}


def describe(field: "ActivationField") -> Report:
    shell, sites, summary = field.fit.shell, field.sites, field.summary
    drawn = DrawnSurface(shell, shell.points[field.fit.mean.argmin()])
    sections = {"activation": _activation(field, drawn)}
    if field.has_velocity:
        sections |= _velocity(field, drawn)
    caption = (
        "Each point is predicted from all the others, so these errors include the noise of "
        "measuring. If the uncertainty is honest, 95% of points are within their interval and the "
        "histogram follows the dashes. A higher log density is better."
    )
    scores = summary["cross_validation"]
    sections["validation"] = drawing.validation(sites.lat, field.held_out, scores, caption)
    sections["points"] = drawing.points(sites.distance, summary)
    provenance = drawing.provenance(summary, shell)
    return Report(verdict(field), drawn.shape, sections, provenance, "Interpolated activation map")


def verdict(field: "ActivationField") -> Verdict:
    summary = field.summary
    score, headline = summary["cross_validation"][field.method], f"Mapped by {MODELS[field.method]}"
    if field.method == "blend":
        headline += f" ({summary['eikonal_weight']:.0%} eikonal)"
    if summary["requested"] == "auto":
        headline += ", chosen by cross-validation"
    findings = [
        f"Activation runs from {np.nanmin(field.mean):.1f} to {np.nanmax(field.mean):.1f} ms, with "
        f"a median sd of {np.nanmedian(field.sd):.1f} ms.",
        f"Left out in turn, the {summary['points']:,} points are predicted to "
        f"{score['rms_error_ms']:.1f} ms RMS, and {score['coverage_95']:.0%} are within their 95% "
        "interval.",
    ]
    if field.has_velocity and len(speeds := field.speeds[1][np.isfinite(field.speeds[1])]):
        low, middle, high = np.quantile(speeds, [0.05, 0.5, 0.95])
        findings.append(
            f"The median speed is {middle:.2f} m/s; 90% of cells are from {low:.2f} to {high:.2f}."
        )
    for source in summary["sources"]:
        place = "({:.1f}, {:.1f}, {:.1f}) mm".format(*source["position"])
        spread = "as given" if source["known"] else f"give or take {source['spread_mm']:.1f} mm"
        findings.append(f"A wave starts at {place}, {spread}, at {source['time_ms']:.1f} ms.")
    if outliers := summary["outliers"]:
        findings.append(
            f"Points that the others contradict: {len(outliers):,}. They were fitted, and the "
            "summary lists their rows; if they are mistakes, ask to drop outliers."
        )
    findings += [f"Points dropped: {n:,}, {reason}." for reason, n in summary["dropped"].items()]
    rows = [
        (model, PARAMETERS[name], f"{value:.3g}")
        for model, values in summary["parameters"].items()
        for name, value in values.items()
    ]
    rows.append(
        (field.method, "sd of unresolved detail (ms)", f"{summary['unresolved_sd_ms']:.3g}")
    )
    return Verdict.of(
        headline, summary["warnings"], findings, Table(("Model", "Quantity", "Value"), rows)
    )


def _activation(field: "ActivationField", drawn: DrawnSurface) -> Section:
    mean = drawn.times("Activation time: mean", field.mean, field.sites.position, field.sites.lat)
    if sources := field.summary["sources"]:
        places = np.array([source["position"] for source in sources])
        labels = [f"source at {source['time_ms']:.1f} ms" for source in sources]
        marker = drawn.dots("source", places, colours.VERMILION, 9.0, labels)
        mean = replace(mean, overlays=[*mean.overlays, marker])
    caption = (
        "When the wave reaches each place, on the map's clock. Dots are the measured times on the "
        "same colours. The standard deviation (sd) is the uncertainty, which grows away from them."
    )
    maps = [mean, drawn.spread("Activation time: sd", field.sd)]
    return Section("Activation", caption, maps, views=drawn.views)


def _velocity(field: "ActivationField", drawn: DrawnSurface) -> dict[str, Section]:
    low, middle, high = field.speeds[:, drawn.cells]
    scale, width = (
        clipped_scale("speed (m/s)", colours.SPEED, middle, True),
        100 * (high - low) / middle,
    )
    widths = clipped_scale("90% interval (% of median)", colours.SPREAD, width, True)
    velocity = [
        Map("Speed: median", middle, scale, "cell", [drawn.arrows(field.direction)]),
        Map("Speed: uncertainty", width, widths, "cell"),
    ]
    caption = (
        "How fast the wave crosses the surface, and which way. Where the direction is unknown, as "
        "at sources and collisions, there is no arrow. Grey has no speed that means anything. "
        f"Detail under about {field.summary['basis']['shortest_wavelength_mm']:.0f} mm is smoothed."
    )
    bounds = [
        Map("Speed: at least", low, scale, "cell"),
        Map("Speed: at most", high, scale, "cell"),
    ]
    explanation = (
        "Each bound holds with probability 95%, on the colours of the median. Tissue that is slow "
        "even in the second map is slow with confidence."
    )
    return {
        "velocity": Section("Conduction velocity", caption, velocity, views=drawn.views),
        "speed_bounds": Section("Bounds on speed", explanation, bounds, views=drawn.views),
    }
