"""A personalised model as openCARP's files, checked by reading them back and solving them."""

import json
import warnings
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .. import _checks
from .._archive import PathLike, replacing
from .._checks import Floats, Ints
from ..anatomy.mesh import Mesh
from ..errors import InputError
from ..forward.eikonal import Eikonal
from ..forward.sources import Onset
from ..io.carp_model import read_model, write_model
from ..io.mesh_bytes import load_text, naming
from ..io.posterior_nc import read_posterior
from .case import Case
from .case_file import as_case
from .model import ActivationModel
from .progress import Progress
from .result import Result
from .summary import FORMAT_VERSION as SUMMARY_VERSION

FORMAT_VERSION = 1
MAX_DRAWS = 1000
INDEX = "export.json"
_NAME = "heart"
_SOURCE_EDGES = 3  # the radius of the solver's onset
_STRETCH = 1e-3


@dataclass(frozen=True)
class ExportedModel:
    """One model's files, parameters and errors. Its clock starts at the onset."""

    parameter_file: str  # within the export's folder
    speeds: dict[str, float]  # before binning
    onset: list[float]
    time_zero_ms: float  # add it to the model's times for the map's clock
    regions: int
    stimuli: int
    speed_error: float  # the largest relative change of a speed by binning
    error_bound_ms: float  # what that and the stimuli can change any activation time by
    measured_error_ms: float  # the largest change, from solving the written files


@dataclass(frozen=True)
class _Draws:
    """All chains, end to end."""

    speeds: Floats  # (draws, speed_names)
    onsets: Floats
    time_zero: Floats
    modes: Floats  # (modes, 3) of the onset, heaviest first
    converged: bool


