"""Activation times with uncertainty from electrograms."""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats, Ints
from .._native import core, thread_count
from ..errors import InputError
from .electrograms import FEWEST_SAMPLES, LONGEST_BEAT_MS, Electrograms, Kind, row_named
from .marks import Marks

Clipped = Literal["censor", "drop", "keep"]

BEAT_REACH_MS = 120.0  # of a detected beat's window, on each side
# The columns of the kernel's table, as in its struct Mark.
_COLUMNS = (
    *("lat", "t25", "t75", "noise_time_sd", "first", "last", "second_lat", "second_share"),
    *("amplitude", "noise_sd", "signal_sd", "length", "snr", "clipped"),
    *("truncated", "unreadable"),
)


def annotate(
    signals: ArrayLike | Electrograms,
    rate: float | None = None,
    *,
    kind: Kind | None = None,
    continuous: bool | None = None,
    window: ArrayLike | None = None,
    positions: ArrayLike | None = None,
    reference: ArrayLike | str | None = None,
    limits: ArrayLike | None = None,
    clipped: Clipped = "censor",
    divisor: float = 4.0,
    least_snr: float = 4.5,
    refractory: float = 120.0,
    threads: int | None = None,
) -> Marks:
    """Time each beat, in ms from sample 0, and say how sure that time is.

    A Gaussian process is fitted to the largest deflection. A bipolar signal's time is when half of
    its rectified area has passed; a unipolar signal's is its steepest downslope.

    Parameters
    ----------
    signals : (beats, samples), with NaN for missing samples, or what `read_electrograms` gave.
        The next six arguments replace what that holds; see `Electrograms`.
    rate : samples per second
    kind : "bipolar", the default, or "unipolar"
    continuous : find the beats in each row, which is a long recording
    window : (start, end) in ms, for all rows or each. It should leave out any pacing artefact,
        and be quiet for a quarter of its length.
    positions : (rows, 3) in mm, for `Marks.to_map`
    reference : the time in ms that a map counts from, for all rows or each; or in a continuous
        recording the name of a channel, whose nearest beat is then the reference
    limits : the recorder's (lowest, highest) values. By default they are found from flat tops.
    clipped : "censor" takes a clipped sample as lying beyond the limit, "drop" as missing, and
        "keep" as true
    divisor : the deflection's interquartile time over this is its part of the sd
    least_snr : below this ratio of the envelope's peak to its floor there is no signal
    refractory : the shortest time between beats of a continuous recording, in ms
    """
    channel = reference if isinstance(reference, str) else None
    given = {"rate": rate, "kind": kind, "continuous": continuous, "window": window}
    given |= {"positions": positions, "reference": None if channel is not None else reference}
    source = _electrograms(signals, {key: v for key, v in given.items() if v is not None})
    reference_row = None if channel is None else _reference_row(source, channel)
    if clipped not in get_args(Clipped):
        raise InputError(f"clipped is {clipped!r}; give 'censor', 'drop' or 'keep'")
    divisor = float(_checks.positive("divisor", divisor, ()))
    per_ms, workers = source.rate / 1000, thread_count(threads)
    settings = (
        per_ms,
        source.kind == "unipolar",
        get_args(Clipped).index(clipped),
        *_limits(limits),
        float(_checks.positive("least_snr", least_snr, ())),
    )
    native = core.ElectrogramSettings(*settings)

    rows: Ints = np.arange(len(source))
    ends = _window_samples(source)
    if source.continuous:
        gap = float(_checks.finite("refractory", refractory, ()))
        if not 20 <= gap <= LONGEST_BEAT_MS:
            raise InputError(f"refractory is {gap:g}; give from 20 to {LONGEST_BEAT_MS:g} ms")
        peaks = core.find_beats(source.signals, native, gap * per_ms, workers)
        rows, ends = _beat_windows(peaks, ends, round(BEAT_REACH_MS * per_ms))
    elif (longest := np.ptp(ends, axis=1).max() / per_ms) > LONGEST_BEAT_MS:
        raise InputError(
            f"a signal lasts {longest / 1000:.4g} s, which is too long for one beat; pass "
            f"continuous=True to find its beats, or a window of at most {LONGEST_BEAT_MS:g} ms"
        )

    flat = ends + source.signals.shape[1] * rows[:, None]
    table = core.annotate_beats(source.signals, flat, native, workers)
    found = dict(zip(_COLUMNS, table.T.copy(), strict=True))
    for time in ("lat", "t25", "t75", "first", "last", "second_lat"):
        found[time] = (found[time] + ends[:, 0]) / per_ms
    lat, own_sd = found["lat"], found["noise_time_sd"] / per_ms
    # Either of two potentials may be the local one, with odds as their sizes.
    ambiguity = found["second_share"] * np.nan_to_num(found["second_lat"] - lat) ** 2
    if reference_row is not None:
        zero = _nearest(lat[(rows == reference_row) & np.isfinite(lat)], lat, str(channel))
    else:
        zero = np.zeros(len(rows)) if source.reference is None else source.reference[rows]
    return Marks(
        lat=lat,
        sd=np.sqrt(((found["t75"] - found["t25"]) / divisor) ** 2 + own_sd**2 + ambiguity),
        sd_noise=own_sd,
        t25=found["t25"],
        t75=found["t75"],
        bracket=np.column_stack([found["first"], found["last"]]),
        second_lat=found["second_lat"],
        amplitude=found["amplitude"],
        noise=found["noise_sd"],
        kernel_sd=found["signal_sd"],
        kernel_length=found["length"] / per_ms,
        snr=found["snr"],
        clipped_samples=found["clipped"].astype(int),
        truncated=found["truncated"] > 0,
        unreadable=found["unreadable"] > 0,
        row=rows,
        reference=zero,
        source=source,
        samples=ends,
        settings=settings,
        options={
            "clipped": clipped,
            "limits": None if limits is None else np.nan_to_num(settings[3:5]).tolist(),
            "divisor": divisor,
            "least_snr": settings[5],
            "refractory": float(refractory) if source.continuous else None,
            "reference_channel": channel,
        },
    )


