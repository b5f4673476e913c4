"""From an S1-S2 study to a calibrated twin."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._blas import serial_blas
from .._checks import Floats, Ints
from ..anatomy.fibres import anisotropy_tensors, cell_fibres
from ..anatomy.mesh import Mesh
from ..anatomy.surface import areas
from ..errors import InputError
from ..forward.monodomain import scar_cells, triangle_surface
from ..mapping.latent_fields import fit_latent
from ..mapping.paced_map import PacedMap
from ..mapping.paced_waves import PacedWaves, paced_times
from ..mapping.shell import Shell
from ..mapping.site_by_site import fit_sites
from ..mapping.sites import HeldOut
from ..mapping.tissue_fields import FIELD_SCALES, FieldPrior
from ..mapping.tissue_table import Response, TissueEmulator
from . import placing
from .progress import Progress, stage
from .surface_result import full_summary
from .tissue_law import TissueLaw
from .twin import Twin
from .twin_measurements import Study, checked_maps, placed_study
from .twin_preparation import MOST_NODES, TwinPreparation, prepare_twin

SUMMARY_DRAWS, TYPICAL_NODES = 128, 500
EDGE, MOST_DISCREPANCY = 2.0, 4.0  # a score near the end of a range; a learnt scale of error


@serial_blas()
def calibrate(
    mesh: Mesh,
    maps: PacedMap | Sequence[PacedMap],
    prepared: TwinPreparation | None = None,
    *,
    fibrosis: str | ArrayLike | None = None,
    fibres: str | ArrayLike | None = None,
    ratio: float = 0.25,
    scar: str | ArrayLike | None = None,
    position_sd: float = 0.0,
    max_distance: float = placing.MAX_DISTANCE,
    seed: int = 0,
    progress: Progress | None = None,
) -> Twin:
    """Fields of the monodomain model's five parameters, with their joint uncertainty.

    Parameters
    ----------
    maps : one for each pacing site
    prepared : from `prepare_twin`, which sets the method, the drive and the prior
    fibrosis : its probability at each node or cell, or the name of such an array of the mesh
    fibres, ratio, scar : as for `Monodomain`; `scar` may also be an array's name
    position_sd, max_distance : as for `interpolate`
    """
    surface, seed = triangle_surface(mesh, MOST_NODES), _checks.seed(seed)
    if not isinstance(prepared, TwinPreparation | None):
        raise InputError(f"prepared is {prepared!r}; give what cb.prepare_twin returned")
    given = checked_maps(maps, prepared.drive.s1 if prepared else 600.0)
    if not 0.01 <= _checks.finite("ratio", ratio, ()) <= 1:
        raise InputError("ratio must lie between 0.01 and 1: it is D across over D along")
    if prepared and not prepared.basis.shell.is_of(surface):
        raise InputError("the preparation is for another mesh; call prepare_twin with this one")
    shell = prepared.basis.shell if prepared else Shell(surface)
    shell.check_joined()
    dead = scar_cells(surface, _named(surface, scar))
    if dead.ndim != 1:
        raise InputError(f"scar has shape {dead.shape}; give one value for each cell or node")
    directions = None if fibres is None else cell_fibres(surface, fibres)
    tensors = None if directions is None else anisotropy_tensors(directions[shell.cells], ratio)
    waves = PacedWaves(shell, tensors, ~dead[shell.cells])
    study = placed_study(shell, waves, given, position_sd, max_distance)
    probability = None if fibrosis is None else _probability(shell, _named(surface, fibrosis))

    prepared = prepared or prepare_twin(surface, progress=progress)
    prior, emulator = FieldPrior(prepared.basis, probability), prepared.emulator
    evidence, report = (waves, study.maps, study.local), stage(progress, "calibration")
    if prepared.calibrator:
        held_out = None
        fit = fit_sites(prior, prepared.calibrator, prepared.drive, *evidence, seed, report)
    else:
        fit, held_out = fit_latent(prior, emulator, *evidence, report)

    # A node in no triangle takes the fields' levels.
    patterns = np.nan_to_num(shell.on_nodes(prior.patterns)).astype(np.float32).astype(float)
    patterns[:, 0] = 1
    scores = prior.scores(fit.mean)
    twin = Twin(
        surface=Mesh(surface.points.copy(), surface.cells.copy()),
        fibres=directions,
        ratio=float(ratio),
        scar=dead,
        parameters=emulator.parameters,
        patterns=patterns,
        widths=prior.widths,
        mean=fit.mean,
        root=fit.root,
        prior_weights=np.array([prior.mean, prior.sd(np.zeros(3))]),
        summary={},
        maps={},
        points=_points(study, waves, emulator, scores, held_out),
    )
    nodal, findings = _summarised(twin, emulator, seed)
    doubts = study.warnings + fit.warnings + _doubts(twin, scores, fit.scales)
    for doubt in doubts:
        warnings.warn(doubt, RuntimeWarning, stacklevel=3)
    findings |= {
        "method": prepared.method,
        "s1_ms": float(prepared.drive.s1),
        "beats": int(prepared.drive.beats),
        "pacing": [paced.pacing.tolist() for paced in study.maps],
        "scales": fit.scales,
        "cross_validation": {"sites": held_out.summary()} if held_out else {},
        "points": len(twin.points["lat_ms"]),
        "dropped": study.dropped,
        "warnings": doubts,
        "seed": seed,
    }
    return replace(twin, summary=full_summary(findings, shell), maps=nodal)


def _named(mesh: Mesh, values: Any) -> Any:
    arrays = mesh.point_data | mesh.cell_data
    if isinstance(values, str) and values not in arrays:
        raise InputError(f"the mesh has no array {values!r}; it has {sorted(arrays)}")
    return arrays[values] if isinstance(values, str) else values


def _probability(shell: Shell, given: ArrayLike) -> Floats:
    """At the shell's nodes."""
    values, surface = _checks.finite("fibrosis", given, (None,)), shell.surface
    if (odd := (values < 0) | (values > 1)).any():
        raise InputError(
            f"{_checks.first_offender('fibrosis', values, odd)}; give probabilities from 0 to 1. "
            "For an intensity ratio that is ndtr((ratio - threshold) / its sd)"
        )
    if len(values) == surface.n_points:
        corners = values[surface.cells[shell.cells]]
    elif len(values) == surface.n_cells:
        corners = values[shell.cells].repeat(3)
    else:
        raise InputError(
            f"fibrosis has {len(values)} values; give one for each node ({surface.n_points}) or "
            f"cell ({surface.n_cells})"
        )
    nodes = shell.triangles.ravel()
    return np.clip(np.bincount(nodes, corners.ravel()) / np.bincount(nodes), 0, 1)


