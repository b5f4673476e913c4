"""From a calibrated twin to the plain arrays and sentences of its report."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..mapping.shell import Shell
from ..mapping.sites import HeldOut
from ..report import colours
from ..report.content import Chart, Map, Report, Section, Series, Table, Verdict
from . import surface_drawing as drawing

if TYPE_CHECKING:
    from .twin import Twin

METHODS = {
    "latent": "as latent fields",
    "abc": "site by site, with ABC",
    "history": "site by site, with history matching",
    "network": "site by site, with a neural posterior",
}
QUANTITIES = {
    "speed": ("Conduction speed", "m/s", colours.SPEED),
    "duration": ("Action-potential duration", "ms", colours.TIME),
    "refractory": ("Refractory period", "ms", colours.TIME),
}


def verdict(summary: dict[str, Any]) -> Verdict:
    headline = f"Calibrated {METHODS[summary['method']]}, from {summary['points']:,} times"
    findings = []
    for name, (title, unit, _) in QUANTITIES.items():
        field = summary["fields"][name]
        findings.append(
            f"{title} is typically {field['median']:.3g} {unit}, with an sd of {field['sd']:.2g} "
            f"(before the data, {field['prior_sd']:.2g})."
        )
    if score := summary["cross_validation"].get("sites"):
        findings.append(
            f"With whole sites left out, times are predicted to {score['rms_error_ms']:.1f} ms "
            f"RMS, and {score['coverage_95']:.0%} are within their 95% interval."
        )
    findings += [f"Sites dropped: {n:,}, {reason}." for reason, n in summary["dropped"].items()]
    rows = [
        (name, *(f"{p[key]:.3g}" for key in ("mean", "q05", "q95")), f"{p['variance_left']:.0%}")
        for name, p in summary["parameters"].items()
    ]
    header = "Mean over the surface", "Estimate", "5%", "95%", "Prior's variance left at a node"
    return Verdict.of(headline, summary["warnings"], findings, Table(header, rows))


def describe(twin: "Twin") -> Report:
    shell, summary, points = Shell(twin.surface), twin.summary, twin.points
    pacing = np.array(summary["pacing"])
    drawn = drawing.DrawnSurface(shell, pacing[0])
    sites = np.unique(np.c_[points["x_mm"], points["y_mm"], points["z_mm"]], axis=0)
    marks = [
        drawn.dots("site", sites, colours.WHITE, 5.0, ["recording site"] * len(sites)),
        drawn.dots("pacing", pacing, colours.VERMILION, 9.0, ["pacing site"] * len(pacing)),
    ]
    sections = {}
    for name, (title, unit, stops) in QUANTITIES.items():
        mean, sd = (twin.maps[f"{name}_{part}"][drawn.nodes] for part in ("mean", "sd"))
        spread = drawing.clipped_scale(f"sd ({unit})", colours.SPREAD, sd, from_zero=True)
        maps = [
            Map(f"{title}: mean", mean, drawing.clipped_scale(unit, stops, mean), overlays=marks),
            Map(f"{title}: sd", sd, spread, overlays=marks),
        ]
        caption = (
            f"At a cycle length of {summary['s1_ms']:g} ms. Before the data, the sd was about "
            f"{summary['fields'][name]['prior_sd']:.2g} {unit}. Grey does not conduct."
        )
        sections[name] = Section(title, caption, maps, views=drawn.views)
    series = [
        Series("dots", points["s2_ms"], points["lat_ms"], colours.BLUE, "measured"),
        Series("dots", points["s2_ms"] + 2, points["fitted_ms"], colours.ORANGE, "fitted"),
    ]
    chart = Chart("Times at the sites", "coupling interval (ms)", "time (ms)", series)
    caption = "Fitted times are those of the mean fields, and are drawn just to the right."
    sections["fit"] = Section("Restitution", caption, charts=[chart])
    if summary["cross_validation"]:
        sections["validation"] = drawing.validation(
            points["lat_ms"],
            HeldOut(points["held_out_residual_ms"], points["held_out_sd_ms"]),
            {"Whole sites left out": summary["cross_validation"]["sites"]},
            "Each site is predicted from the others, on all of its levels at once, by the model "
            "as it was linearised about the fit to all of them.",
        )
    provenance = drawing.provenance(summary, shell)
    return Report(verdict(summary), drawn.shape, sections, provenance, "Calibrated atrial twin")
