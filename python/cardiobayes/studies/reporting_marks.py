"""From annotated beats to the plain arrays and sentences of their report."""

import numpy as np

from .. import __version__
from .._checks import Bools, Floats, Ints
from ..mapping.lat_map import LatMap
from ..mapping.marks import Marks, robust_sd
from ..report.colours import BLUE, GREY, INK, ORANGE, PALE, TIME, VERMILION
from ..report.content import NO_SHAPE, Chart, Report, Section, Series, Table, Verdict
from .reporting_charts import band_series, histogram, some

TITLE = "Activation times from electrograms"
MOST_ROWS, MOST_CHANNELS, STRIP_MS, CONTEXT_MS = 200, 12, 3000.0, 30.0
DOUBTFUL_SHARE = 0.2
LARGE_DOTS = 100  # a longer series is drawn in small, faint dots


def describe(marks: Marks, lat_map: LatMap | None) -> Report:
    sections = {
        "recording": _recording(marks),
        "beats": _typical(marks),
        "flagged": _flagged(marks),
        "uncertainty": _uncertainty(marks),
        "comparison": _comparison(marks),
        "map": None if lat_map is None else _map(lat_map),
    }
    present = {name: section for name, section in sections.items() if section}
    provenance = f"cardiobayes {__version__}, on {marks.source}."
    return Report(_verdict(marks, lat_map), NO_SHAPE, present, provenance, TITLE)


def beat_chart(marks: Marks, beat: int) -> Chart:
    time, values = marks.signal(beat)
    fine, mean, sd = marks.smoothed(beat)
    lat, second = marks.lat[beat], marks.second_lat[beat]
    notes = [name for name, which in marks.flags.items() if which[beat]]
    series = []
    if len(fine):
        shown = np.array([fine[0], fine[-1], second])
        near = (time > np.nanmin(shown) - CONTEXT_MS) & (time < np.nanmax(shown) + CONTEXT_MS)
        time, values = time[near], values[near]
        height = np.array([(mean - 2 * sd).min(), (mean + 2 * sd).max()])
        span = lat + marks.sd[beat] * np.array([-1, 1])
        series += [
            band_series(span, height[[0, 0]], height[[1, 1]], PALE, "time ± sd"),
            band_series(fine, mean - 2 * sd, mean + 2 * sd, ORANGE, "fit ± 2 sd"),
            Series("line", fine, mean, INK),
            Series("line", np.full(2, lat), height, VERMILION),
        ]
        if np.isfinite(second):
            series.append(Series("dashed", np.full(2, second), height, VERMILION, "second"))
        notes.insert(0, f"{lat:.1f} ± {marks.sd[beat]:.1f} ms")
    values = np.where(np.isfinite(values), values, np.nan)
    series += [Series("line", time, values, GREY), Series("dots", time, values, BLUE)]
    name = marks.source.name(marks.row[beat])[:20]
    return Chart(f"{name}: {', '.join(notes[:2])}", "time (ms)", "signal", series)


def channel_rows(marks: Marks) -> list[dict[str, str | int | float | None]]:
    """For each row of a continuous recording, its beats' count, cycle length and sd."""
    rows = []
    for row in range(len(marks.source)):
        cycles, sd = marks.cycle_lengths(row), marks.sd[marks.beats_of(row)]
        timed = sd[np.isfinite(sd)]
        entry: dict[str, str | int | float | None] = {
            "name": marks.source.name(row),
            "beats": len(timed),
            "median_sd_ms": float(np.median(timed)) if len(timed) else None,
            "cycle_length_ms": float(np.median(cycles)) if len(cycles) else None,
            "cycle_length_sd_ms": robust_sd(cycles) if len(cycles) else None,
        }
        rows.append(entry)
    return rows


