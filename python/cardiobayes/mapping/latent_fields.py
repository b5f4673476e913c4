"""All five parameter fields at once, from the times themselves.

Each step linearises `paced_waves` about the latest fields and updates the prior by that. The last
step's posterior is Laplace's approximation.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import block_diag

from .._checks import Floats
from .local_evidence import Local
from .paced_waves import Paced, PacedWaves, paced_times
from .sites import HeldOut
from .tissue_fields import FieldFit, FieldPrior, FieldUpdate, Linear, named_scales
from .tissue_table import TissueEmulator

# Discrepancy that all of a map's times share: its latency in ms, a share of every time, for the
# simulators' different speeds, a share of every delay, and more of those of the shortest intervals,
# whose waves take off late from a small electrode.
LATENCY_SD, SPEED_SD, RESTITUTION_SD, TAKE_OFF_SD = 8.0, 0.03, 0.1, 0.25
# A further share of the delay varies smoothly with the interval and the time, over this many ms.
SHAPE_SD, SHAPE_LENGTH = 0.06, 50.0
# The rest is scaled to suit the data. A site's own is in ms and as a share of its time. That of a
# delay is a share of it: for the site, for the level, and for that one measurement.
SITE_SD, SITE_SHARE, DELAY_SHARES = 1.0, 0.02, (0.1, 0.05, 0.03)
SCALES = ("site_discrepancy", "delay_discrepancy", "noise")
OUTLYING = 3.0  # sds from what the other measurements predict
MOST_STEPS, SETTLED = 24, 0.1  # the largest change of a score, in its posterior sds or so


def error_model(paced: Paced, times: Floats, drive: Floats) -> list[Floats]:
    """Covariances of the measured times: a fixed one, then one for each of `SCALES`.

    Shares are of the predicted times. Shares of the measured ones would let a fit that is too low
    explain the data, noise and all, as a common error (Peelle's puzzle).
    """
    level, site = np.nonzero(np.isfinite(paced.lat))
    lat, first, sites = times[level, site], drive[site], paced.sites
    delay, same_site = lat - first, site[:, None] == site
    typical = np.array([delay[level == k].mean() for k in level])
    own = SITE_SD**2 + (SITE_SHARE * first) ** 2 + (sites.variance() - 1)[site]
    # The shortest intervals are close to block, where the model is at its worst.
    near = np.exp((paced.s2[level].min() - paced.s2[level]) / 30)
    strain = 1 + 3 * near**2
    of_site, of_level, alone = map(
        np.multiply, DELAY_SHARES, (delay, strain * typical, strain * delay)
    )
    apart = np.subtract.outer(paced.s2[level], paced.s2[level]) ** 2
    apart += np.subtract.outer(first, first) ** 2
    alike = np.exp(-apart / (2 * SHAPE_LENGTH**2))
    shared = np.array(
        [
            np.full(len(lat), LATENCY_SD),
            SPEED_SD * lat,
            RESTITUTION_SD * delay,
            TAKE_OFF_SD * near * delay,
        ]
    )
    return [
        shared.T @ shared + SHAPE_SD**2 * np.outer(delay, delay) * alike,
        same_site * own,
        same_site * np.outer(of_site, of_site)
        + (level[:, None] == level) * of_level**2
        + np.diag(alone**2),
        np.diag(np.ones(len(lat)) if paced.sd is None else paced.sd[level, site] ** 2),
    ]


def fit_latent(
    prior: FieldPrior,
    emulator: TissueEmulator,
    waves: PacedWaves,
    maps: Sequence[Paced],
    local: Local,
    progress: Callable[[int, int], None] | None,
) -> tuple[FieldFit, HeldOut]:
    """The fit, and each time as predicted without any from its site."""
    count = sum(np.isfinite(paced.lat).sum() for paced in maps)
    weights, logs = prior.mean, np.zeros(3 + len(SCALES))
    doubt, share, change = np.zeros(count), 0.7, np.inf
    for step in range(MOST_STEPS):
        scores = prior.scores(weights)
        speed, rows, values, errors = emulator(scores).speed, [], [], []
        for paced in maps:
            paths, measured = waves.paths(speed, paced), np.isfinite(paced.lat)
            times, by_scores = paced_times(emulator, paths, scores, paced.s2)
            rows.append(prior.slopes(by_scores, paths.places)[measured])
            values.append((paced.lat - times)[measured] + rows[-1] @ weights)
            errors.append(error_model(paced, times, paths.times))
        fixed, *learnt = (block_diag(*parts) for parts in zip(*errors, strict=True))
        more_rows, more_values, sd, bounds = local.linearised(emulator, prior, weights)
        data = Linear(
            np.vstack([*rows, more_rows]),
            np.concatenate([*values, more_values]),
            block_diag(fixed + np.diag(doubt), np.diag(sd**2)),
            [np.pad(part, (0, len(sd))) for part in learnt],
        )
        update = FieldUpdate(prior, data)
        if step in (3, 6, 9):  # not until the linearisation is near the data, nor for ever
            logs = update.learn(logs)[0]
        mean, covariance = update.posterior(logs, bounds)
        precision, pulls = (part[:count] for part in update.precision(logs))
        variance = 1 / precision.diagonal()
        if step >= 2:
            # A time far from what the others predict gets the variance that brings it within reach.
            doubt = np.maximum((pulls * variance / OUTLYING) ** 2 - (variance - doubt), 0)
        previous, change = change, _largest_change(prior, mean - weights, covariance)
        if progress:
            progress(step, MOST_STEPS)
        if step > 6 and change < SETTLED:
            break
        share = max(share / 2, 0.1) if change > previous and step > 3 else min(1.2 * share, 0.7)
        weights = weights + share * (mean - weights)

    logs, hessian = update.learn(logs)
    warnings = []
    if change > 5 * SETTLED:
        warnings.append(f"the fit had not settled: its last step was {change:.1f} sds")
    if (outlying := np.count_nonzero(doubt > variance / 2)) > 0.02 * count:
        warnings.append(f"{outlying} of the {count} times contradict the rest, and count for less")
    fit = FieldFit(*update.averaged(logs, hessian, bounds), named_scales(logs, SCALES), warnings)
    if progress:
        progress(MOST_STEPS, MOST_STEPS)
    return fit, _held_out(maps, *update.precision(logs))


def _largest_change(prior: FieldPrior, step: Floats, covariance: Floats) -> float:
    """The RMS over the nodes in posterior sds, of the parameter for which that is most."""
    gram, ends = prior.gram, np.cumsum(prior.widths)
    ratios = [
        step[end - n : end]
        @ gram[:n, :n]
        @ step[end - n : end]
        / np.sum(gram[:n, :n] * covariance[end - n : end, end - n : end])
        for n, end in zip(prior.widths, ends, strict=True)
    ]
    return float(np.sqrt(max(ratios)))


def _held_out(maps: Sequence[Paced], precision: Floats, pulls: Floats) -> HeldOut:
    labels = np.concatenate(
        [np.nonzero(np.isfinite(paced.lat))[1] * len(maps) + k for k, paced in enumerate(maps)]
    )
    residual, sd = np.empty((2, len(labels)))
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        covariance = np.linalg.inv(precision[np.ix_(rows, rows)])
        residual[rows], sd[rows] = covariance @ pulls[rows], np.sqrt(covariance.diagonal())
    return HeldOut(residual, sd)
