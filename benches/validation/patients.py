"""What the studies of personalisation share."""

import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np

import cardiobayes as cb


def each(study, arguments):
    """The study's result for each argument, with one process for each thread."""
    workers = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count())
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        yield from pool.map(study, arguments)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def part_of(lat_map, rows):
    return cb.LatMap(lat_map.positions[rows], lat_map.lat[rows], lat_map.surface[rows])


def with_map(case, lat_map, **changes):
    return replace(case, maps=[replace(case.maps[0], lat_map=lat_map, **changes)])


def with_outliers(lat_map, share, rng):
    """That share of the points is annotated 30 to 100 ms early or late."""
    count = round(share * len(lat_map))
    lat = lat_map.lat.copy()
    rows = rng.choice(len(lat), count, replace=False)
    lat[rows] += rng.choice([-1, 1], count) * rng.uniform(30, 100, count)
    return cb.LatMap(lat_map.positions, lat, lat_map.surface)


def speed_errors(result, truth):
    """For each tissue: the relative error, that in sd, and the relative sd."""
    found = [(result.parameters[f"speed.{name}"], true) for name, true in truth.speeds.items()]
    return np.array(
        [(p["mean"] / v - 1, (p["mean"] - v) / p["sd"], p["sd"] / p["mean"]) for p, v in found]
    ).T
