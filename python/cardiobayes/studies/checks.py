"""Whether to believe a result: held-out error, what the data decided, and the model's fit."""

from typing import Any

import numpy as np

from .._checks import Floats, Ints
from ..forward.sources import Onset
from .ensemble import Ensemble
from .linearised import Linearised
from .model import ActivationModel
from .model_error import spread_out
from .noise import band_in_sd, outlier_span

BLOCKS = 10
LEVEL = 0.9
UNCONSTRAINED = 0.8  # posterior sd over prior sd
PRESSING = 1.6  # sd from the mean to a bound: a half-normal has 1.3, and the uniform law 1.7
# A focal model fails if it leaves more than this share of the map's sd as a smooth error, or as
# inferred noise, or sets aside this share of the points.
MOST_FIELD, MOST_NOISE, MOST_SET_ASIDE = 0.3, 0.6, 0.2


def rms(values: Floats, weights: Floats | None = None) -> float:
    return float(np.sqrt(np.average(np.square(values), weights=weights)))


def shape_error(errors: Floats) -> float:
    """Without each row's mean, which the time zero absorbs."""
    return rms(errors - errors.mean(axis=1, keepdims=True))


def held_out(ensemble: Ensemble, threads: int | None) -> dict[str, Any]:
    """Each spatial block is predicted from the others, by the model and by one constant speed.

    Errors count a point by the probability that it is sound. Coverage counts every point.
    """
    linear, beats = Linearised(ensemble), ensemble.beats
    block = _blocks(np.vstack([beat.position for beat in beats]))
    which = np.concatenate([np.full(len(beat.lat), k) for k, beat in enumerate(beats)])
    band = np.array([band_in_sd(LEVEL, float(beat.outlier_share)) for beat in beats])[which]
    design = np.column_stack([np.eye(len(beats))[which], _at_unit_speed(ensemble, threads)])
    lat, trust = linear.lat, linear.trust + 1e-9

    ours, baseline = np.empty((2, 2, len(lat)))
    for hidden in (block == k for k in np.unique(block)):
        ours[:, hidden] = linear.held_out(hidden)
        root = np.sqrt(trust * ~hidden + 1e-12)
        line = design @ np.linalg.lstsq(design * root[:, None], lat * root)[0]
        baseline[0, hidden], baseline[1, hidden] = line[hidden], rms(lat - line, root**2) ** 2

    def score(mean: Floats, variance: Floats) -> dict[str, float]:
        inside = np.abs(lat - mean) <= band * np.sqrt(variance)
        return {"rms_error_ms": rms(lat - mean, trust), "coverage_90": float(inside.mean())}

    return {"blocks": len(np.unique(block)), **score(*ours), "constant_speed": score(*baseline)}


def _blocks(positions: Floats) -> Ints:
    """Compact groups, by k-means from centres that are far apart."""
    from scipy.cluster.vq import vq

    centres = positions[spread_out(positions, BLOCKS)]
    for _ in range(10):
        block = vq(positions, centres)[0]
        centres = np.array([positions[block == k].mean(axis=0) for k in np.unique(block)])
    return block


def _at_unit_speed(ensemble: Ensemble, threads: int | None) -> Floats:
    """The times at all points if whatever conducts did so at 1 m/s, from typical onsets."""
    model, xi = ensemble.model, ensemble.xi
    typical = xi[[np.linalg.norm(xi - np.median(xi, axis=0), axis=1).argmin()]]
    speeds, found = np.sign(model.zone_speeds(model.speeds(typical))), []
    for number, beat in enumerate(ensemble.beats):
        sources = [Onset(onset.position, [0.0]) for onset in model.sources(typical, number)]
        times = model.medium.solve(
            speeds, model.ratios(typical), sources, beat.nodes.ravel(), threads, lambda _: None
        )
        found.append(np.sum(times.reshape(-1, 3) * beat.weights, axis=1))
    return np.concatenate(found)


def movement(model: ActivationModel, name: str, draws: Floats) -> dict[str, Any]:
    """How far the data moved a parameter from its prior."""
    law = model.laws[name]
    (mean, sd), now, width = law.moments(), draws.mean(), draws.std()
    presses = [
        side
        for side, bound in (("lower", law.low), ("upper", law.high))
        if abs(now - bound) < min(PRESSING * width, abs(mean - bound) / 2)
    ]
    return {
        "prior": [law.low, law.high],
        "shift_in_prior_sd": float((now - mean) / sd),
        "sd_over_prior_sd": float(width / sd),
        "constrained": bool(width < UNCONSTRAINED * sd),
        "presses_on": presses[0] if presses else None,
    }


def focal_verdict(ensemble: Ensemble, number: int) -> dict[str, Any]:
    """Whether waves that spread from the case's onsets can explain a map."""
    beat, trust = ensemble.beats[number], 1 - ensemble.beats[number].outlier + 1e-9
    spread = rms(beat.lat - np.average(beat.lat, weights=trust), trust) + 1e-9
    field = ensemble.field(beat.field_weights.mean(axis=0, keepdims=True), beat.position)[0]
    field = rms(field - np.average(field, weights=trust), trust)
    differences = beat.lat - ensemble.fitted(number).mean(axis=0)
    residual = rms(differences, trust)
    inferred = ensemble.model.case.maps[number].noise_sd is None
    excess = np.sqrt(max(residual**2 - (0 if inferred else rms(beat.sd, trust) ** 2), 0))
    reasons = []
    if field > MOST_FIELD * spread:
        reasons.append(f"it misses a smooth pattern of {field:.0f} ms RMS")
    if excess > (MOST_NOISE if inferred else MOST_FIELD) * spread:
        reasons.append(f"it leaves {residual:.0f} ms RMS unexplained")
    # An understated noise also sets many aside, but those lie close to the fit.
    if beat.outlier.mean() > MOST_SET_ASIDE and rms(differences) > MOST_FIELD * spread:
        reasons.append(f"it fits only by setting aside {beat.outlier.mean():.0%} of the points")
    if _early_meets_late(
        beat.position, beat.lat, beat.lat - ensemble.without_field(number).mean(axis=0)
    ):
        reasons.append("the earliest and the latest times lie side by side")
    return {"explained": not reasons, "reasons": reasons, "map_sd_ms": spread, "missed_ms": field}


def _early_meets_late(positions: Floats, lat: Floats, residual: Floats) -> bool:
    """Whether two patches that each agree within themselves meet across most of the map's span.

    That is the mark of a circuit. A jump that the model predicts, across a block, does not count.
    """
    from scipy.spatial import KDTree

    if len(lat) < 30:
        return False
    near = np.asarray(KDTree(positions).query(positions, 10)[1])
    # A local median keeps an edge, and removes scattered points even if they agree in time.
    lat, residual = (np.median(values[near[:, :9]], axis=1) for values in (lat, residual))
    span = outlier_span(lat)[1]
    jumps = [
        np.ptp(np.sort(values[near], axis=1)[:, [2, -3]], axis=1) for values in (lat, residual)
    ]
    on_seam = np.sum((jumps[0] > 0.5 * span) & (jumps[1] > 0.3 * span))
    return bool(on_seam >= max(3, np.sqrt(len(lat)) / 5))  # a seam is a line through a surface