def _electrograms(signals: ArrayLike | Electrograms, given: dict[str, Any]) -> Electrograms:
    if isinstance(signals, Electrograms):
        return Electrograms(**vars(signals) | given)
    if isinstance(signals, str) or hasattr(signals, "__fspath__"):
        raise InputError("signals is a path; pass cb.read_electrograms(path)")
    if "rate" not in given:
        raise InputError("an array does not say how fast it was sampled; pass rate, in Hz")
    return Electrograms(signals, **given)


def _limits(limits: ArrayLike | None) -> tuple[float, float]:
    if limits is None:
        return np.nan, np.nan
    pair = _checks.floats("limits", limits)
    if pair.shape != (2,) or not pair[0] < pair[1]:
        raise InputError(f"limits is {limits!r}; give (lowest, highest), in the signal's unit")
    return float(pair[0]), float(pair[1])


def _window_samples(source: Electrograms) -> Ints:
    """For each row, its window's first sample and the one after its last."""
    count = source.signals.shape[1]
    if source.window is None:
        return np.tile([0, count], (len(source), 1))
    start, end = source.window.T * (source.rate / 1000)
    ends = np.column_stack([np.ceil(start - 1e-6), np.floor(end + 1e-6) + 1]).clip(0, count)
    if np.ptp(ends, axis=1).max() < FEWEST_SAMPLES:
        raise InputError(
            f"the window {source.window[0].tolist()} holds under {FEWEST_SAMPLES} samples; give "
            f"it in ms from sample 0, within the signals' {source.duration:g} ms"
        )
    return ends.astype(np.int64)


def _beat_windows(peaks: list[Ints], within: Ints, reach: int) -> tuple[Ints, Ints]:
    """The row and the samples of each beat, which end halfway to its neighbours."""
    windows = []
    for at, (start, end) in zip(peaks, within, strict=True):
        middles = (at[:-1] + at[1:]) // 2
        first = np.maximum(np.maximum(at - reach, start), np.r_[start, middles][: len(at)])
        last = np.minimum(np.minimum(at + reach, end), np.r_[middles, end][: len(at)])
        windows.append(np.column_stack([first, last])[(at >= start) & (at < end)])
    return np.repeat(np.arange(len(peaks)), [len(w) for w in windows]), np.concatenate(windows)


def _reference_row(source: Electrograms, channel: str) -> int:
    if not source.continuous:
        raise InputError(
            f"reference is {channel!r}, but only a continuous recording has a reference channel; "
            "give a time in ms"
        )
    return row_named([source.name(row) for row in range(len(source))], channel)


def _nearest(beats: Floats, times: Floats, channel: str) -> Floats:
    if not len(beats):
        raise InputError(f"the reference channel {channel!r} has no beats; choose another")
    return beats[np.searchsorted((beats[:-1] + beats[1:]) / 2, times)]
