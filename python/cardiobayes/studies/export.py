"""A personalised model as openCARP's files, checked by reading them back and solving them."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from .. import _checks
from .._checks import Floats, Ints
from .._saving import PathLike, replacing_files
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..forward.eikonal import ONSET_EDGES, Eikonal
from ..forward.sources import Onset
from ..io.carp_model import read_model, write_model
from .case import Case
from .model import ActivationModel
from .onsets import Site, joint_modes, numbered
from .progress import Progress
from .result import Result
from .saved import Opened, model_of

FORMAT_VERSION = 1
MAX_DRAWS = 1000
INDEX = "export.json"
_NAME = "heart"
_STRETCH = 1e-3


@dataclass(frozen=True)
class ExportedModel:
    """One model's files, parameters and errors. Its clock starts at the earliest onset."""

    parameter_file: str  # within the export's folder
    speeds: dict[str, float]  # before binning
    anisotropy: float
    onsets: list[list[float]]
    onset_times_ms: list[float]
    time_zero_ms: float  # add it to the model's times for the map's clock
    regions: int
    stimuli: int
    speed_error: float  # the largest relative change of a speed by binning
    error_bound_ms: float  # what that and the stimuli can change any activation time by
    measured_error_ms: float  # the largest change, from solving the written files


@dataclass(frozen=True)
class _Draws:
    """Of one map's beat, with all chains end to end. Or one draw, without the first axis."""

    speeds: Floats  # (draws, speed_names)
    ratio: Floats
    onsets: Floats  # (draws, onsets, 3)
    delays: Floats  # (draws, onsets)
    time_zero: Floats

    def __getitem__(self, rows: int | Ints) -> "_Draws":
        return _Draws(*(values[rows] for values in vars(self).values()))