def _points(
    study: Study,
    waves: PacedWaves,
    emulator: TissueEmulator,
    scores: Floats,
    held_out: HeldOut | None,
) -> dict[str, Floats]:
    rows, speed = [], emulator(scores).speed
    for number, paced in enumerate(study.maps):
        level, site = measured = np.nonzero(np.isfinite(paced.lat))
        fitted = paced_times(emulator, waves.paths(speed, paced), scores, paced.s2)[0][measured]
        fitted += np.median(paced.lat[measured] - fitted)  # the latency
        where = np.full(len(site), number), paced.sites.rows[site], paced.sites.position[site]
        rows.append(np.column_stack([*where, paced.s2[level], paced.lat[measured], fitted]))
    names = "map", "site", "x_mm", "y_mm", "z_mm", "s2_ms", "lat_ms", "fitted_ms"
    columns = dict(zip(names, np.vstack(rows).T, strict=True))
    if held_out:
        columns |= {"held_out_residual_ms": held_out.residual, "held_out_sd_ms": held_out.sd}
    return columns


def _summarised(
    twin: Twin, emulator: TissueEmulator, seed: int
) -> tuple[dict[str, Floats], dict[str, Any]]:
    """Point arrays, and what the summary says of the fields."""
    surface = twin.surface
    cells = surface.cells[~twin.scar]
    area = np.bincount(cells.ravel(), areas(surface.points, cells).repeat(3), surface.n_points)
    live = np.flatnonzero(area > 0)
    few = live[:: 1 + len(live) // TYPICAL_NODES]

    def drawn(law: TissueLaw, nodes: Ints) -> Floats:
        """With one seed, these are the same draws whichever nodes are asked for."""
        return replace(law, patterns=law.patterns[nodes]).scores(SUMMARY_DRAWS, seed)

    moments, means = np.full((2, 3, len(area)), np.nan), np.zeros((SUMMARY_DRAWS, 5))
    for nodes in np.array_split(live, 1 + len(live) // 4096):
        response = np.array(emulator(scores := drawn(twin, nodes)))
        moments[..., nodes] = response.mean(axis=1), response.std(axis=1)
        means += area[nodes] @ twin.parameters.values(scores) / area.sum()
    nodal: dict[str, Floats] = {}
    fields, before = {}, drawn(twin.prior, few)
    for name, mean, sd, prior in zip(Response._fields, *moments, emulator(before), strict=True):
        nodal |= {f"{name}_mean": mean, f"{name}_sd": sd}
        typical = map(float, map(np.nanmedian, (mean, sd, prior.std(axis=0))))
        fields[name] = dict(zip(("median", "sd", "prior_sd"), typical, strict=True))
    left = np.median(drawn(twin, few).var(axis=0) / before.var(axis=0), axis=0)
    columns = np.array([means.mean(axis=0), *np.quantile(means, [0.05, 0.95], axis=0), left])
    parameters = {
        name: dict(zip(("mean", "q05", "q95", "variance_left"), column, strict=True))
        for name, column in zip(twin.parameters.names, columns.T.tolist(), strict=True)
    }
    return nodal, {"fields": fields, "parameters": parameters}


def _doubts(twin: Twin, scores: Floats, scales: dict[str, float]) -> list[str]:
    at_edge = np.mean(np.abs(scores) > EDGE, axis=0)
    doubts = [
        f"{name} is at an end of its range over {share:.0%} of the surface; check the units and "
        "the pacing site, or widen that range"
        for name, share in zip(twin.parameters.names, at_edge, strict=True)
        if share > 0.25
    ]
    return doubts + [
        f"the {name.replace('_', ' ')} is {scale:.1f} times what is usual, so the model fits "
        "poorly; check the pacing site, fibres, scar and the times' sd"
        for name, scale in scales.items()
        if name not in FIELD_SCALES and scale > MOST_DISCREPANCY
    ]
