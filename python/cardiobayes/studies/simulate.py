"""One forward solve: on a mesh or an image with given speeds, or on a case's model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._checks import Floats
from .._saving import PathLike, replacing
from ..anatomy.fibres import anisotropy_tensors
from ..anatomy.grid import Grid
from ..anatomy.mesh import Mesh
from ..errors import InputError, naming
from ..forward.diffusion import Diffusion
from ..forward.eikonal import Eikonal
from ..forward.sources import Onset, Sources
from ..io.meshes import read_mesh
from ..io.vtk import write_mesh
from .case import ANISOTROPY, Case
from .case_file import as_case
from .fibre_choice import choose_fibres
from .heart import checked_domain, flat_fibres, spread
from .laws import FASTEST
from .model import ActivationModel
from .selections import cell_values, labelled

SUFFIXES = (".vtu", ".vti", ".dat", ".csv")


@dataclass(frozen=True, repr=False, eq=False)
class Simulation:
    """Activation times, with ``inf`` where no wave arrived."""

    mesh: Mesh | Grid
    times: Floats  # per node, or in a grid's shape
    speed: Floats  # per cell, or in a grid's shape; a fast layer is not shown
    residual: float  # of the diffusion term's iteration in ms; zero without it
    speeds: dict[str, float] = field(default_factory=dict)  # a case's, by name

    @property
    def unreached(self) -> int:
        """How many nodes, or tissue voxels, no wave reached."""
        return int(np.isinf(_flat(self.mesh, self.times)).sum())

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write .vtu, .vti (a grid), .dat (a time per line) or .csv (x, y, z, lat)."""
        target, domain = checked_name(path), self.mesh
        suffix, times = target.suffix.lower(), _flat(domain, self.times)
        if suffix == ".vti" and isinstance(domain, Mesh):
            raise InputError(f"{target.name} would be an image, and this is a mesh; use .vtu")
        with replacing(target, overwrite) as file:
            if suffix == ".dat":
                np.savetxt(file, times, "%.4f")
            elif suffix == ".csv":
                table = np.column_stack([domain.points, times])
                np.savetxt(file, table, "%.4f", ",", header="x,y,z,lat", comments="")
            elif isinstance(domain, Mesh):
                arrays = {"lat": times}, {"speed": self.speed}
                write_mesh(file, Mesh(domain.points, domain.blocks, *arrays))
            else:
                data = {"lat": self.times, "speed": self.speed}
                write_mesh(
                    file, Grid(domain.mask, domain.spacing, domain.origin, domain.axes, data)
                )

    def __repr__(self) -> str:
        times = _flat(self.mesh, self.times)
        reached = times[np.isfinite(times)]
        items = "nodes" if isinstance(self.mesh, Mesh) else "voxels"
        lines = [f"{name} = {speed:.4g} m/s" for name, speed in self.speeds.items()]
        lines.append(
            f"{len(reached):,} {items} activated from {reached.min():.1f} to "
            f"{reached.max():.1f} ms; {self.unreached:,} unreached"
        )
        if self.residual:
            lines.append(f"The diffusion term's residual is {self.residual:.2g} ms")
        return "\n".join(lines)


def checked_name(path: PathLike) -> Path:
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"cannot write {Path(path).name}; end its name in {', '.join(SUFFIXES)}")
    return Path(path)


def simulate(
    mesh: Mesh | Grid | PathLike,
    speed: ArrayLike | str | Mapping[Any, float],
    sources: Sources,
    source_times: ArrayLike = 0.0,
    *,
    labels: str | None = None,
    fibres: str | ArrayLike | None = None,
    anisotropy: float | None = None,
    diffusion: Diffusion | None = None,
) -> Simulation:
    """Solve once on a mesh, a grid or a file of either.

    Parameters
    ----------
    speed : along the fibre in m/s, where 0 blocks: one number, one per cell, a cell array's name,
        or {label: speed}, in which the key None stands for all other labels
    sources, source_times : as for `Eikonal.solve`
    labels : the cell array that holds the labels; in an image, "labels" by default
    fibres : an array or its name, one direction, or "rule-based"; None for isotropic tissue
    anisotropy : (speed across the fibre / speed along it) squared; by default that of a `Case`
    """
    domain = read_mesh(mesh) if isinstance(mesh, str | os.PathLike) else checked_domain(mesh)
    with naming("speed"):
        speeds = _cell_speeds(domain, speed, labels)
    tensors = None
    if fibres is not None:
        ratio = ANISOTROPY if anisotropy is None else anisotropy
        ratio = float(_checks.positive("anisotropy", ratio, ()))
        if ratio > 1:
            raise InputError(
                f"anisotropy is {ratio:g}; give (speed across the fibre / speed along it) "
                "squared, which is at most 1"
            )
        with naming("fibres"):
            chosen = choose_fibres(domain, fibres)
            directions = flat_fibres(domain, chosen, _flat(domain, speeds) == 0)
        tensors = spread(domain, anisotropy_tensors(directions, ratio), 0)
    elif anisotropy is not None:
        raise InputError("anisotropy needs fibres; give them, or leave it out")
    solver = Eikonal(domain, tensors, diffusion)
    times, residual = _solve(solver, speeds, sources, source_times, diffusion)
    return Simulation(domain, times, speeds, residual)