def export_opencarp(
    result: Result | PathLike,
    folder: PathLike,
    *,
    case: Case | PathLike | None = None,
    draws: int | None = None,
    map: int = 1,
    tolerance: float | None = None,
    bins: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> list[ExportedModel]:
    """Write an openCARP eikonal model of the posterior mean, or one for each of several draws.

    Parameters
    ----------
    result : a `Result`, or the folder in which one was saved
    case : the case of a saved result, or its file
    draws : how many, evenly spaced through the chains
    map : the number of the map whose beat is stimulated
    tolerance, bins : the largest relative error of a binned speed, by default 0.01; or else the
        most speeds that the tissue may have, and likewise the fast layer
    """
    model = _exportable(model_of(result, case))
    opened, beat = Opened(result, model), _checks.whole("map", map, 1, len(model.case.maps)) - 1
    sites = [site for site in model.sites if site.beat == beat]
    posterior = _gather(model, opened, sites, numbered("time_zero", beat))
    chosen = _mean(sites, posterior) if draws is None else _evenly(posterior, draws)

    models = []
    with replacing_files(folder, INDEX, _earlier_files, overwrite) as staged:
        for name, draw in chosen.items():
            models.append(_write(model, staged, name, draw, tolerance, bins))
            if progress:
                progress("Writing and checking models", len(models), len(chosen))
        index = {
            "format_version": FORMAT_VERSION,
            "converged": opened.converged,
            "models": [asdict(exported) for exported in models],
        }
        (staged / INDEX).write_text(json.dumps(index, indent=1) + "\n", encoding="utf-8")
    return models


def _exportable(model: ActivationModel) -> ActivationModel:
    if not isinstance(model.heart.domain, Mesh):
        raise InputError(
            "the case is on an image, and openCARP needs a mesh; mesh the image and personalise "
            "that, since a layer of voxels and a layer of triangles need different speeds"
        )
    if model.case.diffusion is not None:
        raise InputError(
            "the case has the diffusion term, which the exported eikonal model lacks, so the "
            "same speeds would give other times; personalise without [diffusion] and export that"
        )
    return model


def _gather(model: ActivationModel, opened: Opened, sites: list[Site], clock: str) -> _Draws:
    draws, positions = opened.draws([clock, *model.names])

    def columns(names: list[str]) -> Floats:
        ones = np.ones(len(draws[clock]))
        return np.column_stack([ones * draws.get(name, model.laws[name].low) for name in names])

    own = [
        where
        for site, where in zip(model.sites, positions, strict=True)
        if site.beat == sites[0].beat
    ]
    return _Draws(
        columns(model.speed_names),
        columns(["anisotropy"])[:, 0],
        np.stack(own, axis=1),
        columns([f"{site.name}.delay" for site in sites]),
        draws[clock],
    )


def _mean(sites: list[Site], posterior: _Draws) -> dict[str, _Draws]:
    """Of the onsets' heaviest mode, since a mean across modes would fit no map."""
    heaviest = posterior[np.flatnonzero(joint_modes(posterior.onsets) == 0)]
    mean = _Draws(*(values.mean(axis=0) for values in vars(heaviest).values()))
    for k, site in enumerate(sites):
        if site.patch:  # the mean of points on a curved surface lies off it
            mean.onsets[k] = site.patch(site.patch.coordinates(mean.onsets[[k]]))[0]
    return {"mean": mean}


def _evenly(posterior: _Draws, count: int) -> dict[str, _Draws]:
    total = len(posterior.speeds)
    count = _checks.whole("draws", count, 1, min(total, MAX_DRAWS))
    rows = (2 * np.arange(count) + 1) * total // (2 * count)
    return {f"draw_{number:04}": posterior[int(row)] for number, row in enumerate(rows, 1)}


def _write(
    model: ActivationModel,
    folder: Path,
    name: str,
    draw: _Draws,
    tolerance: float | None,
    bins: int | None,
) -> ExportedModel:
    heart, layer, mesh = model.heart, model.layer, model.heart.domain
    assert isinstance(mesh, Mesh)
    zones, ratio = model.zone_speeds(draw.speeds[None])[0], float(draw.ratio)
    with model.medium.solver(ratio) as solver:
        delays = draw.delays - draw.delays.min()
        times = solver.solve(
            zones, [Onset(*pair) for pair in zip(draw.onsets, delays, strict=True)]
        )
        nodes = _source_nodes(solver, mesh, zones, draw.onsets, times)
        starts = times[nodes].round(4)
        source_error = _largest_change(times, solver.solve(zones, nodes, starts))
    latest = times[np.isfinite(times)].max()
    written = write_model(
        folder / name / _NAME,
        mesh,
        zones[heart.tissue_of_cell],
        [(nodes, starts)],
        fibres=heart.fibres,
        ratio=ratio,
        layer=layer.triangles if layer else None,
        layer_speed=zones[len(heart.tissue_names) :] if layer else None,
        bins=bins,
        tolerance=tolerance,
        duration=np.ceil(2 * latest),
    )
    back = read_model(written.parameter_file)
    solved = Eikonal(back.mesh, back.anisotropy).solve(back.speed, back.sources, back.source_times)
    rounding = 1e-3 + 1e-5 * latest  # the solver carries single precision
    return ExportedModel(
        written.parameter_file.relative_to(folder).as_posix(),
        dict(zip(model.speed_names, draw.speeds.tolist(), strict=True)),
        ratio,
        draw.onsets.tolist(),
        delays.tolist(),
        float(draw.time_zero + draw.delays.min()),
        written.regions,
        len(np.unique(starts)),
        written.error,
        float(written.error * latest + source_error + rounding),
        _largest_change(times, solved),
    )


def _source_nodes(
    solver: Eikonal, mesh: Mesh, zones: Floats, onsets: Floats, times: Floats
) -> Ints:
    """The nodes whose times the finite-size source sets, and the march does not."""
    distance = np.array([np.linalg.norm(mesh.points - onset, axis=1) for onset in onsets])
    near = np.any(distance <= np.sort(distance)[:, :200][:, -1:], axis=0)
    longest = 0.0
    for block in mesh.blocks:
        corners = mesh.points[block[near[block].any(axis=1)]]
        edges = np.linalg.norm(corners[:, None] - corners[:, :, None], axis=3)
        longest = max(longest, edges.max(initial=0))
    nodes = np.flatnonzero((distance.min(axis=0) <= ONSET_EDGES * longest) & np.isfinite(times))
    if not len(nodes):
        raise InputError("no wave leaves the onset, so there is nothing to stimulate")
    # With their times stretched, the wave overtakes every node that only follows its neighbours.
    stretched = times[nodes] * (1 + _STRETCH)
    return nodes[solver.solve(zones, nodes, stretched, at=nodes) >= stretched * (1 - 1e-6)]


def _largest_change(times: Floats, others: Floats) -> float:
    reached = np.isfinite(times) | np.isfinite(others)
    return float(np.abs(times[reached] - others[reached]).max())


def _earlier_files(folder: Path) -> list[Path]:
    """Only files with the names that an export gives, so that a user's own stay."""
    models = [folder / "mean", *folder.glob("draw_" + "[0-9]" * 4)]
    own = re.compile(rf"{_NAME}(\.(pts|elem|lon|par)|_stim\d+\.vtx)")
    files = (file for model in models for file in model.glob("*"))
    return [folder / INDEX, *(file for file in files if own.fullmatch(file.name))]
