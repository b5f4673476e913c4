"""What summary.json holds."""

from typing import Any

import numpy as np

from .._checks import Floats
from ..inference import diagnostics
from ..inference.sampling import LEAST_ESS, WORST_RHAT, has_converged
from . import checks
from .checks import rms
from .ensemble import Ensemble
from .fields import SLOW
from .fitting import Fit, Fitting
from .illustrated import made_with
from .observations import Observations
from .onsets import onset_modes

FORMAT_VERSION = 1
UNFAITHFUL = 2.0  # the surrogate's error at the draws, over its held-out error
AT_THE_RIM = 0.95  # in the patch's coordinates
POOR_FIT = 1.5  # residuals over their stated noise
POOR_COVERAGE = 0.75  # of held-out 90% bands


def summarise(
    fitting: Fitting,
    fit: Fit,
    surrogate: dict[str, Any] | None,
    ensemble: Ensemble,
    samples: dict[str, Floats],
    onsets: Floats,
    sampler: str,
    seed: int,
) -> dict[str, Any]:
    model = fitting.model
    parameters = {name: _describe(draws) for name, draws in samples.items()}
    for name in model.names:
        parameters[name] |= checks.movement(model, name, samples[name])
    maps = [_map(ensemble, k, observations) for k, observations in enumerate(fitting.maps)]
    findings = {
        "held_out": checks.held_out(ensemble, fitting.threads),
        "unconstrained": [n for n in model.names if not parameters[n]["constrained"]],
        "at_bound": [n for n in model.names if parameters[n]["presses_on"]],
        "explained": all(own["focal"]["explained"] for own in maps),
    }
    problems = _chain_problems(parameters) + surrogate_problems(surrogate, ensemble)
    each_modes = [onset_modes(onsets[:, :, k].reshape(-1, 3)) for k in range(len(model.sites))]
    return {
        "format_version": FORMAT_VERSION,
        "converged": not problems,
        "problems": problems,
        "warnings": _warnings(fitting, maps, findings, parameters, samples),
        "parameters": parameters,
        "onsets": [
            {
                "position": modes[0]["position"],
                "name": site.name,
                "map": site.beat + 1,
                "known": not site.patch,
                "modes": modes,
            }
            for site, modes in zip(model.sites, each_modes, strict=True)
        ],
        "checks": findings,
        "maps": maps,
        "surrogate": surrogate,
        "sampler": {
            "name": sampler,
            "chains": onsets.shape[0],
            "draws": onsets.shape[1],
            "divergences": int(fit.posterior.stats["diverging"].sum()),
        },
        "model": {
            "prior": model.case.prior,
            "prior_quartiles": model.priors(),
            "diffusion": model.case.diffusion is not None,
            "outliers": bool(model.case.errors.outliers),
            "correlation_length_mm": fitting.field.length if model.case.errors.correlated else None,
            "slow_below": SLOW,
            "fast_layer_centres": model.layer and model.layer.centres.tolist(),
            "fingerprint": model.fingerprint(),
        },
        "seed": seed,
        **made_with(),
    }


def _map(ensemble: Ensemble, number: int, observations: Observations) -> dict[str, Any]:
    beat, registration = ensemble.beats[number], observations.registration
    residual, trust = beat.lat - ensemble.fitted(number).mean(axis=0), 1 - beat.outlier + 1e-9
    changes = observations.interpolate(beat.mesh_changes)
    return {
        "points": len(residual),
        "dropped": observations.dropped,
        "outliers": int(np.sum(beat.outlier > 0.5)),
        "rms_error_ms": rms(residual, trust),
        "noise_ms": rms(beat.sd, trust),
        # The median, since setting outliers aside would hide an understated noise.
        "error_over_noise": float(np.median(np.abs(residual) / beat.sd) / 0.6745),
        "mesh_error_ms": checks.shape_error(changes) if len(changes) else None,
        "focal": checks.focal_verdict(ensemble, number),
        "median_projection_mm": float(np.median(observations.distance)),
        "largest_projection_mm": float(observations.distance.max()),
        "registration": registration
        and {
            "matrix": registration.matrix.tolist(),
            "median_distance_before_mm": float(np.median(registration.distance_before)),
            "median_distance_after_mm": float(np.median(registration.distance_after)),
            "determined": bool(registration.determined),
        },
    }


def _chain_problems(parameters: dict[str, Any]) -> list[str]:
    return [
        f"{name} has R-hat {p['rhat']:.3f} and ESS {p['ess']:.0f}, against limits of {WORST_RHAT} "
        f"and {LEAST_ESS}; allow more draws"
        for name, p in parameters.items()
        if not has_converged(p["rhat"], p["ess"])
    ]


def surrogate_problems(surrogate: dict[str, Any] | None, ensemble: Ensemble) -> list[str]:
    """From `Refinement.fidelity`."""
    if surrogate is None:
        return []
    problems = []
    if not surrogate["contains_posterior"]:
        problems.append(
            "the posterior kept moving out of the region where the surrogate was refined; "
            "check that the model can explain the map"
        )
    error, allowed = (surrogate[f"{k}_rms_error_ms"] for k in ("posterior", "held_out"))
    if error > max(UNFAITHFUL * allowed, 0.1 * min(np.median(b.sd) for b in ensemble.beats)):
        problems.append(
            f"the surrogate errs by {error:.2f} ms at the draws, where the likelihood allowed for "
            f"{allowed:.2f} ms; narrow the priors, or use fewer parameters"
        )
    return problems


def _warnings(
    fitting: Fitting,
    maps: list[dict[str, Any]],
    findings: dict[str, Any],
    parameters: dict[str, Any],
    samples: dict[str, Floats],
) -> list[str]:
    warnings = []
    for number, (own, observations) in enumerate(zip(maps, fitting.maps, strict=True)):
        found, focal = list(observations.warnings), own["focal"]
        if not focal["explained"]:
            found.append(
                f"a focal model cannot explain this map, whose times have an sd of "
                f"{focal['map_sd_ms']:.0f} ms: {', and '.join(focal['reasons'])}. The speeds and "
                "onset mean little. The rhythm may be re-entrant; otherwise check the onset's "
                "region, the registration, and for scar, block or onsets that the case lacks"
            )
        if own["error_over_noise"] > POOR_FIT:
            found.append(
                f"the residuals are {own['error_over_noise']:.1f} times the stated noise, so the "
                "intervals are too narrow; leave noise_sd out to infer it, and check the "
                "registration and the onset"
            )
        warnings += [f"map {number + 1}: {text}" if len(maps) > 1 else text for text in found]
    for site in (site for site in fitting.model.sites if site.patch):
        outermost = np.maximum(*(np.abs(samples[f"{site.name}.{axis}"]) for axis in "uv"))
        if np.median(outermost) > AT_THE_RIM:
            warnings.append(
                f"the {site.name} presses on the edge of its region, so it may lie outside; "
                "move the region, or widen it"
            )
    # Of a layer's many centres, some press on a bound by chance.
    warnings += [
        f"{name} presses on the {parameters[name]['presses_on']} bound of its prior; widen that"
        for name in findings["at_bound"]
        if not name.startswith("fast_layer.") and not name.endswith((".u", ".v"))
    ]
    coverage = findings["held_out"]["coverage_90"]
    if coverage < POOR_COVERAGE and sum(own["points"] for own in maps) >= 50:
        warnings.append(
            f"90% bands hold only {coverage:.0%} of held-out points, so predictions away from the "
            "measured points are less sure than they look"
        )
    return warnings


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