def export_opencarp(
    result: Result | PathLike,
    folder: PathLike,
    *,
    case: Case | PathLike | None = None,
    draws: int | None = None,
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
    tolerance, bins : the largest relative error of a binned speed, by default 0.01; or else the
        most speeds that the tissue may have, and likewise the fast layer
    """
    if isinstance(result, Result) != (case is None):
        raise InputError("give a Result alone, or a result's folder together with its case")
    if isinstance(result, Result):
        model = _exportable(result.model)
        posterior = _gather(model, result.summary, result.draws, result.onset_draws)
    else:
        assert case is not None
        model = _exportable(ActivationModel(as_case(case, maps=False)))
        posterior = _load(model, Path(result))
    chosen = _mean(model, posterior) if draws is None else _evenly(posterior, draws)
    if not posterior.converged:
        warnings.warn("The result did not converge, so do not rely on its export.", stacklevel=2)

    target, models = Path(folder), []
    with naming(target):
        earlier = _earlier_files(target)
        if earlier and not overwrite:
            raise InputError("it holds an export; choose another folder, or ask to overwrite")
        for name, parameters in chosen.items():
            models.append(_write(model, target, name, *parameters, tolerance, bins))
            if progress:
                progress("Writing and checking models", len(models), len(chosen))
        _remove_stale(earlier, target, models)
        index = {
            "format_version": FORMAT_VERSION,
            "converged": posterior.converged,
            "models": [asdict(exported) for exported in models],
        }
        with replacing(target / INDEX) as file:
            file.write_text(json.dumps(index, indent=1) + "\n", encoding="utf-8")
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


def _load(model: ActivationModel, folder: Path) -> _Draws:
    file, remedy = folder / "summary.json", "give the folder that personalise wrote"
    with naming(file):
        text = load_text(file)
        try:
            summary = json.loads(text)
            newer = summary["format_version"] > SUMMARY_VERSION
            fingerprint = summary["model"]["fingerprint"]
            _modes(summary)
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(f"it is not a result's summary; {remedy}") from None
        if newer:
            raise InputError("its format is newer than this release's; upgrade cardiobayes")
    if fingerprint != model.fingerprint():
        raise InputError(
            "the result was inferred with another mesh, surfaces, fibres, speed ranges, fast layer "
            "or onset region; give the case that it came from, or personalise this one"
        )
    names = [name for name in model.speed_names if name in model.names]
    values = read_posterior(folder / "posterior.nc", ["time_zero", "onset.position", *names])
    shapes = {values[name].shape for name in ("time_zero", *names)}
    if {(*shape, 3) for shape in shapes} != {values["onset.position"].shape}:
        raise InputError(f"posterior.nc: its variables differ in shape; {remedy}")
    return _gather(model, summary, values, values["onset.position"])


def _modes(summary: dict[str, Any]) -> Floats:
    positions = [mode["position"] for mode in summary["onsets"][0]["modes"]]
    return _checks.finite("the onset's modes", positions, (None, 3))


def _gather(
    model: ActivationModel, summary: dict[str, Any], draws: dict[str, Floats], onsets: Floats
) -> _Draws:
    time_zero = draws["time_zero"].ravel()
    speeds = np.tile(model.bounds[:, 0], (len(time_zero), 1))
    for column, name in enumerate(model.speed_names):
        if name in draws:
            speeds[:, column] = draws[name].ravel()
    converged = bool(summary.get("converged"))
    return _Draws(speeds, onsets.reshape(-1, 3), time_zero, _modes(summary), converged)


def _mean(model: ActivationModel, posterior: _Draws) -> dict[str, tuple[Floats, Floats, float]]:
    """Of the onset's heaviest mode, since a mean across modes would fit no map."""
    gaps = np.linalg.norm(posterior.onsets[:, None] - posterior.modes, axis=2)
    own = gaps.argmin(axis=1) == 0
    onset = posterior.modes[:1]
    if model.patch:  # the mean of points on a curved surface lies off it
        onset = model.patch(model.patch.coordinates(onset))
    time_zero = float(posterior.time_zero[own].mean())
    return {"mean": (posterior.speeds[own].mean(axis=0), onset[0], time_zero)}


def _evenly(posterior: _Draws, count: int) -> dict[str, tuple[Floats, Floats, float]]:
    total = len(posterior.speeds)
    count = _checks.whole("draws", count, 1, min(total, MAX_DRAWS))
    rows = (2 * np.arange(count) + 1) * total // (2 * count)
    return {
        f"draw_{number:04}": (posterior.speeds[k], posterior.onsets[k], posterior.time_zero[k])
        for number, k in enumerate(rows, 1)
    }


def _write(
    model: ActivationModel,
    folder: Path,
    name: str,
    speeds: Floats,
    onset: Floats,
    time_zero: float,
    tolerance: float | None,
    bins: int | None,
) -> ExportedModel:
    heart, layer, mesh = model.heart, model.layer, model.heart.domain
    assert isinstance(mesh, Mesh)
    zones = model.zone_speeds(speeds[None])[0]
    times = model.solver.solve(zones, Onset(onset))
    nodes = _source_nodes(model.solver, mesh, zones, onset, times)
    starts = times[nodes].round(4)
    latest = times[np.isfinite(times)].max()
    written = write_model(
        folder / name / _NAME,
        mesh,
        zones[heart.tissue_of_cell],
        [(nodes, starts)],
        fibres=heart.fibres,
        ratio=1.0 if heart.fibres is None else model.case.anisotropy,
        layer=layer.triangles if layer else None,
        layer_speed=zones[len(heart.tissue_names) :] if layer else None,
        bins=bins,
        tolerance=tolerance,
        duration=np.ceil(2 * latest),
    )
    back = read_model(written.parameter_file)
    solved = Eikonal(back.mesh, back.anisotropy).solve(back.speed, back.sources, back.source_times)
    source_error = _largest_change(times, model.solver.solve(zones, nodes, starts))
    rounding = 1e-3 + 1e-5 * latest  # the solver carries single precision
    return ExportedModel(
        written.parameter_file.relative_to(folder).as_posix(),
        dict(zip(model.speed_names, speeds.tolist(), strict=True)),
        onset.tolist(),
        float(time_zero),
        written.regions,
        len(np.unique(starts)),
        written.error,
        float(written.error * latest + source_error + rounding),
        _largest_change(times, solved),
    )


def _source_nodes(solver: Eikonal, mesh: Mesh, zones: Floats, onset: Floats, times: Floats) -> Ints:
    """The nodes whose times the finite-size source sets, and the march does not."""
    distance = np.linalg.norm(mesh.points - onset, axis=1)
    near = distance <= np.sort(distance)[:200][-1]
    longest = 0.0
    for block in mesh.blocks:
        corners = mesh.points[block[near[block].any(axis=1)]]
        edges = np.linalg.norm(corners[:, None] - corners[:, :, None], axis=3)
        longest = max(longest, edges.max(initial=0))
    nodes = np.flatnonzero((distance <= _SOURCE_EDGES * longest) & np.isfinite(times))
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
    endings = (".pts", ".elem", ".lon", ".par", "_stim[0-9]*.vtx")
    patterns = [f"{model}/{_NAME}{end}" for model in ("mean", "draw_[0-9]*") for end in endings]
    return [file for pattern in (INDEX, *patterns) for file in folder.glob(pattern)]


def _remove_stale(earlier: list[Path], folder: Path, models: list[ExportedModel]) -> None:
    """Left in place, an earlier export's further draws would pass for this one's."""
    current = {folder / INDEX}
    for exported in models:
        par = folder / exported.parameter_file
        current |= {par.with_suffix(suffix) for suffix in (".pts", ".elem", ".lon", ".par")}
        current |= {par.with_name(f"{_NAME}_stim{k}.vtx") for k in range(exported.stimuli)}
    for file in set(earlier) - current:
        file.unlink()
        with suppress(OSError):  # until it is empty
            file.parent.rmdir()
