"""The posterior's activation and speed over the whole heart, from the solver itself."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._checks import Floats
from ..anatomy.grid import Grid
from .model import ActivationModel
from .observations import Observations

SOLVES = 200  # leaves 7% of an sd as Monte Carlo error in a mean, and 5% in an sd
SPEED_DRAWS = 1000
SLOW = 0.4  # m/s along the fibre


@dataclass(frozen=True)
class Fields:
    on_nodes: dict[str, Floats]
    on_cells: dict[str, Floats]
    solved_xi: Floats  # (solves, dim)
    solved_times: Floats  # (solves, points) at the map's points, with the onset at time zero
    predicted: Floats  # the same on the map's clock


def posterior_fields(
    model: ActivationModel,
    observations: Observations,
    xi: Floats,
    time_zero: Floats,
    threads: int | None,
    progress: Callable[[int, int], None] | None,
) -> Fields:
    chosen = _evenly(len(xi), SOLVES)
    nodes = np.arange(len(model.heart.points))
    total, squares, at_points = np.zeros(len(nodes)), np.zeros(len(nodes)), []
    origin, done = time_zero.mean(), 0
    for rows in np.array_split(chosen, -(-len(chosen) // 50)):
        times = model.times(xi[rows], nodes, threads)
        at_points.append(observations.interpolate(times, nodes))
        times += time_zero[rows, None] - origin
        total += times.sum(axis=0)
        squares += np.einsum("ij,ij->j", times, times)
        done += len(rows)
        if progress:
            progress(done, len(chosen))
    mean = total / done
    with np.errstate(invalid="ignore"):  # an unreached node has mean inf and sd NaN
        sd = np.sqrt(np.maximum(squares - total * mean, 0) / (done - 1))
    on_nodes = {"lat_mean": mean + origin, "lat_sd": sd}

    speeds = model.speeds(xi)
    statistics = _speed_statistics(speeds[:, : len(model.heart.tissue_names)])
    on_cells = {name: row[model.heart.tissue_of_cell] for name, row in statistics.items()}
    if model.layer:
        layer = model.layer_speeds(speeds[_evenly(len(xi), SPEED_DRAWS)], model.layer.on_nodes)
        for name, row in _speed_statistics(layer).items():
            on_nodes[f"layer_{name}"] = np.full(len(nodes), np.nan)
            on_nodes[f"layer_{name}"][model.layer.nodes] = row
            if isinstance(model.heart.domain, Grid):
                on_cells[name][model.layer.nodes] = row
    solved = np.vstack(at_points)
    return Fields(on_nodes, on_cells, xi[chosen], solved, solved + time_zero[chosen, None])


def _speed_statistics(speeds: Floats) -> dict[str, Floats]:
    return {
        "speed_mean": speeds.mean(axis=0),
        "speed_sd": (speeds - speeds[0]).std(axis=0),  # exactly zero for a known speed
        "slow_probability": np.mean(speeds < SLOW, axis=0),
    }


def _evenly(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
