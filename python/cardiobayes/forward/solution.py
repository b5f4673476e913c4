"""A solve with its exact derivatives."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Bools, Floats
from .._compiled import Compiled
from .._native import core
from ..errors import InputError
from .layout import Layout


class Zones:
    """The sets of cells that share a speed: by default, each cell alone."""

    def __init__(self, layout: Layout, zones: ArrayLike | None) -> None:
        self._layout, self._per_cell = layout, zones is None
        if zones is None:
            self.of_cell = np.empty(0, np.int32)
            self.count, self.shape = layout.n_cells, layout.cell_shape
            return
        numbers = _checks.floats("zones", zones)
        if numbers.shape != layout.cell_shape:
            raise InputError(f"zones has shape {numbers.shape}; it needs {layout.cell_shape}")
        self.of_cell = _checks.indices("zones", layout.flatten(numbers, 0), 2**31 - 1)
        self.count = int(self.of_cell.max()) + 1
        self.shape = (self.count,)

    def rows(self, name: str, values: ArrayLike) -> tuple[Floats, bool]:
        """Values as (batch, zones), or (1, 1) for one number, and whether they were a batch."""
        # Doubles keep their order in memory, which for directions may already be the solver's.
        is_doubles = isinstance(values, np.ndarray) and values.dtype == np.float64
        array = np.asarray(values) if is_doubles else _checks.floats(name, values)
        if array.ndim == 0:
            return array.reshape(1, 1), False
        batched = array.shape[1:] == self.shape
        if not batched and array.shape != self.shape:
            raise InputError(
                f"{name} has shape {array.shape}; give one number, one per "
                f"{'cell' if self._per_cell else 'zone'} {self.shape}, or a batch of those"
            )
        array = array if batched else array[None]
        return (self._layout.flatten(array, 1) if self._per_cell else array), batched

    def expand(self, values: Floats) -> Floats:
        return self._layout.expand(values, 0.0) if self._per_cell else values

    def is_used(self) -> Bools:
        """False for the voxels outside a grid's mask, whose values are ignored."""
        return self.expand(np.ones(self.count)) > 0


def _stretched(array: Floats, shape: tuple[int, ...]) -> Floats:
    """Broadcasting takes as long as replaying 200 nodes, so it is done only if needed."""
    return array if array.shape == shape else np.broadcast_to(array, shape)


class Gradient(NamedTuple):
    """Derivatives of one number for each input of a solve."""

    speed: Floats  # per cell or zone
    source_times: Floats  # (sources,)
    positions: Floats  # (sources, 3); zero for sources on nodes


class Solution:
    """The times of one solve, and their derivatives. Unreached nodes have derivative zero."""

    def __init__(
        self,
        times: Floats,
        residual: float,
        sensitivity: Compiled[core.Sensitivity],
        layout: Layout,
        zones: Zones,
        sources: int,
    ) -> None:
        self._times = times
        self._sensitivity, self._layout, self._zones = sensitivity, layout, zones
        self._sources = sources
        self.residual = residual  # the diffusion term's largest, in ms; 0 without it

    @cached_property
    def times(self) -> Floats:
        """In ms, shaped as a solve gives them."""
        return self._layout.expand(self._times, np.inf)

    def jvp(
        self,
        speed: ArrayLike | None = None,
        source_times: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        *,
        at: ArrayLike | None = None,
    ) -> Floats:
        """The change of the times per unit step along the given changes of the inputs.

        `speed` is shaped as for a solve, `source_times` is one number or (sources,), and
        `positions` is (sources, 3). Any of them may have a first axis of k directions, which are
        carried in one pass and become the first axis of the result. For speed, give them as the
        transpose of a C-ordered (cells, k) array, which is used without a copy.
        """
        tangents: list[Floats | None] = [None, None, None]
        batched = False
        if speed is not None:
            rows, batched = self._zones.rows("speed", speed)
            tangents[0] = _stretched(rows, (len(rows), self._zones.count))
        for slot, name, given, shape in (
            (1, "source_times", source_times, (self._sources,)),
            (2, "positions", positions, (self._sources, 3)),
        ):
            if given is not None:
                array = _checks.finite(name, given)
                several = array.shape[1:] == shape
                if not several and array.shape not in (shape, shape[1:]):
                    raise InputError(f"{name} has shape {array.shape}; give {shape} or a batch")
                array = array if several else np.broadcast_to(array, (1, *shape))
                tangents[slot] = array @ self._layout.rotation if slot == 2 else array
                batched |= several
        counts = {len(tangent) for tangent in tangents if tangent is not None} - {1}
        if len(counts) > 1:
            raise InputError(f"the changes have different numbers of directions: {sorted(counts)}")
        k = next(iter(counts), 1)
        by_speed, by_time, by_position = [
            None if t is None else _stretched(t, (k, *t.shape[1:])).transpose(*range(1, t.ndim), 0)
            for t in tangents
        ]
        nodes = None if at is None else self._layout.nodes("at", at)
        changes = self._sensitivity().forward(by_speed, by_time, by_position, k, nodes).T
        # The result is usually far smaller than the speeds' changes, so it is tested first.
        if speed is not None and not np.isfinite(changes.sum()):
            _checks.finite("speed", rows)
        changes = self._layout.expand(changes, 0.0) if at is None else changes
        return changes if batched else changes[0]

    def vjp(self, weights: ArrayLike, *, at: ArrayLike | None = None) -> Gradient:
        """The gradient of ``sum(weights * times)``, or of ``sum(weights * times[at])``."""
        layout = self._layout
        nodes = None if at is None else layout.nodes("at", at)
        if nodes is None:
            chosen = layout.flatten(_checks.finite("weights", weights, layout.node_shape), 0)
        else:
            chosen = _checks.finite("weights", weights, nodes.shape)
        speed = np.zeros(self._zones.count)
        times, positions = np.zeros(self._sources), np.zeros((self._sources, 3))
        self._sensitivity().adjoint(nodes, chosen, speed, times, positions)
        return Gradient(self._zones.expand(speed), times, positions @ layout.rotation.T)
