"""The monodomain equation with Mitchell-Schaeffer cells, on triangles and lines."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _checks
from .._checks import Bools, Floats
from .._native import core, thread_count
from .._threads import heed_interrupt
from ..anatomy.fibres import cell_fibres
from ..anatomy.mesh import Mesh
from ..anatomy.simplices import unit
from ..anatomy.surface import area_vectors
from ..errors import InputError
from .cells import DIFFUSION_STEP, PARAMETERS, Cell, checked_parameter, mesh_loss
from .conduction import Conduction
from .pacing import Stimulus, checked_stimuli, stretches
from .tissue_run import TissueRun, TissueState

MOST_NODES, MOST_MEMBER_NODES, MOST_FRAME_VALUES = 5_000_000, 20_000_000, 500_000_000
LONGEST_RUN, SHORTEST_STEP = 600_000.0, 1e-5  # ms
COARSEST_SPACING, SMALLEST_EXTENT = 10.0, 0.5  # mm
FASTEST_RATE = 1e35  # per ms; single precision must hold sums of these
# The share of nodes, those of the worst slivers, that are given more mass to spare the step.
WEIGHTED_SHARE = 0.01
RELATIVE_SPACINGS = (-1.0, 2.0)  # where `mesh_loss` is trusted


class Monodomain:
    """Solves ``dv/dt = div(D grad v) + I(v, h) + stimulus``. Prepare once, run often.

    Each of the five parameters is one number, one per node, or for an ensemble (members, nodes)
    or (members, 1).

    Parameters
    ----------
    mesh : triangles or lines
    diffusivity : D in mm²/ms, along the fibres if there are any. Zero at a node is scar.
    tau_in, tau_out, tau_open, tau_close : ms
    cell, v_gate : "modified" (v_gate 0.1) or "original" (0.13) Mitchell-Schaeffer
    fibres : the name of an array of the mesh, or vectors per cell or node
    ratio : diffusivity across the fibres over that along them; one number, or one per cell
    scar : true for each cell that does not conduct, or for each node, which stands for all the
        cells that touch it. For an ensemble it may have a row per member.
    shapes : (members, nodes, 3), each member's own positions of the nodes
    correct : correct for the mesh, so that fronts too thin for it keep their speed. False
        solves the plain equations, which need a spacing of about √(2 D tau_in).
    step : ms; by default the longest that is stable and accurate

    Attributes
    ----------
    members : the size of the ensemble, or None for one tissue
    conducting : (nodes,) or (members, nodes), false for nodes that have no conducting cell
    """

    def __init__(
        self,
        mesh: Mesh,
        diffusivity: ArrayLike = 0.1,
        tau_in: ArrayLike = 0.1,
        tau_out: ArrayLike = 9.0,
        tau_open: ArrayLike = 120.0,
        tau_close: ArrayLike = 120.0,
        *,
        cell: str = "modified",
        v_gate: float | None = None,
        fibres: str | ArrayLike | None = None,
        ratio: ArrayLike = 0.25,
        scar: ArrayLike | None = None,
        shapes: ArrayLike | None = None,
        correct: bool = True,
        step: float | None = None,
    ) -> None:
        self.mesh = mesh = checked_surface(mesh)
        self.cell = Cell.named(cell, v_gate, correct)
        given = zip(PARAMETERS, (diffusivity, tau_in, tau_out, tau_open, tau_close), strict=True)
        fields: dict[str, NDArray[Any]] = {
            name: nodal_parameter(name, values, mesh.n_points) for name, values in given
        }
        fields["scar"] = scar_cells(mesh, scar)
        points = mesh.points[None]
        if shapes is not None:
            points = _checks.coordinates("shapes", shapes, (None, mesh.n_points, 3))
            fields["shapes"] = points
        self.members = _members(fields, mesh.n_points)
        along, *self._taus = (np.atleast_2d(fields[name]) for name in PARAMETERS)
        self._conduction = Conduction(mesh.n_points, [*mesh.blocks], by_degree=self._count > 1)
        across = _checks.one_each("ratio", _checks.positive("ratio", ratio), mesh.n_cells, "cell")
        if not 0.01 <= across.min() <= across.max() <= 1:
            raise InputError("ratio must lie between 0.01 and 1: it is D across over D along")
        directions = None if fibres is None else cell_fibres(mesh, fibres)
        self._assemble(points, along, np.atleast_2d(fields["scar"]), directions, across)
        self.step = self._settle_step(step)

    @property
    def conducting(self) -> Bools:
        every = np.broadcast_to(self._conducting, (self._count, self.mesh.n_points))
        return every if self.members else every[0]

    def run(
        self,
        stimuli: Stimulus | Sequence[Stimulus],
        duration: float,
        *,
        state: TissueState | None = None,
        frame_every: float | None = None,
        state_every: float | None = None,
        threads: int | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> TissueRun:
        """Simulate `duration` ms from rest at time 0, or from `state` at its time.

        Parameters
        ----------
        frame_every : keep the voltage at the start and then every so many ms
        state_every : likewise keep the whole state, from which other runs can branch
        progress : called now and then with the share of the work that is done
        """
        nodes, threads = self.mesh.n_points, thread_count(threads)
        stimuli = checked_stimuli(stimuli, nodes)
        length = float(_checks.positive("duration", duration, ()))
        if length > LONGEST_RUN:
            raise InputError(
                f"duration is {length:g} ms and the limit is {LONGEST_RUN:g}; go on from run.state"
            )
        _checks.progress(progress)
        origin, initial = self._initial(state)
        steps = max(math.ceil(length / self.step - 1e-6), 1)
        shown = self._kept_steps("frame_every", frame_every, steps, 1)
        kept = np.r_[self._kept_steps("state_every", state_every, steps, 6), steps]
        stops = np.unique(np.r_[shown, kept, np.linspace(0, steps, 21).astype(int)])
        frame_at = {int(number): k for k, number in enumerate(shown)}
        order, place = self._conduction.order, self._conduction.place
        frames = np.empty((self._count, len(shown), nodes), np.float32)
        frames[:, :1] = initial[0][:, None]
        groups = [slice(k, k + core.lanes) for k in range(0, self._count, core.lanes)]
        states, crossings = np.repeat(initial[None], len(kept), axis=0), []
        for done in range(0, len(groups), threads):
            batch = groups[done : done + threads]
            sheets = [self._sheet(group, initial[:, group][..., order]) for group in batch]
            for first, last, charge in stretches(stimuli, nodes, origin, self.step, stops):
                heed_interrupt()  # stretches may be too short for the compiled code to look
                gain = np.empty(0) if charge is None else charge[order]
                core.advance_sheets(sheets, last - first, gain, threads)
                for group, sheet in zip(batch, sheets, strict=True) if last in frame_at else ():
                    frames[group, frame_at[last]] = sheet.state()[0][:, place]
                for group, sheet in zip(batch, sheets, strict=True) if last in kept else ():
                    states[kept == last, :, group] = sheet.state()[..., place]
                if progress is not None:
                    progress((done + len(batch) * last / steps) / len(groups))
            crossings += [sheet.crossings() for sheet in sheets]

        times = np.full((2, self._count, max(1, *(c.shape[2] for c in crossings)), nodes), np.inf)
        for group, found in zip(groups, crossings, strict=True):
            times[:, group, : found.shape[2]] = origin + self.step * found[..., place]
        # A stimulus moves a node of scar, but that has no neighbour and counts for nothing.
        np.copyto(times, np.inf, where=~self._conducting[:, None])
        frames *= self._conducting[:, None]
        member = slice(None) if self.members else 0
        *earlier, final = (
            TissueState(
                v.astype(float) * self.conducting,
                h.astype(float),
                origin + number * self.step,
                up > 0,
            )
            for number, (v, h, up) in zip(kept.tolist(), states[:, :, member], strict=True)
        )
        return TissueRun(
            times[0, member],
            times[1, member],
            frames[member],
            origin + self.step * shown,
            final,
            tuple(earlier),
        )

    @property
    def _count(self) -> int:
        return self.members or 1

    def _assemble(
        self, points: Floats, along: Floats, scar: Bools, fibres: Floats | None, ratio: Floats
    ) -> None:
        """Weights, coarseness and conducting nodes, with one row if the members share them."""
        mesh, conduction, tau_in = self.mesh, self._conduction, self._taus[0]
        along = np.broadcast_to(along, (len(along), mesh.n_points))
        weights, conducting, coarseness = [], [], []
        own = max(len(points), len(along), len(scar), 1 if fibres is None else len(tau_in))
        for member in range(max(own, len(tau_in))):
            if member < len(points):
                elements = conduction.elements(points[member])
                spacing = conduction.spacing_squared(points[member], elements)
                _check_scale(points[member], spacing)
                directions = None
                if fibres is not None:
                    directions = _tangent(mesh, points[member], fibres)
                    both = conduction.fibre_spacings(points[member], elements, directions, ratio)
                    first, second = (mesh.cell_means(row / spacing) for row in both)
                    relative = np.clip([first * ratio, second], *RELATIVE_SPACINGS)
            nodal = along[member % len(along)]
            coarse = self.cell.coarseness(
                spacing, np.where(nodal > 0, nodal, np.inf), tau_in[member % len(tau_in)]
            )
            live = ~scar[member % len(scar)] & (mesh.cell_means(nodal == 0) == 0)
            diffusivity, across = mesh.cell_means(nodal) * live, ratio
            if fibres is not None:
                # The front is thinnest across the fibres, so that sets its widening. The solver
                # makes up one loss of speed for all directions, and D takes up the differences.
                coarse = coarse / conduction.node_means(elements, ratio)
                share = mesh.cell_means(coarse / (1 + coarse))
                gains = mesh_loss(share * relative) / mesh_loss(share)
                diffusivity, across = diffusivity * gains[0], ratio * gains[1] / gains[0]
            coarseness.append(coarse)
            if member < own:
                rates, alive = conduction.weights(elements, diffusivity, directions, across)
                if not np.abs(rates).max() < FASTEST_RATE:
                    raise InputError("the mesh has nodes that all but coincide; merge them")
                weights.append(rates.astype(np.float32))
                conducting.append(alive)
        self._weights, self._conducting = np.array(weights), np.array(conducting)
        self._coarseness = np.array(coarseness)

    def _settle_step(self, wanted: float | None) -> float:
        """Choose or check the step, and slow the few nodes whose diffusion is too fast for it."""
        conduction = self._conduction
        reaction = float(self.cell.longest_step(self._coarseness, *self._taus[:2]).min())
        rates = np.array([conduction.fastest_rates(weights) for weights in self._weights])
        rates = rates * self.cell.diffusion_factor(self._coarseness)[:, conduction.order]
        rates = rates if len(self._weights) > 1 else rates.max(axis=0, keepdims=True)
        kept = 1 - WEIGHTED_SHARE * self.cell.corrected
        fastest = max(np.quantile(rates, kept, axis=1, method="higher").max(), 1e-9)
        longest = min(reaction, DIFFUSION_STEP / fastest)
        if longest < SHORTEST_STEP:
            raise InputError(
                f"stability needs a step of {longest:.2g} ms, which would never finish; check "
                "that the mesh is in millimetres, and remove its slivers"
            )
        # A whole number of steps makes a millisecond, so that pulses and frames fall on steps.
        step = 1 / math.ceil(1 / longest - 1e-9)
        if wanted is not None:
            step = float(_checks.positive("step", wanted, ()))
            if not SHORTEST_STEP <= step <= longest * (1 + 1e-9):
                raise InputError(
                    f"step is {step:g} ms; for this tissue it must lie between {SHORTEST_STEP:g} "
                    f"and {longest:.4g}, or be left out"
                )
        slowing = DIFFUSION_STEP / np.maximum(rates * step, DIFFUSION_STEP)
        self._weights *= (step * slowing)[:, conduction.rows]
        return step

    def _sheet(self, group: slice, state: NDArray[np.float32]) -> core.Sheet:
        def rows(field: NDArray[Any]) -> NDArray[Any]:
            return field[group] if len(field) > 1 else field

        conduction = self._conduction
        cells = np.empty((6, *state.shape[1:]), np.float32)
        given = self.cell.coefficients(self.step, *map(rows, (self._coarseness, *self._taus)))
        for field, values in zip(cells, given, strict=True):
            field[:] = values[:, conduction.order] if values.shape[1] > 1 else values
        return core.Sheet(
            *(self.cell.native(), conduction.row_start, conduction.columns),
            *(rows(self._weights), cells, state),
        )

    def _initial(self, state: TissueState | None) -> tuple[float, NDArray[np.float32]]:
        """The time, and v, h and excitation as (3, members, nodes)."""
        initial = np.zeros((3, self._count, self.mesh.n_points), np.float32)
        if state is None:
            initial[1] = 1
            return 0.0, initial
        if not isinstance(state, TissueState):
            raise InputError(f"state is a {type(state).__name__}; give an earlier run's .state")
        voltage = _checks.finite("the state's voltage", state.voltage)
        excited = voltage > core.upstroke if state.excited is None else state.excited
        given = (
            ("voltage", voltage, -1, 2),
            ("gate", state.gate, 0, 1),
            ("excited", excited, 0, 1),
        )
        for field, (name, values, low, high) in zip(initial, given, strict=True):
            array = _checks.finite(f"the state's {name}", values)
            if array.shape not in ((), field.shape[1:], field.shape):
                raise InputError(
                    f"the state's {name} has shape {array.shape}, but this tissue needs "
                    f"{self.conducting.shape}; use a state from the same mesh"
                )
            if array.min() < low or array.max() > high:
                raise InputError(f"the state's {name} must lie between {low} and {high}")
            field[:] = array
        initial[2] *= initial[0] > np.float32(self.cell.v_gate)
        return float(_checks.finite("the state's time", state.time, ())), initial

    def _kept_steps(self, name: str, every: float | None, steps: int, words: int) -> _checks.Ints:
        """The steps at which something is kept that takes so many 4-byte `words` for each node."""
        if every is None:
            return np.empty(0, int)
        gap = max(float(_checks.positive(name, every, ())) / self.step, 1.0)
        count = int(steps / gap + 1e-6) + 1
        if count * words * self._count * self.mesh.n_points > MOST_FRAME_VALUES:
            raise InputError(
                f"{count:,} frames would hold more than {MOST_FRAME_VALUES:,} values; raise "
                f"{name}, or run in parts"
            )
        return np.minimum(np.round(gap * np.arange(count)), steps).astype(int)


def triangle_surface(mesh: Mesh, most_nodes: int) -> Mesh:
    """The same as `checked_surface`, for the studies that cannot take lines."""
    surface = checked_surface(mesh)
    if any(block.shape[1] != 3 for block in surface.blocks):
        raise InputError("the mesh has lines; give one surface of triangles")
    if surface.n_points > most_nodes:
        raise InputError(
            f"the mesh has {surface.n_points:,} nodes, and the limit is {most_nodes:,}; decimate "
            "it, since edges of 1 mm are fine enough"
        )
    return surface


def checked_surface(mesh: Mesh) -> Mesh:
    """The mesh, checked again since it may have been edited."""
    if not isinstance(mesh, Mesh):
        raise InputError(f"mesh is a {type(mesh).__name__}; give a cb.Mesh of triangles or lines")
    if mesh.cells.shape[1] == 4:
        raise InputError("the mesh has tetrahedra; give a surface of triangles, or lines")
    if mesh.n_points > MOST_NODES:
        raise InputError(f"the mesh has {mesh.n_points:,} nodes; coarsen it to {MOST_NODES:,}")
    return Mesh(
        _checks.coordinates("points", mesh.points), mesh.blocks, mesh.point_data, mesh.cell_data
    )


def nodal_parameter(name: str, values: ArrayLike, nodes: int) -> Floats:
    """One of the five parameters, with a last axis of 1 or `nodes`, and perhaps one of members."""
    array = np.atleast_1d(checked_parameter(name, values, or_zero=name == "diffusivity"))
    if array.ndim > 2 or array.shape[-1] not in (1, nodes) or not array.size:
        raise InputError(
            f"{name} has shape {array.shape}; give one number, one per node ({nodes},), or for "
            f"an ensemble (members, {nodes}) or (members, 1)"
        )
    return array


def scar_cells(mesh: Mesh, scar: ArrayLike | None, name: str = "scar") -> Bools:
    """A mask per cell from one per cell or per node, with any first axis kept."""
    if scar is None:
        return np.zeros(mesh.n_cells, bool)
    mask = _checks.finite(name, scar)
    if mask.ndim not in (1, 2) or mask.shape[-1] not in (mesh.n_cells, mesh.n_points):
        raise InputError(
            f"{name} has shape {mask.shape}; give true or false for each cell ({mesh.n_cells}) "
            f"or each node ({mesh.n_points})"
        )
    neither = (mask != 0) & (mask != 1)
    if neither.any():
        raise InputError(f"{_checks.first_offender(name, mask, neither)}; give true or false")
    if mask.shape[-1] == mesh.n_cells:
        return mask > 0
    return np.concatenate([(mask > 0)[..., block].any(axis=-1) for block in mesh.blocks], axis=-1)


def _members(fields: dict[str, NDArray[Any]], nodes: int) -> int | None:
    sizes = {name: len(field) for name, field in fields.items() if field.ndim > 1}
    count = max(sizes.values(), default=None)
    if set(sizes.values()) - {1, count} or count == 0:
        raise InputError(f"the numbers of members are {sizes}; give each the same, at least one")
    if (count or 1) * nodes > MOST_MEMBER_NODES:
        raise InputError(
            f"{count:,} members of {nodes:,} nodes exceed the limit of {MOST_MEMBER_NODES:,} in "
            "all; run the ensemble in parts"
        )
    return count


def _check_scale(points: Floats, spacing_squared: Floats) -> None:
    extent, spacing = np.ptp(points, axis=0).max(), math.sqrt(np.median(spacing_squared))
    if extent < SMALLEST_EXTENT or not spacing <= COARSEST_SPACING:
        raise InputError(
            f"the mesh is {extent:.3g} across with a spacing of {spacing:.3g}; give it in "
            f"millimetres, with edges under {COARSEST_SPACING:g} mm"
        )


def _tangent(mesh: Mesh, points: Floats, fibres: Floats) -> Floats:
    """Fibres turned into the plane of their triangles."""
    normals = np.concatenate(
        [
            unit(area_vectors(points, block)) if block.shape[1] == 3 else np.zeros((len(block), 3))
            for block in mesh.blocks
        ]
    )
    outwards = np.einsum("nx,nx->n", normals, fibres)
    if np.median(np.abs(outwards)) > 0.99:
        raise InputError("the fibres are square to the surface; give directions that lie in it")
    return unit(fibres - normals * outwards[:, None])