def simulate_case(
    case: Case | PathLike,
    speeds: Mapping[str, float] | None = None,
    sources: Sources | None = None,
    source_times: ArrayLike = 0.0,
) -> Simulation:
    """Solve a case's model once. Its map is not read.

    Parameters
    ----------
    speeds : by a tissue's name, "fast_layer" for all its centres, or a parameter's name such as
        "fast_layer.3". The others take their prior's median.
    sources : by default the first map's onsets, each in the middle of its region
    """
    model = ActivationModel(as_case(case, maps=False))
    values = {name: model.laws[name].middle for name in model.speed_names}
    # The whole layer first, so that one centre may differ from the rest.
    for name, speed in sorted((speeds or {}).items(), key=lambda item: item[0] != "fast_layer"):
        meant = [n for n in values if n in (name, f"speed.{name}")]
        if name == "fast_layer":
            meant += [n for n in values if n.startswith("fast_layer.")]
        if not meant:
            known = [*model.heart.tissue_names, *["fast_layer"] * bool(model.layer)]
            raise InputError(f"the case has no speed named {name!r}; it has {', '.join(known)}")
        values |= dict.fromkeys(meant, float(_speeds(f"the speed of {name}", speed, ())))
    if sources is None:
        middle = model.sources(np.zeros((1, model.dim)), 0)
        sources = [Onset(np.ravel(onset.position), np.ravel(onset.time)[0]) for onset in middle]
    heart, zones = model.heart, model.zone_speeds(np.array([list(values.values())]))[0]
    with model.medium.solver(model.laws["anisotropy"].middle) as solver:
        times, residual = _solve(solver, zones, sources, source_times, model.case.diffusion)
    speed_field = heart.spread(zones[heart.tissue_of_cell], 0)
    return Simulation(heart.domain, times, speed_field, residual, values)


def _solve(
    solver: Eikonal, speed: Floats, sources: Sources, starts: ArrayLike, diffusion: Diffusion | None
) -> tuple[Floats, float]:
    if diffusion is None:
        times, residual = solver.solve(speed, sources, starts), 0.0
    else:
        solution = solver.linearise(speed, sources, starts)
        times, residual = solution.times, solution.residual
    domain = solver.domain
    if times.shape != (domain.shape if isinstance(domain, Grid) else (domain.n_points,)):
        raise InputError("the sources are a batch; use cb.Eikonal to solve several at once")
    if np.isinf(times).all() or not speed.any():
        raise InputError("no wave leaves the sources; move them onto tissue that conducts")
    return times, residual


def _cell_speeds(domain: Mesh | Grid, speed: Any, labels: str | None) -> Floats:
    shape = domain.shape if isinstance(domain, Grid) else (domain.n_cells,)
    if isinstance(speed, Mapping):
        values = _speeds_by_label(domain, speed, labels)
    elif labels is not None:
        raise InputError(f"labels is {labels!r}, but no speed is given by label; leave it out")
    else:
        values = _checks.floats(
            "it", cell_values(domain, speed) if isinstance(speed, str) else speed
        )
    if values.shape not in ((), shape):
        raise InputError(f"it has shape {values.shape}; give one number, or one per cell {shape}")
    if isinstance(domain, Grid) and values.shape:
        values = np.where(domain.mask, values, 0)
    return np.broadcast_to(_speeds("it", values), shape)


def _speeds_by_label(domain: Mesh | Grid, speeds: Mapping[Any, float], name: str | None) -> Floats:
    if name is None and isinstance(domain, Mesh):
        known = ", ".join(map(repr, domain.cell_data)) or "none"
        raise InputError(f"speeds by label need labels, the name of a cell array ({known})")
    name = name or "labels"
    labels = cell_values(domain, name)
    values = np.full(labels.shape, np.nan)
    for label, speed in sorted(speeds.items(), key=lambda item: item[0] is not None):
        where = label is None or labelled(name, labels, [float(_checks.finite("label", label, ()))])
        values[where] = _speeds("the rest" if label is None else f"label {label}", speed, ())
    left = np.unique(_flat(domain, labels)[np.isnan(_flat(domain, values))])
    if len(left):
        raise InputError(
            f"labels {left[:20].tolist()} of {name!r} have none; give each a speed, with 0 for "
            "what does not conduct, or one speed for all the rest"
        )
    return values


def _speeds(name: str, values: ArrayLike, shape: tuple[()] | None = None) -> Floats:
    speeds = _checks.finite(name, values, shape)
    if (bad := (speeds < 0) | (speeds > FASTEST)).any():
        offender = _checks.first_offender(name, speeds, bad)
        raise InputError(f"{offender}; give m/s from 0 to {FASTEST:g}")
    return speeds


def _flat(domain: Mesh | Grid, values: Any) -> Any:
    return values[domain.mask] if isinstance(domain, Grid) else values
