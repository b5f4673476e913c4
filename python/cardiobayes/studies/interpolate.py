"""From scattered activation times to a map of the whole surface, with its uncertainty."""

import warnings
from collections import Counter
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks
from .._blas import serial_blas
from .._checks import Floats
from .._native import thread_count
from ..anatomy.mesh import Mesh
from ..errors import ConvergenceError, InputError
from ..mapping.basis_gp import BasisGp
from ..mapping.blend import Blend, share_of_second
from ..mapping.eigenbasis import Eigenbasis
from ..mapping.fitted import Fitted
from ..mapping.foci import early_meets_late
from ..mapping.lat_map import LatMap
from ..mapping.markov_map import MarkovMap
from ..mapping.outliers import OUTLYING, inliers, surprise
from ..mapping.shell import Shell
from ..mapping.sites import Sites
from ..mapping.wave_gp import WaveGp
from . import placing
from .activation_field import ActivationField
from .surface_result import full_summary

Method = Literal["auto", "eikonal", "gp", "spde"]

MOST_ENTRIES = 2**27  # points times modes
MOST_SPDE_NODES, MOST_SOURCES = 150_000, 32
NOISIER = 2.0  # the scatter, over the stated noise, that deserves a warning
PATTERNLESS = 0.8  # likewise the held-out error, over the sd of the times


def interpolate(
    mesh: Mesh,
    positions: ArrayLike | LatMap,
    lat: ArrayLike | None = None,
    sd: ArrayLike | None = None,
    *,
    method: Method = "auto",
    basis: Eigenbasis | None = None,
    smoothness: float = 1.5,
    sources: ArrayLike | None = None,
    position_sd: float = 0.0,
    max_distance: float = placing.MAX_DISTANCE,
    drop_outliers: bool = False,
    threads: int | None = None,
) -> ActivationField:
    """Activation time at every node and conduction velocity in every triangle.

    Parameters
    ----------
    mesh : triangles, or tetrahedra, whose boundary is then used
    positions : (n, 3) in mm; or a `LatMap`, which brings `lat` and `sd` with it
    lat : (n,) in ms, on any one clock. Points with NaN in any array are dropped.
    sd : the noise of all times, or of each, in ms. Without it the noise is learnt.
    method : "gp" is a Gaussian process on time; "eikonal" is one on log slowness, passed through
        the eikonal solver; "auto" fits both and chooses by cross-validation. "spde" is the Markov
        random field, which has no limit of resolution but gives no velocity.
    basis : this mesh's `Eigenbasis`, to save computing it or to choose its modes
    smoothness : the Matérn ν of "gp" and "eikonal", above 1; inf is the squared exponential
    sources : (k, 3) pacing sites for "eikonal", if they are known. Their times are still learnt.
    position_sd : the error of the catheter's position, mm
    max_distance : points farther than this from the surface are dropped, mm
    drop_outliers : leave out points that the others contradict, up to a tenth of all. By default
        they are only listed, since a late point may be scar and no mistake.
    """
    if method not in get_args(Method):
        raise InputError(f"method is {method!r}; choose from {', '.join(get_args(Method))}")
    given, dropped = _given(positions, lat, sd)
    nu = _checks.floats("smoothness", smoothness)
    if nu.shape or not nu > 1:
        raise InputError(f"smoothness is {smoothness}; give a number above 1, or inf")
    thread_count(threads)
    shell = _shell(mesh, basis)
    placed = placing.place(shell, given, position_sd, max_distance, threads)
    sites, doubts = placed.sites, placed.warnings
    pacing = None if sources is None else _pacing(shell, sources, method, max_distance)
    dropped.update(placed.dropped)
    if method == "spde":
        check_spde_size(shell)

    with serial_blas():
        if drop_outliers:
            basis = _basis(shell, basis, sites, threads)
            kept = inliers(basis, sites, float(nu))
            dropped["contradicted by the others"] = int(np.count_nonzero(~kept))
            sites = sites.subset(kept)
        if method == "spde":
            fits: dict[str, Fitted] = {"spde": MarkovMap(shell, sites, threads)}
            share = 0.0
        else:
            basis = _basis(shell, basis, sites, threads)
            fits, share = _in_basis(basis, sites, method, float(nu), pacing, threads, doubts)
        chosen = {0.0: next(iter(fits)), 1.0: "eikonal"}.get(share, "blend")
        fit, wave = fits[chosen], fits["eikonal"] if share else None
        onsets = wave.sources if isinstance(wave, WaveGp) else []

    outliers = sites.rows[surprise(fit.held_out) > OUTLYING]
    doubts += _doubts(fit, wave, sites)
    for doubt in doubts:
        warnings.warn(doubt, RuntimeWarning, stacklevel=2)
    summary: dict[str, Any] = {
        "method": chosen,
        "requested": method,
        "eikonal_weight": share,
        "cross_validation": {name: each.held_out.summary() for name, each in fits.items()},
        "parameters": {name: each.parameters for name, each in fits.items() if each.parameters},
        "unresolved_sd_ms": float(np.sqrt(fit.unresolved)),
        "sources": onsets,
        "points": len(sites),
        "dropped": dict(+dropped),
        "outliers": outliers.tolist(),
        "median_projection_mm": float(np.median(sites.distance)),
        "warnings": doubts,
    }
    if basis is not None and method != "spde":
        summary["basis"] = {"modes": len(basis), "shortest_wavelength_mm": basis.wavelength}
    return ActivationField(full_summary(summary, shell), fit, sites, basis)


