"""Where and when waves start."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._checks import Floats
from ..errors import InputError
from .layout import Layout

LATEST = 1e13  # ms; beyond this, double precision is coarser than a microsecond


@dataclass(frozen=True, eq=False)
class Onset:
    """A source of finite size at any position (mm), whose times vary smoothly as it moves.

    Nodes within `radius` (by default three edge lengths) get the time along the straight line.
    For a batch of solves, `position` may be (batch, 3) and `time` (batch,).
    """

    position: ArrayLike
    time: ArrayLike = 0.0
    radius: float | None = None


Sources = ArrayLike | Onset | Sequence[Onset | int | Sequence[int]]


@dataclass(frozen=True)
class SourceTable:
    """Sources as the solver takes them."""

    nodes: NDArray[np.int32]  # (sources,), with -1 for an onset
    rows: Floats  # (1 or batch, sources, 5): position in the solver's frame, time, radius
    batched: bool


def tabulate(sources: Any, source_times: ArrayLike, layout: Layout) -> SourceTable:
    """Check sources and their times. An onset fires at its own time plus its source time."""
    if isinstance(sources, Onset):
        sources = [sources]
    listed = sources if isinstance(sources, list | tuple) else ()
    onsets = {i: source for i, source in enumerate(listed) if isinstance(source, Onset)}
    if onsets:
        nodes = np.full(len(sources), -1, np.int32)
        on_nodes = [i for i in range(len(sources)) if i not in onsets]
        found = layout.nodes("sources", [sources[i] for i in on_nodes])
        if len(found) != len(on_nodes):
            raise InputError("sources has numbers among its onsets; give each voxel as one row")
        nodes[on_nodes] = found
    else:
        nodes = layout.nodes("sources", sources)
    if not len(nodes):
        raise InputError("sources is empty; give at least one node or cb.Onset")

    times = _checks.finite("source_times", source_times)
    if times.ndim > 2 or times.shape[-1:] not in ((), (1,), nodes.shape):
        raise InputError(
            f"source_times has shape {times.shape}; give one number, one per source "
            f"({len(nodes)}), or (batch, {len(nodes)})"
        )
    placed = {i: _placed(f"sources[{i}]", onset, layout) for i, onset in onsets.items()}
    batches = {row.shape[:-1] for row in (times, *placed.values())} - {()}
    if len(batches) > 1:
        raise InputError(f"the sources have batches of different sizes: {sorted(batches)}")
    rows = np.zeros((*next(iter(batches), (1,)), len(nodes), 5))
    for i, row in placed.items():
        rows[:, i] = row
    rows[..., 3] += times
    if (np.abs(rows[..., 3]) > LATEST).any():
        raise InputError(f"a source fires more than {LATEST:g} from time zero; give times in ms")
    return SourceTable(nodes, rows, bool(batches))


def _placed(name: str, onset: Onset, layout: Layout) -> Floats:
    position = _checks.coordinates(f"{name}.position", onset.position)
    time = _checks.finite(f"{name}.time", onset.time)
    if position.ndim not in (1, 2) or position.shape[-1] not in (2, 3):
        raise InputError(f"{name}.position has shape {position.shape}; give (3,) or (batch, 3)")
    batches = {position.shape[:-1], time.shape} - {()}
    if time.ndim > 1 or len(batches) > 1:
        raise InputError(f"{name}.time has shape {time.shape}; give one, or one per position")
    row = np.zeros((*next(iter(batches), ()), 5))
    row[..., : position.shape[-1]] = position
    # A matrix product could round differently for a batch and for one of its members.
    row[..., :3] = ((row[..., :3] - layout.origin)[..., None] * layout.rotation).sum(axis=-2)
    row[..., 3] = time
    if onset.radius is not None:
        row[..., 4] = _checks.positive(f"{name}.radius", onset.radius, ())
    return row
