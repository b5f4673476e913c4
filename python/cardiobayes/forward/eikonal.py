"""Activation times from the anisotropic eikonal equation."""

from collections.abc import Callable
from copy import copy
from dataclasses import astuple
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from .._compiled import Argument, Compiled
from .._native import core, thread_count
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError
from .diffusion import Diffusion
from .layout import Layout, MeshLayout, layout_of
from .solution import Solution, Zones
from .sources import Onset, Sources, SourceTable, tabulate

SLOWEST, FASTEST = 1e-9, 1e9  # the speeds, other than zero, that single precision can carry
ONSET_EDGES = 3  # an onset's default radius; kOnsetEdges in the solver


class Eikonal:
    """Solves ``speed * sqrt(grad T . M grad T) = 1``. Prepare once, solve often.

    Parameters
    ----------
    domain : a mesh, all of whose blocks conduct, or a grid
    anisotropy : M, symmetric and positive definite: (3, 3), or that for each cell or voxel
    diffusion : adds the curvature term of the eikonal-diffusion equation
    zones : a number from 0 for each cell or voxel. Speeds are then given per zone.
    """

    def __init__(
        self,
        domain: Mesh | Grid,
        anisotropy: ArrayLike | None = None,
        diffusion: Diffusion | None = None,
        *,
        zones: ArrayLike | None = None,
    ) -> None:
        if diffusion is not None and not isinstance(diffusion, Diffusion):
            raise InputError(f"diffusion is {diffusion!r}; give cb.Diffusion() or None")
        self.domain, self._diffusion = domain, diffusion
        self._layout = layout_of(domain)
        self._zones = Zones(self._layout, zones)
        self._set_medium(self._tensors(anisotropy), None)

    def set_anisotropy(self, anisotropy: ArrayLike | None) -> None:
        """Change M without preparing the domain again. None is isotropic."""
        tensors = self._tensors(anisotropy)
        # Earlier solutions need the earlier medium, as does the next solve if this is interrupted.
        self._medium.keep(self._medium())
        self._set_medium(tensors, self._solver.take())

    def _set_medium(self, tensors: Floats, reused: core.Solver | None) -> None:
        medium = Argument(tensors)
        arguments = self._layout, self._zones, medium, self._diffusion
        made = _prepared(*arguments, reused)
        self._medium, self._solver = medium, Compiled(_prepared, *arguments, made=made)

    def solve(
        self,
        speed: ArrayLike,
        sources: Sources,
        source_times: ArrayLike = 0.0,
        *,
        at: ArrayLike | None = None,
        threads: int | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Floats:
        """Activation times in ms, with ``inf`` where no wave arrives.

        Parameters
        ----------
        speed : m/s; one number, one per cell (or zone), or a batch of those. Zero blocks.
        sources : node numbers (rows of voxel indices on a grid), or `Onset`s, or a mixture.
            A source that the wave reaches before its time does not fire.
        source_times : one number, one per source, or (batch, sources)
        at : the nodes whose times are wanted; all by default
        progress : called now and then with the number of solves finished

        Returns
        -------
        (nodes,), with the batch as a first axis if any argument has one.
        """
        speeds, table, batched = self._problem(speed, sources, source_times)
        _checks.progress(progress)
        nodes = None if at is None else self._layout.nodes("at", at)
        times = self._solver().solve(
            speeds, table.nodes, table.rows, nodes, thread_count(threads), progress
        )
        times = times if batched else times[0]
        return self._layout.expand(times, np.inf) if at is None else times

    def linearise(
        self, speed: ArrayLike, sources: Sources, source_times: ArrayLike = 0.0
    ) -> Solution:
        """One solve, kept so that its derivatives can be taken."""
        speeds, table, batched = self._problem(speed, sources, source_times)
        if batched:
            raise InputError("linearise takes one solve; call it for each member of the batch")
        solver, problem = self._solver, (speeds.copy(), table.nodes.copy(), table.rows)
        times, residual, made = solver().linearise(*problem)
        sensitivity = Compiled(_sensitivity, copy(solver), *problem, made=made)
        return Solution(times, residual, sensitivity, self._layout, self._zones, len(table.nodes))

    def onset_radius(self, positions: ArrayLike) -> Floats:
        """The default radius in mm of an `Onset` at each of the (n, 3) positions."""
        rows = tabulate(Onset(positions), 0.0, self._layout).rows
        return ONSET_EDGES * self._solver().land(rows[:, 0, :3])[:, 1]

    def _problem(
        self, speed: ArrayLike, sources: Sources, source_times: ArrayLike
    ) -> tuple[Floats, SourceTable, bool]:
        speeds, batched = self._zones.rows("speed", speed)
        low, high = (speeds.min(), speeds.max()) if speeds.size else (1.0, 1.0)
        if not SLOWEST <= low <= high <= FASTEST:
            self._check_speeds(speed)
        table = tabulate(sources, source_times, self._layout)
        if batched and table.batched and len(speeds) != len(table.rows):
            raise InputError(
                f"speed is a batch of {len(speeds)}, but the sources are one of {len(table.rows)}"
            )
        onsets = np.flatnonzero(table.nodes < 0)
        if len(onsets):
            distance, edge = self._solver().land(table.rows[:, onsets, :3]).T
            if (distance > 2 * edge).any():
                worst = int(np.argmax(distance - 2 * edge))
                raise InputError(
                    f"sources[{onsets[worst % len(onsets)]}] lies more than two edge lengths "
                    "outside the tissue; check the frame and the unit of its position"
                )
        return speeds, table, batched or table.batched

    def _check_speeds(self, speed: ArrayLike) -> None:
        values = _checks.floats("speed", speed)
        bad = ~((values == 0) | ((values >= SLOWEST) & (values <= FASTEST)))
        bad &= self._zones.is_used() if values.ndim else True
        if bad.any():
            raise InputError(
                f"{_checks.first_offender('speed', values, bad)}; give 0 to block conduction, "
                f"or a speed in m/s from {SLOWEST:g} to {FASTEST:g}"
            )

    def _tensors(self, anisotropy: ArrayLike | None) -> Any:
        if anisotropy is None:
            return np.empty(0)
        layout = self._layout
        tensors = _checks.floats("anisotropy", anisotropy)
        if tensors.shape[-2:] == (2, 2):
            if not layout.is_flat:
                raise InputError(
                    f"anisotropy has shape {tensors.shape}, but the domain is not flat in the "
                    "plane of x and y; give tensors of 3 by 3"
                )
            tensors = np.pad(tensors, [(0, 0)] * (tensors.ndim - 2) + [(0, 1), (0, 1)])
            tensors[..., 2, 2] = tensors[..., 0, 0]
        if tensors.shape == (3, 3):
            tensors = tensors[None]
        elif tensors.shape == (*layout.cell_shape, 3, 3):
            tensors = layout.flatten(tensors, 0)
        else:
            raise InputError(
                f"anisotropy has shape {tensors.shape}; give (3, 3) or {(*layout.cell_shape, 3, 3)}"
            )
        bad = core.first_bad_tensor(tensors)
        if bad >= 0:
            raise InputError(
                f"the anisotropy of {layout.cell_name(bad)} is {tensors[bad].tolist()}; it must "
                "be finite, symmetric and positive definite, with a ratio of speeds under 1000"
            )
        if np.array_equal(layout.rotation, np.eye(3)):
            return tensors
        return layout.rotation.T @ tensors @ layout.rotation


def _prepared(
    layout: Layout,
    zones: Zones,
    medium: Argument[Floats],
    diffusion: Diffusion | None,
    reused: core.Solver | None = None,
) -> core.Solver:
    solver, tensors = reused or layout.prepare(zones.of_cell), medium()
    each = np.broadcast_to(tensors, (layout.n_cells, 3, 3)) if tensors.size else tensors
    solver.set_medium(each, astuple(diffusion) if diffusion else None)
    # A mesh's tensors would add a third to its memory. One whose medium is being changed again and
    # again keeps them, since reading them back each time is slower.
    if isinstance(layout, MeshLayout) and len(tensors) > 1 and not reused:
        medium.leave_to(solver.tensors)
    else:
        medium.keep(tensors.copy())  # the caller may change the original
    return solver


def _sensitivity(solver: Compiled[core.Solver], *problem: Any) -> core.Sensitivity:
    return solver().linearise(*problem)[2]
