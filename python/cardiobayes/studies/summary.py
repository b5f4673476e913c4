"""What summary.json holds."""

import platform
from typing import Any

import numpy as np

from .. import __version__
from .._checks import Floats
from .._native import instruction_set
from ..inference import diagnostics
from ..inference.sampling import LEAST_ESS, WORST_RHAT, Posterior, has_converged
from .fields import SLOW, Fields
from .model import ActivationModel
from .observations import Observations

FORMAT_VERSION = 1
MODE_GAP = 3.0  # mm; draws of the onset with no others between them over this far are two modes
UNFAITHFUL = 2.0  # the surrogate's error at the draws, over its held-out error
AT_THE_RIM = 0.95  # in the patch's coordinates
POOR_FIT = 1.5  # residuals over their stated noise


def summarise(
    model: ActivationModel,
    observations: Observations,
    samples: dict[str, Floats],
    onsets: Floats,
    posterior: Posterior,
    fields: Fields,
    point_sd: Floats,
    run: dict[str, Any],
) -> dict[str, Any]:
    parameters = {name: _describe(draws) for name, draws in samples.items()}
    for name, bounds in zip(model.speed_names, model.bounds.tolist(), strict=True):
        if name in parameters:
            parameters[name]["prior"] = bounds
    problems = [
        f"{name} has R-hat {p['rhat']:.3f} and ESS {p['ess']:.0f}, against limits of {WORST_RHAT} "
        f"and {LEAST_ESS}; allow more draws"
        for name, p in parameters.items()
        if not has_converged(p["rhat"], p["ess"])
    ]
    if not run["surrogate"]["contains_posterior"]:
        problems.append(
            "the posterior kept moving out of the region where the surrogate was refined; "
            "check that the model can explain the map"
        )

    error, allowed = (run["surrogate"][f"{k}_rms_error_ms"] for k in ("posterior", "held_out"))
    if error > max(UNFAITHFUL * allowed, 0.1 * np.median(point_sd)):
        problems.append(
            f"the surrogate errs by {error:.2f} ms at the draws, where the likelihood allowed for "
            f"{allowed:.2f} ms; narrow the priors, or use fewer parameters"
        )

    residual = observations.lat - fields.predicted.mean(axis=0)
    misfit = float(np.sqrt(np.mean((residual / point_sd) ** 2)))
    warnings = list(observations.warnings)
    if misfit > POOR_FIT:
        warnings.append(
            f"the residuals are {misfit:.1f} times the stated noise, so the intervals are too "
            "narrow; leave noise_sd out to infer it, and check the registration and the onset"
        )
    if model.patch:
        outermost = np.maximum(np.abs(samples["onset.u"]), np.abs(samples["onset.v"]))
        if np.median(outermost) > AT_THE_RIM:
            warnings.append(
                "the onset presses on the edge of its region, so it may lie outside; "
                "move the region, or widen it"
            )
    registration, distance = observations.registration, observations.distance
    modes = onset_modes(onsets.reshape(-1, 3))
    return {
        "format_version": FORMAT_VERSION,
        "converged": not problems,
        "problems": problems,
        "warnings": warnings,
        "parameters": parameters,
        "onsets": [{"position": modes[0]["position"], "known": not model.patch, "modes": modes}],
        "fit": {
            "points": len(residual),
            "dropped": observations.dropped,
            "rms_error_ms": float(np.sqrt(np.mean(residual**2))),
            "error_over_noise": misfit,
            "median_projection_mm": float(np.median(distance)),
            "largest_projection_mm": float(distance.max()),
        },
        "registration": registration
        and {
            "matrix": registration.matrix.tolist(),
            "median_distance_before_mm": float(np.median(registration.distance_before)),
            "median_distance_after_mm": float(np.median(registration.distance_after)),
            "determined": bool(registration.determined),
        },
        "surrogate": run["surrogate"],
        "sampler": {
            "name": run["sampler"],
            "chains": onsets.shape[0],
            "draws": onsets.shape[1],
            "divergences": int(posterior.stats["diverging"].sum()),
        },
        "model": {
            "prior": model.case.prior,
            "diffusion": model.case.diffusion is not None,
            "slow_below": SLOW,
            "fast_layer_centres": model.layer and model.layer.centres.tolist(),
            "fingerprint": model.fingerprint(),
        },
        "seed": run["seed"],
        "versions": {
            "cardiobayes": __version__,
            "numpy": np.__version__,
            "python": platform.python_version(),
        },
        "instruction_set": instruction_set,
    }


def _describe(draws: Floats) -> dict[str, Any]:
    low, high = np.quantile(draws, [0.05, 0.95])
    return {
        "mean": float(draws.mean()),
        "sd": float(draws.std(ddof=1)),
        "q05": float(low),
        "q95": float(high),
        # Chains that never moved have no R-hat, and JSON has no NaN.
        "rhat": float(np.nan_to_num(diagnostics.rhat(draws), nan=1e6, posinf=1e6)),
        "ess": float(diagnostics.ess(draws)),
    }


def onset_modes(positions: Floats) -> list[dict[str, Any]]:
    """Separate clusters of draws, heaviest first. Stray draws join the nearest cluster."""
    from scipy.sparse.csgraph import connected_components

    thinned = positions[:: 1 + len(positions) // 1000]
    gaps = np.linalg.norm(thinned[:, None] - thinned, axis=2)
    labels = connected_components(gaps < MODE_GAP, directed=False)[1]
    sizes = np.bincount(labels)
    solid = sizes[labels] >= min(0.02 * len(thinned), sizes.max())
    labels = labels[solid][gaps[:, solid].argmin(axis=1)]
    clusters = sorted((thinned[labels == k] for k in np.unique(labels)), key=len, reverse=True)
    clusters = [positions] if len(clusters) == 1 else clusters
    return [
        {
            "position": cluster.mean(axis=0).tolist(),
            "weight": len(cluster) / sum(map(len, clusters)),
            "spread_mm": float(np.sqrt(cluster.var(axis=0).sum())),
        }
        for cluster in clusters
    ]
