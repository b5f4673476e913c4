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
    if parameter.startswith(("speed.", "fast_layer.")):
        return "m/s"
    return "" if parameter.endswith((".u", ".v", "anisotropy")) else "ms"


def of_map(result: "Result", number: int) -> str:
    return f" of map {number + 1}" if len(result.maps) > 1 else ""


def fit(result: "Result", number: int) -> Section:
    beat, draws = result.ensemble.beats[number], result.ensemble.fitted(number)
    measured, predicted, own = beat.lat, draws.mean(axis=0), draws.var(axis=0, ddof=1)
    total = own + beat.sd**2
    residual = measured - predicted
    sound = beat.outlier <= 0.5
    inside = np.average(np.abs(residual) <= Z90 * np.sqrt(total), weights=sound + 1e-9)

    # The bands vary from point to point, so each is drawn at its RMS among similar times.
    groups = np.array_split(np.argsort(predicted), np.clip(len(measured) // 40, 2, 20))
    time = np.array([predicted[rows].mean() for rows in groups])
    time[[0, -1]] = predicted.min(), predicted.max()
    rows = some(len(measured))

    def chart(title: str, label: str, values: Floats, middle: Floats) -> Chart:
        series = []
        for name, variance, colour in (("with noise", total, PALE), ("model alone", own, ORANGE)):
            half = Z90 * np.sqrt([variance[group].mean() for group in groups])
            series.append(
                band_series(time, middle - half, middle + half, colour, f"90% band, {name}")
            )
        kept, aside = rows[sound[rows]], rows[~sound[rows]]
        series.insert(1, Series("dots", predicted[kept], values[kept], BLUE))
        if len(aside):
            series.append(Series("dots", predicted[aside], values[aside], VERMILION, "set aside"))
        series.append(Series("line", time, middle, INK))
        return Chart(title, "predicted time (ms)", label, series)

    caption = (
        "Each dot is a measured point. The narrow band is the model's own uncertainty; the wide "
        "one adds the noise. Of the points not set aside as mis-annotated, 90% should be "
        f"within their wide band, and {inside:.0%} are. A trend or a cluster among the differences "
        "means that the model misses something."
    )
    if len(rows) < len(measured):
        caption += f" The figures show {len(rows):,} of the {len(measured):,} points."
    charts = [
        chart("Measured against predicted", "measured time (ms)", measured, time),
        chart("Differences", "measured − predicted (ms)", residual, np.zeros(len(time))),
    ]
    return Section(f"Fit to the points{of_map(result, number)}", caption, charts=charts)


def parameters(result: "Result") -> Section:
    layer = [name for name in result.draws if name.startswith("fast_layer.")]
    tissues = [name for name in result.draws if name.startswith("speed.")]
    others = [n for n in result.draws if n not in layer + tissues and n[-2:] not in (".u", ".v")]
    charts = []
    if len(tissues) > MOST_DENSITIES:
        charts.append(_intervals(result, "Tissues", tissues))
        tissues = []
    for name in [*tissues, *others]:
        series = []
        if law := result.model.laws.get(name):
            edges = law.quantiles(np.linspace(0, 1, 41))
            density = (1 / 40 / np.diff(edges)).repeat(2)
            series.append(band_series(edges.repeat(2)[1:-1], 0 * density, density, GREY, "prior"))
        series.append(histogram(result.draws[name], BLUE, "posterior", density=True))
        label = {"m/s": "speed (m/s)", "ms": "time (ms)", "": "ratio"}[unit_of(name)]
        charts.append(Chart(name, label, "probability density", series))
    if layer:
        charts.append(_intervals(result, "Fast layer", layer))
    caption = (
        "Grey is what was assumed before seeing the map (the prior), and blue what is believed "
        "after (the posterior). Where blue is much narrower, the map decided the value. Where it "
        "piles up at an end of the grey, widen the prior. time_zero, when the beat started on the "
        "map's clock, has no bounds; nor have noise_sd and model_error_sd, which is the size of "
        "a smooth pattern that the model leaves out."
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


def points(result: "Result", number: int) -> Section:
    observed, found = result.maps[number], result.summary["maps"][number]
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
        Chart(title, "distance to the surface (mm)", "points", [histogram(d.round(2), BLUE)])
        for title, d in distances.items()
    ]
    rows = [("Fitted", f"{found['points']:,}")]
    rows += [(f"Dropped: {reason}", f"{count:,}") for reason, count in found["dropped"].items()]
    rows += [] if found["dropped"] else [("Dropped", "0")]
    title = f"The measured points{of_map(result, number)}"
    return Section(title, caption, charts=charts, table=Table(("Points", "Count"), rows))


def bands(
    mean: Floats, parameters: Floats, true: Floats, noisy: Floats, measured: Floats | None
) -> Chart:
    """Points in order of predicted time, as in figure 4e of Konukoglu et al. (2011)."""
    order = np.argsort(mean)[: np.isfinite(mean).sum()]
    rank = some(max(len(order), 1))[: len(order)]
    rows = order[rank]
    named = (
        (noisy, PALE, "with noise"),
        (true, GREY, "with model error"),
        (parameters, ORANGE, "parameters"),
    )
    series = [
        band_series(rank.astype(float), band[0, rows], band[1, rows], colour, f"90%, {name}")
        for band, colour, name in named
    ]
    if measured is not None:
        series.append(Series("dots", rank, measured[rows], BLUE, "measured"))
    return Chart("Predicted times", "points, from the earliest", "time (ms)", series)


def probabilities(names: Sequence[str], chance: Floats, label: str) -> Chart:
    rows = np.arange(len(names))
    series = [
        bar_series(np.zeros(len(names)), np.ones(len(names)), PALE),
        bar_series(np.zeros(len(names)), chance, VERMILION),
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


def _intervals(result: "Result", title: str, names: list[str]) -> Chart:
    low, high, mean = (
        np.array([result.parameters[name][key] for name in names]) for key in ("q05", "q95", "mean")
    )
    prior = np.array([result.model.laws[name].quantiles([0.05, 0.95]) for name in names])
    series = [
        bar_series(prior[:, 0], prior[:, 1], GREY, "prior, 90%"),
        bar_series(low, high, BLUE, "posterior, 90%"),
        Series("dots", mean, np.arange(len(names)), INK, labels=names),
    ]
    return Chart(title, "speed (m/s)", "", series, [name.split(".", 1)[1] for name in names])


def bar_series(low: Floats, high: Floats, colour: str, name: str | None = None) -> Series:
    """A level bar in each row."""
    x = np.column_stack([low, high, np.full(len(low), np.nan)]).ravel()
    return Series("bar", x, np.arange(len(low)).repeat(3), colour, name)


def band_series(x: Floats, low: Floats, high: Floats, colour: str, name: str) -> Series:
    return Series("area", np.r_[x, x[::-1]], np.r_[low, high[::-1]], colour, name)


def histogram(
    values: ArrayLike, colour: str, name: str | None = None, density: bool = False
) -> Series:
    flat = np.ravel(values)
    span = None if np.ptp(flat) else (flat[0], flat[0] + 1)
    heights, edges = np.histogram(flat, 30, span, density=density)
    return Series("area", edges.repeat(2), np.r_[0.0, heights.repeat(2), 0.0], colour, name)