def check_spde_size(shell: Shell) -> None:
    if len(shell.points) > MOST_SPDE_NODES:
        raise InputError(
            f"the surface has {len(shell.points):,} nodes, and the Markov random field takes at "
            f"most {MOST_SPDE_NODES:,}; decimate it"
        )


def _given(
    positions: ArrayLike | LatMap, lat: ArrayLike | None, sd: ArrayLike | None
) -> tuple[placing.Measured, Counter[str]]:
    if not isinstance(positions, LatMap):
        if lat is None:
            raise InputError(
                "lat is missing; give a time for each position, or a cb.LatMap, as from "
                "cb.read_map(path) or marks.to_map()"
            )
        return placing.measured(positions, lat, sd), Counter()
    if lat is not None:
        raise InputError("a LatMap has its own times; leave lat out, and give sd by keyword")
    own = positions.sd if sd is None else sd
    return placing.measured(positions.positions, positions.lat, own), Counter(positions.dropped)


def _shell(mesh: Mesh, basis: Eigenbasis | None) -> Shell:
    if basis is None:
        return Shell(mesh)
    if not isinstance(basis, Eigenbasis):
        raise InputError(
            f"basis is a {type(basis).__name__}; give a cb.Eigenbasis, as from "
            "cb.Eigenbasis.load(path, mesh)"
        )
    if not basis.shell.is_of(mesh):
        raise InputError("basis was computed for another mesh; compute one for this mesh")
    return basis.shell


def _pacing(shell: Shell, sources: ArrayLike, method: Method, max_distance: float) -> Floats:
    if method in ("gp", "spde"):
        raise InputError(f"method {method!r} has no sources; leave them out, or use 'eikonal'")
    places = placing.checked_positions(np.atleast_2d(_checks.finite("sources", sources)), "sources")
    if not 0 < len(places) <= MOST_SOURCES:
        raise InputError(f"there are {len(places)} sources; give from 1 to {MOST_SOURCES}, or None")
    distance = shell.project(places, threads=1).distance
    if distance.max() > max_distance:
        raise InputError(
            f"sources[{distance.argmax()}] is {distance.max():.1f} mm from the surface; check its "
            "unit and frame"
        )
    return places


def _basis(shell: Shell, given: Eigenbasis | None, sites: Sites, threads: int | None) -> Eigenbasis:
    basis = Eigenbasis(shell, threads=threads) if given is None else given
    if len(sites) * len(basis) > MOST_ENTRIES:
        raise InputError(
            f"{len(sites):,} points are too many for {len(basis)} modes; use at most "
            f"{MOST_ENTRIES // len(sites)} modes"
        )
    return basis


def _in_basis(
    basis: Eigenbasis,
    sites: Sites,
    method: Method,
    smoothness: float,
    pacing: Floats | None,
    threads: int | None,
    doubts: list[str],
) -> tuple[dict[str, Fitted], float]:
    """The fits that were tried, and the weight of the eikonal one."""
    plain = BasisGp(basis, sites, smoothness, threads)
    if method == "gp":
        return {"gp": plain}, 0.0
    try:
        wave = WaveGp(basis, sites, plain, pacing, smoothness, threads)
    except ConvergenceError as error:
        if method == "eikonal":
            raise
        doubts.append(f"the eikonal model was not compared: {error}")
        return {"gp": plain}, 0.0
    share = 1.0 if method == "eikonal" else share_of_second(plain.held_out, wave.held_out)
    fits: dict[str, Fitted] = {"gp": plain, "eikonal": wave}
    if 0 < share < 1:
        fits["blend"] = Blend(plain, wave, share)
    return fits, share


def _doubts(fit: Fitted, wave: Fitted | None, sites: Sites) -> list[str]:
    doubts = []
    if fit is wave and isinstance(wave, WaveGp) and not wave.settled:
        doubts.append(
            "the eikonal fit had not settled when it stopped; compare it with method 'gp'"
        )
    if fit.held_out.rms_error > PATTERNLESS * sites.lat.std() > 0:
        doubts.append(
            "the points are predicted little better than by their mean; check that each time is "
            "paired with its position and counts from the same reference, or add points"
        )
    elif early_meets_late(fit.shell, fit.mean):
        doubts.append(
            "the earliest tissue lies beside the latest, as in re-entry or across a line of "
            "block; the fit smooths over that step and spoils the speeds, so cut the mesh there"
        )
    if sites.sd is not None and fit.unresolved > max(NOISIER**2 * np.median(sites.variance()), 1):
        doubts.append(
            f"the points scatter by {np.sqrt(fit.unresolved):.1f} ms more than their sd explains, "
            "which is counted in the map's sd; the noise is understated, or the map has block or "
            "other detail that the model cannot hold"
        )
    return doubts