def _verdict(marks: Marks, lat_map: LatMap | None) -> Verdict:
    timed, count = np.isfinite(marks.lat), len(marks)
    concerns: list[str] = []
    findings = []
    if timed.any():
        low, middle, high = np.quantile(marks.sd[timed], [0.05, 0.5, 0.95])
        findings.append(
            f"The median sd is {middle:.1f} ms; 90% lie between {low:.1f} and {high:.1f} ms."
        )
    for name, which in marks.flags.items():
        if which.any():
            common = which.mean() > DOUBTFUL_SHARE
            (concerns if common else findings).append(f"{name.capitalize()}: {which.sum():,}.")
    if marks.source.continuous:
        silent = np.setdiff1d(np.arange(len(marks.source)), marks.row[timed])
        if len(silent):
            concerns.append(f"Channels without a beat: {len(silent)} of {len(marks.source)}.")
    findings += [f"Not read ({why}): {n:,}." for why, n in marks.source.dropped.items()]
    if lat_map is not None:
        findings.append(f"The map has {len(lat_map):,} points.")
    headline = f"{timed.sum():,} of {count:,} beats have a time"
    if not timed.any():
        return Verdict("bad", "No beat has a time", concerns, findings, _table(marks))
    return Verdict("doubtful" if concerns else "good", headline, concerns, findings, _table(marks))


def _table(marks: Marks) -> Table:
    flags = marks.flags
    rows = [
        (
            marks.source.name(marks.row[beat]),
            *(_number(values[beat]) for values in (marks.lat, marks.sd, marks.t25, marks.t75)),
            ", ".join(name for name, which in flags.items() if which[beat]),
        )
        for beat in range(min(len(marks), MOST_ROWS))
    ]
    if len(marks) > MOST_ROWS:
        rows.append((f"annotations.csv has all {len(marks):,}", "", "", "", "", ""))
    return Table(("Signal", "Time (ms)", "sd", "t25", "t75", "Flags"), rows)


def _number(value: str | float | None) -> str:
    if isinstance(value, float):
        return f"{value:.1f}" if np.isfinite(value) else ""
    return "" if value is None else str(value)


def _by_sd(marks: Marks, which: Bools, quantiles: list[float]) -> Ints:
    beats = np.flatnonzero(which)
    beats = beats[np.argsort(marks.sd[beats], kind="stable")]
    return beats[np.unique((len(beats) * np.array(quantiles)).astype(int))] if len(beats) else beats


def _typical(marks: Marks) -> Section | None:
    beats = _by_sd(marks, np.isfinite(marks.lat), [0.05, 0.5, 0.95])
    rule = {
        "bipolar": "when half of its rectified area has passed",
        "unipolar": "its steepest downslope",
    }[marks.source.kind]
    caption = (
        "A sharp beat, a typical one and a vague one: those at 5, 50 and 95% of the sd. Dots are "
        f"samples, the dark line is the fitted signal, and the upright line is the time: {rule}."
    )
    charts = [beat_chart(marks, beat) for beat in beats]
    return Section("Beats", caption, charts=charts) if charts else None


def _flagged(marks: Marks) -> Section | None:
    beats = [b for which in marks.flags.values() for b in _by_sd(marks, which, [0.5]).tolist()]
    caption = (
        "One beat of each kind that was flagged. A clipped peak is restored from its flanks. A "
        "double potential is timed at its larger deflection, with an sd that reaches towards the "
        "other. Beats that are cut by the window, or have no time, stay out of the map."
    )
    charts = [beat_chart(marks, beat) for beat in dict.fromkeys(beats)]
    return Section("Flagged beats", caption, charts=charts) if charts else None


def _uncertainty(marks: Marks) -> Section | None:
    timed = np.flatnonzero(np.isfinite(marks.lat))
    if len(timed) < 2:
        return None
    dots = timed[some(len(timed))]
    scatter = Series("dots", marks.amplitude[dots], marks.sd[dots], BLUE)
    charts = [
        Chart("All beats", "sd (ms)", "beats", [histogram(marks.sd[timed].round(3), BLUE)]),
        Chart("Against amplitude", "amplitude, peak to peak", "sd (ms)", [scatter]),
    ]
    caption = (
        "The sd says how long the deflection lasts, and adds what noise, clipping and any second "
        "potential leave open. Beats with a large sd count for less in a map."
    )
    return Section("Uncertainty", caption, charts=charts)


