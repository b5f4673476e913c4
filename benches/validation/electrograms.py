"""Accuracy of annotation: python -m benches.validation.electrograms [SHARED]"""

import sys
from pathlib import Path

import numpy as np
from scipy.io import loadmat

import cardiobayes as cb
from cardiobayes.mapping.marks import robust_sd
from cardiobayes.mapping.simulated_electrograms import simulated_beats

from .tables import header

Z95 = 1.959964
FLUTTER = {"iaf5_ivc": "CS34", "iaf8_svc": "CS78"}  # with a channel that shows every beat


def rms(values):
    return float(np.sqrt(np.nanmean(np.square(values))))


def simulated(count, noise, clip):
    """Errors against the clean signal's t50. A beat without a time counts as a miss."""
    lat = np.random.default_rng(1).uniform(60, 140, count)
    signals = simulated_beats(lat, noise=noise, clip=clip).signals
    marks = {how: cb.annotate(signals, 1000, clipped=how) for how in ("censor", "drop", "keep")}
    found = marks["censor"]
    error = np.abs(found.lat - lat)
    return {how: rms(each.lat - lat) for how, each in marks.items()} | {
        "within_1_ms": np.mean(error < 1),
        "median_sd": np.nanmedian(found.sd),
        "cover": np.mean(error < Z95 * found.sd),
        "noise_cover": np.mean(error < Z95 * found.sd_noise),
    }


def pfeifer(shared):
    """The marks of the good leads, and PFEIFER's own in ms from sample 0."""
    path = shared / "data/egm-pfeifer/Run0066-b1-cs.mat"
    series = loadmat(path, simplify_cells=True)["ts"]
    values = {fiducial["type"]: fiducial["value"] for fiducial in series["fids"]}
    # Activation is stored as the QRS onset's sample, counted from 1, plus an offset in seconds.
    theirs = values[2] - 1 + 1000 * (values[10] - values[2])
    return cb.annotate(cb.read_electrograms(path)), theirs[series["leadinfo"] == 0]


def flutter(shared, record):
    """For each channel: its beats, their cycle length, and their delay after the reference's."""
    signals = cb.read_electrograms(shared / "data/egm-iafdb" / record)
    marks = cb.annotate(signals, reference=FLUTTER[record])
    # The usual mark, the sample of largest magnitude, in the same windows.
    windows = map(marks.signal, range(len(marks)))
    peaks = np.array([time[np.abs(v - np.median(v)).argmax()] for time, v in windows])
    zero = peaks[marks.beats_of(signals.names.index(FLUTTER[record]))]
    peaks -= zero[np.abs(peaks[:, None] - zero).argmin(axis=1)]
    rows = {}
    for row, name in enumerate(signals.names):
        beats, cycles = marks.beats_of(row), marks.cycle_lengths(row)
        rows[name] = {
            "beats": len(cycles) + 1,
            "cycle": np.median(cycles),
            "regular": np.mean(np.abs(cycles / np.median(cycles) - 1) < 0.15),
            "scatter": robust_sd((marks.lat - marks.reference)[beats]),
            "peak_scatter": robust_sd(peaks[beats]),
            "sd": np.median(marks.sd[beats]),
        }
    return rows


def main(shared):
    header(
        "Noise",
        "Clipped at",
        "RMS error",
        "Within 1 ms",
        "Median sd",
        "Cover",
        "Of `sd_noise`",
        "Dropping",
        "Keeping",
    )
    line = (
        "| {noise:.0%} | {level} | {censor:.2f} | {within_1_ms:.1%} | {median_sd:.1f} "
        "| {cover:.1%} | {noise_cover:.0%} | {drop:.2f} | {keep:.2f} |"
    )
    for noise in (0.01, 0.02, 0.05):
        for clip in (np.inf, 0.7, 0.5, 0.3):
            level = "none" if np.isinf(clip) else f"{clip:.0%}"
            print(line.format(noise=noise, level=level, **simulated(4000, noise, clip)))
    noise = np.random.default_rng(0).normal(size=(20_000, 200))
    print(f"\nWhite noise that is given a time: {np.mean(~cb.annotate(noise, 1000).no_signal):.2%}")
    if not shared.is_dir():
        return
    marks, theirs = pfeifer(shared)
    difference = marks.lat - theirs
    middle, far = np.nanmedian(difference), np.abs(difference) > 2
    header(
        "Leads",
        "Timed",
        "Median difference",
        "Within 2 ms",
        "Within 0.5 ms of that median",
        "Farther, and flagged",
    )
    print(
        f"| {len(marks)} | {np.isfinite(marks.lat).sum()} | {middle:.2f} "
        f"| {np.sum(np.abs(difference) <= 2)} | {np.sum(np.abs(difference - middle) <= 0.5)} "
        f"| {np.sum(far & marks.double)} of {far.sum()} |"
    )
    header("Record", "Channel", "Beats", "Cycle", "Regular", "Scatter", "Of the peak", "Median sd")
    line = "| {} | {} | {beats} | {cycle:.0f} | {regular:.0%} | "
    line += "{scatter:.1f} | {peak_scatter:.1f} | {sd:.1f} |"
    for record in FLUTTER:
        for name, row in flutter(shared, record).items():
            print(line.format(record, name, **row))


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "../shared"))
