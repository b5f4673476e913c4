"""The report's charts: the fit, the parameters, the chains and the map's points."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .._checks import Floats, Ints
from ..inference.sampling import LEAST_ESS, WORST_RHAT
from ..report.colours import BLUE, CHAINS, GREY, INK, ORANGE, PALE, VERMILION
from ..report.content import Chart, Section, Series, Table

if TYPE_CHECKING:
    from .result import Result

MOST_DOTS, MOST_STEPS, MOST_DENSITIES, TRACED = 3000, 400, 12, 3
Z90 = NormalDist().inv_cdf(0.95)


def some(count: int, most: int = MOST_DOTS) -> Ints:
    """Evenly spaced rows, at most `most` of them."""
    return np.arange(0, count, -(-count // most))


def unit_of(parameter: str) -> str:
    if parameter in ("time_zero", "noise_sd"):
        return "ms"
    return "" if parameter.startswith("onset.") else "m/s"


def fit(result: "Result") -> Section:
    measured, draws = result.observations.lat, result.fields.predicted
    predicted, own = draws.mean(axis=0), draws.var(axis=0, ddof=1)
    total = own + result.point_sd**2
    residual = measured - predicted
    inside = np.mean(np.abs(residual) <= Z90 * np.sqrt(total))

    # The bands vary from point to point, so each is drawn at its RMS among similar times.
    groups = np.array_split(np.argsort(predicted), np.clip(len(measured) // 40, 2, 20))
    time = np.array([predicted[rows].mean() for rows in groups])
    time[[0, -1]] = predicted.min(), predicted.max()
    rows = some(len(measured))

    def chart(title: str, label: str, values: Floats, middle: Floats) -> Chart:
        series = []
        for name, variance, colour in (("with noise", total, PALE), ("model alone", own, ORANGE)):
            half = Z90 * np.sqrt([variance[group].mean() for group in groups])
            series.append(_band(time, middle - half, middle + half, colour, f"90% band, {name}"))
        series.insert(1, Series("dots", predicted[rows], values[rows], BLUE))
        series.append(Series("line", time, middle, INK))
        return Chart(title, "predicted time (ms)", label, series)

    caption = (
        "Each dot is a measured point. The narrow band is the model's own uncertainty, from its "
        "parameters; the wide one adds the noise of measuring. About 90% of points should be "
        f"within their wide band, and {inside:.0%} are. A trend or a cluster among the differences "
        "means that the model misses something."
    )
    if len(rows) < len(measured):
        caption += f" The figures show {len(rows):,} of the {len(measured):,} points."
    charts = [
        chart("Measured against predicted", "measured time (ms)", measured, time),
        chart("Differences", "measured − predicted (ms)", residual, np.zeros(len(time))),
    ]
    return Section("Fit to the map", caption, charts=charts)


def parameters(result: "Result") -> Section:
    power = 2 if result.model.case.prior == "D" else 1  # the prior is uniform in speed ** power
    layer = [name for name in result.draws if name.startswith("fast_layer.")]
    tissues = [name for name in result.draws if name.startswith("speed.")]
    charts = []
    if len(tissues) > MOST_DENSITIES:
        charts.append(_intervals(result, "Tissues", tissues, power))
        tissues = []
    for name in [*tissues, *(n for n in ("time_zero", "noise_sd") if n in result.draws)]:
        series = []
        if name in tissues:
            low, high = result.parameters[name]["prior"]
            speed = np.array([low, high])
            density = power * speed ** (power - 1) / (high**power - low**power)
            series.append(_band(speed, np.zeros(2), density, GREY, "prior"))
        series.append(_histogram(result.draws[name], BLUE, "posterior", density=True))
        quantity = "speed" if name in tissues else "time"
        charts.append(Chart(name, f"{quantity} ({unit_of(name)})", "probability density", series))
    if layer:
        charts.append(_intervals(result, "Fast layer", layer, power))
    caption = (
        "Grey is what was assumed before seeing the map (the prior), and blue what is believed "
        "after (the posterior). Where blue is much narrower, the map decided the value. Where it "
        "piles up at an end of the grey, widen the prior. time_zero, when the beat started on the "
        "map's clock, has no bounds; nor has noise_sd, if it is inferred."
    )
    return Section("Prior and posterior", caption, charts=charts)


def convergence(result: "Result") -> Section:
    names = list(result.parameters)
    rhat, ess = (np.array([result.parameters[n][key] for n in names]) for key in ("rhat", "ess"))
    rhat = np.minimum(rhat, 5.0)  # chains that never moved would flatten the rest
    right = 1.05 * max(ess.max(), 2 * LEAST_ESS)
    limit = np.array(
        [[LEAST_ESS, min(rhat.min(), 1)], [LEAST_ESS, WORST_RHAT], [right, WORST_RHAT]]
    )
    series = [
        Series("dashed", limit[:, 0], limit[:, 1], VERMILION, "limits"),
        Series("dots", ess, rhat, BLUE, "parameters", names),
    ]
    charts = [Chart("Agreement between chains", "effective sample size (ESS)", "R-hat", series)]
    for worst in np.argsort(-rhat, kind="stable")[:TRACED]:
        name = names[worst]
        chains = result.draws[name][: len(CHAINS)]
        steps = some(chains.shape[1], MOST_STEPS)
        series = [Series("line", steps, c[steps], CHAINS[k]) for k, c in enumerate(chains)]
        charts.append(Chart(f"Chains of {name}", "draw", unit_of(name) or "coordinate", series))
    sampler = result.summary["sampler"]
    caption = (
        f"The posterior was explored by {sampler['chains']} independent chains of "
        f"{sampler['draws']:,} draws, with {sampler['divergences']:,} divergent steps. They have "
        f"converged if every R-hat is at most {WORST_RHAT} and every ESS at least {LEAST_ESS}: "
        "below and to the right of the dashes. The parameters with the worst R-hat follow, with a "
        "colour for each chain; the colours should overlap and not drift."
    )
    return Section("Convergence", caption, charts=charts)


def points(result: "Result") -> Section:
    observed, found = result.observations, result.summary["fit"]
    distances = {"Fitted points": observed.distance}
    caption = (
        "Each measured point is moved to the nearest place on its surface, and counts for less the "
        f"farther it moves. Half moved at most {found['median_projection_mm']:.1f} mm, and the "
        f"farthest {found['largest_projection_mm']:.1f} mm."
    )
    if observed.registration:
        before, after = observed.registration.distance_before, observed.registration.distance_after
        distances = {"Before registration": before, "After registration": after}
        caption += (
            " The map was first registered to the heart, which took the median distance from "
            f"{np.median(before):.1f} to {np.median(after):.1f} mm."
        )
    charts = [
        # Rounded, or points that lie on the surface would fill the axis with rounding error.
        Chart(title, "distance to the surface (mm)", "points", [_histogram(d.round(2), BLUE)])
        for title, d in distances.items()
    ]
    rows = [("Fitted", f"{found['points']:,}")]
    rows += [(f"Dropped: {reason}", f"{count:,}") for reason, count in found["dropped"].items()]
    rows += [] if found["dropped"] else [("Dropped", "0")]
    return Section(
        "The map's points", caption, charts=charts, table=Table(("Points", "Count"), rows)
    )


def probabilities(names: Sequence[str], chance: Floats, label: str) -> Chart:
    rows = np.arange(len(names))
    series = [
        _bars(np.zeros(len(names)), np.ones(len(names)), PALE),
        _bars(np.zeros(len(names)), chance, VERMILION),
        Series("dots", chance, rows, INK),
    ]
    return Chart("By tissue", label, "", series, names)


def onset_close_up(positions: Floats, estimate: Floats) -> Chart:
    """The draws in the plane that they spread over most."""
    axes = np.linalg.eigh(np.cov(positions.T))[1][:, :0:-1]
    x, y = ((positions - estimate) @ axes).T
    series = [
        Series("dots", x, y, BLUE, "posterior draws"),
        Series("dots", np.zeros(1), np.zeros(1), VERMILION, "estimate"),
    ]
    labels = "along the widest spread (mm)", "across it (mm)"
    return Chart("Onset: close up", *labels, series, equal_axes=True)


def _intervals(result: "Result", title: str, names: list[str], power: int) -> Chart:
    low, high, mean, bounds = (
        np.array([result.parameters[name][key] for name in names])
        for key in ("q05", "q95", "mean", "prior")
    )
    prior = (bounds**power @ [[0.95, 0.05], [0.05, 0.95]]) ** (1 / power)
    series = [
        _bars(prior[:, 0], prior[:, 1], GREY, "prior, 90%"),
        _bars(low, high, BLUE, "posterior, 90%"),
        Series("dots", mean, np.arange(len(names)), INK, labels=names),
    ]
    return Chart(title, "speed (m/s)", "", series, [name.split(".", 1)[1] for name in names])


def _bars(low: Floats, high: Floats, colour: str, name: str | None = None) -> Series:
    """A level bar in each row."""
    x = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
    return Series("bar", x, np.arange(len(low)).repeat(3), colour, name)


def _band(x: Floats, low: Floats, high: Floats, colour: str, name: str) -> Series:
    return Series("area", np.r_[x, x[::-1]], np.r_[low, high[::-1]], colour, name)


def _histogram(
    values: ArrayLike, colour: str, name: str | None = None, density: bool = False
) -> Series:
    flat = np.ravel(values)
    span = None if np.ptp(flat) else (flat[0], flat[0] + 1)
    heights, edges = np.histogram(flat, 30, span, density=density)
    return Series("area", edges.repeat(2), np.r_[0.0, heights.repeat(2), 0.0], colour, name)