def _comparison(marks: Marks) -> Section | None:
    if marks.source.system_lat is None:
        return None
    theirs = marks.source.system_lat[marks.row]
    both = np.flatnonzero(np.isfinite(marks.lat - theirs - marks.reference))
    if not len(both):
        return None
    difference, dots = (marks.lat - theirs)[both], both[some(len(both))]
    x, y = ((time - marks.reference)[dots] for time in (theirs, marks.lat))
    diagonal = np.array([x.min(), x.max()])
    series = [Series("line", diagonal, diagonal, INK), Series("dots", x, y, BLUE)]
    charts = [
        Chart("Times after the reference", "mapping system (ms)", "here (ms)", series),
        Chart("Differences", "here − system (ms)", "beats", [histogram(difference.round(2), BLUE)]),
    ]
    caption = (
        f"The median difference from the mapping system's own marks is {np.median(difference):.1f} "
        f"ms, and their scatter is {robust_sd(difference):.1f} ms. A steady offset is expected, "
        "since the system marks another feature of the signal."
    )
    return Section("Against the mapping system", caption, charts=charts)


def _recording(marks: Marks) -> Section | None:
    source = marks.source
    if not source.continuous:
        return None
    shown, per_ms = range(min(len(source), MOST_CHANNELS)), source.rate / 1000
    start = 0 if source.window is None else int(np.clip(source.window[0, 0], 0, source.duration))
    at = np.arange(source.signals.shape[1])[int(start * per_ms) :][: int(STRIP_MS * per_ms)]
    traces, cycles = [], []
    for row in shown:
        values, lat = source.signals[row, at], marks.lat[marks.beats_of(row)]
        known, lat = values[np.isfinite(values)], lat[np.isfinite(lat)]
        if len(known) and np.ptp(known):
            lifted = row - 0.9 * (values - np.median(known)) / np.ptp(known)
            traces.append(Series("line", at / per_ms, lifted, BLUE))
        within = lat[lat < start + STRIP_MS]
        traces.append(Series("dots", within, np.full(len(within), float(row)), VERMILION))
        if len(lengths := marks.cycle_lengths(row)):
            ends = np.quantile(lengths, [0.25, 0.75, 0.5])
            cycles.append(Series("bar", ends[:2], np.full(2, row), BLUE))
            cycles.append(Series("dots", ends[2:], np.full(1, row), INK))
    names = [source.name(row)[:20] for row in shown]
    charts = [
        Chart("The first beats", "time (ms)", "", traces, names),
        Chart("Cycle length: median and quartiles", "cycle length (ms)", "", cycles, names),
    ]
    header = ("Channel", "Beats", "Median sd (ms)", "Cycle length (ms)", "Its scatter (ms)")
    rows = [list(map(_number, row.values())) for row in channel_rows(marks)[:MOST_ROWS]]
    caption = (
        "Each channel is scaled to its own range, and dots mark the times. In a regular rhythm all "
        "channels share one cycle length; a longer one means that beats were lost in the noise."
    )
    return Section("The recording", caption, charts=charts, table=Table(header, rows))


def _map(lat_map: LatMap) -> Section:
    rows = some(len(lat_map), 1000)
    centred = lat_map.positions[rows] - lat_map.positions[rows].mean(axis=0)
    depth, up, across = (centred @ np.linalg.eigh(centred.T @ centred)[1]).T
    colours, lat = [TIME.split()[k] for k in (0, 3, 6, 8)], lat_map.lat[rows]
    edges: Floats = np.linspace(lat.min(), lat.max(), len(colours) + 1)
    band = np.searchsorted(edges[1:-1], lat)
    charts = []
    for title, side in (("One side", depth >= -1e-6), ("The other side", depth < -1e-6)):
        series = []
        for k, colour in enumerate(colours):
            at, name = np.flatnonzero(side & (band == k)), f"{edges[k]:.0f}–{edges[k + 1]:.0f}"
            for start in range(0, len(at), LARGE_DOTS):
                part = at[start : start + LARGE_DOTS]
                series.append(
                    Series("dots", across[part], up[part], colour, None if start else name)
                )
        charts += [Chart(title, "mm", "mm", series, equal_axes=True)] if series else []
    counts = [("In the map", f"{len(lat_map):,}")]
    counts += [(f"Dropped: {reason}", f"{n:,}") for reason, n in lat_map.dropped.items()]
    caption = (
        "Times in ms after the reference, on the two halves of the cloud of points. "
        "The interpolate command spreads map.csv over a surface."
    )
    return Section("The map", caption, charts=charts, table=Table(("Points", "Count"), counts))
