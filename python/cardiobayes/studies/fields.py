"""The posterior's activation and speed over the whole heart."""

from dataclasses import dataclass

import numpy as np

from .._checks import Floats
from ..anatomy.grid import Grid
from .fitting import evenly
from .model import ActivationModel
from .onsets import numbered

SPEED_DRAWS = 1000
SLOW = 0.4  # m/s along the fibre


@dataclass(frozen=True)
class Fields:
    on_nodes: dict[str, Floats]
    on_cells: dict[str, Floats]


def posterior_fields(model: ActivationModel, xi: Floats, times: list[dict[str, Floats]]) -> Fields:
    """`times` holds each map's arrays on nodes."""
    on_nodes = {numbered(name, k): v for k, own in enumerate(times) for name, v in own.items()}
    speeds = model.speeds(xi)
    statistics = _speed_statistics(speeds[:, : len(model.heart.tissue_names)])
    on_cells = {name: row[model.heart.tissue_of_cell] for name, row in statistics.items()}
    if model.layer:
        layer = model.layer_speeds(speeds[evenly(len(xi), SPEED_DRAWS)], model.layer.on_nodes)
        for name, row in _speed_statistics(layer).items():
            on_nodes[f"layer_{name}"] = np.full(len(model.heart.points), np.nan)
            on_nodes[f"layer_{name}"][model.layer.nodes] = row
            if isinstance(model.heart.domain, Grid):
                on_cells[name][model.layer.nodes] = row
    return Fields(on_nodes, on_cells)


def _speed_statistics(speeds: Floats) -> dict[str, Floats]:
    return {
        "speed_mean": speeds.mean(axis=0),
        "speed_sd": (speeds - speeds[0]).std(axis=0),  # exactly zero for a known speed
        "slow_probability": np.mean(speeds < SLOW, axis=0),
    }
