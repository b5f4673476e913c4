"""Simulated bipolar electrograms with known times, for examples and for tests of accuracy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats


@dataclass(frozen=True)
class SimulatedBeats:
    signals: Floats  # (beats, samples), with noise and clipping
    clean: Floats  # without either; the peak's magnitude is 1


def simulated_beats(
    lat: ArrayLike,
    *,
    duration: float = 200.0,
    rate: float = 1000.0,
    noise: float = 0.02,
    clip: float = np.inf,
    seed: int = 0,
) -> SimulatedBeats:
    """Asymmetric deflections, each with half of its rectified area before its `lat`, in ms.

    Each has a main phase with an sd of 2 to 4 ms, an opposite one 0.3 to 0.8 as high and 1 to 1.6
    times as wide on one side, and another up to 0.3 as high on the other. `noise`, the sd of white
    noise, and `clip`, the recorder's limit, are fractions of the peak.
    """
    times = _checks.finite("lat", lat, (None,))
    rng, count = np.random.default_rng(_checks.seed(seed)), len(times)

    def uniform(low: float, high: float) -> Floats:
        return rng.uniform(low, high, (count, 1))

    sign, side = rng.choice([-1.0, 1.0], (2, count, 1))
    width = uniform(2, 4)
    phases = [
        (sign, 0.0, width),
        (-sign * uniform(0.3, 0.8), side * width * uniform(1.5, 3), width * uniform(1, 1.6)),
        (-sign * uniform(0, 0.3), -side * width * uniform(1.5, 3), width * uniform(0.8, 1.3)),
    ]

    def wave(t: Floats) -> Floats:
        return np.sum([a * np.exp(-0.5 * ((t - at) / sd) ** 2) for a, at, sd in phases], axis=0)

    fine, step = np.linspace(-40, 40, 401, retstep=True)
    height = np.abs(wave(fine))
    area = height.cumsum(axis=1)
    half = area[:, -1:] / 2
    passing = (area < half).sum(axis=1, keepdims=True)
    over = (np.take_along_axis(area, passing, 1) - half) / np.take_along_axis(height, passing, 1)
    median = fine[passing] + step * (0.5 - over)
    t = np.arange(round(duration * rate / 1000)) * (1000 / rate)
    clean = wave(t - times[:, None] + median) / height.max(axis=1, keepdims=True)
    return SimulatedBeats((clean + rng.normal(0, noise, clean.shape)).clip(-clip, clip), clean)
